#include "daemon/daemon.h"

#include <inttypes.h>
#include <malloc.h>
#include <poll.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>
#include <sys/statvfs.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/moment.h"

// The cap is kept by dropping whole slices, so each may take only this part of it.
#define SLICES_IN_CAP 8
#define CHECK_PERIOD_NS (500 * NS_PER_MS)
#define ROOM_TO_RESUME KIB(256)
// Past this, a slice ends early, unless it is so young that the next would only do the same.
#define MOST_MEMORY MIB(48)
#define SHORTEST_SLICE_FOR_MEMORY_NS (10 * NS_PER_S)

struct daemon {
	const struct daemon_setup *setup;
	struct store store;
	int listener, signals, wake; // the last is readable when either of the others is
	int stopper; // the client that asked us to stop, or -1
	struct recording *recording; // NULL while paused or stalled
	bool is_paused, is_quitting;
	struct error *trouble; // why we are stalled
	uint64_t stalled_ns; // since when, by the real-time clock
	uint64_t checked_ns;
	struct settings_file status; // its counts are those of the slices that have ended
	struct string_set notes; // that are in the log
};

static PRINTF(2) void say(const struct daemon *daemon, const char *format, ...)
{
	va_list args;
	va_start(args, format);
	AUTO_FREE char *line = xvasprintf(format, args);
	va_end(args);
	store_log(&daemon->store, daemon->setup->log, "%s %s",
		  moment_text(clock_ns(CLOCK_REALTIME)).text, line);
	if (daemon->setup->echo)
		daemon->setup->echo(line);
}

static bool is_full(const struct error *err)
{
	return err->code == ENOSPC || err->code == EDQUOT;
}

// Takes the error.
static void stall(struct daemon *daemon, struct error *err)
{
	if (!daemon->trouble)
		daemon->stalled_ns = clock_ns(CLOCK_REALTIME);
	if (!daemon->trouble || daemon->trouble->code != err->code)
		say(daemon, "paused until %s: %s",
		    is_full(err) ? "there is room" : "this is mended", err->cause);
	error_destroy(daemon->trouble);
	daemon->trouble = err;
}

static struct error *begin_slice(struct daemon *daemon)
{
	const struct daemon_setup *setup = daemon->setup;
	TRY(recording_create(&setup->recording, &daemon->store, &daemon->recording));
	struct recorder *recorder = daemon->recording->recorder;
	settings_set(&daemon->status, CONTROL_RATES, buffer_text(&recorder->rates));
	if (daemon->trouble) {
		notes_add(&recorder->notes, "nothing was recorded from %s to %s: %s",
			  moment_text(daemon->stalled_ns).text,
			  moment_text(clock_ns(CLOCK_REALTIME)).text,
			  is_full(daemon->trouble) ? "the disk was full" : daemon->trouble->cause);
		say(daemon, "resumed");
		error_destroy(TAKE(daemon->trouble));
	}
	return NULL;
}

static void record_if_wanted(struct daemon *daemon)
{
	struct error *err = daemon->is_paused || daemon->is_quitting ? NULL : begin_slice(daemon);
	if (err)
		stall(daemon, err);
}

static void log_notes(struct daemon *daemon, struct recording *recording)
{
	const char *note;
	for (size_t i = 0; (note = notes_get(&recording->recorder->notes, i)); i++) {
		if (!string_set_find(&daemon->notes, note))
			say(daemon, "%s", string_set_intern(&daemon->notes, note));
	}
}

static void retire(struct daemon *daemon, struct recording *recording)
{
	log_notes(daemon, recording);
	// Notes may name any file that ever ran, so those that came before are forgotten.
	string_set_free(&daemon->notes);
	const char *note;
	for (size_t i = 0; (note = notes_get(&recording->recorder->notes, i)); i++)
		string_set_add(&daemon->notes, note);
	if (daemon->setup->logs_slices)
		say(daemon, "a slice ends with %" PRIu64 " samples in %" PRIu64 " bytes",
		    recording->recorder->samples, recording_size(recording));
	recording_add_counts(recording, &daemon->status);
	recording_destroy(recording);
	malloc_trim(0);
}

// Waits for a moment, or for `wake_fd`, and returns whether that is readable.
static bool pump(struct daemon *daemon, int wake_fd)
{
	struct recording *recording = daemon->recording;
	if (!recording)
		return poll(&(struct pollfd){ wake_fd, POLLIN }, 1, CHECK_PERIOD_NS / NS_PER_MS) >
		       0;
	bool woken = recording->engine->ops->pump(recording->engine, wake_fd);
	struct error *err = recorder_tick(recording->recorder);
	if (err) {
		stall(daemon, err);
		retire(daemon, TAKE(daemon->recording));
	}
	return woken;
}

