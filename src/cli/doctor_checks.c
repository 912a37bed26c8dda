#include "cli/doctor_checks.h"

#include <dlfcn.h>
#include <fcntl.h>
#include <stdio.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/sysinfo.h>
#include <sys/wait.h>

#include "base/carried.h"
#include "base/clock.h"
#include "base/file.h"
#include "cli/cli.h"
#include "cli/doctor_trial.h"
#include "engine/bpf/engine.h"
#include "engine/perf/probe.h"
#include "engine/perf/streams.h"
#include "image/image.h"
#include "image/kallsyms.h"
#include "target/memory.h"
#include "target/tracer.h"
#include "view/facts/advice.h"

// Room for 16 samples. With less, some are lost if the relay waits a few ticks for a CPU.
#define COMFORTABLE_RING MIB(1)
#define STOP_PATIENCE_NS (10 * NS_PER_S)

// Shared with the processes that run the trials.
struct exam {
	struct findings findings;
	struct finding *current;
	pid_t bystander; // ours, but no descendant of a trial's process
	uint64_t kernel_address; // from a sample
};

#define PUT(array, ...) snprintf(array, sizeof(array), __VA_ARGS__)

static struct error *try_timer(struct exam *exam)
{
	AUTO(error_cleanup) struct error *err = probe_timer(NULL);
	if (err && err->code != ENOBUFS) // that has a check of its own
		return TAKE(err);
	PUT(exam->current->detail, "the cpu-clock timer %s", err ? "opens" : "delivers samples");
	return NULL;
}

static struct error *try_counters(struct exam *exam)
{
	AUTO(error_cleanup) struct error *err = probe_cycles();
	if (!err) {
		PUT(exam->current->detail, "the cycle counter delivers samples");
		return NULL;
	}
	bool is_absent = err->code == ENOENT || err->code == ENODEV;
	if (err->code == EBUSY)
		err->remedy = "end the other profilers, or `sysctl kernel.nmi_watchdog=0`";
	if (!is_absent && err->code != ETIME && err->code != EOPNOTSUPP)
		return TAKE(err);
	if (!is_absent)
		exam->current->cost = "record uses the timer; hardware events can only be counted";
	if (!exam->findings.is_virtual)
		return error_create(err->code, "check `dmesg | grep -i pmu` and the firmware", "%s",
				    err->cause);
	return error_create(err->code, "give the VM a PMU (`-cpu host,pmu=on`), or use bare metal",
			    "%s, under a hypervisor", err->cause);
}

static struct error *try_branches(struct exam *exam)
{
	uint64_t depth = 0;
	TRY(probe_branches(&depth));
	PUT(exam->current->detail, "a sample held the last %lu branches", depth);
	return NULL;
}

static struct error *try_kernel_stacks(struct exam *exam)
{
	TRY(probe_timer(&exam->kernel_address));
	PUT(exam->current->detail, "a sample held the kernel's frames");
	return NULL;
}

static struct error *try_kernel_names(struct exam *exam)
{
	struct kallsyms *kallsyms = kallsyms_create("/proc/kallsyms");
	struct location location;
	bool is_named = kallsyms_locate(kallsyms, exam->kernel_address, &location);
	if (is_named)
		PUT(exam->current->detail, "one of them is %s", location.levels[0].name);
	bool is_hidden = kallsyms_hidden(kallsyms);
	kallsyms_destroy(kallsyms);
	if (is_named)
		return NULL;

	long restriction = file_read_number("/proc/sys/kernel/kptr_restrict", 0);
	if (!is_hidden || access("/proc/kallsyms", R_OK) < 0)
		return error_create(ENOENT,
				    "use a kernel with CONFIG_KALLSYMS, and unmask that file",
				    "/proc/kallsyms is missing or incomplete");
	if (restriction >= 2)
		return error_create(EPERM, "`sysctl kernel.kptr_restrict=1`, and run as root",
				    "addresses are hidden: kernel.kptr_restrict is %ld",
				    restriction);
	if (restriction == 1)
		return error_create(EPERM, "run as root, or `sysctl kernel.kptr_restrict=0`",
				    "addresses are hidden: kernel.kptr_restrict is 1");
	return error_create(EPERM, "run as root, or `sysctl kernel.perf_event_paranoid=1`",
			    "addresses are hidden from those without CAP_SYSLOG");
}

