// A folder that a command fills with files. They are temporary files until all are written, so a
// command that fails changes no file. Use it from one thread at a time.
//
// A path is relative to the folder, and has no "..". No link below the folder is followed.
#pragma once

#include <sys/types.h>

#include "base/error.h"
#include "base/reader.h"

struct result_folder;

struct result_entry {
	struct span bytes;
	mode_t mode; // 0 for what the inputs allow (base/inputs.h)
	uint64_t modified_ns; // 0 for now
};

// Folders that are missing, now or later, are made with `mode`. Fails with EINVAL for /.
MUST_USE struct error *result_folder_create(const char *path, mode_t mode,
					    struct result_folder **ret);
// Unless it was committed, this removes the temporary files and any folders made for them.
void result_folder_destroy(struct result_folder *folder);
DEFINE_CLEANUP(result_folder)

const char *result_folder_name(const struct result_folder *folder);

// Opens the pending or existing file at `path` for reading. Returns a negative errno if that is not
// a regular file: -ENOENT if there is none.
int result_folder_open(struct result_folder *folder, const char *path);
// Adds a file, which replaces whatever is at `path` when the folder is committed.
MUST_USE struct error *result_folder_add(struct result_folder *folder, const char *path,
					 const struct result_entry *entry);
MUST_USE struct error *result_folder_commit(struct result_folder *folder);
