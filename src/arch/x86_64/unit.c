// Translates one unit. A branch writes its run id at the cursor, and the unit that it leads to
// moves the cursor on. So a conditional branch can write its id beforehand, and then jump straight
// there.
#include "arch/x86_64/assembler.h"

// Between two looks at the cursor a thread only moves forwards within a block of this size, so it
// cannot write more than LOG_SLACK.
#define UNCHECKED_BLOCK KIB(64)
_Static_assert(UNCHECKED_BLOCK / 2 * 8 < LOG_SLACK, "two bytes of code can log two words");

#define JUMP ((const uint8_t[]){ 0xe9 })

struct unit {
	struct assembler *a;
	const struct piece *piece;
	struct emitted *emitted;
	const uint8_t *bytes; // of the current instruction
	uint64_t pc;
	unsigned done;
};

static void give_r11_to_program(struct assembler *a)
{
	if (a->now.cursor == CURSOR_IN_SLOT)
		return;
	store_slot(a, SLOT_CURSOR, ENCODED_R11);
	load_slot(a, ENCODED_R11, ENCODED_R11);
	a->now.cursor = CURSOR_IN_SLOT;
}

static void take_r11_back(struct assembler *a)
{
	if (a->now.cursor == CURSOR_IN_R11)
		return;
	store_slot(a, ENCODED_R11, ENCODED_R11);
	load_slot(a, ENCODED_R11, SLOT_CURSOR);
	a->now.cursor = CURSOR_IN_R11;
}

// The current instruction has taken effect, and was no taken branch.
static void pass(struct unit *u, const struct decoded *in)
{
	u->a->now.pc = u->pc + in->transfer.length;
	u->a->now.recovery.done = u->done + 1;
}

static struct unit_exit *add_exit(struct unit *u, unsigned done, const struct transfer *transfer)
{
	struct unit_exit *exit = &u->emitted->exits[u->emitted->exit_count++];
	*exit = (struct unit_exit){ done, transfer->kind, transfer->is_indirect, transfer->target };
	return exit;
}

static uint32_t run_id(const struct unit *u, const struct unit_exit *exit)
{
	return u->piece->first_run + (exit - u->emitted->exits);
}

// From here on the exit counts as taken, even though the log has yet to say so.
static struct unit_exit *take_exit(struct unit *u, unsigned done, const struct transfer *transfer)
{
	struct point *now = &u->a->now;
	now->pc = transfer->target;
	now->pc_in_rax = transfer->is_indirect;
	now->recovery.done = done;
	now->recovery.exit = (int)u->emitted->exit_count;
	return add_exit(u, done, transfer);
}

static void write_id(struct assembler *a, uint32_t id)
{
	OP(a, 0x65, 0x41, 0xc7, 0x03); // mov dword gs:[r11], id
	put_u32(a, id);
}

static void commit(struct assembler *a)
{
	OP(a, 0x4d, 0x8d, 0x5b, 0x04); // lea r11, [r11+4]
}

static void put_lock_address(struct assembler *a, uint32_t more)
{
	put_distance(a, (uint32_t)(a->cache->lock - a->cache->code), more);
}

// The kernel cannot restart a sequence that runs from the cache. With one thread at a time in any
// of them, it has no need to.
static void take_lock(struct assembler *a)
{
	spill(a, ENCODED_RCX);
	uint32_t retry = a->at;
	OP(a, 0xb9, 1, 0, 0, 0); // mov ecx, 1
	OP(a, 0x87, 0x0d); // xchg [lock], ecx
	put_lock_address(a, 0);
	a->now.lock_in_rcx = true;
	OP(a, 0xe3, 4); // jrcxz over the next two
	OP(a, 0xf3, 0x90); // pause
	OP(a, 0xeb, retry - (a->at + 2));
	a->now.lock_in_rcx = false;
	a->now.recovery.holds_lock = true;
	unspill(a, ENCODED_RCX);
}

static bool leaves_sequence(const struct piece *piece, const struct transfer *transfer)
{
	return piece->sequence_after &&
	       (transfer->is_indirect ||
		transfer->target <= piece->native - piece->sequence_before ||
		transfer->target >= piece->native + piece->sequence_after);
}

