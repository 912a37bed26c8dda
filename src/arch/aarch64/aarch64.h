// What the files of the aarch64 table share. Private to this folder.
#pragma once

#include "arch/code.h"

// DWARF numbers x0 to x30 and sp as instructions do.
enum {
	FP = 29,
	LR = 30,
	SP = 31
};

#define INSTRUCTION_SIZE UINT64_C(4)
#define NOP 0xd503201f

// The instruction at `address`. Where there is none it gives 0, which is permanently undefined.
static inline uint32_t word_at(struct code code, uint64_t address)
{
	struct reader r = code_reader(code, address);
	return address % INSTRUCTION_SIZE ? 0 : reader_u32(&r);
}

static inline uint32_t field(uint32_t word, unsigned low, unsigned width)
{
	return word >> low & ((1U << width) - 1);
}

static inline int64_t signed_field(uint32_t word, unsigned low, unsigned width)
{
	int64_t sign = INT64_C(1) << (width - 1);
	return (field(word, low, width) ^ sign) - sign;
}

// br, with or without pointer authentication.
static inline bool is_indirect_jump(uint32_t word)
{
	return (word & 0xfefff000) == 0xd61f0000;
}

// bl or blr, with or without pointer authentication.
static inline bool is_call(uint32_t word)
{
	return (word & 0xfc000000) == 0x94000000 || (word & 0xfefff000) == 0xd63f0000;
}

static inline bool is_syscall(uint32_t word)
{
	return (word & 0xffe0001f) == 0xd4000001;
}

bool aarch64_decode_transfer(struct code code, uint64_t pc, struct transfer *ret);
bool aarch64_decode_exclusive(struct code code, uint64_t pc, struct exclusive *ret);
const char *aarch64_disassemble(struct code code, uint64_t pc, enum syntax syntax,
				struct disassembly *ret);
extern const struct frame_decoder aarch64_decoder;
bool aarch64_layout_from_prologue(struct code code, uint64_t entry, uint64_t pc,
				  struct frame_layout *ret);
bool aarch64_layout_from_epilogue(struct code code, uint64_t pc, struct frame_layout *ret);
bool aarch64_layout_in_plt(struct code plt, uint64_t pc, struct frame_layout *ret);
bool aarch64_find_plt_stub(struct code plt, uint64_t pc, uint64_t *ret_start, uint64_t *ret_size,
			   uint64_t *ret_got_slot);
