// What a capture holds: one struct per kind of record. docs/reference/capture-format.md gives the
// encoding.
//
// A definition gets the next id of its kind, from 1, and comes before any record that refers to
// it. Id 0 means "none". Strings may be NULL only where a comment says so. Times count from the
// start of the recording.
#pragma once

#include "base/build_id.h"
#include "base/reader.h"

// These numbers are in files: add kinds at the end, and never reuse one.
enum capture_kind {
	CAPTURE_STRING = 1,
	CAPTURE_META,
	CAPTURE_EVENT,
	CAPTURE_IMAGE,
	CAPTURE_TASK,
	CAPTURE_MAPPING,
	CAPTURE_FRAME,
	CAPTURE_STACK,
	CAPTURE_FUNCTION,
	CAPTURE_PLACE,
	CAPTURE_SAMPLE,
	CAPTURE_LOSS,
	CAPTURE_NOTE,
	CAPTURE_END,
	CAPTURE_TRACE,
	CAPTURE_SYSCALL,
	CAPTURE_SIGNAL,
	CAPTURE_EXIT,
	CAPTURE_EXACT,
	CAPTURE_RUN,
	CAPTURE_BRANCHES,
	CAPTURE_COST,
	CAPTURE_CONTEXT,
	CAPTURE_ARC,
	CAPTURE_TOTAL,
	CAPTURE_JUMP,
	CAPTURE_RESET,
	CAPTURE_TALLY,
	CAPTURE_SETTING,
	CAPTURE_UNSEEN,
	CAPTURE_START,
	CAPTURE_WAKE,
	CAPTURE_KIND_LIMIT,
};

// The first record.
struct capture_meta {
	const char *writer; // "sonde 0.1.0"
	const char *engine;
	const char *command; // quoted as for a shell
	const char *host, *kernel, *arch;
	uint64_t monotonic_ns, realtime_ns; // both clocks at time 0
};

// Time 0 is this much later than the meta record says. This record precedes all that have a time.
struct capture_start {
	uint64_t delay_ns;
};

// What was sampled.
struct capture_event {
	const char *name; // "cycles", "cpu-clock"
	const char *unit; // of a sample's weight: "nanoseconds", "cycles"
	uint32_t frequency_hz; // 0 where a fixed period was asked for
	bool hardware;
	bool user_only; // nothing was sampled while the kernel ran
	uint64_t period; // 0 where a frequency was asked for
	// If its samples have branch stacks: which branches, as PERF_SAMPLE_BRANCH_* bits. Else 0.
	uint64_t branch_filter;
	// Its waits were timed by the scheduler. A waiting sample then covers the `weight`
	// nanoseconds up to its time, however many those are, and wake records say what ended the
	// waits.
	bool has_wakes;
	uint64_t min_wait_ns; // shorter waits have no samples, and are part of `stackless_ns`
};

enum capture_image_kind {
	CAPTURE_IMAGE_FILE, // the file's own addresses; if it was unreadable, offsets
	CAPTURE_IMAGE_KERNEL, // run-time addresses
	CAPTURE_IMAGE_ANONYMOUS, // generated or unmapped code of one process; run-time addresses
	// All the scripts of one language, in every process. A frame is a line of a function, and
	// its address is only a serial number. Its one place follows it at once. A function has a
	// start and size of 0, and is identified by its name, file and line. There are no mappings.
	CAPTURE_IMAGE_SCRIPT,
};

// Something that holds code. Several images may have one path.
struct capture_image {
	uint32_t kind;
	const char *path; // or a name in brackets: [kernel], [vdso], [jit], [unknown], [python]
	struct build_id build_id;
	uint32_t checksum; // of a file that has no build id, as image_checksum() gives it; else 0
	const char *language; // of a script image: "python", "java"; NULL for native code
};

// A thread, for as long as its names stay the same.
struct capture_task {
	uint32_t pid, tid;
	const char *comm, *process_comm;
	const char *program; // the path of what the process runs; NULL if unknown
};

// From `time_ns` on, process `pid` has `image` at `start`. Only mappings in some stack are stored.
struct capture_mapping {
	uint64_t time_ns;
	uint32_t pid, image;
	uint64_t start, size, file_offset;
	uint64_t address; // the image's own address for `start`
};

