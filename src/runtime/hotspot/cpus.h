// HotSpot's conventions on each CPU, which its tables do not describe, and the few instructions
// that its generated code needs beyond those that the CPU's decoder tracks.
#pragma once

#include "arch/instruction.h"

// The most bytes before a pc, and from it on, that the functions below look at.
#define JVM_CPU_REACH UINT64_C(48)

struct jvm_cpu {
	const struct arch *arch;
	unsigned first_version; // of HotSpot

	// Registers, by their DWARF numbers.
	uint8_t bcp; // in the interpreter: the bytecode pointer
	uint8_t sender_sp; // on entry to the interpreter: the caller's sp
	uint8_t throwing_pc; // while an exception is thrown: the address that it is to return to

	// The fixed part of an interpreted frame, in words below its fp.
	uint8_t fixed_words, pool_cache_slot, bcp_slot;
	// No sequence that saves registers, or removes a frame, leaves sp alone for so many
	// instructions.
	uint8_t quiet_steps;

	// Whether `pc` is in the start of one of the interpreter's return entries, where the frame
	// is still marked as being in a call.
	bool (*is_return_entry)(struct code code, uint64_t pc, bool is_return);
	// The register that the computed jump at `pc` takes its target from, or NO_REGISTER.
	uint8_t (*jump_register)(struct code code, uint64_t pc);
	// Runs the instruction at the pc, without moving the pc, if the decoder loses its result.
	bool (*execute)(struct code code, struct registers *registers);
	// Optional. The bytes that were pushed below a complete frame for the call that returns to
	// `pc`.
	uint32_t (*pushed_for_call)(struct code code, uint64_t pc);
	// Optional. Whether the interpreter has set fp, but is yet to store the sender's sp.
	bool (*is_filling_frame)(struct code code, uint64_t pc);
};

// NULL if there is none.
const struct jvm_cpu *jvm_cpu_of(const struct arch *arch, unsigned version);
