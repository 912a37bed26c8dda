// What `sonde daemon status` and `list` print.
#pragma once

#include "session/settings.h"
#include "view/text/output.h"

// `status` is the daemon's reply, and empty if none runs.
void daemon_show_status(struct output *out, bool as_json, const char *dir, const char *log,
			const struct settings_file *status);
MUST_USE struct error *daemon_show_list(struct output *out, bool as_json, const char *dir);