// A code address, shared by all processes that map the image.
struct capture_frame {
	uint32_t image;
	uint64_t address;
	bool is_return; // a return address: it was named by the call just before it
	uint32_t place; // filled in by the reader: the innermost place, or 0 while it has no name
};

// Every capture starts with these three stacks, which have no frame. All others descend from one.
enum capture_root {
	CAPTURE_ROOT_WHOLE = 1, // the outermost frame is entry code
	CAPTURE_ROOT_TRUNCATED, // outer frames are missing
	CAPTURE_ROOT_KERNEL_ONLY, // there was no user stack
	CAPTURE_ROOT_LIMIT,
};

// The stack `parent`, with `frame` called from it.
struct capture_stack {
	uint32_t parent, frame;
};

// Generated code without a name has one function for each region, whose name starts with this.
#define CAPTURE_UNNAMED_REGION "[unnamed region "

struct capture_function {
	uint32_t image;
	const char *name; // mangled; NULL in stripped code
	uint64_t start, size; // both 0 for an inlined function
	const char *file; // where it is declared; NULL if unknown
	uint32_t line;
	const char *language; // of native code, if it has a runtime of its own: "go"; else NULL
	// It is part of an interpreter or a virtual machine, and readers fold it into script
	// frames.
	bool is_runtime;
};

// Says that `frame` lies in `function`. The first place of a frame is the real function; each
// further one was inlined into the one before, whose `file` and `line` are then those of the call.
struct capture_place {
	uint32_t frame, function;
	const char *file; // NULL if unknown
	uint32_t line;
	uint32_t outer; // filled in by the reader: the place that this one was inlined into, or 0
};

struct capture_sample {
	uint64_t time_ns;
	uint32_t task, cpu, event, stack;
	uint64_t weight; // in the event's unit
	bool waiting; // the thread was off the CPU
	// The record also stands for this many earlier samples. `weight` is the sum for all of
	// them.
	uint32_t repeats;
};

// What ended a wait. These numbers are in files.
enum capture_waker {
	CAPTURE_WAKER_UNKNOWN, // the record of it was lost
	CAPTURE_WAKER_THREAD, // a thread in the scope
	CAPTURE_WAKER_OUTSIDER, // any other thread; its stack has only kernel frames
	CAPTURE_WAKER_TIMER, // the wait timed out
	CAPTURE_WAKER_INTERRUPT,
	// Threads in the scope that have only kernel frames.
	CAPTURE_WAKER_EXIT,
	CAPTURE_WAKER_KERNEL_THREAD,
	CAPTURE_WAKER_LIMIT,
};

// The end of a wait. It applies to the waiting samples of `task` since that task's previous wake
// record. Samples that no wake record follows are of a wait that outlasted the recording.
struct capture_wake {
	uint32_t task;
	uint32_t waker; // enum capture_waker, or one that a later version knows
	uint32_t waker_task; // 0 unless it is a thread that has an id in sonde's PID namespace
	// 0 if unknown. For a timer or an interrupt, it has only the kernel frames of the handler.
	uint32_t waker_stack;
};

enum capture_loss_kind {
	CAPTURE_LOSS_OVERFLOW, // `count` records did not fit in the kernel's buffer
	CAPTURE_LOSS_THROTTLE, // the kernel paused sampling `count` times
	CAPTURE_LOSS_GAP, // `count` processes ran on without being followed
};

struct capture_loss {
	uint64_t time_ns;
	uint32_t kind;
	uint64_t count;
};

// Something that every report on this capture should say.
struct capture_note {
	const char *text;
};

// A value that the recording command passes to its own readers. It comes before any sample.
struct capture_setting {
	const char *name, *value;
};

// What ended a recording. These numbers are in files.
enum capture_ending {
	CAPTURE_ENDING_UNKNOWN,
	CAPTURE_ENDING_EXITED, // the command, with `exit_status`
	CAPTURE_ENDING_KILLED, // the command, by the signal `exit_status` - 128
	CAPTURE_ENDING_INTERRUPTED, // Ctrl-C or another signal to sonde, while the command ran
	CAPTURE_ENDING_OUTLIVED, // --duration or a request, and the command ran on
	CAPTURE_ENDING_NO_COMMAND, // sonde did not launch the target, as with -p
	CAPTURE_ENDING_LIMIT,
};

