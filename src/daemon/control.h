// How commands reach a daemon: a Unix socket in its session directory, which only its owner and
// root can use. A request is one message, a word and perhaps a name. The reply is NAME=VALUE lines,
// so that a daemon and a command of different versions understand each other.
#pragma once

#include "session/settings.h"
#include "session/store.h"

// What every reply says, beside the settings that go into each slice. Counts run from the daemon's
// start.
#define CONTROL_PID "PID"
#define CONTROL_STATE "STATE" // one of the next three
#define CONTROL_RECORDING "recording"
#define CONTROL_PAUSED "paused"
#define CONTROL_STALLED "stalled" // it cannot record, and keeps trying
#define CONTROL_TROUBLE "TROUBLE" // why not
#define CONTROL_STARTED_NS "STARTED_NS" // by the real-time clock
#define CONTROL_RECORDED_NS "RECORDED_NS"
#define CONTROL_SCOPE "SCOPE" // a cgroup's directory; absent for the machine
#define CONTROL_RATES "RATES" // "cpu-clock at 19 Hz"
#define CONTROL_MAX_SIZE "MAX_SIZE"
#define CONTROL_RING_SIZE "RING_SIZE" // for the samples of each CPU, in bytes
#define CONTROL_SAMPLES "SAMPLES"
#define CONTROL_IN_KERNEL "IN_KERNEL"
#define CONTROL_TRUNCATED "TRUNCATED"
#define CONTROL_LOST "LOST"
#define CONTROL_CPU_SAMPLES "CPU_%zu_SAMPLES"
#define CONTROL_CPU_TRUNCATED "CPU_%zu_TRUNCATED"
#define CONTROL_CPU_LOST "CPU_%zu_LOST"
#define CONTROL_NOTE "NOTE_" // and a number

// Sends `request`, with `name` unless that is NULL, and returns once it has been carried out. ESRCH
// if no daemon runs in `dir`. `reply` may be NULL.
//
//	status, pause, resume, stop
//	dump       completes the slice, and starts another
//	reset      deletes the current session
//	save NAME  gives it a name, and starts another
//
// The last two need no daemon.
MUST_USE struct error *control_ask(const char *dir, const char *request, const char *name,
				   struct settings_file *reply);

// The rest is the daemon's side. It holds the store's lock, so any socket there is a stale one.
MUST_USE struct error *control_listen(const struct store *store, int *ret_fd);
void control_unlisten(const struct store *store);

struct control_request {
	char word[16], name[256];
};

// A client that has sent a request, or -1. It waits only for the owner and root, and not for long.
int control_accept(int listener, struct control_request *ret);
// Adds `err`, which may be NULL, to the reply, and sends it.
void control_reply(int client, struct settings_file *reply, const struct error *err);
// Reads such a reply, and returns its error.
MUST_USE struct error *control_await(int fd, struct settings_file *reply);
