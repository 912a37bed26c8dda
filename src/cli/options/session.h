// The options with which reading commands choose sessions and times of day: --session,
// --session-dir, --since and --until.
#pragma once

#include "cli/options/options.h"
#include "profile/load/load.h"
#include "session/session.h"

// Its input is a profile_request. Each session becomes one of its sources.
extern const struct option_set session_option_set;

// Where this user's daemon keeps its sessions, unless it is told otherwise. The caller frees it.
char *session_usual_dir(void);
