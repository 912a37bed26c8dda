// What `sonde daemon status` and `sonde daemon list` print about the session directory `dir`.
#pragma once

#include "daemon/status.h"
#include "session/session.h"
#include "view/text/text.h"

// `status` is the daemon's reply, and is empty if no daemon runs.
void daemon_put_status(struct buffer *out, const struct screen *screen, const char *dir,
		       const char *log, const struct settings_file *status);
void daemon_put_status_json(struct buffer *out, const char *dir, const char *log,
			    const struct settings_file *status);

void daemon_put_list(struct buffer *out, const char *dir, const struct session_names *names);
void daemon_put_list_json(struct buffer *out, const char *dir, const struct session_names *names);
