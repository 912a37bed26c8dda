// The messages between sonde and its tracer process. The second is a fork of the first, so structs
// and pointers to constants travel as they are. Private to this engine.
#pragma once

#include "exact/runs.h"
#include "target/tracer.h"

// From sonde. Each but the first is a command, and is answered by REPORT_DONE.
enum command_kind {
	COMMAND_REPLY, // the id is the answer to a report that waits for one
	COMMAND_START, // the id tells whether the sink wants sp
	COMMAND_SWITCH, // the id tells whether on
	COMMAND_FLUSH, // the id tells whether to drop what has been gathered
	COMMAND_SEND_BUFFERS, // of the threads that are outside; no thread is interrupted for it
	COMMAND_STOP,
};

// From the tracer process. After one that is marked "waits", the thread that it concerns stays
// stopped until the reply.
enum report_kind {
	REPORT_ERROR, // the id is its code; the address of its remedy, and its cause
	REPORT_DONE, // after COMMAND_STOP, the id tells whether it has threads yet to let go
	REPORT_FAILED, // the error before this has ended the measuring
	REPORT_ENDED, // no tracee is left
	REPORT_CUT_SHORT, // the id is the result of tracer_detach_all()

	// These start with a struct task_report.
	REPORT_BIRTH,
	REPORT_EXEC, // waits: the id tells whether the program will be run again, untraced
	REPORT_EXIT,
	REPORT_RENAME, // and the name
	REPORT_MAPPINGS, // waits: there may be new code
	REPORT_GAP, // waits: the id tells whether it is a refusal; and the reason

	// The id is that of an address space.
	REPORT_SHARE, // waits: the size of a region, with its descriptor. The reply is an errno.
	REPORT_UNSHARE,
	REPORT_NEW_CODE,
	REPORT_RELEASE,

	// The id is that of a stream.
	REPORT_OPEN, // waits: a struct open_report, and stack bytes. The reply is the count of
		     // runs.
	REPORT_LENGTHS, // bytes for the runs' pool
	REPORT_RUN, // a struct run_report
	REPORT_WORDS, // of its log
	REPORT_BUFFER, // a struct buffer_report
	REPORT_FLUSH, // of the sink
	REPORT_DROP, // the same, but it drops what it has
	REPORT_CLOSE,

	REPORT_AWAIT, // waits until no more logs than the id are in the backlog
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
	uint32_t id; // by which the logs know it
};

// Words in the shared region, which are sonde's until it has counted them as delivered.
struct buffer_report {
	uint64_t offset, count;
};
