#include "daemon/daemon.h"

#include <inttypes.h>
#include <stdio.h>

#include "daemon/slicer.h"
#include "run/control/socket.h"

#define REQUEST_TIMEOUT_MS 500

struct daemon {
	struct run_loop loop;
	struct slicer slicer;
	int listener;
	int stop_client; // the client that asked the daemon to stop, or -1
};

static struct error *set_paused(struct slicer *slicer, bool is_paused)
{
	if (slicer->is_paused == is_paused)
		return NULL;
	slicer->is_paused = is_paused;
	slicer_log(slicer, is_paused ? "paused on request" : "resumed on request");
	return slicer_rotate(slicer);
}

// The slice being written is moved or deleted along with its folder, and the rotation completes it.
static struct error *carry_out(struct slicer *slicer, const char *word, const char *name)
{
	if (string_equal(word, "status"))
		return NULL;
	if (string_equal(word, "pause") || string_equal(word, "resume"))
		return set_paused(slicer, string_equal(word, "pause"));
	if (string_equal(word, "stop")) {
		slicer->loop->is_done = true;
		return NULL;
	}
	if (string_equal(word, "reset")) {
		TRY(store_remove(&slicer->store, SESSION_CURRENT));
		slicer_log(slicer, "emptied the current session");
	} else if (string_equal(word, "save")) {
		TRY(store_save(&slicer->store, name));
		slicer_log(slicer, "saved the session %s", name);
	} else if (!string_equal(word, "dump")) {
		return error_create(EINVAL, "restart it",
				    "the daemon is too old to know that request");
	}
	return slicer_rotate(slicer);
}

// A client that is refused, or that sends nothing, gets no reply.
static void serve(struct daemon *daemon)
{
	struct control_request request;
	error_destroy(control_accept(daemon->listener, REQUEST_TIMEOUT_MS, &request));
	AUTO_CLOSE int client = request.client;
	char word[16], name[256] = "";
	if (sscanf(request.text, "%15s %255s", word, name) < 1)
		return;
	AUTO(error_cleanup) struct error *err = carry_out(&daemon->slicer, word, name);
	AUTO(settings_free) struct settings_file reply = { 0 };
	slicer_describe(&daemon->slicer, &reply);
	daemon_reply(client, &reply, err);
	if (daemon->loop.is_done)
		daemon->stop_client = take_fd(&client);
}

static struct error *tick(void *owner, bool is_woken)
{
	struct daemon *daemon = owner;
	slicer_tick(&daemon->slicer);
	if (daemon->loop.signals.quit)
		daemon->loop.is_done = true;
	else if (is_woken)
		serve(daemon);
	return NULL;
}

static struct error *write_failed(void *owner, struct error *err)
{
	slicer_write_failed(&((struct daemon *)owner)->slicer, err);
	return NULL;
}

static struct error *start(struct daemon *daemon, bool is_in_foreground)
{
	TRY(run_loop_start(&daemon->loop,
			   is_in_foreground ? SIGNALS_OF_FOREGROUND_DAEMON : SIGNALS_OF_DAEMON));
	TRY(slicer_start(&daemon->slicer));
	UNUSED int result = chdir("/"); // so as to keep no file system busy
	TRY(daemon_listen(&daemon->slicer.store, &daemon->listener));
	return run_loop_watch(&daemon->loop, daemon->listener);
}

static void announce(const struct slicer *slicer, int starter)
{
	AUTO(settings_free) struct settings_file status = { 0 };
	slicer_describe(slicer, &status);
	slicer_log(slicer, "started as process %d, to record %s, %s", getpid(),
		   settings_get(&status, DAEMON_SCOPE) ?: "the machine",
		   settings_get(&status, DAEMON_RATES));
	if (slicer->setup->started)
		slicer->setup->started(slicer->setup, &slicer->store);
	if (starter >= 0)
		daemon_reply(starter, &status, NULL);
	fd_cleanup(&starter);
}

static void finish(struct slicer *slicer)
{
	error_destroy(slicer_rotate(slicer)); // the slicer has logged it
	AUTO(settings_free) struct settings_file status = { 0 };
	slicer_describe(slicer, &status);
	slicer_log(slicer, "stopped, after %" PRIu64 " samples",
		   settings_number(&status, DAEMON_SAMPLES));
	if (slicer->setup->stopped)
		slicer->setup->stopped(&slicer->store, &status);
}

static void daemon_deinit(struct daemon *daemon)
{
	if (daemon->listener >= 0)
		daemon_remove_socket(&daemon->slicer.store);
	fd_cleanup(&daemon->listener);
	run_loop_deinit(&daemon->loop);
	slicer_deinit(&daemon->slicer);
	fd_cleanup(&daemon->stop_client);
}

struct error *daemon_run(const struct daemon_setup *setup, int starter)
{
	static const struct run_loop_ops ops = { tick, write_failed };
	AUTO(daemon_deinit)
	struct daemon daemon = {
		.loop = RUN_LOOP_INIT(&ops, &daemon),
		.slicer = { setup, &daemon.loop, setup->starts_paused, STORE_INIT },
		.listener = -1,
		.stop_client = -1,
	};
	TRY(start(&daemon, starter < 0));
	announce(&daemon.slicer, starter);
	error_destroy(run_loop_run(&daemon.loop)); // neither of the ops fails
	finish(&daemon.slicer);
	return NULL;
}
