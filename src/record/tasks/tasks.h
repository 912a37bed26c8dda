// The target's processes and threads, as of the event being handled. Events must come in time
// order. A task that appears without a fork event is read from /proc, unless the recording is being
// imported. Use it from the recording thread.
#pragma once

#include "record/names/jit.h"
#include "record/tasks/address_space.h"

struct process {
	pid_t pid;
	pid_t parent; // 0 unless its fork was seen
	char comm[COMM_SIZE];
	char *program; // owned; NULL for a kernel thread, and inside exec
	uint32_t renames;
	unsigned thread_count;
	uint64_t born_ns;
	size_t inherited; // how many mappings it got from its parent
	struct address_space space;
	struct jit *jit; // NULL until it maps generated code
	struct runtime_set runtimes;
	struct binary *runtime_binaries[RUNTIMES_PER_PROCESS]; // which hold them, in the same order
	bool was_checked_for_access; // to its memory
	bool is_loading; // it is inside exec, and has no code yet
	bool is_starting; // no stack has shown yet that its exec has returned
	bool is_stale; // events were lost, so its mappings may be wrong
	// The mappings that /proc showed after a loss, and when; or 0. Events lag behind the clock,
	// so until they reach that time, the code at an ambiguous address is unknown.
	struct address_space snapshot;
	uint64_t snapshot_ns;
	struct process_copy *copy; // NULL unless one was made since its mappings last changed
	uint64_t last_queued; // the number of its latest stack in the recorder's queue, or 0
};

// What unwinding and interning need of a process, as it was at one moment. It outlasts changes to
// the process and its exit, and other threads may read it.
struct process_copy {
	struct process process; // only the pid, the mappings and the generated code
	unsigned references;
	size_t usual_depth; // of its latest stacks; 0 until the recorder has seen one
};

struct thread {
	pid_t tid;
	char comm[COMM_SIZE];
	struct process *process;
	uint32_t id; // in the capture; 0 until needed
	uint32_t process_renames; // the process's `renames` when the thread got that id
	// For runtimes; 0 until they are known.
	uint32_t inner_tid;
	uint64_t thread_pointer;
};

DEFINE_MAP(process_map, struct process *)
DEFINE_MAP(thread_map, struct thread *)

struct tasks {
	struct binary_set *binaries; // borrowed
	uint64_t start_ns, epoch_ns; // the monotonic and the real time at time 0
	struct jit_host jit_host;
	struct runtime_host runtime_host;
	// If set, it is called when the runtimes of a process have changed, and at the end of every
	// process, which then has none.
	void (*watch_runtimes)(struct tasks *tasks, const struct process *process);
	void *watcher;
	struct process_map processes;
	struct thread_map threads;
	uint64_t births; // how many threads and processes have been created
	uint64_t inherited, ever_inherited; // mappings, of living processes and of all
	uint64_t last_queued; // the highest of the processes that have ended
	uint64_t hidden; // how many programs the kernel hid from sampling
};

// The task and the time of an event.
struct task_time {
	uint64_t time_ns;
	pid_t pid, tid;
};

void tasks_init(struct tasks *tasks, struct binary_set *binaries, uint64_t start_ns,
		uint64_t epoch_ns);
// Ends every task, which writes the last names of generated code. It may be called again.
void tasks_clear(struct tasks *tasks);

// Adds a thread that existed before the recording. Its mappings are read by tasks_thread().
struct thread *tasks_add_existing(struct tasks *tasks, struct task_time event);
struct thread *tasks_thread(struct tasks *tasks, struct task_time event);
// The mapping that is known to hold `address`, or NULL.
struct mapping *process_find_mapping(const struct process *process, uint64_t address);
// Returns a reference to a copy of the process as it is now. Release it before the next call of
// tasks_release_binaries().
struct process_copy *process_copy_acquire(struct process *process);
void process_copy_release(struct process_copy *copy);
// The mapping from which a mapping of `copy` was made, or NULL if that has changed or is gone.
struct mapping *tasks_find_original(const struct tasks *tasks, const struct process *copy,
				    const struct mapping *mapping);
// Defines the thread in the capture, if it is new or was renamed.
uint32_t tasks_thread_id(struct tasks *tasks, struct thread *thread);

// `child` is a new thread of the parent's process, or the first of a new process.
void tasks_fork(struct tasks *tasks, struct task_time parent, struct task_time child);
void tasks_exec(struct tasks *tasks, struct task_time event, const char *comm);
void tasks_rename(struct tasks *tasks, struct task_time event, const char *comm);
void tasks_map(struct tasks *tasks, struct task_time event, const struct target_mapping *mapping);
// Gives the process the runtime that `binary` holds. Mapping that binary does this too.
void tasks_attach_runtime(struct tasks *tasks, struct process *process, struct binary *binary,
			  uint64_t bias);
// For an engine without mapping events: reads new mappings from /proc. Returns whether it found
// any.
bool tasks_read_mappings(struct tasks *tasks, struct task_time event);
void tasks_exit(struct tasks *tasks, struct task_time event);
// Like tasks_exit(), but it does not take an exit inside exec as the sign of a hidden program.
void tasks_remove_thread(struct tasks *tasks, pid_t tid);
// Call it now and then, between events: it frees the binaries that nothing uses any more.
void tasks_release_binaries(struct tasks *tasks);
// Names the frames in generated code that still wait for evidence, by what is known now.
void tasks_name_generated_code(struct tasks *tasks);
// Call it when such events were lost. Each process is read from /proc again when it next runs.
void tasks_mark_stale(struct tasks *tasks);
