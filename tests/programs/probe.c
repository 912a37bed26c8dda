// `probe FACILITY` exits with 0 if this user can use the facility. Otherwise it prints why not and
// exits with UNAVAILABLE. Tests decide whether to skip by asking this program rather than sonde, so
// that a fault in sonde cannot turn them into skips.
#define _GNU_SOURCE
#include <dlfcn.h>
#include <errno.h>
#include <linux/bpf.h>
#include <linux/perf_event.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <sys/utsname.h>
#include <sys/wait.h>
#include <unistd.h>

enum {
	UNAVAILABLE = 77
};

static void require(bool holds, const char *otherwise)
{
	if (holds)
		return;
	fprintf(stderr, "%s\n", otherwise);
	exit(UNAVAILABLE);
}

static long require_success(long result, const char *what)
{
	if (result >= 0)
		return result;
	perror(what);
	exit(UNAVAILABLE);
}

static int open_event(struct perf_event_attr attr)
{
	attr.size = sizeof(attr);
	return (int)require_success(syscall(SYS_perf_event_open, &attr, 0, -1, -1, 0),
				    "perf_event_open");
}

static void open_timer(bool exclude_kernel)
{
	open_event((struct perf_event_attr){
		.type = PERF_TYPE_SOFTWARE,
		.config = PERF_COUNT_SW_CPU_CLOCK,
		.sample_period = 1000000,
		.exclude_kernel = exclude_kernel,
	});
}

static void spin(void)
{
	for (volatile int i = 0; i < 10000000; i++)
		continue;
}

static void probe_perf(void)
{
	open_timer(true);
}

static void probe_kernel_samples(void)
{
	open_timer(false);
}

// A virtual machine can offer a counter that opens but never counts or fires.
static void probe_cycles(void)
{
	int fd = open_event((struct perf_event_attr){
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.exclude_kernel = true,
	});
	spin();
	uint64_t count = 0;
	require(read(fd, &count, sizeof(count)) > 0 && count, "the cycle counter stays at 0");
}

static void probe_branch_records(void)
{
	int fd = open_event((struct perf_event_attr){
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.sample_period = 1000000,
		.sample_type = PERF_SAMPLE_BRANCH_STACK,
		.branch_sample_type = PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_USER,
		.exclude_kernel = true,
	});
	volatile struct perf_event_mmap_page *ring =
		mmap(NULL, 2 * (size_t)getpagesize(), PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0);
	require(ring != MAP_FAILED, "cannot map a ring buffer");
	spin();
	require(ring->data_head, "branch records never arrive");
}

// Loads a tracing program that reads kernel memory, which lockdown forbids. It is never attached.
static void probe_bpf(void)
{
	struct utsname system;
	require_success(uname(&system), "uname");
	require(strverscmp(system.release, "6.1") >= 0, "the kernel is older than Linux 6.1");
	require_success(access("/sys/kernel/btf/vmlinux", R_OK), "the kernel's BTF");

	// Loaded on demand, so that the other probes build without libbpf's development files.
	void *libbpf = dlopen("libbpf.so.1", RTLD_NOW);
	require(libbpf, "libbpf is not installed");
	int (*find_id)(const char *, enum bpf_attach_type) =
		dlsym(libbpf, "libbpf_find_vmlinux_btf_id");
	int tracepoint = find_id("sys_enter", BPF_TRACE_RAW_TP);
	require(tracepoint > 0, "the kernel has no sys_enter tracepoint");

	const struct bpf_insn code[] = {
		{ .code = BPF_ALU64 | BPF_MOV | BPF_X, .dst_reg = 1, .src_reg = 10 },
		{ .code = BPF_ALU64 | BPF_ADD, .dst_reg = 1, .imm = -8 },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = 2, .imm = 8 },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = 3, .imm = 0 },
		{ .code = BPF_JMP | BPF_CALL, .imm = BPF_FUNC_probe_read_kernel },
		{ .code = BPF_ALU64 | BPF_MOV | BPF_K, .dst_reg = 0, .imm = 0 },
		{ .code = BPF_JMP | BPF_EXIT },
	};
	union bpf_attr attr;
	memset(&attr, 0, sizeof(attr));
	attr.prog_type = BPF_PROG_TYPE_TRACING;
	attr.expected_attach_type = BPF_TRACE_RAW_TP;
	attr.attach_btf_id = (uint32_t)tracepoint;
	attr.insns = (uintptr_t)code;
	attr.insn_cnt = sizeof(code) / sizeof(code[0]);
	attr.license = (uintptr_t) "Dual MIT/GPL";
	require_success(syscall(SYS_bpf, BPF_PROG_LOAD, &attr, sizeof(attr)),
			"cannot load a BPF tracing program");
}

static void probe_ptrace(void)
{
	pid_t child = (pid_t)require_success(fork(), "fork");
	if (!child) {
		pause();
		_exit(0);
	}
	long result = ptrace(PTRACE_SEIZE, child, NULL, NULL);
	int saved_errno = errno;
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
	errno = saved_errno;
	require_success(result, "cannot ptrace a child");
}

static const struct {
	const char *name;
	void (*probe)(void);
} facilities[] = {
	{ "perf", probe_perf },	    { "kernel-samples", probe_kernel_samples },
	{ "cycles", probe_cycles }, { "branch-records", probe_branch_records },
	{ "bpf", probe_bpf },	    { "ptrace", probe_ptrace },
};

int main(int argc, char **argv)
{
	for (size_t i = 0; argc == 2 && i < sizeof(facilities) / sizeof(facilities[0]); i++) {
		if (!strcmp(argv[1], facilities[i].name)) {
			facilities[i].probe();
			return 0;
		}
	}
	fprintf(stderr, "usage: probe FACILITY\n");
	return 2;
}
