// Reduces aarch64 instructions to their effects on a frame. The groups and fields are those of the
// Arm Architecture Reference Manual's "A64 instruction set encoding".
#include "arch/aarch64/aarch64.h"
#include "arch/instruction.h"

static bool matches(uint32_t word, uint32_t mask, uint32_t bits)
{
	return (word & mask) == bits;
}

// A register field in which 31 means the zero register rather than sp.
static uint8_t data_register(uint32_t word, unsigned low)
{
	uint8_t reg = field(word, low, 5);
	return reg == SP ? NO_REGISTER : reg;
}

static void clobber(struct instruction *ret, uint8_t reg)
{
	if (reg != NO_REGISTER)
		ret->clobbered |= REGISTER_BIT(reg);
}

static void decode_data(uint32_t word, struct instruction *ret)
{
	uint8_t rd = field(word, 0, 5), rn = field(word, 5, 5), result = data_register(word, 0);
	bool subtracts = field(word, 30, 1);
	if (matches(word, 0xbf800000, 0x91000000)) { // add or sub, immediate
		int64_t amount = (int64_t)field(word, 10, 12) << 12 * field(word, 22, 1);
		instruction_add(ret, EFFECT_MOVE, rd, rn, subtracts ? -amount : amount);
	} else if (matches(word, 0xbfe0fc00, 0x8b206000)) { // add or sub, extended register
		instruction_add_sum(ret, subtracts, rd, rn, data_register(word, 16));
	} else if (matches(word, 0xffe0ffe0, 0xaa0003e0)) { // mov, register
		instruction_add(ret, EFFECT_MOVE, result, data_register(word, 16), 0);
	} else if (matches(word, 0x7fc00000, 0x52800000)) { // movz, into the low half
		instruction_add(ret, EFFECT_CONSTANT, result, 0,
				(int64_t)field(word, 5, 16) << 16 * field(word, 21, 1));
	} else if (matches(word, 0x3f000000, 0x11000000) || // other add or sub, immediate
		   matches(word, 0x3fe00000, 0x0b200000) || // the same, extended register
		   matches(word, 0xffe0fc00, 0x9ac01000) || // irg
		   (matches(word, 0x1f800000, 0x12000000) && field(word, 29, 2) != 3)) { // logical
		clobber(ret, rd);
	} else if (!matches(word, 0x1fe00000, 0x1a400000)) { // ccmp and ccmn write only flags
		clobber(ret, result);
	}
}

struct memory_transfer {
	uint8_t registers[2];
	unsigned count, size;
	int64_t offset;
	bool loads, is_vector, writes_back, is_post_indexed;
};

static void add_transfer(const struct memory_transfer *transfer, uint8_t base,
			 struct instruction *ret)
{
	for (unsigned n = 0; n < transfer->count && !transfer->is_vector; n++) {
		// A load that overwrites its own base goes last.
		unsigned i = transfer->registers[0] == base ? transfer->count - 1 - n : n;
		int64_t offset = (transfer->is_post_indexed ? 0 : transfer->offset) + i * WORD_SIZE;
		if (transfer->size == WORD_SIZE)
			instruction_add(ret, transfer->loads ? EFFECT_LOAD : EFFECT_STORE,
					transfer->registers[i], base, offset);
		else if (transfer->loads)
			clobber(ret, transfer->registers[i]);
	}
	if (transfer->writes_back)
		instruction_add(ret, EFFECT_MOVE, base, base, transfer->offset);
}

static void decode_memory(uint32_t word, struct instruction *ret)
{
	uint8_t base = field(word, 5, 5);
	struct memory_transfer transfer = {
		.registers = { data_register(word, 0), data_register(word, 10) },
		.is_vector = field(word, 26, 1),
	};
	unsigned size = field(word, 30, 2), opc = field(word, 22, 2);

	if (matches(word, 0x38000000, 0x28000000)) { // a pair
		transfer.count = 2;
		transfer.size = 4U << (transfer.is_vector ? size : size / 2);
		transfer.offset = signed_field(word, 15, 7) * transfer.size;
		transfer.loads = field(word, 22, 1);
		transfer.writes_back = field(word, 23, 1);
		transfer.is_post_indexed = field(word, 23, 2) == 1;
	} else if (matches(word, 0x39000000, 0x39000000) || // one, with an unsigned offset
		   matches(word, 0x39200000, 0x38000000)) { // or a signed one
		bool is_scaled = field(word, 24, 1), is_prefetch = size == 3 && opc == 2;
		transfer.count = !is_prefetch;
		transfer.size = 1U << size;
		transfer.offset =
			is_scaled ? field(word, 10, 12) << size : signed_field(word, 12, 9);
		transfer.loads = opc;
		transfer.writes_back = !is_scaled && field(word, 10, 1);
		transfer.is_post_indexed = !is_scaled && field(word, 10, 2) == 1;
	} else if (matches(word, 0xbe800000, 0x0c800000) || // vector structures, post-indexed
		   matches(word, 0xff200400, 0xd9200400)) { // memory tags, with write-back
		clobber(ret, base);
	} else if (matches(word, 0x3f000000, 0x08000000)) { // exclusive, ordered, compare and swap
		clobber(ret, data_register(word, 16));
		if (matches(word, 0xbfa10000, 0x08200000)) // casp writes the next register too
			clobber(ret, data_register(word | 1 << 16, 16));
		if (field(word, 22, 1)) {
			clobber(ret, transfer.registers[0]);
			clobber(ret, transfer.registers[1]);
		}
	} else if (matches(word, 0xff200c00, 0xf8200c00)) { // ldraa or ldrab, with write-back
		clobber(ret, transfer.registers[0]);
		clobber(ret, base);
	} else if (!transfer.is_vector && !matches(word, 0x3fe00c00, 0x38200800)) {
		clobber(ret, transfer.registers[0]); // anything but a store with a register offset
	}
	add_transfer(&transfer, base, ret);
}

