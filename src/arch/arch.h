// What sonde knows about each CPU, as one table of operations per architecture. Every table is in
// every build, since files come from other machines. All operations are pure, and safe on any
// bytes and any thread.
#pragma once

#include "base/reader.h"

#define LONGEST_INSTRUCTION 15 // in bytes, on any CPU

// Registers go by their DWARF numbers. Only the general ones and the return address column count.
#define ARCH_MAX_REGISTERS 32

struct registers {
	uint64_t pc;
	uint64_t value[ARCH_MAX_REGISTERS];
	uint32_t known; // bit N: value[N] is valid
};

static inline bool register_get(const struct registers *registers, uint64_t number, uint64_t *ret)
{
	if (number >= ARCH_MAX_REGISTERS || !(registers->known >> number & 1))
		return false;
	*ret = registers->value[number];
	return true;
}

static inline void register_set(struct registers *registers, unsigned number, uint64_t value)
{
	registers->value[number] = value;
	registers->known |= UINT32_C(1) << number;
}

#define for_each_register(reg, mask)                                                    \
	for (uint32_t left_ = (mask), reg; left_ && (reg = __builtin_ctz(left_), true); \
	     left_ &= left_ - 1)

// Machine code, and the address of its first byte.
struct code {
	struct span bytes;
	uint64_t address;
};

// Where a function keeps its caller's state at one instruction, in the terms of DWARF's call frame
// information: the CFA is the stack pointer's value in the caller, just before the call.
struct frame_layout {
	uint8_t cfa_register; // usually sp or fp, but assembly may use any
	int32_t cfa_offset; // CFA = cfa_register + cfa_offset
	uint32_t saved; // bit N: the caller's register N is stored at CFA + saved_at[N]
	uint32_t lost; // bit N: it was overwritten, and we did not see where it went
	int32_t saved_at[ARCH_MAX_REGISTERS];
	// A register in neither mask still holds the caller's value. That goes for the return
	// address column too, where the CPU has a link register.
};

enum transfer_kind {
	TRANSFER_PLAIN,
	TRANSFER_CONDITIONAL,
	TRANSFER_JUMP,
	TRANSFER_CALL,
	TRANSFER_RETURN,
	TRANSFER_SYSCALL,
};

// What an instruction does to the flow of control.
struct transfer {
	uint8_t length, kind;
	bool is_indirect; // as every return is
	bool saves_flags; // it pushes the flags, among which the single-step flag would show
	uint64_t target; // of a direct branch
	const char *refusal; // if it cannot be translated: a description of it; else NULL
};

// An instruction as an assembler would take it.
struct disassembly {
	uint8_t length; // never 0
	uint64_t slot; // the fixed address from which a branch loads its target, or 0
	char text[200];
};

// Only x86 has more than one syntax.
enum syntax {
	SYNTAX_INTEL,
	SYNTAX_ATT,
	// The same with objdump's spacing, and its names for conditions.
	SYNTAX_OBJDUMP_INTEL,
	SYNTAX_OBJDUMP_ATT,
};

// A load that reserves memory, or a store that happens only if the reservation has held.
struct exclusive {
	bool is_store;
	uint8_t size, count; // it moves `count` registers of `size` bytes
	// Words of a thread_state, or -1 for the zero register. A store clears `failed` if it
	// happens.
	int8_t address, data[2], failed;
};

// A thread's general registers, as ptrace has them in the NT_PRSTATUS set.
struct thread_state {
	uint64_t words[34];
};

// Where things are in a thread_state.
struct state_layout {
	uint8_t count; // of words; a 32-bit thread has fewer
	uint8_t pc, by_dwarf[ARCH_MAX_REGISTERS];
	uint8_t syscall_number, syscall_args[6], syscall_result;
	// The word that holds the number of the current system call, or -1 if there is none.
	int8_t current_syscall;
	int8_t thread_pointer; // or -1 if it is in the set NT_ARM_TLS
};

