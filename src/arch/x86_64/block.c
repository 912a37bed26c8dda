// Copies a block's instructions, and rewrites those that depend on their own address.
#include "arch/x86_64/block.h"

static void give_r11_to_program(struct assembler *a)
{
	if (a->now.cursor == CURSOR_IN_SLOT)
		return;
	store_slot(a, SLOT_CURSOR, ENCODED_R11);
	load_slot(a, ENCODED_R11, ENCODED_R11);
	a->now.cursor = CURSOR_IN_SLOT;
}

// The kernel cannot restart a restartable sequence that runs from the cache. A lock admits one
// thread at a time to all such sequences, so that none needs a restart.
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

// Copies the instruction up to its operand, which gets the given mode and no extended register.
static void put_new_operand(struct block_builder *b, const struct decoded *in, uint8_t mode)
{
	uint8_t *copy = assembler_byte(b->a, b->a->at), bits = in->extension_bit * 3;
	begin(b->a);
	put(b->a, b->bytes, in->modrm_at);
	PUT(b->a, (b->bytes[in->modrm_at] & 0x38) | mode);
	// REX has the bits as they are, and the longer prefixes have them inverted.
	if (in->extension_bit == 1)
		copy[in->extension_at] &= ~bits;
	else
		copy[in->extension_at] |= bits;
}

// An operand that is neither near the cache nor at a low address has its address put in a register.
static void translate_relative(struct block_builder *b, const struct decoded *in)
{
	struct assembler *a = b->a;
	size_t rest_at = in->modrm_at + 1 + sizeof(uint32_t), rest = in->transfer.length - rest_at;
	bool is_far = false;
	if (!in->is_narrow && is_near(a, in->constant)) {
		put_new_operand(b, in, 0x05);
		put_near(a, in->constant, rest);
	} else if (in->constant <= INT32_MAX && in->transfer.length < LONGEST_INSTRUCTION) {
		put_new_operand(b, in, 0x04);
		PUT(a, 0x25); // no base and no index
		put_u32(a, in->constant);
	} else if (in->is_address) {
		bool is_high = b->bytes[in->extension_at] & 4;
		load_constant(a, is_high << 3 | (b->bytes[in->modrm_at] >> 3 & 7), in->constant);
	} else {
		is_far = true;
		spill(a, in->scratch);
		load_constant(a, in->scratch, in->constant);
		put_new_operand(b, in, 0x80 | in->scratch);
		put_u32(a, 0);
	}
	put(a, b->bytes + rest_at, rest);
	mark_executed(b, in);
	if (is_far)
		unspill(a, in->scratch);
}

// `reason` points to the flag in `a->now` that says why the code trapped.
static void trap_unless_rcx_is_zero(struct assembler *a, bool *reason)
{
	OP(a, 0xe3, 0); // jrcxz
	uint32_t is_zero = a->at;
	*reason = true;
	trap(a);
	*reason = false;
	bind_short_jump(a, is_zero);
}

static void translate_syscall(struct block_builder *b, const struct decoded *in)
{
	struct assembler *a = b->a;
	give_r11_to_program(a);
	spill(a, ENCODED_RCX);
	load_slot(a, ENCODED_RCX, SLOT_TRAP_TABLE);
	OP(a, 0x66, 0x89, 0xc1); // mov cx, ax
	OP(a, 0x0f, 0xb6, 0x09); // movzx ecx, byte [rcx]
	trap_unless_rcx_is_zero(a, &a->now.recovery.is_trapped_syscall);
	OP(a, 0x0f, 0x05);
	mark_executed(b, in);
	a->now.recovery.is_in_syscall = true;
	load_constant(a, ENCODED_RCX, a->now.pc);
	a->now.recovery.is_in_syscall = false;
	a->now.spilled &= ~(1U << ENCODED_RCX);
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
	trap_unless_rcx_is_zero(a, &a->now.recovery.is_stale);
}

// Emits a check that the source is unchanged, up to the next instruction that could change it.
// Returns how many instructions that covers.
static size_t verify(struct block_builder *b, const struct decoded *instructions, size_t count)
{
	size_t covered = 0, size = 0;
	do
		size += instructions[covered].transfer.length;
	while (!instructions[covered++].writes_memory && covered < count);

	spill(b->a, ENCODED_RAX);
	spill(b->a, ENCODED_RCX);
	for (size_t at = 0, width = 8; at < size; at += width) {
		bool aligns = b->fragment->is_aligned;
		for (width = 8; aligns ? width > size - at || (b->pc + at) % width : width > size;)
			width /= 2;
		at = MIN(at, size - width);
		verify_bytes(b->a, b->pc + at, b->bytes + at, width);
	}
	unspill(b->a, ENCODED_RCX);
	unspill(b->a, ENCODED_RAX);
	return covered;
}

// Returns whether the next instruction can be reached.
static bool translate(struct block_builder *b, const struct decoded *in)
{
	if (in->uses_cursor)
		give_r11_to_program(b->a);
	if (in->transfer.kind == TRANSFER_CONDITIONAL) {
		block_exit_if(b, in);
	} else if (in->transfer.kind == TRANSFER_SYSCALL) {
		translate_syscall(b, in);
	} else if (in->transfer.kind != TRANSFER_PLAIN) {
		block_exit_by(b, in);
		return false;
	} else if (in->is_relative) {
		translate_relative(b, in);
	} else {
		begin(b->a);
		put(b->a, b->bytes, in->transfer.length);
	}
	mark_executed(b, in);
	return true;
}

void assemble_block(struct assembler *a, const struct cache_fragment *fragment,
		    const struct decoded *instructions, size_t count, struct emitted *ret)
{
	struct block_builder b = { a, fragment, ret, fragment->source, fragment->native };
	a->now.recovery.holds_lock = fragment->rseq_before;
	advance_cursor(a);
	a->now.cursor_lags = false;
	if (fragment->rseq_after && !fragment->rseq_before)
		take_lock(a);
	for (size_t verified = 0; b.done < count; b.done++) {
		const struct decoded *in = &instructions[b.done];
		if (fragment->is_volatile && verified == b.done)
			verified += verify(&b, in, count - b.done);
		if (!translate(&b, in))
			return;
		b.pc += in->transfer.length;
		b.bytes += in->transfer.length;
	}
	block_exit_fallthrough(&b);
}
