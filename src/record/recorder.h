// Turns an engine's raw events into a capture: it tracks the target's tasks, unwinds each stack,
// interns it, and has its frames named. Raw stack bytes go no further than here.
// docs/internals/recorder.md follows a sample through it.
//
// An engine reports forks, execs and mappings straight to `tasks`. One thread at a time makes
// calls.
#pragma once

#include "base/clock.h"
#include "record/stacks/branch_stacks.h"
#include "record/stacks/stack_queue.h"
#include "record/syscalls/trace_backlog.h"

struct cpu_sample_counts {
	uint64_t samples, truncated, lost;
};

struct recorder {
	struct capture_writer *writer; // borrowed
	uint64_t start_ns; // time 0, on the monotonic clock
	struct notes notes;
	struct tasks tasks;
	struct branch_stacks branch_stacks;
	uint64_t samples, truncated, lost;
	uint64_t flushed_samples; // as of the last tick that wrote them out
	uint64_t in_kernel; // how many stacks were taken in the kernel
	VECTOR(struct cpu_sample_counts) cpus;
	struct buffer rates; // such as "cycles at 999 Hz", for each event
	uint64_t gapped_callchains; // how many callchains may skip a caller
	uint64_t flush_period_ns; // a second, unless the caller shortens it
	uint64_t download_wait_ns; // how long to wait at the end for downloads of debug files
	bool is_shown_live; // names are shown while recording, so that limit applies throughout
	// For the benchmarks: if set, it sees each stack before the unwinder does.
	void (*observe)(void *observer, const struct thread *thread, const struct raw_stack *raw);
	void *observer;
	// For how long the latest stacks could have waited. An engine that lets stacks wait resets
	// this to UINT64_MAX; see runtime_set_max_lag_ns().
	uint64_t max_lag_ns;
	struct binary_set binaries;
	struct stacks stacks;
	struct stack_queue *queue;

	// The rest is private to record/, except that recorder_unwind() returns `unwinder.frames`.
	struct unwinder unwinder;
	struct frame_list list; // the latest stack of a process with a runtime
	struct target_memory memory;
	struct trace_backlog backlog;
	uint64_t submitted_ns, flushed_ns;
};

// Writes the meta record. `command` is what the user ran, and ends with NULL.
struct recorder *recorder_create(struct capture_writer *writer, const char *engine,
				 char *const command[]);
// For importing another tool's recording. It borrows `past`, and fills in the meta's writer.
struct recorder *recorder_create_past(struct capture_writer *writer, struct capture_meta meta,
				      const struct past_recording *past);
void recorder_destroy(struct recorder *recorder);
DEFINE_CLEANUP(recorder)

static inline uint64_t recorder_now_ns(const struct recorder *recorder)
{
	return now_ns() - recorder->start_ns;
}

// A time on the monotonic clock, as the capture has it. One before the start becomes 0.
static inline uint64_t recorder_time_ns(const struct recorder *recorder, uint64_t monotonic_ns)
{
	return monotonic_ns - MIN(monotonic_ns, recorder->start_ns);
}

// Preloads the symbols and DWARF of sonde's own C library, which is usually the target's too. It
// does nothing where sonde runs on a bundled C library.
void recorder_preload_libc(struct recorder *recorder);

// Defines an event, and returns its id.
uint32_t recorder_event(struct recorder *recorder, struct capture_event event);

// Leaves the native user frames in `unwinder.frames`. It asks no runtime, and stores nothing.
struct unwind_result recorder_unwind(struct recorder *recorder, struct process *process,
				     const struct raw_stack *raw);
// Unwinds a stack, together with the process's runtimes, and interns it.
struct recorded_stack recorder_stack(struct recorder *recorder, struct thread *thread,
				     uint64_t time_ns, const struct raw_stack *raw);
// Like recorder_stack(), but the work may be done later and on other threads. It copies what it
// needs of `raw`, whose `copy` has no `fetch` function, and of `item`. The handlers are called on
// this thread, in the order of the calls, from within any function of the recorder or its tasks.
// stacks/stack_queue.h says what a handler may do.
void recorder_queue_stack(struct recorder *recorder, struct thread *thread, uint64_t time_ns,
			  const struct raw_stack *raw, stack_handler *handle, void *context,
			  struct span item);
// Returns once all handlers have been called. An engine calls it after each batch of events.
void recorder_drain_stacks(struct recorder *recorder);

// Writes `sample`, with its stack set from `stack`.
void recorder_sample(struct recorder *recorder, struct capture_sample sample,
		     struct recorded_stack stack);
// The counts of one CPU. The pointer lasts until the next call.
struct cpu_sample_counts *recorder_cpu(struct recorder *recorder, uint32_t cpu);
void recorder_loss(struct recorder *recorder, struct capture_loss loss);

// Writes a record of a trace once all earlier frames have names; see trace_backlog.h. For example:
// RECORDER_WRITE_NAMED(recorder, CAPTURE_EXIT, .exit = { ... })
#define RECORDER_WRITE_NAMED(recorder, record_kind, ...) \
	trace_backlog_write(&(recorder)->backlog,        \
			    &(struct capture_record){ .kind = (record_kind), __VA_ARGS__ })

// Call it often: it passes new frames on for naming, and flushes the capture when it is due.
MUST_USE struct error *recorder_tick(struct recorder *recorder);
// Waits for up to `timeout_ns`, and returns whether all frames are named. If so, no record is held
// back any more.
bool recorder_wait_for_names(struct recorder *recorder, uint64_t timeout_ns);
// Whether any frame waits for a download.
bool recorder_is_downloading(const struct recorder *recorder);
// Names those frames without the downloads, and adds a note that says so.
void recorder_skip_downloads(struct recorder *recorder);
// A generous estimate of the bytes that the names still to be written will take.
uint64_t recorder_unwritten_names_size(const struct recorder *recorder);
// Completes the capture, once all frames are named. It skips downloads after `download_wait_ns`.
MUST_USE struct error *recorder_finish(struct recorder *recorder, const struct capture_end *end);

static inline bool recorder_has_events(const struct recorder *recorder)
{
	return recorder->rates.size != 0;
}
