// The files from which this process makes its results: captures, binaries and sources. No result
// may replace one of them, or be open to a user who cannot read them all. Like the umask, this is
// state of the whole process, so no writer has to be told. Safe in any thread.
#pragma once

#include <stdbool.h>
#include <sys/stat.h>

// Adds an open file. One that is not regular, such as a pipe, counts as private.
void inputs_add(int fd);
// Makes the results private, for data that comes from a running program and not from a file.
void inputs_add_private(void);

bool inputs_include(const struct stat *file);

// The mode for a new folder of results, before the umask.
mode_t inputs_folder_mode(void);

// For files that a library creates.
void inputs_narrow_umask(void);

// Gives the result `fd` the widest permissions that the inputs allow. `replaced_fd` is the file
// whose place it takes, which limits them too; if that is -1, the umask does. Returns false if the
// result can still be read by more users than the inputs.
bool inputs_set_permissions(int fd, int replaced_fd);
// Whether an existing file is no wider than the inputs.
bool inputs_allow(int fd);
