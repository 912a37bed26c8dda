#include "capture/schema.h"

#define AT(record, member) \
	offsetof(struct capture_##record, member), sizeof(((struct capture_##record *)0)->member)

// Fields may be added to the end of a record: an older reader skips them, and a newer reader takes
// those that a record lacks as 0. So a new id or string must be optional.
const struct field schema[CAPTURE_KIND_LIMIT][SCHEMA_MAX_FIELDS] = {
	[CAPTURE_META] = {
		{ FIELD_STRING, AT(meta, writer), CAPTURE_STRING },
		{ FIELD_STRING, AT(meta, engine), CAPTURE_STRING },
		{ FIELD_STRING, AT(meta, command), CAPTURE_STRING },
		{ FIELD_STRING, AT(meta, host), CAPTURE_STRING },
		{ FIELD_STRING, AT(meta, kernel), CAPTURE_STRING },
		{ FIELD_STRING, AT(meta, arch), CAPTURE_STRING },
		{ FIELD_NUMBER, AT(meta, monotonic_ns) },
		{ FIELD_NUMBER, AT(meta, realtime_ns) },
	},
	[CAPTURE_EVENT] = {
		{ FIELD_STRING, AT(event, name), CAPTURE_STRING },
		{ FIELD_STRING, AT(event, unit), CAPTURE_STRING },
		{ FIELD_NUMBER, AT(event, frequency_hz) },
		{ FIELD_NUMBER, AT(event, hardware) },
		{ FIELD_NUMBER, AT(event, user_only) },
	},
	[CAPTURE_IMAGE] = {
		{ FIELD_NUMBER, AT(image, kind) },
		{ FIELD_STRING, AT(image, path), CAPTURE_STRING },
		{ FIELD_BUILD_ID, AT(image, build_id) },
	},
	[CAPTURE_TASK] = {
		{ FIELD_DELTA, AT(task, pid) },
		{ FIELD_DELTA, AT(task, tid) },
		{ FIELD_STRING, AT(task, comm), CAPTURE_STRING },
		{ FIELD_STRING, AT(task, process_comm), CAPTURE_STRING },
	},
	[CAPTURE_MAPPING] = {
		{ FIELD_DELTA, AT(mapping, time_ns) },
		{ FIELD_DELTA, AT(mapping, pid) },
		{ FIELD_NUMBER, AT(mapping, start) },
		{ FIELD_ID, AT(mapping, image), CAPTURE_IMAGE },
		{ FIELD_NUMBER, AT(mapping, size) },
		{ FIELD_NUMBER, AT(mapping, file_offset) },
		{ FIELD_NUMBER, AT(mapping, address) },
	},
	[CAPTURE_FRAME] = {
		{ FIELD_ID, AT(frame, image), CAPTURE_IMAGE },
		{ FIELD_NUMBER, AT(frame, is_return) },
		{ FIELD_DELTA, AT(frame, address) },
	},
	[CAPTURE_STACK] = {
		{ FIELD_ID, AT(stack, parent), CAPTURE_STACK },
		{ FIELD_ID, AT(stack, frame), CAPTURE_FRAME },
	},
	[CAPTURE_FUNCTION] = {
		{ FIELD_ID, AT(function, image), CAPTURE_IMAGE },
		{ FIELD_STRING, AT(function, name), CAPTURE_STRING, .optional = true },
		{ FIELD_DELTA, AT(function, start) },
		{ FIELD_NUMBER, AT(function, size) },
		{ FIELD_STRING, AT(function, file), CAPTURE_STRING, .optional = true },
		{ FIELD_NUMBER, AT(function, line) },
	},
	[CAPTURE_PLACE] = {
		{ FIELD_DELTA, AT(place, frame), CAPTURE_FRAME },
		{ FIELD_ID, AT(place, function), CAPTURE_FUNCTION },
		{ FIELD_STRING, AT(place, file), CAPTURE_STRING, .optional = true },
		{ FIELD_NUMBER, AT(place, line) },
	},
	[CAPTURE_SAMPLE] = {
		{ FIELD_DELTA, AT(sample, time_ns) },
		{ FIELD_ID, AT(sample, task), CAPTURE_TASK },
		{ FIELD_NUMBER, AT(sample, cpu) },
		{ FIELD_ID, AT(sample, event), CAPTURE_EVENT },
		{ FIELD_DELTA, AT(sample, weight) },
		{ FIELD_NUMBER, AT(sample, waiting) },
		{ FIELD_ID, AT(sample, stack), CAPTURE_STACK },
		{ FIELD_NUMBER, AT(sample, repeats) },
	},
	[CAPTURE_LOSS] = {
		{ FIELD_DELTA, AT(loss, time_ns) },
		{ FIELD_NUMBER, AT(loss, kind) },
		{ FIELD_NUMBER, AT(loss, count) },
	},
	[CAPTURE_NOTE] = {
		{ FIELD_STRING, AT(note, text), CAPTURE_STRING },
	},
	[CAPTURE_END] = {
		{ FIELD_NUMBER, AT(end, duration_ns) },
		{ FIELD_NUMBER, AT(end, exit_status) },
		{ FIELD_NUMBER, AT(end, cpu_ns) },
		{ FIELD_NUMBER, AT(end, unseen_ns) },
		{ FIELD_STRING, AT(end, unseen_cause), CAPTURE_STRING, .optional = true },
	},
	[CAPTURE_TRACE] = {
		{ FIELD_NUMBER, AT(trace, start_ns) },
		{ FIELD_NUMBER, AT(trace, has_stacks) },
	},
	[CAPTURE_SYSCALL] = {
		{ FIELD_DELTA, AT(syscall, time_ns) },
		{ FIELD_NUMBER, AT(syscall, duration_ns) },
		{ FIELD_ID, AT(syscall, task), CAPTURE_TASK },
		{ FIELD_ID, AT(syscall, stack), CAPTURE_STACK, .optional = true },
		{ FIELD_NUMBER, AT(syscall, state) },
		{ FIELD_NUMBER, AT(syscall, continued) },
		{ FIELD_DELTA, AT(syscall, abi) },
		{ FIELD_NUMBER, AT(syscall, number) },
		{ FIELD_NUMBER, AT(syscall, args[0]) },
		{ FIELD_NUMBER, AT(syscall, args[1]) },
		{ FIELD_NUMBER, AT(syscall, args[2]) },
		{ FIELD_NUMBER, AT(syscall, args[3]) },
		{ FIELD_NUMBER, AT(syscall, args[4]) },
		{ FIELD_NUMBER, AT(syscall, args[5]) },
		{ FIELD_DELTA, AT(syscall, result) },
		{ FIELD_BYTES, AT(syscall, copies) },
	},
	[CAPTURE_SIGNAL] = {
		{ FIELD_DELTA, AT(signal, time_ns) },
		{ FIELD_ID, AT(signal, task), CAPTURE_TASK },
		{ FIELD_NUMBER, AT(signal, number) },
		{ FIELD_BYTES, AT(signal, siginfo) },
	},
	[CAPTURE_EXIT] = {
		{ FIELD_DELTA, AT(exit, time_ns) },
		{ FIELD_ID, AT(exit, task), CAPTURE_TASK },
		{ FIELD_NUMBER, AT(exit, status) },
	},
};
