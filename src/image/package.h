// Which Debian package holds a file's debug symbols, going by dpkg's lists. Safe in any thread.
#pragma once

#define PACKAGE_LISTS "/var/lib/dpkg/info"

// The name of the debug package for the file at `path`, which the caller frees. NULL if no package
// in the folder `lists` owns the file, or there is no such folder. At worst it reads every list.
char *package_for_debugging(const char *lists, const char *path);