static struct error *try_whole_cpus(struct exam *exam)
{
	TRY(probe_whole_cpu());
	PUT(exam->current->detail, "an event opens for all tasks of a CPU");
	return NULL;
}

static struct error *try_locked_memory(struct exam *exam)
{
	struct finding *finding = exam->current;
	size_t size = 0;
	TRY(streams_try(&size));
	PUT(finding->detail, "%s%zu KiB of buffer for each CPU",
	    size < COMFORTABLE_RING ? "only " : "", size >> 10);
	if (size < COMFORTABLE_RING) {
		finding->verdict = VERDICT_LIMITED;
		PUT(finding->remedy, "`ulimit -l %ld` (Docker: `--ulimit memlock=-1`)",
		    4096L * get_nprocs());
	}
	return NULL;
}

static struct error *try_bpf(struct exam *exam)
{
	TRY(bpf_engine_try());
	PUT(exam->current->detail, "sonde's programs load, and saw a system call");
	return NULL;
}

static struct error *stop_and_read(pid_t pid)
{
	AUTO(tracer_cleanup) struct tracer *tracer = tracer_create((struct tracer_options){ 0 });
	struct tracee *tracee = NULL;
	TRY(tracer_attach(tracer, pid, &tracee));
	tracee_interrupt(tracee);
	const struct stop *stop;
	for (uint64_t end_ns = now_ns() + STOP_PATIENCE_NS;
	     !(stop = tracer_next(tracer)) && now_ns() < end_ns;)
		usleep(200);
	if (!stop || stop->kind == STOP_DEATH || !tracee_state(stop->tracee))
		return error_create(EIO, NULL, "ptrace attaches, but gets no registers");
	// It was forked from us or our parent, so it has this function too.
	char byte;
	if (!target_read(pid, (uintptr_t)stop_and_read, &byte, 1))
		return error_create(EPERM, "allow process_vm_readv(), or mount /proc",
				    "ptrace attaches, but the target's memory cannot be read");
	return NULL;
}

// It waits for a release that never comes, and so runs nothing.
static struct error *start_idler(struct launch *launch)
{
	static char name[] = "a process for the trials";
	return launch_init(launch, (char *[]){ name, NULL }, false);
}

static struct error *try_launch(struct exam *exam)
{
	AUTO(launch_deinit) struct launch child = { .channel = -1 };
	TRY(start_idler(&child));
	TRY(stop_and_read(child.pid));
	PUT(exam->current->detail, "stopped and read a child");
	return NULL;
}

static struct error *try_attach(struct exam *exam)
{
	TRY(stop_and_read(exam->bystander));
	PUT(exam->current->detail, "stopped and read a process that is not a child");
	return NULL;
}

static struct error *try_ptrace_timer(struct exam *exam)
{
	TRY(command_trial_run(
		&(struct command_trial){ command_record, "record -q --engine ptrace -o -",
					 "ptrace works, but the timer takes no sample" }));
	PUT(exam->current->detail, "took a sample");
	return NULL;
}

static struct error *try_ptrace_trace(struct exam *exam)
{
	TRY(command_trial_run(&(struct command_trial){
		command_trace, "trace --engine ptrace -e getppid -o /dev/null --save -",
		"ptrace works, but shows no system call" }));
	PUT(exam->current->detail, "saw a system call");
	return NULL;
}

static struct error *try_exact(struct exam *exam)
{
	TRY(command_trial_run(&(struct command_trial){
		command_calls, "calls -q -o -", "ptrace works, but no instruction is counted" }));
	PUT(exam->current->detail, "counted a child's instructions");
	return NULL;
}

// The C library stands for the rest: it is in nearly every stack.
static struct error *try_debug_info(struct exam *exam)
{
	struct finding *finding = exam->current;
	if (carried_launcher()) {
		finding->verdict = VERDICT_UNTRIED;
		PUT(finding->detail, "this sonde runs on a libc of its own, not the system's");
		return NULL;
	}
	const char *servers = getenv("DEBUGINFOD_URLS");
	bool can_download = servers && *servers;
	unsetenv("DEBUGINFOD_URLS");

