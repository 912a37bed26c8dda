// The pieces between units, and the ways into and out of the cache.
#include "arch/x86_64/assembler.h"
#include "arch/x86_64/x86_64.h"

#define SYSCALL_GETPID 39
#define SYSCALL_ARCH_PRCTL 158
#define ARCH_SET_GS 0x1001
#define ARCH_SHSTK_ENABLE 0x5001
#define TRAP_FLAG 0x100

// Words of a thread_state.
#define STATE_FLAGS 18
#define STATE_GS_BASE 22

#define LANDING_CONSTANT_TOP 9 // the offset of its last byte

static uint64_t *register_in(struct thread_state *state, unsigned encoded)
{
	static const uint8_t numbers[] = { RAX, RCX, RDX,
					   RBX, RSP, RBP,
					   RSI, RDI, [ENCODED_R11] = R11 };
	return &state->words[arch_x86_64.state.by_dwarf[numbers[encoded]]];
}

static void assemble_common(struct assembler *a)
{
	expect_indirect_branch(a);
	trap(a);
	look_up_landing(a);
	a->now.recovery.is_redirected = true;
	store_slot(a, SLOT_TRAP_RAX, ENCODED_RAX);
	store_slot(a, SLOT_TRAP_RCX, ENCODED_RCX);
	store_slot(a, SLOT_TRAP_R11, ENCODED_R11);
	a->now.trap_is_saved = true;
	OP(a, 0xb8, SYSCALL_GETPID, 0, 0, 0);
	OP(a, 0x0f, 0x05);
	a->now.recovery.is_trap = true;
	OP(a, 0x0f, 0x0b);
}

static void assemble_landing(struct assembler *a, const struct piece *piece, struct emitted *ret)
{
	land(a, piece->native, piece->chain);
	if (!piece->falls_through)
		ret->exits[ret->exit_count++] =
			(struct unit_exit){ .target = piece->native,
					    .link = linked_jump(a, (const uint8_t[]){ 0xe9 }, 1) };
}

static void assemble(struct assembler *a, const struct piece *piece,
		     const struct decoded *instructions, size_t count, struct emitted *ret)
{
	a->start = a->at = piece->offset;
	a->now = (struct point){ .pc = piece->native, .is_uncommitted = true, .recovery.exit = -1 };
	ret->exit_count = ret->return_link = 0;
	if (piece->kind == PIECE_COMMON)
		assemble_common(a);
	else if (piece->kind == PIECE_UNIT)
		assemble_unit(a, piece, instructions, count, ret);
	else if (piece->kind == PIECE_LANDING)
		assemble_landing(a, piece, ret);
	else
		trap(a);
	ret->size = a->at - a->start;
}

static void emit(const struct cache_layout *cache, const struct piece *piece,
		 const struct decoded *instructions, size_t count, uint8_t *out,
		 struct emitted *ret)
{
	struct assembler a = { .cache = cache, .query = UINT32_MAX };
	a.out = out;
	assemble(&a, piece, instructions, count, ret);
}

static void link_to(uint8_t *code, uint32_t link, uint32_t to)
{
	// Within a cache line, an unaligned store is atomic too.
	typedef uint32_t distance __attribute__((aligned(1), may_alias));
	__atomic_thread_fence(__ATOMIC_RELEASE);
	*(volatile distance *)(code + link) = to - (link + 4);
}

// It then waits for an address that no program can have.
static void disable_landing(uint8_t *code, uint32_t offset)
{
	code[offset + LANDING_CONSTANT_TOP] = 0x55;
}

static uint64_t slot_value(const uint8_t *slots, unsigned slot)
{
	uint64_t value;
	memcpy(&value, slots + slot * sizeof(value), sizeof(value));
	return value;
}

