// The exits of a block. A branch writes its run id at the cursor, and the block that it reaches
// advances the cursor. So a conditional branch can write its id beforehand, and then jump straight
// to its target.
#include "arch/x86_64/block.h"

// Between two checks for a full buffer, a thread only moves forwards within an aligned span of this
// size, so it cannot write more than TRACE_BUFFER_SLACK.
#define UNCHECKED_SPAN KIB(64)
_Static_assert(UNCHECKED_SPAN / 2 * 8 < TRACE_BUFFER_SLACK, "two bytes of code can log two words");

#define OPCODE_CALL 0xe8

static void take_r11_back(struct assembler *a)
{
	if (a->now.cursor == CURSOR_IN_R11)
		return;
	store_slot(a, ENCODED_R11, ENCODED_R11);
	load_slot(a, ENCODED_R11, SLOT_CURSOR);
	a->now.cursor = CURSOR_IN_R11;
}

static enum fragment_kind link_kind_for(const struct block_builder *b,
					const struct transfer *transfer)
{
	uint64_t start = b->fragment->native, target = transfer->target;
	if (transfer->kind == TRANSFER_CALL)
		return FRAGMENT_CALL_ENTRY;
	bool is_forward = target > start && target / UNCHECKED_SPAN == start / UNCHECKED_SPAN;
	return is_forward ? FRAGMENT_BLOCK : FRAGMENT_JUMP_ENTRY;
}

static struct block_exit *add_exit(struct block_builder *b, unsigned done,
				   const struct transfer *transfer)
{
	struct block_exit *exit = &b->emitted->exits[b->emitted->exit_count++];
	*exit = (struct block_exit){ done, transfer->kind, transfer->is_indirect,
				     link_kind_for(b, transfer), transfer->target };
	return exit;
}

static uint32_t run_id(const struct block_builder *b, const struct block_exit *exit)
{
	return b->fragment->first_run + (exit - b->emitted->exits);
}

// From here on the exit counts as taken, even though it has not been logged yet.
static struct block_exit *take_exit(struct block_builder *b, unsigned done,
				    const struct transfer *transfer)
{
	struct state_map *now = &b->a->now;
	now->pc = transfer->target;
	now->pc_in_rax = transfer->is_indirect;
	now->recovery.done = done;
	now->recovery.exit = (int)b->emitted->exit_count;
	return add_exit(b, done, transfer);
}

static void write_id(struct block_builder *b, uint32_t id)
{
	struct assembler *a = b->a;
	if (b->untaken_id && b->untaken_id >> 8 == id >> 8)
		return OP(a, 0x65, 0x41, 0xc6, 0x03, id); // mov byte gs:[r11], id
	OP(a, 0x65, 0x41, 0xc7, 0x03); // mov dword gs:[r11], id
	put_u32(a, id);
}

static bool leaves_rseq(const struct cache_fragment *fragment, const struct transfer *transfer)
{
	return fragment->rseq_after &&
	       (transfer->is_indirect ||
		transfer->target <= fragment->native - fragment->rseq_before ||
		transfer->target >= fragment->native + fragment->rseq_after);
}

static void log_exit(struct block_builder *b, const struct block_exit *exit,
		     const struct transfer *transfer)
{
	struct assembler *a = b->a;
	if (leaves_rseq(b->fragment, transfer)) {
		OP(a, 0xc7, 0x05); // mov dword [lock], 0
		put_lock_address(a, 4);
		put_u32(a, 0);
		a->now.recovery.holds_lock = false;
	}
	take_r11_back(a);
	write_id(b, run_id(b, exit));
	if (a->cache->logs_sp && (transfer->kind == TRANSFER_CALL || transfer->is_indirect)) {
		OP(a, 0x65, 0x41, 0x89, 0x63, 0x04); // mov gs:[r11+4], esp
		advance_cursor(a);
	}
	a->now.recovery.done = 0;
	a->now.recovery.exit = -1;
	a->now.cursor_lags = true;
}

// Returns the link.
static uint32_t jump_directly(struct block_builder *b, unsigned done,
			      const struct transfer *transfer)
{
	struct block_exit *exit = take_exit(b, done, transfer);
	log_exit(b, exit, transfer);
	return exit->link = linked_jump(b->a);
}

void block_exit_fallthrough(struct block_builder *b)
{
	struct transfer fallthrough_transfer = { .kind = TRANSFER_PLAIN, .target = b->pc };
	b->emitted->final_link = jump_directly(b, b->done, &fallthrough_transfer);
}

void block_exit_if(struct block_builder *b, const struct decoded *in)
{
	struct assembler *a = b->a;
	bool counts = (in->opcode & 0xfc) == 0xe0; // loop and jrcxz, which have no opposite
	uint8_t condition = in->opcode & 0xf;
	if (!counts && a->now.cursor == CURSOR_IN_R11 && !leaves_rseq(b->fragment, &in->transfer)) {
		struct block_exit *exit = add_exit(b, b->done + 1, &in->transfer);
		write_id(b, run_id(b, exit));
		b->untaken_id = run_id(b, exit);
		exit->link = linked_branch(a, (const uint8_t[]){ 0x0f, 0x80 | condition }, 2);
		return;
	}
	if (counts) {
		begin(a);
		if (in->is_narrow)
			PUT(a, 0x67);
		PUT(a, in->opcode, 2);
		mark_executed(b, in);
		OP(a, 0xeb, 0);
	} else {
		OP(a, 0x70 | (condition ^ 1), 0);
	}
	uint32_t not_taken = a->at;
	struct state_map before = a->now;
	jump_directly(b, b->done + 1, &in->transfer);
	bind_short_jump(a, not_taken);
	a->now = before;
}