// The last record. A capture without one was cut short, or is still being written.
struct capture_end {
	uint64_t duration_ns;
	uint32_t exit_status;
	uint64_t cpu_ns; // what the target used; 0 if unknown
	uint64_t unseen_ns; // the part of `cpu_ns` that no sample stands for
	const char *unseen_cause; // a phrase; may be NULL
	uint64_t idle_ns, own_ns; // the CPUs' idle time and sonde's CPU time, if in the scope
	uint32_t ending; // enum capture_ending, or one that a later version knows
	uint64_t stopped_ns; // for how long sonde stopped threads to read their stacks
	// Truncated samples that got the stack of a nearby stop, and how many of them lost kernel
	// frames.
	uint64_t replaced, replaced_in_kernel;
	uint64_t cut_by_limit; // samples that stay truncated because of the limit on stops
	// With --wall: the sum of the threads' lifetimes, and two parts of it that have no sample.
	uint64_t thread_ns;
	uint64_t queued_ns; // ready to run, but without a CPU
	uint64_t stackless_ns; // in waits whose stack was not read
	// Samples whose stack only repeats another's. sonde had lowered the rate to keep up or to
	// limit the cost of deep stacks, so others stand for them through `repeats`; or they shared
	// a stop with another.
	uint64_t thinned;
	// Samples that got the stack of a nearby stop since a runtime keeps frames outside the
	// kernel's copy, and those of them for which no stop came.
	uint64_t stopped_for_runtime, missed_stop_for_runtime;
};

// The totals of one event. The end record follows, and repeats the first event's unseen time.
struct capture_tally {
	uint32_t event;
	uint64_t count; // sampled or not
	uint64_t unseen_ns;
	const char *unseen_cause; // may be NULL
};

// Why CPU time has no sample. These numbers are in files; capture/account.c describes each.
enum capture_cause {
	CAUSE_UNEXPLAINED,
	CAUSE_KERNEL_DENIED,
	CAUSE_KERNEL_EXCLUDED,
	CAUSE_USER_EXCLUDED,
	CAUSE_LOST,
	CAUSE_THROTTLED,
	CAUSE_MULTIPLEXED,
	CAUSE_OTHER_CORES,
	CAUSE_OTHER_NAMESPACE,
	CAUSE_PRIVILEGED,
	CAUSE_START_AND_EXIT,
	CAUSE_THREAD_ENDS,
	CAUSE_STOLEN,
	CAUSE_INTERRUPTS,
	CAUSE_UNTRACED,
	CAUSE_LATE,
	CAUSE_BURSTS,
	CAUSE_STOP_LIMIT,
	CAUSE_DETACHED,
	CAUSE_DEEP_COPIES,
	CAUSE_LIMIT,
};

// The part of an event's unseen time that has one cause.
struct capture_unseen {
	uint32_t event;
	uint32_t cause; // enum capture_cause, or one that a later version knows
	uint64_t ns;
};

// Says that the capture is a trace of system calls. It comes before the first of them.
struct capture_trace {
	uint64_t start_ns; // of a launched command: when it called exec. Times are shown from here.
	bool has_stacks;
};

enum capture_syscall_state {
	CAPTURE_SYSCALL_RETURNED,
	CAPTURE_SYSCALL_UNFINISHED, // its thread or the trace ended first, or its exit was lost
	CAPTURE_SYSCALL_OPEN, // the call is in progress, and gets a second record later
};

struct capture_syscall {
	uint64_t time_ns; // of its entry
	uint64_t duration_ns; // if it is unfinished, for how long it was seen open
	uint32_t task;
	uint32_t stack; // 0 if none was taken
	uint32_t state;
	bool continued; // an earlier record showed this call as open
	uint32_t abi, number; // these and the rest are as in struct syscall_call
	uint64_t args[6];
	int64_t result;
	struct span copies; // borrowed, for as long as the record is the latest
};

struct capture_signal {
	uint64_t time_ns;
	uint32_t task, number;
	struct span siginfo; // its first bytes; borrowed like a call's copies
};

// The end of a thread.
struct capture_exit {
	uint64_t time_ns;
	uint32_t task;
	uint32_t status; // as wait(2) gives it
};

