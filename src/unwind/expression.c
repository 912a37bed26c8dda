#include "unwind/expression.h"

#include <dwarf.h>

#define MAX_OPERATIONS 1024 // branches can loop

struct evaluator {
	struct unwind_step *step;
	uint64_t cfa;
	uint64_t stack[32];
	size_t depth;
	bool failed; // sticky
};

static void push(struct evaluator *m, uint64_t value)
{
	m->failed |= m->depth == ARRAY_LEN(m->stack);
	if (!m->failed)
		m->stack[m->depth++] = value;
}

static uint64_t peek(struct evaluator *m, uint64_t below_top)
{
	m->failed |= below_top >= m->depth;
	return m->failed ? 0 : m->stack[m->depth - 1 - below_top];
}

static uint64_t pop(struct evaluator *m)
{
	uint64_t value = peek(m, 0);
	m->depth -= !m->failed;
	return value;
}

static void push_register(struct evaluator *m, uint64_t number, uint64_t offset)
{
	uint64_t value = 0;
	m->failed |= !register_get(m->step->callee, number, &value);
	push(m, value + offset);
}

static void dereference(struct evaluator *m, uint64_t size)
{
	uint64_t address = pop(m), value = 0;
	m->failed = m->failed || size - 1 >= sizeof(value) || !step_load(m->step, address, &value);
	if (!m->failed)
		push(m, value & UINT64_MAX >> (64 - 8 * size));
}

// Moves the top entry down, below the next `places`.
static void rotate_down(struct evaluator *m, size_t places)
{
	peek(m, places);
	if (m->failed)
		return;
	uint64_t *lowest = &m->stack[m->depth - 1 - places], top = lowest[places];
	memmove(lowest + 1, lowest, places * sizeof(*lowest));
	*lowest = top;
}

static uint64_t apply_binary(struct evaluator *m, uint8_t atom, uint64_t a, uint64_t b)
{
	int64_t signed_a = (int64_t)a, signed_b = (int64_t)b;
	switch (atom) {
	case DW_OP_plus:
		return a + b;
	case DW_OP_minus:
		return a - b;
	case DW_OP_mul:
		return a * b;
	case DW_OP_div:
		m->failed |= !b;
		return !b || signed_b == -1 ? -a : (uint64_t)(signed_a / signed_b);
	case DW_OP_mod:
		m->failed |= !b;
		return b ? a % b : 0;
	case DW_OP_and:
		return a & b;
	case DW_OP_or:
		return a | b;
	case DW_OP_xor:
		return a ^ b;
	case DW_OP_shl:
		return b < 64 ? a << b : 0;
	case DW_OP_shr:
		return b < 64 ? a >> b : 0;
	case DW_OP_shra:
		return signed_a >> MIN(b, 63);
	case DW_OP_eq:
		return a == b;
	case DW_OP_ne:
		return a != b;
	case DW_OP_lt:
		return signed_a < signed_b;
	case DW_OP_le:
		return signed_a <= signed_b;
	case DW_OP_gt:
		return signed_a > signed_b;
	case DW_OP_ge:
		return signed_a >= signed_b;
	default:
		m->failed = true;
		return 0;
	}
}

// Runs any operation but a branch.
static void operate(struct evaluator *m, const Dwarf_Op *op)
{
	uint64_t top;
	switch (op->atom) {
	case DW_OP_lit0 ... DW_OP_lit31:
		return push(m, op->atom - DW_OP_lit0);
	case DW_OP_const1u ... DW_OP_consts:
		return push(m, op->number);
	case DW_OP_reg0 ... DW_OP_reg31:
		return push_register(m, op->atom - DW_OP_reg0, 0);
	case DW_OP_regx:
		return push_register(m, op->number, 0);
	case DW_OP_breg0 ... DW_OP_breg31:
		return push_register(m, op->atom - DW_OP_breg0, op->number);
	case DW_OP_bregx:
		return push_register(m, op->number, op->number2);
	case DW_OP_call_frame_cfa:
		return push(m, m->cfa);
	case DW_OP_dup:
		return push(m, peek(m, 0));
	case DW_OP_over:
		return push(m, peek(m, 1));
	case DW_OP_pick:
		return push(m, peek(m, op->number));
	case DW_OP_drop:
		return (void)pop(m);
	case DW_OP_swap:
		return rotate_down(m, 1);
	case DW_OP_rot:
		return rotate_down(m, 2);
	case DW_OP_deref:
		return dereference(m, sizeof(uint64_t));
	case DW_OP_deref_size:
		return dereference(m, op->number);
	case DW_OP_plus_uconst:
		return push(m, pop(m) + op->number);
	case DW_OP_neg:
		return push(m, -pop(m));
	case DW_OP_not:
		return push(m, ~pop(m));
	case DW_OP_abs:
		top = pop(m);
		return push(m, (int64_t)top < 0 ? -top : top);
	case DW_OP_nop:
	case DW_OP_stack_value:
		return;
	default:
		top = pop(m);
		return push(m, apply_binary(m, op->atom, pop(m), top));
	}
}

// Branches count bytes from their own end. A target past the last operation ends the expression.
static size_t branch_target(const Dwarf_Op *ops, size_t count, const Dwarf_Op *branch)
{
	uint64_t target = branch->offset + 3 + (int16_t)branch->number;
	size_t index = 0;
	while (index < count && ops[index].offset != target)
		index++;
	return index;
}

bool expression_evaluate(struct unwind_step *step, const Dwarf_Op *ops, size_t count, uint64_t cfa,
			 uint64_t *ret)
{
	struct evaluator m = { .step = step, .cfa = cfa };
	for (size_t next = 0, done = 0; next < count && !m.failed; done++) {
		const Dwarf_Op *op = &ops[next++];
		if (op->atom != DW_OP_skip && op->atom != DW_OP_bra)
			operate(&m, op);
		else if (op->atom == DW_OP_skip || pop(&m))
			next = branch_target(ops, count, op);
		m.failed |= done == MAX_OPERATIONS;
	}
	*ret = pop(&m);
	return !m.failed;
}

bool expression_is_value(const Dwarf_Op *ops, size_t count)
{
	uint8_t last = ops[count - 1].atom;
	return last == DW_OP_stack_value || last == DW_OP_regx ||
	       (last >= DW_OP_reg0 && last <= DW_OP_reg31);
}
