// The rest of each CPU's table, and what every operation does with arbitrary bytes.
#include <execinfo.h>
#include <signal.h>

#include "../unit.h"
#include "arch/code.h"
#include "binary.h"

static const struct arch *const arches[] = { &arch_x86_64, &arch_aarch64 };

TEST(tables_are_found_by_name_and_machine)
{
	array_for_each(arch, arches) {
		assert_ptr_equal(arch_by_name((*arch)->name), *arch);
		assert_ptr_equal(arch_by_elf_machine((*arch)->elf_machine), *arch);
	}
	assert_null(arch_by_name("i686"));
	assert_null(arch_by_elf_machine(EM_386));
}

static void registers_are_where_the_kernel_puts_them(void **state)
{
	struct binary binary;
	binary_open(*state, &binary);
	const struct arch *arch = binary.arch;
	struct reader r = reader_at(binary_section(&binary, "registers").bytes, 0);
	assert_int_equal(arch->perf_pc, reader_u32(&r));
	assert_int_equal(arch->signal_pc_at, reader_u32(&r));
	assert_int_equal(arch->perf_to_dwarf[arch->perf_pc], 0);
	uint64_t mask = UINT64_C(1) << arch->perf_pc;
	for (int reg = 0; r.left; reg++) {
		uint32_t bit = reader_u32(&r);
		assert_int_equal(arch->perf_to_dwarf[bit], reg + 1);
		assert_int_equal(arch->signal_register_at[reg], reader_u32(&r));
		mask |= UINT64_C(1) << bit;
	}
	assert_int_equal(arch->perf_mask, mask);
	binary_close(&binary);
}

static volatile bool returns_to_trampoline;

// A sanitizer wraps handlers, so look for the trampoline among all the callers.
static void look_for_trampoline(int number UNUSED)
{
	void *callers[4];
	int count = backtrace(callers, ARRAY_LEN(callers));
	for (int i = 0; i < count; i++) {
		struct code code = { { callers[i], 16 }, (uintptr_t)callers[i] };
		returns_to_trampoline |= arch_native()->is_signal_trampoline(code, code.address);
	}
}

TEST(a_handler_returns_to_a_signal_trampoline)
{
	look_for_trampoline(0);
	assert_false(returns_to_trampoline);
	struct sigaction action = { .sa_handler = look_for_trampoline };
	assert_int_equal(sigaction(SIGUSR1, &action, NULL), 0);
	assert_int_equal(raise(SIGUSR1), 0);
	assert_true(returns_to_trampoline);
}

TEST(only_rt_sigreturn_is_a_trampoline)
{
	static const struct {
		const struct arch *arch;
		uint8_t bytes[12], syscall_at, number_at;
	} forms[] = {
		{ &arch_x86_64, { 0x48, 0xc7, 0xc0, 15, 0, 0, 0, 0x0f, 0x05 }, 7, 3 },
		{ &arch_x86_64, { 0xb8, 15, 0, 0, 0, 0x0f, 0x05 }, 5, 1 },
		{ &arch_aarch64, { 0x68, 0x11, 0x80, 0xd2, 0x01, 0, 0, 0xd4 }, 4, 1 },
	};
	array_for_each(form, forms) {
		uint8_t bytes[sizeof(form->bytes)];
		memcpy(bytes, form->bytes, sizeof(bytes));
		struct code code = { { bytes, sizeof(bytes) }, 0x1000 };
		for (int at = -4; at < 16; at++)
			assert_int_equal(form->arch->is_signal_trampoline(code, code.address + at),
					 at == 0 || at == form->syscall_at);
		bytes[form->number_at]++;
		assert_false(form->arch->is_signal_trampoline(code, code.address));
		assert_false(
			form->arch->is_signal_trampoline(code, code.address + form->syscall_at));
	}
}

static void return_addresses_follow_calls(void **state)
{
	struct binary binary;
	binary_open(*state, &binary);
	struct code text = binary_section(&binary, ".text");
	unsigned calls = 0, syscalls = 0, others = 0, mistaken = 0;
	vector_for_each(function, &binary.functions) {
		for (uint64_t pc = function->start;
		     pc < function->end && code_contains(text, pc);) {
			struct listed instruction = binary_instruction(&binary, text, pc);
			pc = instruction.next;
			bool call = binary.arch->follows_call(text, pc);
			bool syscall = binary.arch->follows_syscall(text, pc);
			assert_true(call >= instruction.is_call &&
				    syscall >= instruction.is_syscall);
			calls += instruction.is_call;
			syscalls += instruction.is_syscall;
			others += !instruction.is_call && !instruction.is_syscall;
			mistaken += call > instruction.is_call || syscall > instruction.is_syscall;
		}
	}
	print_message("%u of %u other instructions look like calls\n", mistaken, others);
	assert_true(calls > 1000 && syscalls > 100);
	assert_true(mistaken < others / 100);
	binary_close(&binary);
}

