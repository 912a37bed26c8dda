// How commands reach a daemon: through a control socket in its session directory. A request is a
// word and perhaps a name. The reply is NAME=VALUE lines, so that a daemon and a command of
// different versions understand each other.
#pragma once

#include "daemon/status.h"
#include "session/store.h"

// Sends `request`, with `name` unless that is NULL, and returns once it has been carried out. ESRCH
// if no daemon runs in `dir`. `reply` may be NULL.
//
//	status, pause, resume, stop
//	dump       completes the slice, and starts another
//	reset      deletes the current session
//	save NAME  gives it a name, and starts another
//
// The last two need no daemon.
MUST_USE struct error *daemon_ask(const char *dir, const char *request, const char *name,
				  struct settings_file *reply);

// Reads a reply from `fd`, and returns the error in it, if any.
MUST_USE struct error *daemon_await_reply(int fd, struct settings_file *reply);

// The rest is the daemon's side. It holds the store's lock, so any socket there is a stale one.
MUST_USE struct error *daemon_listen(const struct store *store, int *ret_fd);
void daemon_remove_socket(const struct store *store);
// Adds `err`, which may be NULL, to the reply, and sends it.
void daemon_reply(int client, struct settings_file *reply, const struct error *err);
