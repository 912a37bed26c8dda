// What /proc says about a process, which may end at any moment. Safe in any thread.
#pragma once

#include <sys/types.h>

#include "base/buffer.h"
#include "base/build_id.h"
#include "base/vector.h"

#define COMM_SIZE 16

static inline void comm_copy(char comm[COMM_SIZE], const char *text)
{
	*(char *)mempcpy(comm, text, strnlen(text, COMM_SIZE - 1)) = '\0';
}

// A mapping, as the kernel describes it in /proc/PID/maps or in a perf record.
struct target_mapping {
	uint64_t start, size, file_offset;
	const char *path; // borrowed; it may end in " (deleted)", or be a name such as [vdso]
	bool executable;
	bool writable, shared; // known only from /proc
	// What identifies the file: its build id, or else the rest, where 0 means unknown.
	struct build_id build_id;
	uint64_t device, inode, generation;
};

// A copy of `path` without the kernel's " (deleted)". The caller frees it.
char *proc_plain_path(const char *path);

// The name of the process's folder in /proc, called its number here; 0 or less if it has none. The
// number differs from `pid` where /proc was mounted for an outer PID namespace, as under `unshare
// --pid`. Functions that take a pid or a tid convert it themselves.
pid_t proc_number(pid_t pid);

// The reverse; 0 for a process that is gone, or outside our PID namespace.
pid_t proc_pid_of_number(pid_t number);

// Opens /proc/PID/NAME. Returns a descriptor or a negative errno.
int proc_open(pid_t pid, const char *name, int flags);

// Visits the mappings by rising address. False if they cannot be read.
bool proc_each_mapping(pid_t pid, void (*visit)(void *context, const struct target_mapping *),
		       void *context);

// The path of the program that it runs, which the caller frees; NULL if there is none to be seen.
char *proc_program(pid_t tid);

// The thread's state as ps(1) shows it, such as R, S or Z; 0 if it is gone.
char proc_state(pid_t tid);

// Whether it runs, is queued to run, or is in an uninterruptible wait such as a page fault.
bool proc_thread_is_busy(pid_t tid);
bool proc_thread_has_ended(pid_t tid);
// Whether all its threads have ended.
bool proc_has_ended(pid_t pid);

// Whether the kernel made this thread for io_uring.
bool proc_is_io_worker(pid_t tid);

// The process that a thread belongs to; 0 if it is gone.
pid_t proc_process_of(pid_t tid);

struct id_list {
	pid_t *items; // a VECTOR
	size_t count, capacity;
};

static inline void id_list_free(struct id_list *list)
{
	vector_free(list);
}

// A linear search.
static inline bool id_list_holds(const struct id_list *list, pid_t id)
{
	vector_for_each(item, list) {
		if (*item == id)
			return true;
	}
	return false;
}

void id_list_sort_unique(struct id_list *list);

// Every process in /proc, by the number that it has there.
struct id_list proc_all_numbers(void);

struct proc_origin {
	pid_t parent; // by its number in /proc
	uint64_t start_ticks; // since boot; it differs between two processes that had the same id
};

// Of the process with this number in /proc. Zeroed if it is gone.
struct proc_origin proc_origin_of_number(pid_t number);

// The thread's id in its own PID namespace.
pid_t proc_inner_id(pid_t tid);

// The threads of a process; none if it is gone.
struct id_list proc_threads(pid_t pid);

// The number that follows `key` in the text of a file under /proc; or `fallback`.
uint64_t proc_number_after(const char *text, const char *key, int base, uint64_t fallback);
// The first number on the line of /proc/TID/status that starts with `key`, such as "\nTgid:"; or
// `fallback`.
long proc_status_number(pid_t tid, const char *key, long fallback);

// What its time namespace adds to CLOCK_MONOTONIC, modulo 2^64; or `fallback`.
uint64_t proc_clock_offset_ns(pid_t pid, uint64_t fallback);

struct proc_status {
	char comm[COMM_SIZE];
	pid_t pid; // of the thread's process
	pid_t inner_pid; // the same, in its own PID namespace
	pid_t inner_tid; // of the thread, likewise
	pid_t tracer; // or 0
	uid_t file_uid; // who owns the files that it creates
};

bool proc_read_status(pid_t tid, struct proc_status *ret);

// Whether two paths, such as the links in /proc, lead to the same file.
bool proc_is_same_file(const char *a, const char *b);

// Whether sonde itself has this CAP_* capability, in its own user namespace.
bool proc_has_capability(int capability);

// Raises sonde's own soft limit on open files to the hard one, since it holds a descriptor for each
// CPU and each mapped file. Call it after forking the target, which must keep the original limit.
void proc_raise_file_limit(void);
