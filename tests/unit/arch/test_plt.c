// PLTs as each linker makes them.
#include "../unit.h"
#include "arch/code.h"
#include "binary.h"

static const char *const sections[] = { ".plt", ".plt.sec", ".plt.got" };

// The name of the symbol whose address the dynamic linker puts in `slot`.
static const char *slot_owner(const struct binary *binary, uint64_t slot)
{
	static const char *const tables[] = { ".rela.plt", ".rela.dyn" };
	array_for_each(table, tables) {
		struct reader r = reader_at(binary_section(binary, *table).bytes, 0);
		while (r.left) {
			Elf64_Rela relocation;
			reader_copy(&r, &relocation, sizeof(relocation));
			if (relocation.r_offset != slot)
				continue;
			r = reader_at(binary_section(binary, ".dynsym").bytes,
				      ELF64_R_SYM(relocation.r_info) * sizeof(Elf64_Sym));
			r = reader_at(binary_section(binary, ".dynstr").bytes, reader_u32(&r));
			return reader_string(&r);
		}
	}
	fail_msg("no relocation fills the slot at %#lx", slot);
	return "";
}

static const char *stub_name(const struct binary *binary, uint64_t target)
{
	array_for_each(section, sections) {
		struct code plt = binary_section(binary, *section);
		uint64_t start, size, slot, same_start, same_size, same_slot;
		if (!binary->arch->find_plt_stub(plt, target, &start, &size, &slot))
			continue;
		assert_int_equal(start, target);
		for (uint64_t pc = start; pc < start + size; pc++) {
			assert_true(binary->arch->find_plt_stub(plt, pc, &same_start, &same_size,
								&same_slot));
			assert_true(same_start == start && same_size == size && same_slot == slot);
		}
		return slot_owner(binary, slot);
	}
	return "no stub";
}

static void calls_lead_to_their_stubs(const struct binary *binary)
{
	static const char *const callees[] = { "getenv", "puts", "putchar" };
	struct code text = binary_section(binary, ".text");
	uint64_t pc = binary_symbol(binary, "main");
	array_for_each(callee, callees) {
		struct listed instruction;
		do {
			assert_true(code_contains(text, pc));
			instruction = binary_instruction(binary, text, pc);
			pc = instruction.next;
		} while (!instruction.is_call);
		assert_string_equal(stub_name(binary, instruction.target), *callee);
	}
}

// Walks from `pc` until control leaves the PLT, counting pushes. Returns how many steps that took.
static unsigned check_layouts_from(const struct binary *binary, struct code plt, uint64_t pc)
{
	unsigned steps = 0, depth = binary->arch == &arch_x86_64 ? 8 : 0;
	for (; code_contains(plt, pc); steps++) {
		struct frame_layout layout;
		assert_true(binary->arch->layout_in_plt(plt, pc, &layout));
		assert_int_equal(layout.cfa_register, binary->arch->sp);
		assert_int_equal(layout.cfa_offset, depth);
		struct listed instruction = binary_instruction(binary, plt, pc);
		depth += instruction.pushed;
		pc = instruction.is_jump ? instruction.target : instruction.next;
	}
	return steps;
}

// Each GOT slot starts out pointing at the code that binds it.
static void layouts_are_right(const struct binary *binary)
{
	struct code lazy = binary_section(binary, ".plt");
	unsigned stubs = 0, binders = 0;
	array_for_each(section, sections) {
		struct code plt = binary_section(binary, *section);
		for (uint64_t pc = plt.address, start, size, slot; code_contains(plt, pc); pc++) {
			if (!binary->arch->find_plt_stub(plt, pc, &start, &size, &slot) ||
			    pc != start)
				continue;
			assert_true(*slot_owner(binary, slot));
			assert_true(check_layouts_from(binary, plt, start) >= 1);
			stubs++;

			struct code got = binary_section(binary, ".got.plt");
			struct reader r = code_reader(
				code_contains(got, slot) ? got : binary_section(binary, ".got"),
				slot);
			uint64_t binder = reader_u64(&r);
			binders += code_contains(lazy, binder) &&
				   check_layouts_from(binary, lazy, binder) >= 4;
		}
	}
	assert_true(stubs >= 3 && binders >= 3);
}

static void plt_is_understood(void **state)
{
	struct binary binary;
	binary_open(*state, &binary);
	calls_lead_to_their_stubs(&binary);
	layouts_are_right(&binary);
	binary_close(&binary);
}

#define LINKED(name)                                               \
	{                                                          \
		name, plt_is_understood, .initial_state = (char[]) \
		{                                                  \
			FIXTURE(name)                              \
		}                                                  \
	}

int main(void)
{
	const struct CMUnitTest tests[] = {
		LINKED("x86_64-ld"),	LINKED("x86_64-ld-now"),  LINKED("x86_64-ld-ibt"),
		LINKED("x86_64-gold"),	LINKED("x86_64-lld"),	  LINKED("x86_64-lld-ibt"),
		LINKED("aarch64-ld"),	LINKED("aarch64-ld-now"), LINKED("aarch64-ld-bti"),
		LINKED("aarch64-gold"), LINKED("aarch64-lld"),	  LINKED("aarch64-lld-bti"),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
