#include "daemon/daemon.h"

#include <inttypes.h>
#include <signal.h>
#include <sys/epoll.h>
#include <sys/signalfd.h>

#include "daemon/slicer.h"

struct daemon {
	struct slicer slicer;
	int listener, signals, wake; // the last is readable when either of the others is
	int stopper; // the client that asked us to stop, or -1
};

static struct error *set_paused(struct slicer *slicer, bool is_paused)
{
	if (slicer->is_paused == is_paused)
		return NULL;
	slicer->is_paused = is_paused;
	slicer_log(slicer, is_paused ? "paused on request" : "resumed on request");
	return slicer_turn(slicer);
}

// The slice being written moves or goes along with its folder, and is completed there.
static struct error *carry_out(struct slicer *slicer, const struct control_request *request)
{
	const char *word = request->word;
	if (string_equal(word, "status"))
		return NULL;
	if (string_equal(word, "pause") || string_equal(word, "resume"))
		return set_paused(slicer, string_equal(word, "pause"));
	if (string_equal(word, "stop")) {
		slicer->is_ending = true;
		return NULL;
	}
	if (string_equal(word, "reset")) {
		TRY(store_remove(&slicer->store, SESSION_CURRENT));
		slicer_log(slicer, "emptied the current session");
	} else if (string_equal(word, "save")) {
		TRY(store_save(&slicer->store, request->name));
		slicer_log(slicer, "saved the session %s", request->name);
	} else if (!string_equal(word, "dump")) {
		return error_create(EINVAL, "restart it",
				    "the daemon is too old to know that request");
	}
	return slicer_turn(slicer);
}

static void serve(struct daemon *daemon)
{
	struct slicer *slicer = &daemon->slicer;
	struct signalfd_siginfo info;
	if (read(daemon->signals, &info, sizeof(info)) == sizeof(info)) {
		// In the background there is no terminal to hang up.
		slicer->is_ending |= info.ssi_signo != SIGHUP || slicer->setup->echo;
		return;
	}
	struct control_request request;
	AUTO_CLOSE int client = control_accept(daemon->listener, &request);
	if (client < 0)
		return;
	AUTO(error_cleanup) struct error *err = carry_out(slicer, &request);
	AUTO(settings_free) struct settings_file reply = { 0 };
	slicer_describe(slicer, &reply);
	control_reply(client, &reply, err);
	if (slicer->is_ending)
		daemon->stopper = take_fd(&client);
}

// Before the first thread, so that none of them takes these.
static sigset_t take_signals(void)
{
	static const int wanted[] = { SIGHUP, SIGINT, SIGTERM };
	sigset_t set;
	sigemptyset(&set);
	array_for_each(number, wanted)
		sigaddset(&set, *number);
	sigprocmask(SIG_BLOCK, &set, NULL);
	signal(SIGPIPE, SIG_IGN);
	signal(SIGXFSZ, SIG_IGN);
	return set;
}

static struct error *start(struct daemon *daemon, const struct daemon_setup *setup)
{
	sigset_t set = take_signals();
	TRY(slicer_init(&daemon->slicer, setup));
	UNUSED int result = chdir("/"); // so as to keep no file system busy
	TRY(control_listen(&daemon->slicer.store, &daemon->listener));
	daemon->signals = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK);
	daemon->wake = epoll_create1(EPOLL_CLOEXEC);
	struct epoll_event readable = { EPOLLIN };
	if (epoll_ctl(daemon->wake, EPOLL_CTL_ADD, daemon->signals, &readable) < 0 ||
	    epoll_ctl(daemon->wake, EPOLL_CTL_ADD, daemon->listener, &readable) < 0)
		return error_create(EMFILE, "raise the limit with `ulimit -n`",
				    "cannot wait for requests: %m");
	return NULL;
}

static void announce(const struct slicer *slicer, int starter)
{
	AUTO(settings_free) struct settings_file status = { 0 };
	slicer_describe(slicer, &status);
	slicer_log(slicer, "started as process %d, to record %s, %s", getpid(),
		   settings_get(&status, CONTROL_SCOPE) ?: "the machine",
		   settings_get(&status, CONTROL_RATES));
	if (slicer->setup->started)
		slicer->setup->started(slicer->setup, &slicer->store);
	if (starter >= 0)
		control_reply(starter, &status, NULL);
	fd_cleanup(&starter);
}

static void finish(struct slicer *slicer)
{
	error_destroy(slicer_turn(slicer)); // it is in the log
	AUTO(settings_free) struct settings_file status = { 0 };
	slicer_describe(slicer, &status);
	slicer_log(slicer, "stopped, after %" PRIu64 " samples",
		   settings_number(&status, CONTROL_SAMPLES));
	if (slicer->setup->stopped)
		slicer->setup->stopped(&slicer->store, &status);
}

static void daemon_deinit(struct daemon *daemon)
{
	if (daemon->listener >= 0)
		control_unlisten(&daemon->slicer.store);
	fd_cleanup(&daemon->listener);
	fd_cleanup(&daemon->signals);
	fd_cleanup(&daemon->wake);
	slicer_deinit(&daemon->slicer);
	fd_cleanup(&daemon->stopper);
}

struct error *daemon_run(const struct daemon_setup *setup, int starter)
{
	AUTO(daemon_deinit) struct daemon daemon = { { .store = STORE_INIT }, -1, -1, -1, -1 };
	TRY(start(&daemon, setup));
	announce(&daemon.slicer, starter);
	while (!daemon.slicer.is_ending) {
		if (slicer_pump(&daemon.slicer, daemon.wake))
			serve(&daemon);
	}
	finish(&daemon.slicer);
	return NULL;
}
