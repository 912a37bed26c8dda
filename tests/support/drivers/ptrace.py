"""The command line of each mode in which sonde traces or samples through ptrace."""

TRACE = ["trace", "--engine", "ptrace", "-o", "trace.out"]
RECORD = ["record", "-q", "--engine", "ptrace"]
USES = {
    "every call": TRACE,
    "selected": [*TRACE, "-e", "openat"],
    "filtered": [*TRACE, "--seccomp-bpf", "-e", "openat"],
    "filtered waits": [*TRACE, "--seccomp-bpf", "-e", "epoll*,write*,recv*,poll,ppoll", "--stacks"],
    "timer": RECORD,
    "wall": [*RECORD, "--wall"],
}
