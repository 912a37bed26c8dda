// The folder that oparchive fills: a tree that stands for /. Paths come from captures, so none may
// lead out of it, and no link in it is followed. A file in it is never lost: it is replaced only by
// one that holds all of it, as a slice does that has grown. All that it makes is private.
#pragma once

#include "base/result_folder.h"

struct tree_file {
	struct span bytes;
	uint64_t modified_ns; // kept, since it tells whether a source is newer than its binary
	bool is_program;
	bool includes_earlier; // it holds all of the file that is there, though in other bytes
};

MUST_USE struct error *tree_create(const char *path, struct result_folder **ret);
// As result_folder_open().
int tree_open(struct result_folder *tree, const char *path);
// EEXIST if something else is at `path`.
MUST_USE struct error *tree_add(struct result_folder *tree, const char *path,
				const struct tree_file *file);
MUST_USE struct error *tree_commit(struct result_folder *tree);