// Turns `jmp r/m` or `call r/m` into `mov rax, r/m`.
static void load_target(struct block_builder *b, const struct decoded *in)
{
	struct assembler *a = b->a;
	bool is_far = in->is_relative && (in->is_narrow || !is_near(a, in->constant));
	if (is_far)
		load_constant(a, ENCODED_RAX, in->constant);
	begin(a);
	if (in->segment)
		PUT(a, in->segment);
	if (in->is_narrow)
		PUT(a, 0x67);
	if (is_far) {
		PUT(a, 0x48, 0x8b, 0x00);
	} else if (in->is_relative) {
		PUT(a, 0x48, 0x8b, 0x05);
		put_near(a, in->constant, 0);
	} else {
		PUT(a, 0x48 | in->index_bits, 0x8b, b->bytes[in->modrm_at] & 0xc7);
		put(a, b->bytes + in->modrm_at + 1, in->transfer.length - in->modrm_at - 1);
	}
}

// The caller goes on with a real call or return. rcx is spilled.
static void point_sp_at_return_table(struct assembler *a)
{
	OP(a, 0x48, 0x89, 0xe1); // mov rcx, rsp
	a->now.sp_in_rcx = true;
	load_slot(a, ENCODED_RSP, SLOT_RETURN_TABLE);
}

// The branch is logged, its target is in rax, and rcx is spilled.
static void branch_indirectly(struct assembler *a, enum transfer_kind kind)
{
	if (kind != TRANSFER_RETURN)
		prefetch_buffer(a);
	jump_if_full(a);
	uint32_t full = a->at;
	if (kind == TRANSFER_RETURN) {
		point_sp_at_return_table(a);
		OP(a, 0x66, 0x8d, 0x24, 0xc5, 0, 0, 0, 0); // lea sp, [rax*8]
		OP(a, 0xc3); // ret
		a->now.sp_in_rcx = false;
	} else {
		jump_through_lookup_table(a);
	}
	bind_short_jump(a, full);
	trap(a);
}

static void jump_indirectly(struct block_builder *b, const struct decoded *in)
{
	struct assembler *a = b->a;
	spill(a, ENCODED_RAX);
	if (in->transfer.kind == TRANSFER_RETURN)
		OP(a, 0x58); // pop rax
	else
		load_target(b, in);
	struct block_exit *exit = take_exit(b, b->done + 1, &in->transfer);
	if (in->pops) {
		a->now.sp_behind = in->pops;
		OP(a, 0x48, 0x8d, 0xa4, 0x24); // lea rsp, [rsp+pops]
		put_u32(a, in->pops);
		a->now.sp_behind = 0;
	}
	log_exit(b, exit, &in->transfer);
	spill(a, ENCODED_RCX);
	branch_indirectly(a, in->transfer.kind);
}

// rcx is spilled.
static void push_constant(struct assembler *a, uint64_t value)
{
	if (value <= INT32_MAX) {
		OP(a, 0x68); // push imm32
		put_u32(a, value);
	} else {
		load_constant(a, ENCODED_RCX, value);
		OP(a, 0x51); // push rcx
	}
}

// Emits the code to which a real call returns, and returns its link to the block for `native`.
static uint32_t assemble_return_site(struct assembler *a, uint64_t native)
{
	expect_indirect_branch(a);
	restore_sp(a);
	uint32_t miss = LOOKUP_ROUTINE;
	if (!is_for_intel(a)) {
		// All code within reach of a short jump may be live, so the jump for a mismatched
		// return is hidden in the tail of a nop: nop [rcx+rbp*8+distance].
		OP(a, 0x0f, 0x1f, 0x84);
		miss = a->at;
		jump(a, LOOKUP_ROUTINE);
	}
	compare_target(a, native, miss);
	return linked_jump(a);
}

// The real call leads only to the table lookup, which has to come after the return site.
static void call_indirectly(struct block_builder *b, uint64_t next)
{
	struct assembler *a = b->a;
	struct state_map calling = a->now;
	OP(a, OPCODE_CALL, 0, 0, 0, 0);
	uint32_t end = a->at;
	b->emitted->return_link = assemble_return_site(a, next);
	uint32_t distance = a->at - end;
	memcpy(assembler_byte(a, end - sizeof(distance)), &distance, sizeof(distance));
	a->now = calling;
	restore_sp(a);
	branch_indirectly(a, TRANSFER_CALL);
}

static void call(struct block_builder *b, const struct decoded *in)
{
	struct assembler *a = b->a;
	uint64_t next = b->pc + in->transfer.length;
	if (in->transfer.is_indirect) {
		spill(a, ENCODED_RAX);
		load_target(b, in);
	}
	spill(a, ENCODED_RCX);
	push_constant(a, next);
	struct block_exit *exit = take_exit(b, b->done + 1, &in->transfer);
	log_exit(b, exit, &in->transfer);
	point_sp_at_return_table(a);
	OP(a, 0x48, 0x8d, 0xa4, 0x24); // lea rsp, [rsp+the end of the entry]
	put_u32(a, next * sizeof(uint64_t) % RETURN_TABLE_SIZE + sizeof(uint64_t));
	if (in->transfer.is_indirect)
		return call_indirectly(b, next);
	exit->link = linked_branch(a, (const uint8_t[]){ OPCODE_CALL }, 1);
	b->emitted->final_link = b->emitted->return_link = assemble_return_site(a, next);
}

void block_exit_by(struct block_builder *b, const struct decoded *in)
{
	if (in->transfer.kind == TRANSFER_CALL)
		call(b, in);
	else if (in->transfer.is_indirect)
		jump_indirectly(b, in);
	else
		b->emitted->final_link = jump_directly(b, b->done + 1, &in->transfer);
}
