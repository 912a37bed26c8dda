// The stubs and shared routines, linking, and how a thread enters and leaves the code cache.
#include "arch/x86_64/block.h"
#include "arch/x86_64/x86_64.h"

#define SYSCALL_GETPID 39
#define SYSCALL_ARCH_PRCTL 158
#define ARCH_SET_GS 0x1001
#define ARCH_SHSTK_ENABLE 0x5001
#define TRAP_FLAG (1 << TRAP_FLAG_BIT)

// Words of a thread_state.
#define STATE_FLAGS 18
#define STATE_GS_BASE 22

static uint64_t *register_in(struct thread_state *state, unsigned encoded)
{
	static const uint8_t numbers[] = { RAX, RCX, RDX,
					   RBX, RSP, RBP,
					   RSI, RDI, [ENCODED_R11] = R11 };
	return &state->words[arch_x86_64.state.by_dwarf[numbers[encoded]]];
}

static void assemble_routines(struct assembler *a)
{
	expect_indirect_branch(a);
	trap(a);
	restore_sp(a);
	jump_through_lookup_table(a);
	a->now.recovery.is_redirected = true;
	store_slot(a, SLOT_TRAP_RAX, ENCODED_RAX);
	store_slot(a, SLOT_TRAP_RCX, ENCODED_RCX);
	store_slot(a, SLOT_TRAP_R11, ENCODED_R11);
	a->now.trap_is_saved = true;
	OP(a, 0xb8, SYSCALL_GETPID, 0, 0, 0);
	OP(a, 0x0f, 0x05);
	a->now.recovery.is_trap = true;
	OP(a, 0xcc); // int3
	OP(a, 0x0f, 0x0b); // ud2
}

// Each entry stub starts with its rare path, so that its usual path can fall through into the
// block. These functions return the stub's entry offset.
static uint32_t assemble_indirect_entry(struct assembler *a, const struct cache_fragment *fragment)
{
	expect_indirect_branch(a);
	if (!is_for_intel(a))
		jump(a, fragment->chain);
	uint32_t entry = a->at;
	compare_target(a, fragment->native, is_for_intel(a) ? fragment->chain : a->start);
	return entry;
}

static uint32_t assemble_direct_entry(struct assembler *a, bool follows_call)
{
	a->now.spilled = 1 << ENCODED_RCX;
	trap(a);
	uint32_t entry = a->at;
	if (follows_call) {
		restore_sp(a);
	} else {
		a->now.spilled = 0;
		spill(a, ENCODED_RCX);
	}
	prefetch_buffer(a);
	jump_if_full(a);
	bind_short_jump_back(a, a->start);
	unspill(a, ENCODED_RCX);
	return entry;
}

// A variant for jumps that keeps rcx out of memory, which matters in a hot loop.
static uint32_t assemble_jump_entry_in_registers(struct assembler *a)
{
	a->now.cursor = CURSOR_IN_RCX_REVERSED;
	trap(a);
	uint32_t entry = a->at;
	a->now.cursor = CURSOR_IN_R11;
	prefetch_buffer(a);
	OP(a, 0x49, 0x87, 0xcb); // xchg r11, rcx
	a->now.cursor = CURSOR_IN_RCX;
	OP(a, 0x48, 0x0f, 0xc9); // bswap rcx
	a->now.cursor = CURSOR_IN_RCX_REVERSED;
	OP(a, 0x67, 0xe3, 0); // jecxz
	bind_short_jump_back(a, a->start);
	OP(a, 0x48, 0x0f, 0xc9);
	a->now.cursor = CURSOR_IN_RCX;
	OP(a, 0x49, 0x87, 0xcb);
	a->now.cursor = CURSOR_IN_R11;
	return entry;
}

static void assemble_entry_stub(struct assembler *a, const struct cache_fragment *fragment,
				struct emitted *ret)
{
	if (fragment->kind == FRAGMENT_INDIRECT_ENTRY)
		ret->entry = assemble_indirect_entry(a, fragment);
	else if (fragment->kind == FRAGMENT_CALL_ENTRY || is_for_intel(a))
		ret->entry = assemble_direct_entry(a, fragment->kind == FRAGMENT_CALL_ENTRY);
	else
		ret->entry = assemble_jump_entry_in_registers(a);
	ret->final_link = linked_jump(a);
}

static void assemble(struct assembler *a, const struct cache_fragment *fragment,
		     const struct decoded *instructions, size_t count, struct emitted *ret)
{
	a->start = a->at = ret->entry = fragment->offset;
	a->now = (struct state_map){ .pc = fragment->native,
				     .cursor_lags = true,
				     .recovery.exit = -1 };
	ret->exit_count = ret->return_link = ret->final_link = 0;
	if (fragment->kind == FRAGMENT_ROUTINES)
		assemble_routines(a);
	else if (fragment->kind == FRAGMENT_BLOCK)
		assemble_block(a, fragment, instructions, count, ret);
	else if (fragment->kind == FRAGMENT_EXIT_STUB)
		trap(a);
	else
		assemble_entry_stub(a, fragment, ret);
	ret->size = a->at - a->start;
}

