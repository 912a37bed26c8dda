// A new file, private to its owner, that has yet to get its name. Where the file system allows, it
// has none at all until then, so that nothing is left behind if sonde dies.
#pragma once

#include "base/error.h"

struct draft {
	int dir_fd; // owned
	char name[24]; // what it goes by meanwhile; empty if there is no draft
	bool has_name;
};

// Makes it in the folder of `path`. The caller owns *ret_fd, which is open for reading too.
MUST_USE struct error *draft_init(struct draft *draft, const char *path, int *ret_fd);
// The same in the folder `dir_fd`. Returns the descriptor, or a negative errno.
int draft_init_at(struct draft *draft, int dir_fd);
// Gives it the name `path`, within the same file system. A file that had that name gets
// `old_suffix` added to it, or without one is replaced.
MUST_USE struct error *draft_commit(struct draft *draft, int fd, const char *path,
				    const char *old_suffix);
// Gives it `name` in the folder `dir_fd`. Returns 0 or a negative errno, which is -EEXIST if the
// name is taken and it is not to `replace` that file.
int draft_rename(struct draft *draft, int fd, int dir_fd, const char *name, bool replace);
// Removes it, unless it was committed. It may follow a failed init.
void draft_deinit(struct draft *draft);

// $TMPDIR, or else `usual`.
const char *draft_folder(const char *usual);
// Makes a file in `folder` for our own use. It has a name only if `ret_path` is not NULL.
MUST_USE struct error *draft_scratch(const char *folder, int *ret_fd, char **ret_path);