static void log_exit(struct unit *u, const struct unit_exit *exit, const struct transfer *transfer)
{
	struct assembler *a = u->a;
	if (leaves_sequence(u->piece, transfer)) {
		OP(a, 0xc7, 0x05); // mov dword [lock], 0
		put_lock_address(a, 4);
		put_u32(a, 0);
		a->now.recovery.holds_lock = false;
	}
	take_r11_back(a);
	write_id(a, run_id(u, exit));
	if (a->cache->logs_sp && (transfer->kind == TRANSFER_CALL || transfer->is_indirect)) {
		OP(a, 0x65, 0x41, 0x89, 0x63, 0x04); // mov gs:[r11+4], esp
		commit(a);
	}
	a->now.recovery.done = 0;
	a->now.recovery.exit = -1;
	a->now.is_uncommitted = true;
}

static bool needs_check(const struct unit *u, uint64_t target)
{
	uint64_t start = u->piece->native;
	return target <= start || target / UNCHECKED_BLOCK != start / UNCHECKED_BLOCK;
}

// No comparison leaves the flags alone, but the log is full once the cursor's upper half is zero.
static uint32_t jump_if_full(struct assembler *a)
{
	OP(a, 0x48, 0x0f, 0xc9); // bswap rcx
	if (a->now.cursor == CURSOR_IN_RCX)
		a->now.cursor = CURSOR_IN_RCX_REVERSED;
	OP(a, 0x67, 0xe3, 0); // jecxz
	return a->at;
}

// The log's lines were last read on another CPU, and each store would wait for its own.
static void claim_log_ahead(struct assembler *a)
{
	OP(a, 0x65, 0x41, 0x0f, 0x0d, 0x8b); // prefetchw gs:[r11+distance]
	put_u32(a, KIB(2));
}

static void leave_directly(struct unit *u, unsigned done, const struct transfer *transfer)
{
	struct assembler *a = u->a;
	struct unit_exit *exit = take_exit(u, done, transfer);
	log_exit(u, exit, transfer);
	if (!needs_check(u, transfer->target)) {
		exit->link = linked_jump(a, JUMP, 1);
		return;
	}
	if (transfer->kind != TRANSFER_CALL)
		claim_log_ahead(a);
	OP(a, 0x49, 0x87, 0xcb); // xchg r11, rcx
	a->now.cursor = CURSOR_IN_RCX;
	uint32_t full = jump_if_full(a);
	OP(a, 0x48, 0x0f, 0xc9);
	a->now.cursor = CURSOR_IN_RCX;
	OP(a, 0x49, 0x87, 0xcb);
	a->now.cursor = CURSOR_IN_R11;
	exit->link = linked_jump(a, JUMP, 1);
	land_here(a, full);
	a->now.cursor = CURSOR_IN_RCX_REVERSED;
	trap(a);
}

// The target is in rax.
static void leave_indirectly(struct unit *u, const struct decoded *in)
{
	struct assembler *a = u->a;
	struct unit_exit *exit = take_exit(u, u->done + 1, &in->transfer);
	if (in->pops) {
		a->now.sp_behind = in->pops;
		OP(a, 0x48, 0x8d, 0xa4, 0x24); // lea rsp, [rsp+pops]
		put_u32(a, in->pops);
		a->now.sp_behind = 0;
	}
	log_exit(u, exit, &in->transfer);
	claim_log_ahead(a);
	spill(a, ENCODED_RCX);
	OP(a, 0x4c, 0x89, 0xd9); // mov rcx, r11
	uint32_t full = jump_if_full(a);
	if (in->transfer.kind == TRANSFER_RETURN) {
		OP(a, 0x8d, 0x0c, 0xc5, 0, 0, 0, 0); // lea ecx, [rax*8]
		OP(a, 0x0f, 0xb7, 0xc9); // movzx ecx, cx
		OP(a, 0x65, 0xff, 0xa1); // jmp gs:[rcx+table]
		put_u32(a, LOG_SLACK + RETURN_TABLE);
	} else {
		look_up_landing(a);
	}
	land_here(a, full);
	trap(a);
}

static void translate_conditional(struct unit *u, const struct decoded *in)
{
	struct assembler *a = u->a;
	bool counts = (in->opcode & 0xfc) == 0xe0; // loop and jrcxz, which have no opposite
	uint8_t condition = in->opcode & 0xf;
	if (!counts && a->now.cursor == CURSOR_IN_R11 && !needs_check(u, in->transfer.target) &&
	    !leaves_sequence(u->piece, &in->transfer)) {
		struct unit_exit *exit = add_exit(u, u->done + 1, &in->transfer);
		write_id(a, run_id(u, exit));
		exit->link = linked_jump(a, (const uint8_t[]){ 0x0f, 0x80 | condition }, 2);
		return;
	}
	if (counts) {
		begin(a);
		if (in->is_narrow)
			PUT(a, 0x67);
		PUT(a, in->opcode, 2);
		pass(u, in);
		OP(a, 0xeb, 0);
	} else {
		OP(a, 0x70 | (condition ^ 1), 0);
	}
	uint32_t not_taken = a->at;
	struct point before = a->now;
	leave_directly(u, u->done + 1, &in->transfer);
	land_here(a, not_taken);
	a->now = before;
}

