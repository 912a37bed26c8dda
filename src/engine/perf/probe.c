#include "engine/perf/probe.h"

#include <link.h>
#include <sys/ioctl.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/file.h"
#include "engine/perf/buffers/ring.h"
#include "engine/perf/events/event.h"
#include "engine/perf/events/refusal.h"
#include "perfabi/records.h"

// Even a CPU of 100 MHz overflows this period ten times before the timeout.
#define PERIOD 100000
// Long enough for a multiplexed event to get a counter, since they rotate at every tick.
#define TIMEOUT_NS (20 * NS_PER_MS)
// A busy host delivers a guest's timer interrupts late. Only a timer that is dead costs this long.
#define TIMER_TIMEOUT_NS NS_PER_S
// A host that freezes our virtual CPU can use up the timeout, so at least this many rounds run.
#define MIN_ROUNDS 32

struct trial {
	struct perf_event_attr attr;
	int open_error, map_error; // errno values
	bool has_sample;
	// If set, it extracts a value from each sample, and samples that give 0 are ignored.
	uint64_t (*extract)(const struct trial *trial, struct span record);
	uint64_t extracted;
	struct event_totals totals;
};

static bool holds_sample(struct trial *trial, struct ring *ring)
{
	ring_refresh(ring);
	for (struct span record; (record = ring_peek(ring)).size; ring_consume(ring, record.size)) {
		if (perf_record_header(record).type != PERF_RECORD_SAMPLE)
			continue;
		trial->extracted = trial->extract ? trial->extract(trial, record) : 1;
		if (trial->extracted)
			return true;
	}
	return false;
}

static void spin(void)
{
	for (volatile int round = 0; round < 20000; round++)
		continue;
}

// Runs until the event has been on a counter or, for a sampling event, until a sample arrives.
static void run_here(struct trial *trial, pid_t pid, int cpu)
{
	struct perf_event_attr *attr = &trial->attr;
	attr->read_format = EVENT_READ_FORMAT;
	AUTO_CLOSE int fd = event_open(attr, pid, cpu);
	AUTO(ring_deinit) struct ring ring = { 0 };
	trial->open_error = fd < 0 ? -fd : 0;
	if (fd >= 0 && attr->sample_type)
		trial->map_error = -ring_init(&ring, fd, getpagesize());
	if (trial->open_error || trial->map_error)
		return;
	uint64_t timeout_ns = attr->type == PERF_TYPE_SOFTWARE ? TIMER_TIMEOUT_NS : TIMEOUT_NS;
	uint64_t deadline = clock_ns(CLOCK_THREAD_CPUTIME_ID) + timeout_ns;
	unsigned rounds = 0;
	do {
		if (!attr->exclude_user) // the other two calls keep us in the kernel
			spin();
		trial->totals = event_read(fd);
		trial->has_sample = ring.control && holds_sample(trial, &ring);
	} while (!(ring.control ? trial->has_sample : trial->totals.running_ns) &&
		 (++rounds < MIN_ROUNDS || clock_ns(CLOCK_THREAD_CPUTIME_ID) < deadline));
}

static int first_cpu(const cpu_set_t *cpus)
{
	int cpu = 0;
	while (!CPU_ISSET(cpu, cpus))
		cpu++;
	return cpu;
}

// Runs on a CPU that has the event. If our affinity allows none, the trial passes, since our tasks
// cannot run there either.
static void run(struct trial *trial, const struct event_code *code)
{
	cpu_set_t allowed, usable;
	if (code->is_uncore)
		return run_here(trial, -1, CPU_COUNT(&code->cpus) ? first_cpu(&code->cpus) : 0);
	if (!CPU_COUNT(&code->cpus) || sched_getaffinity(0, sizeof(allowed), &allowed) < 0)
		return run_here(trial, 0, -1);
	CPU_AND(&usable, &allowed, &code->cpus);
	if (!CPU_COUNT(&usable)) {
		trial->has_sample = true;
		trial->totals.running_ns = 1;
		return;
	}
	int cpu = first_cpu(&usable);
	CPU_ZERO(&usable);
	CPU_SET(cpu, &usable);
	sched_setaffinity(0, sizeof(usable), &usable);
	run_here(trial, 0, cpu);
	sched_setaffinity(0, sizeof(allowed), &allowed);
}