struct arch {
	const char *name; // as uname(2) has it
	const char *elf_format; // as objdump names it
	uint16_t elf_machine;
	uint32_t syscall_abi, syscall_abi_32; // AUDIT_ARCH_*
	uint8_t syscall_size; // of the instruction
	struct state_layout state;
	// The bit number of the single-step flag, in the word that `saves_flags` pushes.
	uint8_t step_flag_bit;
	uint64_t vsyscall_page; // where the kernel emulates calls, or 0

	uint8_t register_count;
	uint8_t sp, fp, ra; // DWARF numbers; `ra` is the return address column
	uint32_t callee_saved; // mask
	uint64_t address_mask; // the widest address; the other bits of a pointer sign or tag it
	// The narrowest address: a signature may take all bits that the kernel's addresses leave.
	uint64_t least_address_mask;

	// perf_event samples the registers in `perf_mask`, and stores them by rising bit number.
	uint64_t perf_mask;
	uint8_t perf_pc; // the bit number of the program counter
	int8_t perf_to_dwarf[64]; // by bit number: the DWARF number plus 1, or 0 for none

	struct frame_layout entry_layout; // at a function's first instruction
	// The frame of a function that has set up a standard frame record.
	struct frame_layout frame_pointer_layout;
	bool frame_record_floats; // it may lie anywhere in the frame, so it does not locate the CFA

	// At a signal trampoline, the interrupted registers are at these offsets from sp.
	uint16_t signal_pc_at, signal_register_at[ARCH_MAX_REGISTERS];
	// Whether `pc` is at either instruction of a trampoline that calls rt_sigreturn.
	bool (*is_signal_trampoline)(struct code code, uint64_t pc);

	// Whether the instruction that ends at `pc` can be a call, or a system call.
	bool (*follows_call)(struct code code, uint64_t pc);
	bool (*follows_syscall)(struct code code, uint64_t pc);

	// False if the bytes at `pc` are no instruction that we know.
	bool (*decode_transfer)(struct code code, uint64_t pc, struct transfer *ret);
	// Bytes that are no instruction come out as data. So does everything if the library for
	// this CPU is missing, and then it returns that library's name rather than NULL.
	const char *(*disassemble)(struct code code, uint64_t pc, enum syntax syntax,
				   struct disassembly *ret);
	// False for any other instruction. NULL if the CPU has no exclusive accesses.
	bool (*decode_exclusive)(struct code code, uint64_t pc, struct exclusive *ret);
	const struct translator *translator; // NULL if there is none for this CPU
	const struct frame_decoder *decoder; // see arch/instruction.h

	// Frame analysis, for code without call frame information. Each finds the layout just
	// before the instruction at `pc` runs, or returns false rather than guess. They follow
	// branches within `code` only, and their work is bounded.
	//
	// `pc` may be a return address, even one at the very end of `code`.
	//
	// By tracing from `entry` to `pc`. This is the surer of the two, if calls really arrive at
	// `entry`, which they do not at a function's `.cold` part. It answers more often if `code`
	// ends where the function does.
	bool (*layout_from_prologue)(struct code code, uint64_t entry, uint64_t pc,
				     struct frame_layout *ret);
	// By tracing from `pc` to a return or a tail call. It needs no symbol.
	bool (*layout_from_epilogue)(struct code code, uint64_t pc, struct frame_layout *ret);
	// In `plt`, which is a whole PLT section, whichever linker made it.
	bool (*layout_in_plt)(struct code plt, uint64_t pc, struct frame_layout *ret);

	// Finds the stub in `plt` that holds `pc`, and the GOT slot that it jumps through. False
	// where there is none, as in the header that calls the lazy resolver.
	bool (*find_plt_stub)(struct code plt, uint64_t pc, uint64_t *ret_start, uint64_t *ret_size,
			      uint64_t *ret_got_slot);
};

extern const struct arch arch_x86_64, arch_aarch64;

// The CPU that sonde runs on.
const struct arch *arch_native(void);
// That CPU's counter of time, which any process can read.
uint64_t arch_read_counter(void);
// NULL for a CPU that sonde does not support.
const struct arch *arch_by_elf_machine(uint16_t machine);
const struct arch *arch_by_name(const char *name);

void arch_registers_of(const struct arch *arch, const struct thread_state *state,
		       struct registers *ret);
