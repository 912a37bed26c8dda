#include "engine/bpf/plans.h"

#include <sys/mman.h>

#include "arch/arch.h"
#include "engine/bpf/protocol.h"
#include "syscall/decode.h"

static enum call_effect effect_of(uint32_t abi, uint32_t number)
{
	static const struct {
		const char *name;
		enum call_effect effect;
	} effects[] = {
		{ "mmap", EFFECT_MAPS },
		{ "mprotect", EFFECT_PROTECTS },
		{ "pkey_mprotect", EFFECT_PROTECTS },
		{ "rename", EFFECT_MOVES },
		{ "renameat", EFFECT_MOVES },
		{ "renameat2", EFFECT_MOVES },
		{ "mount", EFFECT_MOVES },
		{ "move_mount", EFFECT_MOVES },
		{ "umount2", EFFECT_MOVES },
		{ "pivot_root", EFFECT_MOVES },
	};
	const char *name = abi == arch_native()->syscall_abi ? syscall_name(abi, number) : NULL;
	array_for_each(row, effects) {
		if (name && string_equal(name, row->name))
			return row->effect;
	}
	return EFFECT_NONE;
}

struct error *plans_store(const struct programs *programs,
			  const struct syscall_selection *selection)
{
	const uint32_t abis[] = { arch_native()->syscall_abi, arch_native()->syscall_abi_32 };
	size_t count = ARRAY_LEN(abis) * PLANS_PER_ABI;
	void *memory = NULL;
	TRY(programs_mmap(programs, "plans", count * sizeof(struct call_plan), &memory));
	struct call_plan *plans = memory;
	for (size_t i = 0; i < count; i++) {
		uint32_t abi = abis[i / PLANS_PER_ABI], number = i % PLANS_PER_ABI;
		plans[i] = (struct call_plan){ *syscall_selection_plan(selection, abi, number),
					       effect_of(abi, number) };
	}
	munmap(plans, count * sizeof(*plans));
	return NULL;
}
