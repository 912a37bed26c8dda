// The tarball's sonde runs on a bundled C library. A static launcher, cli/launcher.c, starts it
// through that library's loader, with an environment in three parts:
//
//   what only sonde needs, such as where its character tables are
//   CARRIED_BY=the launcher's path
//   the caller's variables, with CARRIED_HIDDEN before those that would affect the loader
//
// So whatever sonde runs must get carried_caller_environment(), and never `environ`.
#pragma once

#define CARRIED_BY "SONDE_CARRIED_BY"
#define CARRIED_HIDDEN "SONDE_HIDDEN_"

// The launcher's path, or NULL if this sonde runs on the system's C library. With a launcher,
// /proc/self/exe is the loader.
const char *carried_launcher(void);

// The environment as sonde's caller gave it. It is part of `environ`, and this allocates nothing.
// Call it after fork(), or from the main thread.
char **carried_caller_environment(void);