// The next slice, if there is one, goes on while this one's last frames are named.
static struct error *complete(struct daemon *daemon, struct recording *ended)
{
	if (!ended)
		return NULL;
	if (daemon->is_quitting)
		image_cancel_downloads();
	while (daemon->recording && !recorder_wait_for_names(ended->recorder, 20 * NS_PER_MS))
		pump(daemon, -1);
	struct error *err = recording_finish(ended);
	retire(daemon, ended);
	uint64_t cap = daemon->setup->max_size;
	size_t dropped = store_trim(&daemon->store, cap - cap / SLICES_IN_CAP);
	if (dropped)
		say(daemon,
		    "dropped the oldest %zu of the slices, to stay within %" PRIu64 " bytes",
		    dropped, cap);
	return err;
}

// Ends the slice, lets `change` work on the store, if it is given, and starts the next.
static struct error *turn(struct daemon *daemon,
			  struct error *(*change)(const struct store *store, const char *name),
			  const char *name)
{
	struct recording *ended = TAKE(daemon->recording);
	if (ended)
		recording_stop(ended);
	struct error *refusal = change ? change(&daemon->store, name) : NULL;
	record_if_wanted(daemon);
	struct error *err = complete(daemon, ended);
	if (err)
		say(daemon, "a slice is cut short: %s", err->cause);
	if (refusal)
		error_destroy(err);
	return refusal ?: err;
}

static bool has_room(const struct daemon *daemon)
{
	struct statvfs fs;
	return fstatvfs(daemon->store.samples_fd, &fs) < 0 ||
	       fs.f_bavail * fs.f_frsize >= MIN(ROOM_TO_RESUME, fs.f_blocks * fs.f_frsize / 4);
}

static bool slice_is_over(const struct daemon *daemon)
{
	const struct recording *recording = daemon->recording;
	uint64_t age_ns = recording_age_ns(recording);
	return age_ns >= daemon->setup->slice_ns ||
	       recording_size(recording) >= daemon->setup->max_size / SLICES_IN_CAP ||
	       (age_ns >= SHORTEST_SLICE_FOR_MEMORY_NS && proc_own_memory() > MOST_MEMORY) ||
	       recording_is_orphaned(recording);
}

static void check(struct daemon *daemon)
{
	if (now_ns() - daemon->checked_ns < CHECK_PERIOD_NS)
		return;
	daemon->checked_ns = now_ns();
	if (daemon->recording)
		log_notes(daemon, daemon->recording);
	if (daemon->recording && slice_is_over(daemon))
		error_destroy(turn(daemon, NULL, NULL));
	else if (daemon->trouble && (!is_full(daemon->trouble) || has_room(daemon)))
		record_if_wanted(daemon);
}

static void describe(const struct daemon *daemon, struct settings_file *status)
{
	vector_for_each(setting, &daemon->status)
		settings_set(status, setting->name, setting->value);
	settings_set(status, CONTROL_STATE,
		     daemon->recording ? CONTROL_RECORDING :
		     daemon->trouble   ? CONTROL_STALLED :
					 CONTROL_PAUSED);
	if (daemon->trouble)
		settings_set(status, CONTROL_TROUBLE, daemon->trouble->cause);
	if (daemon->recording) {
		recording_add_counts(daemon->recording, status);
		recording_add_notes(daemon->recording, status);
	}
}

static struct error *set_paused(struct daemon *daemon, bool is_paused)
{
	if (daemon->is_paused == is_paused)
		return NULL;
	daemon->is_paused = is_paused;
	error_destroy(TAKE(daemon->trouble));
	say(daemon, is_paused ? "paused on request" : "resumed on request");
	return turn(daemon, NULL, NULL);
}

static struct error *carry_out(struct daemon *daemon, const struct control_request *request)
{
	const char *word = request->word;
	if (string_equal(word, "status"))
		return NULL;
	if (string_equal(word, "pause") || string_equal(word, "resume"))
		return set_paused(daemon, string_equal(word, "pause"));
	if (string_equal(word, "reset")) {
		TRY(turn(daemon, store_remove, SESSION_CURRENT));
		say(daemon, "emptied the current session");
		return NULL;
	}
	if (string_equal(word, "save")) {
		TRY(turn(daemon, store_save, request->name));
		say(daemon, "saved the session %s", request->name);
		return NULL;
	}
	daemon->is_quitting = string_equal(word, "stop");
	if (!daemon->is_quitting && !string_equal(word, "dump"))
		return error_create(EINVAL, "restart it",
				    "the daemon is too old to know that request");
	struct error *err = turn(daemon, NULL, NULL);
	if (daemon->is_quitting) // it stops all the same
		error_destroy(TAKE(err));
	return err;
}

