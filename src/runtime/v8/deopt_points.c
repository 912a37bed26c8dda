#include "runtime/v8/deopt_points.h"

// Indexes in deoptimisation data, and then in each point's part of it.
#define DATA_TRANSLATIONS 0
#define DATA_FIRST_POINT 12
#define POINT_TRANSLATION 1
#define POINT_EXIT 2
#define POINT_SIZE 3

#define MAX_POINTS 4096
#define MAX_CALLS 16384
#define MAX_OPERATIONS 2048

// A translation is a series of operations, each an opcode and its operands in LEB128.
enum {
	LAST_INTERPRETED_FRAME = 1, // a bytecode offset, and the literal with the function
	FIRST_BEGIN = 14, // how far back the translation is that this one may repeat parts of
	LAST_BEGIN,
	REPEAT = 44, // a count; a higher opcode has it added
};

static const uint8_t operand_counts[REPEAT + 1] = {
	6, 4, 3, 3, 2, 1, 3, 4, 3, 3, 3, 1, 0, 0, 3, 3, 1, 1, 1, 0, 1, 1, 1,
	1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 1, 0, 1, 1, 1, 1, 1, 2, 1,
};

struct operation {
	uint8_t opcode;
	uint32_t operands[2];
};

static struct operation read_operation(struct reader *r)
{
	struct operation operation = { reader_u8(r) };
	if (operation.opcode > REPEAT)
		return (struct operation){ REPEAT, { operation.opcode - REPEAT - 1 } };
	for (size_t i = 0; i < operand_counts[operation.opcode]; i++) {
		uint32_t operand = reader_uleb(r);
		if (i < ARRAY_LEN(operation.operands))
			operation.operands[i] = operand;
	}
	return operation;
}

// The lowest bit is the sign.
static int32_t signed_operand(uint32_t operand)
{
	return operand & 1 ? -(int32_t)(operand >> 1) : (int32_t)(operand >> 1);
}

struct translation {
	struct reader own, basis; // both are at the same operation
	uint32_t repeats;
};

// Returns false at the end.
static bool next_operation(struct translation *translation, struct operation *ret)
{
	*ret = read_operation(&translation->basis);
	if (!translation->repeats) {
		struct operation own = read_operation(&translation->own);
		if (own.opcode != REPEAT) {
			*ret = own;
			return !translation->own.overrun && own.opcode != FIRST_BEGIN &&
			       own.opcode != LAST_BEGIN;
		}
		translation->repeats = own.operands[0];
	}
	translation->repeats--;
	return !translation->basis.overrun;
}

struct deopt_load {
	struct v8_functions *functions;
	struct v8_code *code;
	uint64_t literals;
	struct span translations;
	struct v8_positions exits; // their sources are offsets in the translations
};

// Makes `position` that of one more frame, which the frame before it called.
static void enter_frame(const struct deopt_load *load, struct operation frame, bool is_outermost,
			struct v8_position *position)
{
	struct v8_heap *heap = load->functions->heap;
	uint64_t shared =
		v8_cast(heap, v8_element(heap, load->literals, signed_operand(frame.operands[1])),
			V8_SHARED);
	const struct v8_bytecode *bytecode =
		v8_functions_find(load->functions, v8_bytecode_of_shared(heap, shared),
				  &(struct v8_hints){ { shared } });
	if (!is_outermost) {
		vector_push(&load->code->calls,
			    (struct v8_inlined_call){ bytecode ? bytecode->function : NULL,
						      position->source, position->inlining });
		position->inlining = load->code->calls.count - 1;
	}
	position->source = v8_bytecode_line(bytecode, signed_operand(frame.operands[0]));
}

static struct v8_position position_of(const struct deopt_load *load, uint32_t start)
{
	struct translation translation = { reader_at(load->translations, start) };
	uint32_t distance = read_operation(&translation.own).operands[0];
	translation.basis = reader_at(load->translations, start - distance);
	read_operation(&translation.basis);
	struct v8_position position = { .inlining = -1 };
	struct operation operation;
	for (size_t i = 0, frames = 0; i < MAX_OPERATIONS && load->code->calls.count < MAX_CALLS &&
				       next_operation(&translation, &operation);
	     i++) {
		if (operation.opcode <= LAST_INTERPRETED_FRAME)
			enter_frame(load, operation, !frames++, &position);
	}
	return position;
}

// Each point has an exit at the end of the code. If one starts at `exit`, this adds its position
// for the instruction that ends at `end`.
static void add_site(const struct deopt_load *load, int64_t exit, int32_t end,
		     struct v8_positions *out)
{
	const struct v8_position *found = v8_position_exactly_at(&load->exits, exit);
	if (!found || out->all.count >= MAX_POINTS)
		return;
	struct v8_position position = position_of(load, found->source);
	position.offset = end;
	vector_push(&out->all, position);
}

// A check ends with a conditional jump to its exit.
static void add_checks(const struct deopt_load *load, struct v8_positions *out)
{
	AUTO_BUFFER struct buffer bytes = { 0 };
	struct span body =
		v8_read(load->functions->heap, load->code->start, load->code->size, &bytes);
	for (size_t at = 0; at < body.size; at++) {
		struct transfer jump;
		if (load->functions->heap->layout->cpu->decode_check(body, at, &jump))
			add_site(load, jump.target, at + jump.length, out);
	}
}

static void approximate_positions(const struct deopt_load *load)
{
	struct v8_positions *positions = &load->code->positions;
	vector_for_each(site, &load->code->call_sites.all)
		vector_push(&positions->all, *site);
	add_checks(load, positions);
	// So far each offset is where a position ends, and not where it starts.
	v8_sort_positions(positions);
	vector_push(&positions->all, (struct v8_position){ .inlining = -1 });
	for (size_t i = positions->all.count; i--;)
		positions->all.items[i].offset = i ? positions->all.items[i - 1].offset : 0;
	load->code->is_approximate = true;
}

void v8_load_deopt_points(struct v8_functions *functions, struct v8_code *code, uint64_t data)
{
	struct v8_heap *heap = functions->heap;
	AUTO_BUFFER struct buffer bytes = { 0 };
	struct deopt_load load = {
		functions, code, v8_element(heap, data, heap->layout->release.deopt_literals),
		v8_read_byte_array(heap, v8_element(heap, data, DATA_TRANSLATIONS), &bytes)
	};
	for (uint32_t at = DATA_FIRST_POINT; load.exits.all.count < MAX_POINTS; at += POINT_SIZE) {
		struct v8_position exit = { v8_smi(v8_element(heap, data, at + POINT_EXIT)),
					    v8_smi(v8_element(heap, data,
							      at + POINT_TRANSLATION)) };
		if (exit.offset <= 0)
			break;
		vector_push(&load.exits.all, exit);
	}
	v8_sort_positions(&load.exits);
	vector_for_each(trampoline, &code->trampolines.all)
		add_site(&load, trampoline->offset, trampoline->source, &code->call_sites);
	v8_sort_positions(&code->call_sites);
	if (!code->positions.all.count)
		approximate_positions(&load);
	vector_free(&load.exits.all);
}