struct error *probe_access(void)
{
	struct perf_event_attr attr = event_dummy();
	AUTO_CLOSE int fd = event_open(&attr, 0, -1);
	return fd < 0 ? event_access_error(-fd) : NULL;
}

static struct perf_event_attr cycles_attr(void)
{
	return (struct perf_event_attr){
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.sample_period = PERIOD,
		.sample_type = PERF_SAMPLE_IP,
		.exclude_kernel = true,
		.exclude_hv = true,
	};
}

// On a hybrid CPU, only an event that is bound to our core is sure to be on its PMU.
static void run_on_this_core(struct trial *trial)
{
	struct event_code here = { 0 };
	CPU_SET(MAX(sched_getcpu(), 0), &here.cpus);
	run(trial, &here);
}

// The result is cached for the process, so that all slices of a recording use the same event.
static struct trial sample_cycles(void)
{
	static struct trial trial;
	if (!trial.attr.sample_period) {
		trial.attr = cycles_attr();
		run_on_this_core(&trial);
	}
	return trial;
}

struct error *probe_cycles(void)
{
	struct trial trial = sample_cycles();
	int code = trial.open_error;
	if (code == ENOENT || code == ENODEV)
		return error_create(code, NULL, "this machine has no cycle counter");
	if (code == EOPNOTSUPP)
		return error_create(code, NULL, "the cycle counter cannot take samples");
	if (code)
		return error_create(code, NULL, "the cycle counter does not open (%m)");
	if (trial.map_error)
		return error_create(trial.map_error, NULL,
				    "the cycle counter's buffer cannot be mapped (%m)");
	if (!trial.totals.running_ns)
		return error_create(
			EBUSY, NULL,
			"the cycle counter opens but never runs: all counters are taken");
	if (!trial.has_sample)
		return error_create(ETIME, NULL, "the cycle counter opens but never fires");
	return NULL;
}

static uint64_t count_branches(const struct trial *trial UNUSED, struct span record)
{
	struct reader r = reader_at(record, sizeof(struct perf_event_header));
	return reader_u64(&r);
}

struct error *probe_branches(uint64_t *ret_depth)
{
	static const char remedy[] = "use bare metal, with Intel's LBR or AMD Zen 4 or later";
	struct trial trial = { cycles_attr(), .extract = count_branches };
	trial.attr.sample_type = PERF_SAMPLE_BRANCH_STACK;
	trial.attr.branch_sample_type = PERF_SAMPLE_BRANCH_USER | PERF_SAMPLE_BRANCH_ANY;
	run_on_this_core(&trial);
	int code = trial.open_error ?: trial.map_error;
	if (code == EOPNOTSUPP || code == EINVAL)
		return error_create(code, remedy, "this CPU offers no branch records");
	if (code)
		return error_create(code, NULL, "branch records do not open: %m");
	if (!trial.has_sample)
		return error_create(ETIME, remedy, "branch records open but stay empty");
	*ret_depth = trial.extracted;
	return NULL;
}

struct error *probe_branch_hardware(uint64_t *ret_depth)
{
	AUTO(error_cleanup)
	struct error *err = probe_access() ?: probe_cycles() ?: probe_branches(ret_depth);
	return err ? error_create(ENOTSUP, err->remedy, "no branch records: %s", err->cause) : NULL;
}

struct error *probe_branch_event(struct perf_event_attr attr, const struct event_code *code)
{
	struct trial trial = { attr, .extract = count_branches };
	trial.attr.sample_type = PERF_SAMPLE_BRANCH_STACK;
	trial.attr.disabled = trial.attr.enable_on_exec = trial.attr.inherit = false;
	run(&trial, code);
	int failure = trial.open_error ?: trial.map_error;
	if (failure || !trial.has_sample)
		return error_create(ENOTSUP, NULL,
				    "no branch records every %llu taken branches: %s",
				    attr.sample_period, failure ? strerror(failure) : "none came");
	return NULL;
}

