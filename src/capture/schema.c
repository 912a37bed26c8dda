#include "capture/schema.h"

#define AT(record, member) \
	offsetof(struct capture_##record, member), sizeof(((struct capture_##record *)0)->member)

// Fields may be added to the end of a record: an older reader skips them, and a newer reader takes
// those that a record lacks as 0. So a new id or string must be optional.
const struct schema_field schema[CAPTURE_KIND_LIMIT][SCHEMA_MAX_FIELDS] = {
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
		{ FIELD_NUMBER, AT(event, period) },
		{ FIELD_NUMBER, AT(event, branch_filter) },
		{ FIELD_NUMBER, AT(event, has_wakes) },
		{ FIELD_NUMBER, AT(event, min_wait_ns) },
	},
	[CAPTURE_IMAGE] = {
		{ FIELD_NUMBER, AT(image, kind) },
		{ FIELD_STRING, AT(image, path), CAPTURE_STRING },
		{ FIELD_BUILD_ID, AT(image, build_id) },
		{ FIELD_NUMBER, AT(image, checksum) },
		{ FIELD_STRING, AT(image, language), CAPTURE_STRING, .optional = true,
		  .omitted_if_zero = true },
	},
	[CAPTURE_TASK] = {
		{ FIELD_DELTA, AT(task, pid) },
		{ FIELD_DELTA, AT(task, tid) },
		{ FIELD_STRING, AT(task, comm), CAPTURE_STRING },
		{ FIELD_STRING, AT(task, process_comm), CAPTURE_STRING },
		{ FIELD_STRING, AT(task, program), CAPTURE_STRING, .optional = true },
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
		{ FIELD_STRING, AT(function, language), CAPTURE_STRING, .optional = true,
		  .omitted_if_zero = true },
		{ FIELD_NUMBER, AT(function, is_runtime), .omitted_if_zero = true },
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
		{ FIELD_NUMBER, AT(end, idle_ns) },
		{ FIELD_NUMBER, AT(end, own_ns) },
		{ FIELD_NUMBER, AT(end, ending) },
		{ FIELD_NUMBER, AT(end, stopped_ns) },
		{ FIELD_NUMBER, AT(end, replaced) },
		{ FIELD_NUMBER, AT(end, replaced_in_kernel) },
		{ FIELD_NUMBER, AT(end, cut_by_limit) },
		{ FIELD_NUMBER, AT(end, thread_ns) },
		{ FIELD_NUMBER, AT(end, queued_ns) },
		{ FIELD_NUMBER, AT(end, stackless_ns) },
		{ FIELD_NUMBER, AT(end, thinned) },
		{ FIELD_NUMBER, AT(end, stopped_for_runtime), .omitted_if_zero = true },
		{ FIELD_NUMBER, AT(end, missed_stop_for_runtime), .omitted_if_zero = true },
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
	[CAPTURE_EXACT] = {
		{ FIELD_NUMBER, AT(exact, kind), .limit = CAPTURE_EXACT_BRANCHES + 1 },
		{ FIELD_NUMBER, AT(exact, sample_period) },
		{ FIELD_NUMBER, AT(exact, last) },
	},
	[CAPTURE_RUN] = {
		{ FIELD_ID, AT(run, first), CAPTURE_FRAME },
		{ FIELD_ID, AT(run, from), CAPTURE_FRAME },
		{ FIELD_DELTA, AT(run, address) },
		{ FIELD_NUMBER, AT(run, size) },
		{ FIELD_NUMBER, AT(run, instructions) },
		{ FIELD_NUMBER, AT(run, kind), .limit = CAPTURE_BRANCH_KINDS },
		{ FIELD_NUMBER, AT(run, is_indirect) },
		{ FIELD_NUMBER, AT(run, is_mispredicted) },
	},
	[CAPTURE_BRANCHES] = {
		{ FIELD_DELTA, AT(branches, time_ns) },
		{ FIELD_ID, AT(branches, task), CAPTURE_TASK },
		{ FIELD_NUMBER, AT(branches, is_fresh) },
		{ FIELD_NUMBER, AT(branches, count) },
		{ FIELD_NUMBER, AT(branches, skipped) },
		{ FIELD_BYTES, AT(branches, runs) },
	},
	[CAPTURE_COST] = {
		{ FIELD_ID, AT(cost, task), CAPTURE_TASK },
		{ FIELD_DELTA, AT(cost, frame), CAPTURE_FRAME },
		{ FIELD_DELTA, AT(cost, count) },
	},
	[CAPTURE_CONTEXT] = {
		{ FIELD_ID, AT(context, task), CAPTURE_TASK },
		{ FIELD_ID, AT(context, stack), CAPTURE_STACK },
		{ FIELD_NUMBER, AT(context, calls) },
		{ FIELD_NUMBER, AT(context, instructions) },
	},
	[CAPTURE_ARC] = {
		{ FIELD_ID, AT(arc, task), CAPTURE_TASK },
		{ FIELD_DELTA, AT(arc, site), CAPTURE_FRAME },
		{ FIELD_ID, AT(arc, callee), CAPTURE_FRAME },
		{ FIELD_NUMBER, AT(arc, calls) },
		{ FIELD_NUMBER, AT(arc, inclusive) },
	},
	[CAPTURE_TOTAL] = {
		{ FIELD_ID, AT(total, task), CAPTURE_TASK },
		{ FIELD_ID, AT(total, function), CAPTURE_FRAME },
		{ FIELD_NUMBER, AT(total, inclusive) },
	},
	[CAPTURE_JUMP] = {
		{ FIELD_ID, AT(jump, task), CAPTURE_TASK },
		{ FIELD_DELTA, AT(jump, from), CAPTURE_FRAME },
		{ FIELD_DELTA, AT(jump, to), CAPTURE_FRAME },
		{ FIELD_NUMBER, AT(jump, is_conditional) },
		{ FIELD_NUMBER, AT(jump, count) },
	},
	[CAPTURE_RESET] = {
		{ FIELD_NUMBER, AT(reset, time_ns) },
	},
	[CAPTURE_TALLY] = {
		{ FIELD_ID, AT(tally, event), CAPTURE_EVENT },
		{ FIELD_NUMBER, AT(tally, count) },
		{ FIELD_NUMBER, AT(tally, unseen_ns) },
		{ FIELD_STRING, AT(tally, unseen_cause), CAPTURE_STRING, .optional = true },
	},
	[CAPTURE_SETTING] = {
		{ FIELD_STRING, AT(setting, name), CAPTURE_STRING },
		{ FIELD_STRING, AT(setting, value), CAPTURE_STRING },
	},
	[CAPTURE_UNSEEN] = {
		{ FIELD_ID, AT(unseen, event), CAPTURE_EVENT },
		{ FIELD_NUMBER, AT(unseen, cause) },
		{ FIELD_NUMBER, AT(unseen, ns) },
	},
	[CAPTURE_START] = {
		{ FIELD_NUMBER, AT(start, delay_ns) },
	},
	[CAPTURE_WAKE] = {
		{ FIELD_ID, AT(wake, task), CAPTURE_TASK },
		{ FIELD_NUMBER, AT(wake, waker) },
		{ FIELD_ID, AT(wake, waker_task), CAPTURE_TASK, .optional = true },
		{ FIELD_ID, AT(wake, waker_stack), CAPTURE_STACK, .optional = true },
	},
};

static void store_number(void *member, size_t size, uint64_t value)
{
	if (size == sizeof(uint64_t))
		*(uint64_t *)member = value;
	else if (size == sizeof(uint32_t))
		*(uint32_t *)member = value;
	else
		*(bool *)member = value;
}

static ALWAYS_INLINE struct span decode_bytes(struct reader *r)
{
	return reader_span(r, r->left ? reader_uleb(r) : 0);
}

static ALWAYS_INLINE bool decode_build_id(struct reader *r, struct build_id *ret)
{
	struct span bytes = decode_bytes(r);
	*ret = (struct build_id){ .size = MIN(bytes.size, sizeof(ret->bytes)) };
	if (bytes.size)
		memcpy(ret->bytes, bytes.data, ret->size);
	return ret->size == bytes.size;
}

static ALWAYS_INLINE bool decode_field(const struct schema_field *field, uint64_t *previous,
				       const uint32_t *counts, char *const *strings,
				       struct reader *r, void *member)
{
	if (field->type == FIELD_BYTES) {
		*(struct span *)member = decode_bytes(r);
		return true;
	}
	if (field->type == FIELD_BUILD_ID)
		return decode_build_id(r, member);

	uint32_t newest = counts[field->refers_to];
	uint64_t value = r->left ? reader_leb128(r, field->type == FIELD_DELTA) : 0;
	if (field->type == FIELD_DELTA)
		value = *previous += value;
	else if (field->type != FIELD_NUMBER)
		value = schema_unpack_id(value, newest);
	if (field->refers_to && (value > newest || (!value && !field->optional)))
		return false;
	if (field->limit && value >= field->limit)
		return false;

	if (field->type == FIELD_STRING)
		*(const char **)member = strings[value];
	else
		store_number(member, field->size, value);
	return true;
}

static ALWAYS_INLINE bool decode_fields(enum capture_kind kind, struct schema_state *state,
					char *const *strings, struct reader r,
					struct capture_record *ret)
{
#pragma GCC unroll 20
	for (size_t i = 0; i < SCHEMA_MAX_FIELDS; i++) {
		const struct schema_field *field = &schema[kind][i];
		if (field->type == FIELD_END)
			break;
		if (!decode_field(field, &state->previous[kind][i], state->count, strings, &r,
				  (char *)&ret->meta + field->offset))
			return false;
	}
	return !r.overrun;
}

// With a constant kind the compiler unrolls the table, which decodes samples three times as fast.
bool schema_decode(struct schema_state *state, char *const *strings, struct span payload,
		   struct capture_record *ret)
{
	if (ret->kind == CAPTURE_SAMPLE)
		return decode_fields(CAPTURE_SAMPLE, state, strings, reader_at(payload, 0), ret);
	if (ret->kind == CAPTURE_STACK)
		return decode_fields(CAPTURE_STACK, state, strings, reader_at(payload, 0), ret);
	return decode_fields(ret->kind, state, strings, reader_at(payload, 0), ret);
}
