#include "syscall/table.h"

#include <linux/audit.h>

#include "syscall/types/define.h"

// The notation of calls.def, which explains it.
// clang-format off
#define NONE (-1)
#define CALL(name, x86_64, aarch64, classes, result, ...) \
	{ #name, { x86_64, aarch64 }, classes, &type_##result, { __VA_ARGS__ } },
#define ARG(name, type) { #name, &type_##type }
#define IN(name, type) { #name, THE(READS(&type_##type)) }
#define OUT(name, type) { #name, THE(WRITES(&type_##type)) }
#define INOUT(name, type) { #name, THE(UPDATES(&type_##type)) }
#define IN_N(name, type, n) { #name, THE(COUNTED(&type_##type, ON_ENTRY, ARG, n)) }
#define INOUT_N(name, type, n) { #name, THE(COUNTED(&type_##type, ON_ENTRY | ON_EXIT, ARG, n)) }
#define OUT_N(name, type, n) { #name, THE(COUNTED(&type_##type, ON_EXIT, RESULT, n)) }
#define OUT_ALL(name, type, n) { #name, THE(COUNTED(&type_##type, ON_EXIT, ARG, n)) }
#define OUT_AT(name, type, n) { #name, THE(COUNTED(&type_##type, ON_EXIT, POINTER, n)) }
// clang-format on

enum {
	PATH = CLASS_PATH,
	DESC = CLASS_DESC,
	NET = CLASS_NET,
	MEMORY = CLASS_MEMORY,
	PROCESS = CLASS_PROCESS,
	SIGNAL = CLASS_SIGNAL,
	IPC = CLASS_IPC,
	CREDS = CLASS_CREDS,
	CLOCK = CLASS_CLOCK,
	STAT = CLASS_STAT,
};

static const struct syscall_row rows[] = {
#include "syscall/calls.def"
};

static const char *const i386_names[] = {
#define I386(number, name) [number] = "i386:" #name,
#include "syscall/i386.def"
};

static const struct syscall_row *by_number[TYPED_ABIS][SYSCALL_NUMBER_LIMIT];

__attribute__((constructor)) static void index_rows(void)
{
	array_for_each(row, rows) {
		for (enum abi abi = 0; abi < TYPED_ABIS; abi++) {
			if (row->number[abi] != NONE)
				by_number[abi][row->number[abi]] = row;
		}
	}
}

enum abi abi_of(uint32_t audit_arch)
{
	static const uint32_t arches[] = {
		[ABI_X86_64] = AUDIT_ARCH_X86_64,
		[ABI_AARCH64] = AUDIT_ARCH_AARCH64,
		[ABI_I386] = AUDIT_ARCH_I386,
		[ABI_ARM] = AUDIT_ARCH_ARM,
	};
	enum abi abi = 0;
	while (abi < ABI_OTHER && arches[abi] != audit_arch)
		abi++;
	return abi;
}

const struct syscall_row *syscall_row(enum abi abi, uint32_t number)
{
	return abi < TYPED_ABIS && number < SYSCALL_NUMBER_LIMIT ? by_number[abi][number] : NULL;
}

const struct syscall_row *syscall_row_by_name(const char *name)
{
	array_for_each(row, rows) {
		if (string_equal(row->name, name))
			return row;
	}
	return NULL;
}

const char *syscall_row_name(enum abi abi, uint32_t number)
{
	if (abi == ABI_I386)
		return number < ARRAY_LEN(i386_names) ? i386_names[number] : NULL;
	const struct syscall_row *row = syscall_row(abi, number);
	return row ? row->name : NULL;
}
