// The files from which this process makes its results: captures, binaries and sources. No result
// may replace one of them, or be readable by a user who cannot read them all. Like the umask, this
// is state of the whole process, so no writer has to be told. Safe in any thread.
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

// Narrows the umask to what the inputs allow, for files that a library creates.
void inputs_narrow_umask(void);

// Gives the result `fd` the widest permissions that the inputs allow. They are also limited by the
// file that it replaces, `replaced_fd`, or by the umask if that is -1. Returns false if the result
// can still be read by more users than the inputs.
bool inputs_set_permissions(int fd, int replaced_fd);
// Whether an existing file's permissions are no wider than the inputs allow.
bool inputs_allow(int fd);