// Whether an instruction that starts here can have `address` as a relative operand. Libraries are
// mapped just below the cache.
static bool is_near(const struct assembler *a, uint64_t address)
{
	return address - (a->cache->code + a->at) + MIB(2047) < 2 * MIB(2047);
}

// Ends an instruction's operand with the distance to `address`; `more` bytes will follow.
static void put_near(struct assembler *a, uint64_t address, uint32_t more)
{
	put_distance(a, (uint32_t)(address - a->cache->code), more);
}

// Turns `jmp r/m` or `call r/m` into `mov rax, r/m`.
static void load_target(struct unit *u, const struct decoded *in)
{
	struct assembler *a = u->a;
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
		PUT(a, 0x48 | in->index_bits, 0x8b, u->bytes[in->modrm_at] & 0xc7);
		put(a, u->bytes + in->modrm_at + 1, in->transfer.length - in->modrm_at - 1);
	}
}

// Fills in the four bytes that end at `end`.
static void patch(struct assembler *a, uint32_t end, uint32_t value)
{
	memcpy(assembler_byte(a, end - sizeof(value)), &value, sizeof(value));
}

static void translate_branch(struct unit *u, const struct decoded *in)
{
	struct assembler *a = u->a;
	bool is_call = in->transfer.kind == TRANSFER_CALL;
	uint64_t next = u->pc + in->transfer.length;
	uint32_t literal_use = 0, landing_use = 0;
	if (is_call) {
		OP(a, 0x65, 0xc7, 0x04, 0x25); // mov dword gs:[entry], landing
		put_u32(a, LOG_SLACK + RETURN_TABLE + next * sizeof(uint64_t) % RETURN_TABLE_SIZE);
		put_u32(a, 0);
		landing_use = a->at;
	}
	if (in->transfer.is_indirect)
		spill(a, ENCODED_RAX);
	if (in->transfer.kind == TRANSFER_RETURN)
		OP(a, 0x58); // pop rax
	else if (in->transfer.is_indirect)
		load_target(u, in);

	if (is_call && next <= INT32_MAX) {
		OP(a, 0x68); // push imm32
		put_u32(a, next);
	} else if (is_call) {
		OP(a, 0xff, 0x35, 0, 0, 0, 0); // push [rip+literal]
		literal_use = a->at;
	}
	if (in->transfer.is_indirect)
		leave_indirectly(u, in);
	else
		leave_directly(u, u->done + 1, &in->transfer);
	if (literal_use) {
		while (a->at % sizeof(next)) // the program may have turned alignment checks on
			PUT(a, 0xcc);
		patch(a, literal_use, a->at - literal_use);
		put_u64(a, next);
	}
	if (is_call) {
		patch(a, landing_use, a->cache->code + a->at);
		land(a, next, LOOKUP_ROUTINE);
		u->emitted->return_link = linked_jump(a, JUMP, 1);
	}
}

// Copies the instruction up to its operand, which gets the given mode and no extended register.
static void put_new_operand(struct unit *u, const struct decoded *in, uint8_t mode)
{
	uint8_t *copy = assembler_byte(u->a, u->a->at), bits = in->extension_bit * 3;
	begin(u->a);
	put(u->a, u->bytes, in->modrm_at);
	PUT(u->a, (u->bytes[in->modrm_at] & 0x38) | mode);
	// REX has the bits as they are, and the longer prefixes have them inverted.
	if (in->extension_bit == 1)
		copy[in->extension_at] &= ~bits;
	else
		copy[in->extension_at] |= bits;
}

