// The options with which reading commands choose sessions and times of day: --session,
// --session-dir, --since and --until.
#pragma once

#include <argp.h>

#include "profile/load/load.h"
#include "session/session.h"

// Its input is a profile_request. A session becomes one of the paths: that of its folder.
extern const struct argp session_argp;

// Where this user's daemon keeps its sessions, unless it is told otherwise. The caller frees it.
char *session_usual_dir(void);

// Gives `expanded` paths of its own: those of `request`, with each folder replaced by the slices in
// it that the times may touch. They borrow from `slices`.
MUST_USE struct error *session_options_expand(const struct profile_request *request,
					      struct slices *slices,
					      struct profile_request *expanded);
