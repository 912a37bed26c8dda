#include "runtime/v8/tables.h"

#define OPERAND_SCALES 3
#define MAX_OPCODES 256
// Opcodes up to this one are prefixes that widen operands: twice if even, else four times.
#define LAST_PREFIX 3

const struct v8_position *v8_position_at(const struct v8_positions *positions, int64_t offset)
{
	const struct v8_position *all = positions->all.items;
	size_t after = partition_point(i, positions->all.count, all[i].offset <= offset);
	return after ? &all[after - 1] : NULL;
}

const struct v8_position *v8_position_exactly_at(const struct v8_positions *positions,
						 int64_t offset)
{
	const struct v8_position *position = v8_position_at(positions, offset);
	return position && position->offset == offset ? position : NULL;
}

struct v8_position v8_unpack_position(uint64_t packed)
{
	bool is_external = packed & 1; // a line of V8's own source
	return (struct v8_position){
		.source = is_external ? -1 : (int32_t)(packed >> 1 & 0x3fffffff) - 1,
		.inlining = (int32_t)(packed >> 31 & 0xffff) - 1,
	};
}

static uint64_t read_zigzag(struct reader *r)
{
	uint64_t value = reader_uleb(r);
	return value >> 1 ^ -(value & 1);
}

void v8_decode_positions(const struct v8_release *release, struct span table,
			 struct v8_positions *out)
{
	int64_t offset = -1;
	uint64_t packed = 0;
	for (struct reader r = reader_at(table, 0); r.left;) {
		offset += (uint32_t)(reader_uleb(&r) >> (release->positions_have_flags ? 2 : 1));
		packed += read_zigzag(&r);
		if (r.overrun || offset > INT32_MAX)
			return;
		struct v8_position position = v8_unpack_position(packed);
		position.offset = offset;
		vector_push(&out->all, position);
	}
}

// The table has a row for each scale. A row starts with the prefixes and the debugger's breaks.
struct span v8_search_bytecode_sizes(struct span data)
{
	static const uint8_t single[] = { 1, 1, 1, 1, 1, 2, 3, 4, 5, 5, 6 };
	static const uint8_t doubled[] = { 1, 1, 1, 1, 1, 3, 5, 7, 9, 7, 9 };
	const uint8_t *first =
		data.size ? memmem(data.data, data.size, single, sizeof(single)) : NULL;
	if (!first)
		return (struct span){ 0 };
	struct reader r = reader_at(data, first - data.data);
	const uint8_t *second =
		memmem(first, MIN(r.left, MAX_OPCODES + sizeof(doubled)), doubled, sizeof(doubled));
	return reader_span(&r, second ? OPERAND_SCALES * (second - first) : 0);
}

// Steps over one bytecode, with its prefix.
static bool skip_bytecode(struct reader *r, struct span sizes)
{
	size_t opcodes = sizes.size / OPERAND_SCALES, scale = 0, opcode = reader_u8(r);
	if (opcode <= LAST_PREFIX) {
		scale = 1 + opcode % 2;
		opcode = reader_u8(r);
	}
	if (opcode >= opcodes)
		return false;
	reader_skip(r, sizes.data[scale * opcodes + opcode] - 1);
	return !r->overrun;
}

void v8_decode_bytecode_offsets(struct span table, struct span bytecode, struct span sizes,
				struct v8_positions *out)
{
	struct reader r = reader_at(table, 0), bytecodes = reader_at(bytecode, 0);
	struct v8_position position = { .source = -1, .inlining = -1 }; // the prologue
	for (uint64_t size = reader_uleb(&r); !r.overrun; size = reader_uleb(&r)) {
		vector_push(&out->all, position);
		position.source = bytecode.size - bytecodes.left;
		if (size > (uint64_t)INT32_MAX - position.offset ||
		    !skip_bytecode(&bytecodes, sizes)) {
			// The last position must not cover the code of further bytecodes.
			if (r.left)
				out->all.count = 0;
			return;
		}
		position.offset += size;
	}
}

static uint32_t read_sized(struct reader *r, size_t size)
{
	uint64_t value = 0;
	reader_copy(r, &value, size);
	return value;
}

static int compare_offsets(const void *a, const void *b)
{
	return COMPARE(((const struct v8_position *)a)->offset,
		       ((const struct v8_position *)b)->offset);
}

void v8_sort_positions(struct v8_positions *positions)
{
	vector_sort(&positions->all, compare_offsets);
}

void v8_decode_trampolines(const struct v8_release *release, struct span table, bool is_maglev,
			   struct v8_positions *out)
{
	struct reader r = reader_at(table, release->safepoints_count_slots ? 4 : 0);
	uint32_t count = reader_u32(&r), format = reader_u32(&r);
	size_t registers_size = format >> 1 & 7, pc_size = format >> 4 & 7;
	size_t index_size = format >> 7 & 7;
	if (!(format & 1) || !pc_size)
		return;
	// Maglev counts slots in the header, and in a byte of each entry.
	reader_skip(&r, !is_maglev ? 0 : release->safepoints_count_slots ? 4 : 8);
	for (; count && !r.overrun; count--) {
		struct v8_position position = { .source = read_sized(&r, pc_size) };
		reader_skip(&r, index_size);
		position.offset = read_sized(&r, pc_size) - 1;
		reader_skip(&r, registers_size + is_maglev);
		if (position.offset > 0 && !r.overrun)
			vector_push(&out->all, position);
	}
	v8_sort_positions(out);
}