// An operand that is neither near the cache nor at a low address has its address put in a register.
static void translate_relative(struct unit *u, const struct decoded *in)
{
	struct assembler *a = u->a;
	size_t rest_at = in->modrm_at + 1 + sizeof(uint32_t), rest = in->transfer.length - rest_at;
	bool is_far = false;
	if (!in->is_narrow && is_near(a, in->constant)) {
		put_new_operand(u, in, 0x05);
		put_near(a, in->constant, rest);
	} else if (in->constant <= INT32_MAX && in->transfer.length < LONGEST_INSTRUCTION) {
		put_new_operand(u, in, 0x04);
		PUT(a, 0x25); // no base and no index
		put_u32(a, in->constant);
	} else if (in->is_address) {
		bool is_high = u->bytes[in->extension_at] & 4;
		load_constant(a, is_high << 3 | (u->bytes[in->modrm_at] >> 3 & 7), in->constant);
	} else {
		is_far = true;
		spill(a, in->scratch);
		load_constant(a, in->scratch, in->constant);
		put_new_operand(u, in, 0x80 | in->scratch);
		put_u32(a, 0);
	}
	put(a, u->bytes + rest_at, rest);
	pass(u, in);
	if (is_far)
		unspill(a, in->scratch);
}

static void translate_syscall(struct unit *u, const struct decoded *in)
{
	give_r11_to_program(u->a);
	OP(u->a, 0x0f, 0x05);
	pass(u, in);
	u->a->now.recovery.is_in_syscall = true;
	OP(u->a, 0x0f, 0x0b); // ud2: the thread is taken out of the cache for the call
}

static void verify_bytes(struct assembler *a, uint64_t address, const uint8_t *bytes, size_t size)
{
	uint64_t expected = 0;
	memcpy(&expected, bytes, size);
	begin(a);
	if (size == 8 || size == 2)
		PUT(a, size == 8 ? 0x48 : 0x66);
	PUT(a, size == 1 ? 0xa0 : 0xa1); // mov rax, [address]
	put_u64(a, address);
	if (size < 4)
		OP(a, 0x0f, size == 1 ? 0xb6 : 0xb7, 0xc0); // movzx eax, ax
	load_constant(a, ENCODED_RCX, -expected);
	OP(a, 0x48, 0x8d, 0x0c, 0x01); // lea rcx, [rcx+rax]
	OP(a, 0xe3, 0); // jrcxz
	uint32_t same = a->at;
	a->now.recovery.is_stale = true;
	trap(a);
	a->now.recovery.is_stale = false;
	land_here(a, same);
}

// Checks the source up to the next instruction that could change it.
static size_t verify(struct unit *u, const struct decoded *instructions, size_t count)
{
	size_t covered = 0, size = 0;
	do
		size += instructions[covered].transfer.length;
	while (!instructions[covered++].writes_memory && covered < count);

	spill(u->a, ENCODED_RAX);
	spill(u->a, ENCODED_RCX);
	for (size_t at = 0, width = 8; at < size; at += width) {
		bool aligns = u->piece->is_aligned;
		for (width = 8; aligns ? width > size - at || (u->pc + at) % width : width > size;)
			width /= 2;
		at = MIN(at, size - width);
		verify_bytes(u->a, u->pc + at, u->bytes + at, width);
	}
	unspill(u->a, ENCODED_RCX);
	unspill(u->a, ENCODED_RAX);
	return covered;
}

// Returns whether the next instruction can be reached.
static bool translate(struct unit *u, const struct decoded *in)
{
	if (in->uses_cursor)
		give_r11_to_program(u->a);
	if (in->transfer.kind == TRANSFER_CONDITIONAL) {
		translate_conditional(u, in);
	} else if (in->transfer.kind == TRANSFER_SYSCALL) {
		translate_syscall(u, in);
		return false;
	} else if (in->transfer.kind != TRANSFER_PLAIN) {
		translate_branch(u, in);
		return false;
	} else if (in->is_relative) {
		translate_relative(u, in);
	} else {
		begin(u->a);
		put(u->a, u->bytes, in->transfer.length);
	}
	pass(u, in);
	return true;
}

void assemble_unit(struct assembler *a, const struct piece *piece,
		   const struct decoded *instructions, size_t count, struct emitted *ret)
{
	struct unit u = { a, piece, ret, piece->source, piece->native };
	a->now.recovery.holds_lock = piece->sequence_before;
	commit(a);
	a->now.is_uncommitted = false;
	if (piece->sequence_after && !piece->sequence_before)
		take_lock(a);
	for (size_t verified = 0; u.done < count; u.done++) {
		const struct decoded *in = &instructions[u.done];
		if (piece->is_volatile && verified == u.done)
			verified += verify(&u, in, count - u.done);
		if (!translate(&u, in))
			return;
		u.pc += in->transfer.length;
		u.bytes += in->transfer.length;
	}
	leave_directly(&u, u.done, &(struct transfer){ .kind = TRANSFER_PLAIN, .target = u.pc });
}