static void decode_control(uint32_t word, uint64_t address, struct instruction *ret)
{
	int64_t distance = 0;
	if (is_call(word)) {
		ret->flow = FLOW_CALL;
	} else if (matches(word, 0xfc000000, 0x14000000)) { // b
		ret->flow = FLOW_JUMP;
		distance = signed_field(word, 0, 26);
	} else if (matches(word, 0xff000000, 0x54000000) || // b.cond
		   matches(word, 0x7e000000, 0x34000000)) { // cbz, cbnz
		ret->flow = FLOW_BRANCH;
		distance = signed_field(word, 5, 19);
	} else if (matches(word, 0x7e000000, 0x36000000)) { // tbz, tbnz
		ret->flow = FLOW_BRANCH;
		distance = signed_field(word, 5, 14);
	} else if (word == 0xd65f03c0 ||
		   matches(word, 0xfffffbff, 0xd65f0bff)) { // ret, retaa, retab
		ret->flow = FLOW_RETURN;
	} else if (is_indirect_jump(word)) {
		ret->flow = FLOW_COMPUTED_JUMP;
	} else if (word == NOP) {
		ret->flow = FLOW_PADDING;
	} else if (is_syscall(word)) {
		clobber(ret, 0);
	} else if (!matches(word, 0xffc00000, 0xd5000000)) { // not a hint or a system instruction
		ret->flow = FLOW_STOP;
	} else if (field(word, 21, 1)) { // mrs
		clobber(ret, data_register(word, 0));
	}
	ret->target = address + distance * INSTRUCTION_SIZE;
}

// Few vector instructions write a general register.
static void decode_vector(uint32_t word, struct instruction *ret)
{
	if (matches(word, 0xffa0f000, 0x04205000)) // addvl, addpl and their kin
		return clobber(ret, field(word, 0, 5));
	bool converts = matches(word, 0x5f20fc00, 0x1e200000) || // floating point and integer
			matches(word, 0x5f200000, 0x1e000000); // floating and fixed point
	bool reads_general = field(word, 17, 2) == 1 || field(word, 16, 3) == 7;
	if ((converts && !reads_general) || matches(word, 0xbfe0ec00, 0x0e002c00) || // smov, umov
	    matches(word, 0xfffff000, 0x04bf5000) || // rdvl
	    matches(word, 0xff20e000, 0x0420e000) || // cntb, incb and their kin
	    matches(word, 0xff30c000, 0x25208000) || // cntp, incp and theirs
	    matches(word, 0xff2ee000, 0x0520a000)) // lasta, clasta and theirs
		clobber(ret, data_register(word, 0));
}

static bool decode(struct code code, uint64_t address, struct instruction *ret)
{
	uint32_t word = word_at(code, address);
	unsigned group = field(word, 25, 4);
	ret->size = INSTRUCTION_SIZE;
	if ((group & 0xe) == 0x8 || (group & 0x7) == 0x5)
		decode_data(word, ret);
	else if ((group & 0xe) == 0xa)
		decode_control(word, address, ret);
	else if ((group & 0x5) == 0x4)
		decode_memory(word, ret);
	else if ((group & 0x7) == 0x7 || group == 0x2)
		decode_vector(word, ret);
	else
		return false;
	return true;
}

const struct frame_decoder aarch64_decoder = { &arch_aarch64, 0, decode };

bool aarch64_layout_from_prologue(struct code code, uint64_t entry, uint64_t pc,
				  struct frame_layout *ret)
{
	return frame_from_prologue(&aarch64_decoder, code, entry, pc, ret);
}

bool aarch64_layout_from_epilogue(struct code code, uint64_t pc, struct frame_layout *ret)
{
	return frame_from_epilogue(&aarch64_decoder, code, pc, ret);
}
