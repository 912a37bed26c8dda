// The tarball's sonde runs on a bundled C library. A static launcher, cli/launcher.c, starts it
// through that library's loader, with an environment in three parts:
//
//   what only sonde needs, such as where its character tables are
//   BUNDLE_LAUNCHER=the launcher's path
//   the caller's variables, with BUNDLE_HIDDEN before those that would affect the loader
//
// So whatever sonde runs must get bundle_caller_environment(), and never `environ`.
#pragma once

#define BUNDLE_LAUNCHER "SONDE_CARRIED_BY"
#define BUNDLE_HIDDEN "SONDE_HIDDEN_"

// The launcher's path, or NULL if this sonde runs on the system's C library. With a launcher,
// /proc/self/exe is the loader.
const char *bundle_launcher(void);

// The environment as sonde's caller gave it. It is part of `environ`, and this allocates nothing.
// Call it after fork(), or from the main thread.
char **bundle_caller_environment(void);
