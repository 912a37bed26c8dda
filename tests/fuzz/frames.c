// The ways out of a frame: call frame information, its expressions, and analysis of the code.
#include "base/vector.h"
#include "fuzz.h"
#include "unwind/expression.h"
#include "unwind/unwind.h"

#define CODE_AT 0x1000
#define STACK_AT 0x7000
#define MOST_FRAMES 64

// All point into the stack, so that rules which go by them find something.
static struct registers registers_at(const struct arch *arch, uint64_t pc)
{
	struct registers registers = { .pc = pc };
	for (unsigned i = 0; i < arch->register_count; i++)
		register_set(&registers, i, STACK_AT + (i == arch->sp ? 0 : 8 * i));
	return registers;
}

static struct unwind_mapping *find_mapping(void *context, uint64_t address)
{
	struct unwind_mapping *mapping = context;
	return address >= mapping->start && address < mapping->end ? mapping : NULL;
}

static void unwind_from(struct unwind_mapping *mapping, const struct arch *arch, uint64_t pc,
			struct span stack)
{
	struct registers registers = registers_at(arch, pc);
	struct unwind_request request = {
		arch, &registers, { STACK_AT, stack }, find_mapping, mapping
	};
	struct unwind_frame frames[MOST_FRAMES];
	size_t depth = unwind(&request, frames, MOST_FRAMES).depth;
	assert(depth >= 1 && depth <= MOST_FRAMES && frames[0].pc == pc);
	assert(unwind_check_chain(&request, stack, frames, MOST_FRAMES).depth <= MOST_FRAMES);
}

// A 16-bit address, a stack after its 8-bit size, and an ELF file.
void fuzz_cfi(struct reader input)
{
	uint64_t pc = reader_u16(&input);
	struct span stack = reader_span(&input, reader_u8(&input));
	AUTO(image_cleanup) struct image *image = NULL;
	if (stack.size < sizeof(pc) ||
	    !fuzz_accepts(image_from_bytes(xmemdup(input.pos, input.left), input.left, "input",
					   &image)) ||
	    !image_arch(image))
		return;
	struct unwind_mapping mapping = { 0, UINT16_MAX, .table = unwind_table_create(image) };
	unwind_from(&mapping, image_arch(image), pc, stack);
	unwind_table_is_callable(mapping.table, pc);
	unwind_table_destroy(mapping.table);
	struct location location;
	image_locate(image, pc, &location);
	assert(location.depth >= 1 && location.depth <= LOCATION_MAX_DEPTH);
	image_damage(image, pc);
}

// Operations, each a byte and two signed LEB128 numbers. They are the stack too.
void fuzz_expression(struct reader input)
{
	struct stack_copy stack = { STACK_AT, { input.pos, input.left } };
	VECTOR(Dwarf_Op) ops = { 0 };
	while (input.pos && input.left && !input.overrun) {
		Dwarf_Op op = { reader_u8(&input), .offset = 3 * ops.count };
		op.number = reader_sleb(&input);
		op.number2 = reader_sleb(&input);
		vector_push(&ops, op);
	}
	AUTO_FREE Dwarf_Op *exact = xmemdup(ops.items, ops.count * sizeof(*exact));
	struct registers registers = registers_at(&arch_x86_64, CODE_AT);
	uint64_t value;
	if (expression_evaluate(&(struct unwind_step){ &arch_x86_64, &stack, &registers }, exact,
				ops.count, STACK_AT + 16, &value))
		expression_is_value(exact, ops.count);
	vector_free(&ops);
}

static size_t read_code(void *context, uint64_t address, void *out, size_t size)
{
	const struct code *code = context;
	struct reader r = reader_at(code->bytes, address - code->address);
	size = MIN(size, r.left);
	reader_copy(&r, out, size);
	return size;
}

static void check_layout(const struct arch *arch, bool found, const struct frame_layout *layout)
{
	assert(!found || layout->cfa_register < arch->register_count);
}

// The offset of pc in a byte, and then the code.
static void analyse(const struct arch *arch, struct reader input)
{
	uint64_t pc = CODE_AT + reader_u8(&input), start, size, slot;
	struct code code = { { input.pos, input.left }, CODE_AT };
	struct frame_layout layout;
	check_layout(arch, arch->layout_from_prologue(code, CODE_AT, pc, &layout), &layout);
	check_layout(arch, arch->layout_from_epilogue(code, pc, &layout), &layout);
	check_layout(arch, arch->layout_in_plt(code, pc, &layout), &layout);
	if (arch->find_plt_stub(code, pc, &start, &size, &slot))
		assert(pc - start < size);
	arch->is_signal_trampoline(code, pc);
	arch->follows_call(code, pc);
	arch->follows_syscall(code, pc);
	struct transfer transfer;
	if (arch->decode_transfer(code, pc, &transfer))
		assert(pc + transfer.length <= CODE_AT + code.bytes.size);

	// As generated code, with a stack that returns to it.
	const uint64_t words[] = { pc, STACK_AT + 32, pc + 4, pc, 0, pc + 8, CODE_AT, pc };
	struct unwind_mapping mapping = { CODE_AT, CODE_AT + code.bytes.size,
					  .table = unwind_table_create_live(arch, read_code,
									    &code) };
	unwind_from(&mapping, arch, pc, (struct span){ (const void *)words, sizeof(words) });
	unwind_table_destroy(mapping.table);
}

void fuzz_x86_64(struct reader input)
{
	analyse(&arch_x86_64, input);
}

void fuzz_aarch64(struct reader input)
{
	analyse(&arch_aarch64, input);
}