static void enter(const struct cache_layout *cache, uint32_t offset, uint64_t base, int64_t cursor,
		  uint8_t *slots, struct thread_state *state)
{
	uint64_t *r11 = register_in(state, ENCODED_R11);
	uint64_t *returns = (uint64_t *)(slots + RETURN_TABLE);
	for (size_t i = returns[0] ? 0 : RETURN_TABLE_SIZE / sizeof(*returns); i--;)
		returns[i] = cache->code + LOOKUP_ROUTINE;
	memcpy(slots + ENCODED_R11 * sizeof(*r11), r11, sizeof(*r11));
	*r11 = cursor;
	state->words[STATE_GS_BASE] = base;
	state->words[arch_x86_64.state.pc] = cache->code + offset + COMMIT_SIZE;
	state->words[arch_x86_64.state.current_syscall] = UINT64_MAX;
}

static void leave_trap(const struct cache_layout *cache, const struct point *point,
		       const uint8_t *slots, struct thread_state *state)
{
	if (point->trap_is_saved) {
		*register_in(state, ENCODED_RAX) = slot_value(slots, SLOT_TRAP_RAX);
		*register_in(state, ENCODED_RCX) = slot_value(slots, SLOT_TRAP_RCX);
		*register_in(state, ENCODED_R11) = slot_value(slots, SLOT_TRAP_R11);
	}
	state->words[arch_x86_64.state.pc] = cache->code + (uint32_t)slot_value(slots, SLOT_ORIGIN);
}

static int64_t take_cursor(const struct point *point, const uint8_t *slots,
			   struct thread_state *state)
{
	uint64_t *rcx = register_in(state, ENCODED_RCX), *r11 = register_in(state, ENCODED_R11);
	if (point->cursor == CURSOR_IN_SLOT)
		return (int64_t)slot_value(slots, SLOT_CURSOR);
	uint64_t cursor = *r11;
	if (point->cursor != CURSOR_IN_R11) {
		cursor = point->cursor == CURSOR_IN_RCX ? *rcx : __builtin_bswap64(*rcx);
		*rcx = *r11;
	}
	*r11 = slot_value(slots, ENCODED_R11);
	return (int64_t)cursor;
}

static bool recover(const struct cache_layout *cache, const struct piece *piece,
		    const struct decoded *instructions, size_t count, const uint8_t *slots,
		    struct thread_state *state, struct recovery *ret)
{
	uint8_t scratch[PIECE_MAX_SIZE];
	struct emitted emitted;
	uint64_t *pc = &state->words[arch_x86_64.state.pc];
	struct assembler a = { .cache = cache, .out = scratch, .query = *pc - cache->code };
	assemble(&a, piece, instructions, count, &emitted);
	if (!a.has_answer)
		return false;

	const struct point *point = &a.answer;
	*ret = point->recovery;
	if (ret->is_redirected) {
		leave_trap(cache, point, slots, state);
		return true;
	}
	ret->holds_lock |= point->lock_in_rcx && !*register_in(state, ENCODED_RCX);
	ret->cursor = take_cursor(point, slots, state) + (point->is_uncommitted ? 4 : 0);
	*pc = point->pc_in_rax ? *register_in(state, ENCODED_RAX) : point->pc;
	for_each_register(reg, point->spilled)
		*register_in(state, reg) = slot_value(slots, reg);
	*register_in(state, ENCODED_RSP) += point->sp_behind;
	if (ret->is_in_syscall)
		*register_in(state, ENCODED_RCX) = *pc;
	else
		state->words[arch_x86_64.state.current_syscall] = UINT64_MAX;
	state->words[STATE_GS_BASE] = 0;
	return true;
}

static const char *conflict(const struct thread_state *state, uint64_t syscall_number)
{
	uint64_t request = state->words[arch_x86_64.state.syscall_args[0]];
	if (state->words[STATE_GS_BASE] ||
	    (syscall_number == SYSCALL_ARCH_PRCTL && request == ARCH_SET_GS))
		return "a use of the gs segment";
	if (syscall_number == SYSCALL_ARCH_PRCTL && request == ARCH_SHSTK_ENABLE)
		return "a shadow stack";
	return state->words[STATE_FLAGS] & TRAP_FLAG ? "single-stepping of itself" : NULL;
}

const struct translator x86_64_translator = {
	.decode = x86_64_decode,
	.emit = emit,
	.link = link_to,
	.disable_landing = disable_landing,
	.enter = enter,
	.recover = recover,
	.conflict = conflict,
};
