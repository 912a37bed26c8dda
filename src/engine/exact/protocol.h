// The messages between sonde and its tracer process. The tracer is a fork of sonde, so structs and
// pointers to constants are sent as they are. Each message has a kind, a 32-bit id and a body.
#pragma once

#include "exact/runs.h"
#include "target/ptrace/tracer.h"

// From sonde. Each except COMMAND_REPLY is answered by REPORT_DONE.
enum command_kind {
	COMMAND_REPLY, // id: the answer to a report that waits
	COMMAND_START, // id: whether the sink wants sp
	COMMAND_SWITCH, // id: whether to switch on
	COMMAND_FLUSH, // id: whether to drop the data so far
	COMMAND_SEND_BUFFERS, // of threads that are outside the executor; it interrupts none
	COMMAND_STOP,
};

// From the tracer process. After a report marked "waits", the thread that it concerns stays stopped
// until the reply. Where a comment describes the id, a semicolon parts that from the body.
enum report_kind {
	REPORT_ERROR, // id: the code; the address of the remedy, then the cause
	REPORT_DONE, // id, after COMMAND_STOP: whether some threads are still attached
	REPORT_FAILED, // the preceding REPORT_ERROR has ended the measurement
	REPORT_ENDED, // no tracee is left
	REPORT_CUT_SHORT, // id: the result of tracer_detach_all()

	// The bodies of these start with a struct task_report.
	REPORT_BIRTH,
	REPORT_EXEC, // waits. id: whether the program will be run again, untraced
	REPORT_EXIT,
	REPORT_RENAME, // then the new name
	REPORT_MAPPINGS, // waits: there may be new code
	REPORT_GAP, // waits. id: whether it is a refusal; then the reason

	// The id is that of an address space.
	REPORT_SHARE, // waits for an errno: a region's size, with its descriptor attached
	REPORT_UNSHARE,
	REPORT_NEW_CODE,
	REPORT_RELEASE,

	// The id is that of a stream.
	REPORT_OPEN, // waits for the number of runs: a struct open_report, then stack bytes
	REPORT_LENGTHS, // instruction lengths, to append to those in struct runs
	REPORT_RUN, // a struct run_report
	REPORT_WORDS, // a copy of some words of the stream's log
	REPORT_BUFFER, // a struct buffer_report
	REPORT_FLUSH, // flushes the sink
	REPORT_DROP, // drops what the sink has gathered
	REPORT_CLOSE,

	REPORT_AWAIT, // waits until the backlog has at most `id` trace buffers
};

struct task_report {
	uint64_t time_ns; // on the monotonic clock
	pid_t pid, tid;
	pid_t other_pid, other_tid; // its parent, or who it was before an exec; or 0
};

struct open_report {
	struct task_report task;
	uint32_t space;
	bool has_stack, is_foreign;
	struct registers registers;
	uint64_t stack_address;
};

struct run_report {
	struct code_run run;
	uint32_t id; // as it appears in logs
};

// A trace buffer in the shared region. Sonde owns it until it has counted it as delivered.
struct buffer_report {
	uint64_t offset, count;
};