struct error *probe_branch_filter(const struct event_spec *spec, uint64_t filter)
{
	vector_for_each(code, &spec->codes) {
		struct trial trial = { event_spec_attr(spec, code), .extract = count_branches };
		trial.attr.sample_period = PERIOD;
		trial.attr.sample_type = PERF_SAMPLE_BRANCH_STACK;
		trial.attr.branch_sample_type = filter;
		run(&trial, code);
		if (trial.open_error == EACCES || trial.open_error == EPERM)
			return error_create(ENOTSUP, "run as root, or drop k from -j",
					    "recording the kernel's branches needs privilege");
		if (trial.open_error)
			return error_create(ENOTSUP, "use -b with cycles",
					    "this CPU cannot record those branches with %s: %s",
					    spec->name, strerror(trial.open_error));
	}
	return NULL;
}

static uint64_t innermost_kernel_frame(const struct trial *trial, struct span bytes)
{
	struct perf_record record;
	if (!perf_record_decode(&trial->attr, bytes, &record))
		return 0;
	struct reader r = reader_at(perf_sample_frames(&record.sample, PERF_CONTEXT_KERNEL), 0);
	return reader_u64(&r);
}

struct error *probe_timer(uint64_t *ret_kernel_address)
{
	struct trial trial = { cycles_attr() };
	trial.attr.type = PERF_TYPE_SOFTWARE;
	trial.attr.config = PERF_COUNT_SW_CPU_CLOCK;
	if (ret_kernel_address) {
		trial.attr.exclude_kernel = false;
		trial.attr.exclude_user = trial.attr.exclude_callchain_user = true;
		trial.attr.sample_type |= PERF_SAMPLE_CALLCHAIN;
		trial.extract = innermost_kernel_frame;
	}
	run_here(&trial, 0, -1);
	if (ret_kernel_address && (trial.attr.exclude_kernel || trial.open_error == EACCES))
		return refusal_of_kernel();
	if (trial.open_error)
		return event_access_error(trial.open_error);
	if (trial.map_error)
		return ring_error(trial.map_error);
	if (!trial.has_sample)
		return error_create(ENOSYS, "use --engine ptrace",
				    "perf events open, but the timer gives no %ssamples",
				    ret_kernel_address ? "kernel " : "");
	if (ret_kernel_address)
		*ret_kernel_address = trial.extracted;
	return NULL;
}

// Returns 0 or an errno value. The event stays disabled, so it measures nothing.
static int try_whole_cpu(struct perf_event_attr attr)
{
	attr.disabled = true;
	AUTO_CLOSE int fd = event_open(&attr, -1, MAX(sched_getcpu(), 0));
	return fd < 0 ? -fd : 0;
}

struct error *probe_whole_cpu(void)
{
	int code = try_whole_cpu(event_dummy());
	return code ? refusal_of_scope(code, &(struct scope){ SCOPE_MACHINE }, 0, NULL) : NULL;
}

// All of a core's counters share one interrupt, and cycles are sure to raise it.
static bool interrupt_is_dead(void)
{
	struct trial trial = sample_cycles();
	return trial.totals.running_ns && !trial.has_sample;
}

static struct error *refusal_of_trial(const struct trial *trial, const struct event_spec *spec,
				      bool sampling)
{
	bool lost_kernel = trial->attr.exclude_kernel && !spec->exclude_kernel;
	// An event that cannot exclude the kernel gives EINVAL when it is asked to.
	if (lost_kernel && (trial->open_error ? trial->open_error == EINVAL : spec->needs_kernel))
		return refusal_of_event(EACCES, spec, false);
	return trial->open_error ? refusal_of_event(trial->open_error, spec, sampling) : NULL;
}

