// The folder that oparchive fills: a directory tree that stands for /. Paths come from captures, so
// none may lead out of it, and no link in it is followed. A file in it is never lost: it is
// replaced only by a file that contains it, such as a slice that has grown. Only the user can read
// what is created.
#pragma once

#include "base/result_folder.h"

struct archive_file {
	struct span bytes;
	uint64_t modified_ns; // kept, since it shows whether a source is newer than its binary
	bool is_program;
	bool includes_earlier; // it has all the samples of the existing file, re-encoded
};

MUST_USE struct error *archive_dir_create(const char *path, struct result_folder **ret);
// As result_folder_open().
int archive_dir_open(struct result_folder *folder, const char *path);
// EEXIST if something else is at `path`.
MUST_USE struct error *archive_dir_add(struct result_folder *folder, const char *path,
				       const struct archive_file *file);
MUST_USE struct error *archive_dir_commit(struct result_folder *folder);