enum capture_exact_kind {
	CAPTURE_EXACT_CALLS, // it has costs, contexts, arcs, totals and jumps
	CAPTURE_EXACT_BRANCHES, // it has runs and branches
};

// Says that the capture holds exact counts or branches. It comes before the first of them.
struct capture_exact {
	uint32_t kind;
	uint64_t sample_period; // if not 0: one excerpt was kept for each this many branches
	uint64_t last; // if not 0: only each thread's last branches were kept, this many
};

enum capture_branch_kind {
	CAPTURE_BRANCH_NONE, // the thread goes straight on, or is no longer followed
	CAPTURE_BRANCH_CONDITIONAL,
	CAPTURE_BRANCH_JUMP,
	CAPTURE_BRANCH_CALL,
	CAPTURE_BRANCH_RETURN,
	CAPTURE_BRANCH_SIGNAL, // into a handler
	CAPTURE_BRANCH_SIGNAL_RETURN,
	CAPTURE_BRANCH_ABORT, // of a restartable sequence
	CAPTURE_BRANCH_OTHER, // hardware recorded it, and gave no kind or none of these
	CAPTURE_BRANCH_KINDS,
};

// Instructions that ran one after another, and the taken branch that ended them. That leads to the
// start of the thread's next run. A run may be empty, and several records may describe the same
// one.
struct capture_run {
	// Frames. For a signal or an abort, `from` is the instruction that had yet to run; else it
	// is the last one that did, or `first` in an empty run.
	uint32_t first, from;
	uint64_t address; // of `first`, at run time
	uint32_t size, instructions; // the size is in bytes; hardware counts no instructions
	uint32_t kind; // enum capture_branch_kind
	bool is_indirect, is_mispredicted;
};

// The next runs of one thread. Only the order within a thread means anything.
struct capture_branches {
	uint64_t time_ns; // by which they had run
	uint32_t task;
	// The first run does not follow from the thread's previous one, which then ends in no
	// branch. This is so at the thread's start, at an excerpt, after an exec, and after a gap
	// in tracing.
	bool is_fresh;
	// How many of these runs end in a branch, and how many branches were left out since the
	// thread's previous record.
	uint64_t count, skipped;
	struct span runs; // see run_ids.h; borrowed, for as long as the record is the latest
};

// The next five are counts, written when a thread ends or on request. Records that differ only in
// their counts add up. A function is given by the frame of its first address, and is never inlined.

// How often the instruction at `frame` ran.
struct capture_cost {
	uint32_t task, frame;
	uint64_t count;
};

// A calling context: a stack of functions, in which direct recursion is one frame.
struct capture_context {
	uint32_t task, stack;
	uint64_t calls;
	uint64_t instructions; // that ran with just this stack
};

struct capture_arc {
	uint32_t task;
	uint32_t site; // the frame of the call, tail call or instruction interrupted by a signal
	uint32_t callee;
	uint64_t calls;
	uint64_t inclusive; // instructions while a call on this arc was open, each counted once
};

struct capture_total {
	uint32_t task, function;
	uint64_t inclusive; // instructions while it was on the stack, each counted once
};

// How often a jump that is not a tail call was taken.
struct capture_jump {
	uint32_t task, from, to;
	bool is_conditional;
	uint64_t count;
};

// The counts and branches before this were zeroed by the user, and are not to be shown.
struct capture_reset {
	uint64_t time_ns;
};

struct capture_record {
	enum capture_kind kind;
	union {
		struct capture_meta meta;
		struct capture_event event;
		struct capture_image image;
		struct capture_task task;
		struct capture_mapping mapping;
		struct capture_frame frame;
		struct capture_stack stack;
		struct capture_function function;
		struct capture_place place;
		struct capture_sample sample;
		struct capture_loss loss;
		struct capture_note note;
		struct capture_end end;
		struct capture_trace trace;
		struct capture_syscall syscall;
		struct capture_signal signal;
		struct capture_exit exit;
		struct capture_exact exact;
		struct capture_run run;
		struct capture_branches branches;
		struct capture_cost cost;
		struct capture_context context;
		struct capture_arc arc;
		struct capture_total total;
		struct capture_jump jump;
		struct capture_reset reset;
		struct capture_tally tally;
		struct capture_setting setting;
		struct capture_unseen unseen;
		struct capture_start start;
		struct capture_wake wake;
	};
};
