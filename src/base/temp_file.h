// A temporary file, private to its owner, that is renamed into place once it is complete. Where the
// file system has O_TMPFILE it is nameless until then, so nothing is left behind if sonde dies.
#pragma once

#include "base/error.h"

struct temp_file {
	int dir_fd; // owned
	char name[24]; // the temporary name; empty if there is no file
	bool has_name;
};

// Creates the file in the folder of `path`. The caller owns *ret_fd, which is open for reading too.
MUST_USE struct error *temp_file_init(struct temp_file *temp, const char *path, int *ret_fd);
// The same in the folder `dir_fd`. Returns the descriptor, or a negative errno.
int temp_file_init_at(struct temp_file *temp, int dir_fd);
// Renames the file to `path`, on the same file system. An existing file of that name is kept with
// `old_suffix` appended, or replaced if that is NULL.
MUST_USE struct error *temp_file_commit(struct temp_file *temp, int fd, const char *path,
					const char *old_suffix);
// Renames the file to `name` in the folder `dir_fd`. Returns 0 or a negative errno: -EEXIST if the
// name exists and `replace` is false.
int temp_file_rename(struct temp_file *temp, int fd, int dir_fd, const char *name, bool replace);
// Removes the file, unless it was committed. It is safe after a failed init.
void temp_file_deinit(struct temp_file *temp);

// $TMPDIR, or else `usual`.
const char *temp_folder(const char *usual);
// Creates a scratch file in `folder`. It has a name only if `ret_path` is not NULL.
MUST_USE struct error *temp_scratch(const char *folder, int *ret_fd, char **ret_path);