static void try_everything(const struct arch *arch, struct code code, uint64_t entry, uint64_t pc)
{
	struct frame_layout layouts[3];
	const bool answered[] = {
		arch->layout_from_prologue(code, entry, pc, &layouts[0]),
		arch->layout_from_epilogue(code, pc, &layouts[1]),
		arch->layout_in_plt(code, pc, &layouts[2]),
	};
	for (size_t i = 0; i < ARRAY_LEN(layouts); i++) {
		if (!answered[i])
			continue;
		assert_true(layouts[i].cfa_register < arch->register_count);
		assert_false(layouts[i].saved & layouts[i].lost);
		assert_false(layouts[i].lost & REGISTER_BIT(arch->ra));
	}
	uint64_t start, size, slot;
	if (arch->find_plt_stub(code, pc, &start, &size, &slot))
		assert_true(pc - start < size && code_contains(code, start + size - 1));
	if (arch->follows_call(code, pc) || arch->follows_syscall(code, pc))
		assert_true(code_contains(code, pc - 1));
	if (arch->is_signal_trampoline(code, pc))
		assert_true(code_contains(code, pc));
}

// Damaged real code goes further than noise does, so there is some of each.
static void any_bytes_are_safe(void **state)
{
	struct binary binary;
	binary_open(*state, &binary);
	uint64_t seed = 1;
	for (int round = 0; round < 6000; round++) {
		struct span source = binary_section(&binary, round % 4 ? ".text" : ".plt").bytes;
		size_t size = 1 + random_below(&seed, 250);
		AUTO_FREE uint8_t *bytes = xmalloc(size);
		memcpy(bytes, source.data + random_below(&seed, source.size - size) / 4 * 4, size);
		for (size_t damage = round % 3 ? 3 : 4 * size; damage; damage--)
			bytes[random_below(&seed, size)] = random_next(&seed);
		// Some of the code lies across the end of the address space.
		struct code code = { { bytes, size }, round % 5 ? 0x1000 : -UINT64_C(64) };
		try_everything(binary.arch, code, code.address,
			       code.address + random_below(&seed, size + 16) - 8);
	}
	binary_close(&binary);
}

TEST(endless_code_is_given_up_on)
{
	// Straight on, and with a branch at each step.
	static const struct {
		const struct arch *arch;
		uint32_t word;
	} fills[] = {
		{ &arch_x86_64, 0x90909090 },
		{ &arch_x86_64, 0x00740074 },
		{ &arch_aarch64, 0xd503201f },
		{ &arch_aarch64, 0x54000040 },
	};
	size_t count = MIB(1);
	AUTO_FREE uint32_t *words = xcalloc(count, sizeof(*words));
	array_for_each(fill, fills) {
		for (size_t i = 0; i < count; i++)
			words[i] = fill->word;
		struct code code = { { (uint8_t *)words, count * sizeof(*words) }, 0 };
		struct frame_layout layout;
		assert_false(fill->arch->layout_from_prologue(code, 0, count, &layout));
		assert_false(fill->arch->layout_from_epilogue(code, 0, &layout));
	}
}

#define ON_FILE(test, path)                                     \
	{                                                       \
#test " " path, test, .initial_state = (char[]) \
		{                                               \
			path                                    \
		}                                               \
	}
#define ON_LIBC(test)                                         \
	ON_FILE(test, "/usr/lib/x86_64-linux-gnu/libc.so.6"), \
		ON_FILE(test, "/usr/aarch64-linux-gnu/lib/libc.so.6")

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(tables_are_found_by_name_and_machine),
		ON_FILE(registers_are_where_the_kernel_puts_them, FIXTURE("x86_64-kernel")),
		ON_FILE(registers_are_where_the_kernel_puts_them, FIXTURE("aarch64-kernel")),
		cmocka_unit_test(a_handler_returns_to_a_signal_trampoline),
		cmocka_unit_test(only_rt_sigreturn_is_a_trampoline),
		ON_LIBC(return_addresses_follow_calls),
		ON_LIBC(any_bytes_are_safe),
		cmocka_unit_test(endless_code_is_given_up_on),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
