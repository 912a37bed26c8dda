// Annotated copies of whole source files, in a folder that mirrors their paths.
//
// Paths come from a capture, so they are not trusted: nothing is written outside the folder, and no
// file is replaced unless it is such a copy.
#pragma once

#include "view/annotate/listing.h"

// Makes the folder if need be. The caller owns *ret.
MUST_USE struct error *folder_open(const char *path, int *ret);

// Writes one file for each part that has counts and text, from a listing `by_file`. Adds sentences
// to `warnings` about the others. `name` is for messages.
MUST_USE struct error *folder_write(int folder_fd, const char *name, const struct listing *listing,
				    struct string_set *warnings, size_t *ret_count);
