// Annotated copies of whole source files, in a folder that mirrors their paths.
//
// Paths come from a capture, so they are not trusted: nothing is written outside the folder, and no
// file is replaced unless it is such a copy.
#pragma once

#include "view/annotate/listing.h"

// Makes the folder if need be. The caller owns *ret.
MUST_USE struct error *folder_open(const char *path, int *ret);

// Opens the folder that is to hold `path`, which source_put_confined_path() has made. It makes what
// is missing with `mode`, and follows no link. Returns -1 with errno set.
int folder_open_parent(int folder_fd, const char *path, mode_t mode);

// Whether an open file is a copy that an earlier run wrote.
typedef bool folder_copy_test(int fd);

// Writes the copy of the source at `path`. `written` has the copies of this run.
MUST_USE struct error *folder_save(int folder_fd, const char *name, const char *path,
				   const struct buffer *text, folder_copy_test *is_copy,
				   struct string_set *written);

// Writes one file for each part that has counts and text, from a listing `by_file`. Adds sentences
// to `warnings` about the others. `name` is for messages.
MUST_USE struct error *folder_write(int folder_fd, const char *name, const struct listing *listing,
				    struct string_set *warnings, size_t *ret_count);
