// Makes up calls whose pointers lead into the test's own memory. No call is really made.
#pragma once

#include <linux/audit.h>

#include "../unit.h"
#include "syscall/copy.h"
#include "syscall/decode.h"
#include "syscall/selection.h"

#define X86_64 AUDIT_ARCH_X86_64
#define AARCH64 AUDIT_ARCH_AARCH64
#define I386 AUDIT_ARCH_I386

static inline uint32_t number_of(uint32_t abi, const char *name)
{
	for (uint32_t number = 0; number < SYSCALL_NUMBER_LIMIT; number++) {
		if (syscall_name(abi, number) && string_equal(syscall_name(abi, number), name))
			return number;
	}
	fail_msg("no call is named %s", name);
	return 0;
}

static inline struct syscall_selection *select_all(size_t string_size)
{
	AUTO_BUFFER struct buffer notes = { 0 };
	struct syscall_selection *selection;
	assert_ok(syscall_selection_create(NULL, 0, string_size, &notes, &selection));
	return selection;
}

// Adds the copies for the call's entry or exit, as an engine would.
static inline void add_copies(const struct syscall_selection *selection, struct syscall_call *call,
			      const struct syscall_source *source, struct buffer *copies)
{
	size_t before = copies->size;
	syscall_copy(syscall_selection_plan(selection, call->abi, call->number), call, source,
		     copies);
	assert_in_range(copies->size - before, 0, SYSCALL_MAX_COPIES);
	call->copies = (struct span){ (const uint8_t *)copies->data, copies->size };
}
