"""The tracer process of `sonde calls`, under Yama and the kernel's out-of-memory killer."""

import pytest

from support.drivers.exact import calls_of


@pytest.mark.guest("""
    sysctl -qw kernel.yama.ptrace_scope=1
    as_nobody sonde calls ./known
""", on="amd64", programs=["exact/known.c -O0 -static"])
def test_yama_at_1_lets_it_trace_a_command(guest):
    assert calls_of(guest.capture())["fib"] == 1973


@pytest.mark.guest("""
    mkfifo input
    ./served works <input >output &
    target=$!
    exec 3>input
    until [ -s output ]; do sleep 0.01; done
    sonde calls -p $target 3>&- &
    until [ -e sonde.data ]; do sleep 0.01; done
    echo f >/proc/sysrq-trigger
    wait $! || echo $?
    echo 5 >&3
    exec 3>&-
    wait $target
    rm input
""", on="amd64", programs=["exact/served.c -static"])
def test_a_lack_of_memory_kills_sonde_alone(guest):
    assert guest.stdout == "137\n" and guest.read("output").endswith("ready\n6\n")
