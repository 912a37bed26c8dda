// Connects the system calls of a capture to the decoders in syscall/.
#pragma once

#include "capture/tables.h"
#include "syscall/decode.h"

static inline struct syscall_call trace_call_of(const struct capture_syscall *record)
{
	struct syscall_call call = {
		.abi = record->abi,
		.number = record->number,
		.returned = record->state == CAPTURE_SYSCALL_RETURNED,
		.result = record->result,
		.copies = record->copies,
	};
	_Static_assert(sizeof(call.args) == sizeof(record->args), "a record holds every argument");
	memcpy(call.args, record->args, sizeof(call.args));
	return call;
}

// 0 unless the call failed.
static inline int trace_errno_of(const struct syscall_call *call)
{
	return call->returned && syscall_failed(call->result) ? (int)-call->result : 0;
}

// `ENOENT`, or the number if it has no name.
static inline void trace_put_errno(struct buffer *out, int code)
{
	const char *name = syscall_errno_name(code);
	if (name)
		buffer_puts(out, name);
	else
		buffer_printf(out, "%d", code);
}
