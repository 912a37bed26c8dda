// sonde's daemon, as OProfile's oprofiled: its settings, its log and its state.
#pragma once

#include "compat/control/settings.h"
#include "compat/events/sampling.h"
#include "daemon/protocol.h"

#define OP_DAEMON_LOG "oprofiled.log"

// Leaves `status` empty if no daemon runs in `dir`.
MUST_USE struct error *profiler_ask(const char *dir, const char *request,
				    struct settings_file *status);

static inline bool profiler_is(const struct settings_file *status, const char *state)
{
	return string_equal(settings_get(status, DAEMON_STATE) ?: "", state);
}

// Refuses settings with which it could not start.
MUST_USE struct error *profiler_check(const struct settings_file *settings);

// Starts the daemon, paused or not, and appends what to tell the user to `said`.
MUST_USE struct error *profiler_start(const struct settings_file *settings, bool is_paused,
				      bool is_verbose, struct buffer *said);

// What `opcontrol --status` prints.
void profiler_put_status(struct buffer *out, const struct settings_file *settings,
			 const struct settings_file *status);
