#include "arch/arch.h"

static const struct arch *const all[] = { &arch_x86_64, &arch_aarch64 };

const struct arch *arch_native(void)
{
#if defined(__x86_64__)
	return &arch_x86_64;
#elif defined(__aarch64__)
	return &arch_aarch64;
#else
#error "sonde runs on x86-64 and aarch64 only"
#endif
}

uint64_t arch_read_counter(void)
{
#if defined(__x86_64__)
	return __builtin_ia32_rdtsc();
#else
	uint64_t count;
	__asm__ volatile("isb; mrs %0, cntvct_el0" : "=r"(count));
	return count;
#endif
}

const struct arch *arch_by_elf_machine(uint16_t machine)
{
	for (size_t i = 0; i < ARRAY_LEN(all); i++)
		if (all[i]->elf_machine == machine)
			return all[i];
	return NULL;
}

const struct arch *arch_by_name(const char *name)
{
	for (size_t i = 0; i < ARRAY_LEN(all); i++)
		if (string_equal(all[i]->name, name))
			return all[i];
	return NULL;
}

void arch_registers_of(const struct arch *arch, const struct thread_state *state,
		       struct registers *ret)
{
	ret->pc = state->words[arch->state.pc];
	ret->known = UINT32_MAX >> (32 - arch->register_count);
	for (size_t number = 0; number < arch->register_count; number++)
		ret->value[number] = state->words[arch->state.by_dwarf[number]];
}
