// Annotated copies of whole source files, in a folder that mirrors their paths.
//
// Paths come from a capture, so they are not trusted: nothing is written outside the folder, and no
// file is replaced unless it is such a copy.
#pragma once

#include "base/result_folder.h"
#include "view/annotate/listing.h"

// Makes the folder if need be.
MUST_USE struct error *folder_open(const char *path, struct result_folder **ret);

// Whether an open file is a copy that an earlier run wrote.
typedef bool folder_copy_test(int fd);

// Adds the copy of the source at `path`. `written` has the copies of this run.
MUST_USE struct error *folder_save(struct result_folder *folder, const char *path,
				   const struct buffer *text, folder_copy_test *is_copy,
				   struct string_set *written);

MUST_USE struct error *folder_commit(struct result_folder *folder);

// Writes one file for each part that has counts and text, from a listing `by_file`. Adds sentences
// to `warnings` about the others. It commits the folder.
MUST_USE struct error *folder_write(struct result_folder *folder, const struct listing *listing,
				    struct string_set *warnings, size_t *ret_count);
