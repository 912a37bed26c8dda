// The folder that oparchive fills: a tree that stands for /. Paths come from captures, so none may
// lead out of it, and no link in it is followed. A file in it is never lost: it is replaced only by
// one that starts with the same bytes, as a slice does that has grown. All that it makes is
// private.
#pragma once

#include "base/error.h"
#include "base/reader.h"

struct tree {
	int fd; // owned
	const char *name;
};

struct tree_file {
	struct span bytes;
	uint64_t modified_ns; // kept, since it tells whether a source is newer than its binary
	bool is_program;
};

MUST_USE struct error *tree_init(struct tree *tree, const char *path);
// It may follow a failed init.
void tree_deinit(struct tree *tree);

// EEXIST if something else is at `path`.
MUST_USE struct error *tree_add(const struct tree *tree, const char *path,
				const struct tree_file *file);