static void emit(const struct cache_layout *cache, const struct cache_fragment *fragment,
		 const struct decoded *instructions, size_t count, uint8_t *out,
		 struct emitted *ret)
{
	struct assembler a = { .cache = cache, .query = UINT32_MAX };
	a.out = out;
	assemble(&a, fragment, instructions, count, ret);
}

// A jump to the next instruction becomes a nop of the same size, until it is linked elsewhere.
static void link_to(uint8_t *code, uint32_t link, uint32_t to)
{
	static const uint8_t nop[JUMP_SIZE] = { 0x0f, 0x1f, 0x44, 0, 0 };
	// Within a cache line, an unaligned store is atomic too.
	typedef uint64_t window __attribute__((aligned(1), may_alias));
	uint32_t opcode = link - 1, distance = to - (link + 4);
	uint32_t start = MIN(opcode, (opcode | (CACHE_LINE - 1)) + 1 - (uint32_t)sizeof(window));
	window word = *(window *)(code + start);
	uint8_t *bytes = (uint8_t *)&word + (opcode - start);
	if (bytes[0] == nop[0])
		bytes[0] = OPCODE_JUMP;
	memcpy(bytes + 1, &distance, sizeof(distance));
	if (bytes[0] == OPCODE_JUMP && !distance)
		memcpy(bytes, nop, sizeof(nop));
	__atomic_thread_fence(__ATOMIC_RELEASE);
	*(volatile window *)(code + start) = word;
}

static uint64_t slot_value(const uint8_t *slots, unsigned slot)
{
	uint64_t value;
	memcpy(&value, slots + SLOT_OFFSET(slot), sizeof(value));
	return value;
}

static void set_slot(uint8_t *slots, unsigned slot, uint64_t value)
{
	memcpy(slots + SLOT_OFFSET(slot), &value, sizeof(value));
}

static void enter(const struct cache_layout *cache, uint32_t offset, struct thread_layout thread,
		  uint8_t *slots, struct thread_state *state)
{
	uint64_t *r11 = register_in(state, ENCODED_R11);
	uint64_t *returns = (uint64_t *)slots;
	for (size_t i = returns[0] ? 0 : RETURN_TABLE_SIZE / sizeof(*returns); i--;)
		returns[i] = cache->code + RETURN_ROUTINE;
	set_slot(slots, SLOT_RETURN_TABLE, thread.base + TRACE_BUFFER_SLACK);
	set_slot(slots, SLOT_TRAP_TABLE, thread.trap_table);
	set_slot(slots, ENCODED_R11, *r11);
	*r11 = thread.cursor;
	state->words[STATE_GS_BASE] = thread.base;
	state->words[arch_x86_64.state.pc] = cache->code + offset + ADVANCE_CURSOR_SIZE;
	state->words[arch_x86_64.state.current_syscall] = UINT64_MAX;
}

static void leave_trap(const struct cache_layout *cache, const struct state_map *point,
		       const uint8_t *slots, struct thread_state *state)
{
	if (point->trap_is_saved) {
		*register_in(state, ENCODED_RAX) = slot_value(slots, SLOT_TRAP_RAX);
		*register_in(state, ENCODED_RCX) = slot_value(slots, SLOT_TRAP_RCX);
		*register_in(state, ENCODED_R11) = slot_value(slots, SLOT_TRAP_R11);
	}
	state->words[arch_x86_64.state.pc] = cache->code + (uint32_t)slot_value(slots, SLOT_ORIGIN);
}

static int64_t take_cursor(const struct state_map *point, const uint8_t *slots,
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

static bool recover(const struct cache_layout *cache, const struct cache_fragment *fragment,
		    const struct decoded *instructions, size_t count, const uint8_t *slots,
		    struct thread_state *state, struct recovery *ret)
{
	uint8_t scratch[FRAGMENT_MAX_SIZE];
	struct emitted emitted;
	uint64_t *pc = &state->words[arch_x86_64.state.pc];
	struct assembler a = { .cache = cache, .out = scratch, .query = *pc - cache->code };
	assemble(&a, fragment, instructions, count, &emitted);
	if (!a.has_answer)
		return false;

	const struct state_map *point = &a.answer;
	*ret = point->recovery;
	if (ret->is_redirected) {
		leave_trap(cache, point, slots, state);
		return true;
	}
	ret->holds_lock |= point->lock_in_rcx && !*register_in(state, ENCODED_RCX);
	ret->cursor = take_cursor(point, slots, state) + (point->cursor_lags ? 4 : 0);
	*pc = point->pc_in_rax ? *register_in(state, ENCODED_RAX) : point->pc;
	if (point->sp_in_rcx)
		*register_in(state, ENCODED_RSP) = *register_in(state, ENCODED_RCX);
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

static uint8_t choose_tuning(const char *maker UNUSED)
{
#ifdef __x86_64__
	bool is_intel = maker ? string_equal(maker, "intel") : __builtin_cpu_is("intel");
	if (__builtin_cpu_supports("bmi2") && !(maker && string_equal(maker, "none")))
		return is_intel ? TUNED_FOR_INTEL : TUNED_FOR_AMD;
#endif
	return UNTUNED;
}

const struct translator x86_64_translator = {
	.choose_tuning = choose_tuning,
	.decode = x86_64_decode,
	.emit = emit,
	.link = link_to,
	.enter = enter,
	.recover = recover,
	.conflict = conflict,
};