	const void *function = dlsym(RTLD_DEFAULT, "gnu_get_libc_version");
	Dl_info library;
	AUTO_FREE char *path =
		dladdr(function, &library) ? realpath(library.dli_fname, NULL) : NULL;
	if (!path)
		return error_create(ENOENT, NULL, "cannot find the C library's file");
	AUTO(image_cleanup) struct image *image = NULL;
	TRY(image_open(open(path, O_RDONLY | O_CLOEXEC), path, -1, &image));
	struct location location;
	image_locate(image, (uintptr_t)function - (uintptr_t)library.dli_fbase, &location);
	if (location.levels[0].file) {
		PUT(finding->detail, "libc has source lines");
	} else if (can_download) {
		PUT(finding->detail, "none for libc here, but record will ask debuginfod");
	} else {
		AUTO_BUFFER struct buffer remedy = { 0 };
		advice_put_remedy(&remedy, CAPTURE_IMAGE_FILE, path, true);
		finding->verdict = VERDICT_LIMITED;
		PUT(finding->detail, "libc has none");
		PUT(finding->remedy, "%s", buffer_text(&remedy));
		finding->remedy[0] |= 'a' - 'A';
	}
	return NULL;
}

#define NEEDS(id) ((id) + 1)

static const struct check {
	const char *key, *label;
	struct error *(*run)(struct exam *exam);
	const char *cost;
	int needs;
	const char *capability; // what stands in for root
} checks[CHECK_COUNT] = {
	[CHECK_TIMER] = { "timer", "perf events", try_timer,
			  "record stops the target for each sample; no -e, no -a", 0, "PERFMON" },
	[CHECK_COUNTERS] = { "counters", "counters", try_counters,
			     "record uses the timer; no hardware events", NEEDS(CHECK_TIMER) },
	[CHECK_BRANCHES] = { "branch_records", "branch records", try_branches,
			     "no branches are taken from the CPU", NEEDS(CHECK_COUNTERS) },
	[CHECK_KERNEL_STACKS] = { "kernel_stacks", "kernel stacks", try_kernel_stacks,
				  "time in the kernel is reported as unseen", NEEDS(CHECK_TIMER),
				  "PERFMON" },
	[CHECK_KERNEL_NAMES] = { "kernel_names", "kernel names", try_kernel_names,
				 "kernel frames have no names", NEEDS(CHECK_KERNEL_STACKS),
				 "SYSLOG" },
	[CHECK_WHOLE_CPUS] = { "whole_cpus", "whole CPUs", try_whole_cpus,
			       "record and stat have no -a, -C or --cgroup",
			       NEEDS(CHECK_KERNEL_STACKS), "PERFMON" },
	[CHECK_LOCKED_MEMORY] = { "locked_memory", "locked memory", try_locked_memory,
				  "a few samples may be lost on a very busy machine",
				  NEEDS(CHECK_TIMER) },
	[CHECK_BPF] = { "bpf", "BPF", try_bpf,
			"trace stops the target at each call; no -a or --cgroup" },
	[CHECK_LAUNCH] = { "ptrace_launch", "ptrace", try_launch,
			   "no fallback engines; stacks over 64 KiB are truncated", 0,
			   "SYS_PTRACE" },
	[CHECK_ATTACH] = { "ptrace_attach", "ptrace -p", try_attach,
			   "-p has no fallback engines, and truncates deep stacks",
			   NEEDS(CHECK_LAUNCH), "SYS_PTRACE" },
	[CHECK_PTRACE_TIMER] = { "ptrace_timer", "ptrace timer", try_ptrace_timer,
				 "record needs perf events", NEEDS(CHECK_LAUNCH) },
	[CHECK_PTRACE_TRACE] = { "ptrace_trace", "ptrace trace", try_ptrace_trace,
				 "trace needs BPF", NEEDS(CHECK_LAUNCH) },
	[CHECK_EXACT] = { "exact", "exact counts", try_exact, "no calls, and no complete branches",
			  NEEDS(CHECK_LAUNCH) },
	[CHECK_DEBUG_INFO] = { "debug_info", "debug info", try_debug_info,
			       "libc has no lines, and names only for what it exports" },
};

static bool is_in_user_namespace(void)
{
	AUTO_BUFFER struct buffer map = { 0 };
	return file_read(&map, "/proc/self/uid_map") == 0 &&
	       !strstr(buffer_text(&map), " 4294967295");
}