static void serve(struct daemon *daemon)
{
	struct signalfd_siginfo info;
	if (read(daemon->signals, &info, sizeof(info)) == sizeof(info)) {
		daemon->is_quitting = info.ssi_signo != SIGHUP || daemon->setup->echo;
		return error_destroy(turn(daemon, NULL, NULL));
	}
	struct control_request request;
	AUTO_CLOSE int client = control_accept(daemon->listener, &request);
	if (client < 0)
		return;
	AUTO(error_cleanup) struct error *err = carry_out(daemon, &request);
	AUTO(settings_free) struct settings_file reply = { 0 };
	describe(daemon, &reply);
	control_reply(client, &reply, err);
	if (daemon->is_quitting)
		daemon->stopper = take_fd(&client);
}

static struct error *listen_for_all(struct daemon *daemon)
{
	static const int wanted[] = { SIGHUP, SIGINT, SIGTERM };
	sigset_t set;
	sigemptyset(&set);
	array_for_each(number, wanted)
		sigaddset(&set, *number);
	sigprocmask(SIG_BLOCK, &set, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	TRY(control_listen(&daemon->store, &daemon->listener));
	daemon->signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	daemon->wake = epoll_create1(EPOLL_CLOEXEC);
	struct epoll_event readable = { EPOLLIN };
	if (epoll_ctl(daemon->wake, EPOLL_CTL_ADD, daemon->signals, &readable) < 0 ||
	    epoll_ctl(daemon->wake, EPOLL_CTL_ADD, daemon->listener, &readable) < 0)
		return error_create(EMFILE, "raise the limit with `ulimit -n`",
				    "cannot wait for requests: %m");
	return NULL;
}

static struct error *start(struct daemon *daemon)
{
	const struct daemon_setup *setup = daemon->setup;
	const char *cgroup = setup->recording.sampling.scope->cgroup;
	TRY(store_init(&daemon->store, setup->dir));
	UNUSED int result = chdir("/"); // so as to keep no file system busy
	TRY(listen_for_all(daemon));
	for (size_t i = 0; setup->recording.settings && i < setup->recording.settings->count; i++) {
		const struct setting *setting = &setup->recording.settings->items[i];
		settings_set(&daemon->status, setting->name, setting->value);
	}
	settings_set_number(&daemon->status, CONTROL_PID, getpid());
	settings_set_number(&daemon->status, CONTROL_STARTED_NS, clock_ns(CLOCK_REALTIME));
	settings_set_number(&daemon->status, CONTROL_MAX_SIZE, setup->max_size);
	settings_set(&daemon->status, CONTROL_SCOPE, cgroup);
	// Even one that is to start paused shows now that it can record.
	TRY(begin_slice(daemon));
	daemon->is_paused = setup->starts_paused;
	if (daemon->is_paused)
		recording_discard(TAKE(daemon->recording));
	if (daemon->store.was_abandoned)
		say(daemon, "the last daemon did not stop cleanly; its slices stay");
	say(daemon, "started as process %d, to record %s, %s", getpid(), cgroup ?: "the machine",
	    settings_get(&daemon->status, CONTROL_RATES));
	return NULL;
}

static void daemon_deinit(struct daemon *daemon)
{
	if (daemon->listener >= 0)
		control_unlisten(&daemon->store);
	fd_cleanup(&daemon->listener);
	fd_cleanup(&daemon->signals);
	fd_cleanup(&daemon->wake);
	error_destroy(daemon->trouble);
	settings_free(&daemon->status);
	string_set_free(&daemon->notes);
	store_deinit(&daemon->store);
	fd_cleanup(&daemon->stopper);
}

struct error *daemon_run(const struct daemon_setup *setup, int starter)
{
	AUTO(daemon_deinit) struct daemon daemon = { setup, STORE_INIT, -1, -1, -1, -1 };
	TRY(start(&daemon));
	AUTO(settings_free) struct settings_file status = { 0 };
	describe(&daemon, &status);
	if (setup->started)
		setup->started(setup, &daemon.store, &status);
	if (starter >= 0)
		control_reply(starter, &status, NULL);
	fd_cleanup(&starter);
	while (!daemon.is_quitting) {
		if (pump(&daemon, daemon.wake))
			serve(&daemon);
		check(&daemon);
	}
	say(&daemon, "stopped, after %" PRIu64 " samples",
	    settings_number(&daemon.status, CONTROL_SAMPLES));
	if (setup->stopped)
		setup->stopped(&daemon.store, &daemon.status);
	return NULL;
}
