// A file that a command makes from its inputs (base/inputs.h). It is written as a temporary file,
// and replaces the old file only when it is committed, so a command that fails or is killed before
// then changes nothing. Use one from one thread at a time.
//
// A path that leads to a pipe, a device or a descriptor of the shell's is simply written to.
#pragma once

#include "base/error.h"

struct result_file;

// Follows the links that base/path.h allows.
MUST_USE struct error *result_file_create(const char *path, struct result_file **ret);
// Leaves the old file in place, unless the new one was committed.
void result_file_destroy(struct result_file *file);
DEFINE_CLEANUP(result_file)

// Borrowed. It is the same number before and after the commit.
int result_file_descriptor(const struct result_file *file);

// Gives the file its name and its permissions; a second call does nothing. If it `will_grow`, an
// old file is reused where that is safe, since `tail -f` may already be following it.
MUST_USE struct error *result_file_commit(struct result_file *file, bool will_grow);
