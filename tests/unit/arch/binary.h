// An ELF file as the tests of this layer see it, by way of libelf and libdw alone.
#pragma once

#include <elfutils/libdw.h>

#include "arch/arch.h"
#include "base/vector.h"

// Where meson.build puts a fixture, from the build directory.
#define FIXTURE(name) "tests/unit/arch/" name ".elf"

struct function {
	uint64_t start, end;
};

struct listed {
	uint64_t next; // the address after it, or UINT64_MAX if it is no instruction
	uint64_t target; // of a direct call or jump; else 0
	unsigned pushed; // bytes, by the forms of push that a PLT has
	bool is_call, is_jump, is_syscall, is_padding;
};

struct binary {
	int fd;
	Elf *elf;
	Dwarf_CFI *cfi;
	const struct arch *arch;
	VECTOR(struct function) functions; // one for each FDE
};

// Skips the test if there is no such file, as when a fixture's compiler is not installed.
void binary_open(const char *path, struct binary *ret);
void binary_close(struct binary *binary);
// Empty if there is no such section.
struct code binary_section(const struct binary *binary, const char *name);
// Fails the test if there is no such symbol.
uint64_t binary_symbol(const struct binary *binary, const char *name);
struct listed binary_instruction(const struct binary *binary, struct code code, uint64_t address);
// The layout that the CFI gives. False if there is none, or if the CFA takes an expression. A
// register whose rule is neither an offset nor "same value" is lost.
bool binary_layout(const struct binary *binary, uint64_t pc, struct frame_layout *ret);