static struct error *try_sampling(const struct event_spec *spec, const struct event_code *code)
{
	struct trial trial = { event_spec_attr(spec, code) };
	trial.attr.sample_period = PERIOD;
	trial.attr.precise_ip = spec->precision;
	run(&trial, code);
	// Before Linux 6.2, AMD's IBS samples only whole CPUs.
	if (trial.open_error == EINVAL && try_whole_cpu(trial.attr) == 0)
		return NULL;
	TRY(refusal_of_trial(&trial, spec, true));
	if (code->type != PERF_TYPE_SOFTWARE && interrupt_is_dead())
		return error_create(ETIME, "use `sonde stat`",
				    "counts, but the counters' interrupt never arrives");
	return NULL;
}

static struct error *try_code(const struct event_spec *spec, const struct event_code *code,
			      bool sampling, uint64_t *count)
{
	struct trial trial = { event_spec_attr(spec, code) };
	run(&trial, code);
	if (sampling && trial.open_error == EINVAL) { // IBS only samples, and cannot count
		AUTO(error_cleanup) struct error *err = try_sampling(spec, code);
		if (!err)
			return NULL;
	}
	TRY(refusal_of_trial(&trial, spec, false));
	if (!trial.totals.running_ns)
		return error_create(EBUSY, "end the other profilers",
				    "opens but never runs: all counters are taken");
	*count += trial.totals.count;
	return sampling ? try_sampling(spec, code) : NULL;
}

struct error *probe_event(const struct event_spec *spec, bool sampling, uint64_t *ret_count)
{
	uint64_t count = 0;
	vector_for_each(code, &spec->codes)
		TRY(try_code(spec, code, sampling, &count));
	if (ret_count)
		*ret_count = count;
	return NULL;
}

extern const ElfW(Ehdr) __ehdr_start; // NOLINT(bugprone-reserved-identifier): the linker's name

static int open_observer(bool wants_build_id)
{
	struct perf_event_attr attr = event_dummy();
	attr.mmap2 = attr.mmap_data = true;
	attr.build_id = wants_build_id;
	return event_open(&attr, 0, -1);
}

// Our own first page has a build id. A copy of it is mapped as data from a file of its own, so that
// it does not mislead a profiler that is watching us.
static void map_file_with_build_id(void)
{
	size_t size = getpagesize();
	AUTO_CLOSE int fd = memfd_create("build-id-trial", MFD_CLOEXEC);
	if (fd < 0 || file_write_all(fd, &__ehdr_start, size) < 0)
		return;
	void *page = mmap(NULL, size, PROT_READ, MAP_PRIVATE, fd, 0);
	if (page != MAP_FAILED)
		munmap(page, size);
}

static unsigned count_flagged_records(struct ring *ring)
{
	unsigned count = 0;
	ring_refresh(ring);
	for (struct span record; (record = ring_peek(ring)).size; ring_consume(ring, record.size)) {
		struct perf_event_header header = perf_record_header(record);
		count += header.type == PERF_RECORD_MMAP2 &&
			 header.misc & PERF_RECORD_MISC_MMAP_BUILD_ID;
	}
	return count;
}

// The kernel writes to the newer of two events first. Only the newer one asks for build ids, so a
// second flagged record shows the bug.
static bool try_build_ids(void)
{
	AUTO_CLOSE int bystander = open_observer(false);
	AUTO(ring_deinit) struct ring ring = { 0 };
	if (bystander < 0 || ring_init(&ring, bystander, getpagesize()) < 0)
		return false;
	AUTO_CLOSE int asker = open_observer(true);
	if (asker < 0 || ioctl(asker, PERF_EVENT_IOC_SET_OUTPUT, bystander) < 0)
		return false;
	map_file_with_build_id();
	return count_flagged_records(&ring) == 1;
}

bool probe_private_build_ids(void)
{
	static bool has_run, is_private;
	if (!has_run)
		is_private = try_build_ids();
	has_run = true;
	return is_private;
}
