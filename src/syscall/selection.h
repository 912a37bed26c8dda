// Which system calls the user asked for, and what is to be copied for each. Once built, a selection
// may be read from any thread.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "syscall/model/call.h"

struct syscall_selection;

// `lists` are the values of -e: names, globs and classes, with commas between them and an optional
// `!` in front. None at all selects every call. Buffers are copied up to `string_size` bytes. What
// the user should know, such as that `open` also selects `openat`, is added to `notes` as lines.
MUST_USE struct error *syscall_selection_create(const char *const *lists, size_t count,
						size_t string_size, struct buffer *notes,
						struct syscall_selection **ret);
void syscall_selection_destroy(struct syscall_selection *selection);
DEFINE_CLEANUP(syscall_selection)
// Has the working directory copied with each relative path, which syscall_has_path() needs.
void syscall_selection_copy_cwd(struct syscall_selection *selection);

// Never NULL, whatever the ABI and the number. All numbers from SYSCALL_NUMBER_LIMIT on share one
// plan, which has no rules.
const struct syscall_plan *syscall_selection_plan(const struct syscall_selection *selection,
						  uint32_t abi, uint32_t number);
// Whether every call is selected.
bool syscall_selection_is_total(const struct syscall_selection *selection);