static void put_failure(struct finding *finding, const struct check *check, const struct error *err)
{
	finding->verdict = VERDICT_FAILS;
	PUT(finding->detail, "%s", err->cause);
	PUT(finding->remedy, "%s", err->remedy ?: "");
	// "Run as root" is no help to the root of a container.
	if (geteuid() || !check->capability || !starts_with(finding->remedy, "run as root"))
		return;
	const char *sysctl = strstr(err->remedy, ", or `sysctl") ?: "";
	const char *capability = check->capability;
	// Debian's level 3 makes no exception for CAP_PERFMON.
	if (check == &checks[CHECK_TIMER] &&
	    file_read_number("/proc/sys/kernel/perf_event_paranoid", 0) > 2)
		capability = "SYS_ADMIN";
	if (is_in_user_namespace()) {
		PUT(finding->detail, "%s, and this root is only a user namespace's", err->cause);
		PUT(finding->remedy, "run as the host's root%s", sysctl);
	} else {
		PUT(finding->detail, "%s, and root lacks CAP_%s", err->cause, capability);
		PUT(finding->remedy, "start the container with `--cap-add %s`%s", capability,
		    sysctl);
	}
}

static struct error *run_apart(const struct check *check, struct exam *exam)
{
	struct finding *finding = exam->current;
	pid_t pid = fork();
	if (pid < 0)
		return error_create(errno, "raise the limit on processes with `ulimit -u`",
				    "cannot start a process for the trials: %m");
	if (pid == 0) {
		setrlimit(RLIMIT_CORE, &(struct rlimit){ 0 });
		struct error *err = check->run(exam);
		if (err)
			put_failure(finding, check, err);
		_exit(EXIT_SUCCESS);
	}
	int status = 0;
	TEMP_FAILURE_RETRY(waitpid(pid, &status, 0));
	if (WIFSIGNALED(status) && WTERMSIG(status) == SIGSYS) {
		finding->verdict = VERDICT_FAILS;
		finding->cost = "sonde is killed unless --engine names another";
		PUT(finding->detail, "a seccomp filter kills the process that tries it");
		PUT(finding->remedy,
		    "have it return an error (systemd: SystemCallErrorNumber=EPERM)");
	} else if (status) {
		return error_create(EIO, "please report this", "the trial of %s crashed",
				    check->label);
	}
	return NULL;
}

static bool has_hypervisor(void)
{
	static const struct sign {
		const char *path, *text;
	} signs[] = {
		{ "/sys/hypervisor/type", "xen" },
		{ "/sys/class/dmi/id/sys_vendor", "QEMU" },
		{ "/sys/class/dmi/id/product_name", "VMware" },
		{ "/sys/class/dmi/id/product_name", "VirtualBox" },
		{ "/sys/class/dmi/id/product_name", "Virtual Machine" },
		{ "/sys/firmware/devicetree/base/compatible", "linux,dummy-virt" },
		{ "/proc/cpuinfo", " hypervisor" },
	};
	array_for_each(sign, signs) {
		AUTO_BUFFER struct buffer text = { 0 };
		if (file_read(&text, "%s", sign->path) == 0 &&
		    strstr(buffer_text(&text), sign->text))
			return true;
	}
	return false;
}

static struct error *run_all(struct exam *exam)
{
	AUTO(launch_deinit) struct launch bystander = { .channel = -1 };
	TRY(start_idler(&bystander));
	exam->bystander = bystander.pid;
	exam->findings.is_virtual = has_hypervisor();
	array_for_each(check, checks) {
		struct finding *finding = exam->current = &exam->findings.of[check - checks];
		const struct finding *basis =
			check->needs ? &exam->findings.of[check->needs - 1] : NULL;
		*finding = (struct finding){ check->key, check->label, .cost = check->cost };
		if (basis && basis->verdict >= VERDICT_FAILS) {
			finding->verdict = VERDICT_UNTRIED;
			if (basis->verdict == VERDICT_UNTRIED)
				memcpy(finding->detail, basis->detail, sizeof(basis->detail));
			else
				PUT(finding->detail, "needs %s", basis->label);
		} else {
			TRY(run_apart(check, exam));
		}
		if (finding->verdict == VERDICT_WORKS)
			finding->cost = NULL;
	}
	return NULL;
}

struct error *doctor_examine(struct findings *ret)
{
	struct exam *exam = mmap(NULL, sizeof(*exam), PROT_READ | PROT_WRITE,
				 MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	if (exam == MAP_FAILED)
		return error_create(errno, NULL, "cannot share memory with the trials: %m");
	struct error *err = run_all(exam);
	*ret = exam->findings;
	munmap(exam, sizeof(*exam));
	return err;
}
