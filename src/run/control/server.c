#include "run/control/server.h"

#include <signal.h>

#include "base/escape.h"
#include "engine/exact/engine.h"
#include "run/control/discovery.h"
#include "run/control/socket.h"

#define POLL_PERIOD_NS (5 * NS_PER_MS)
#define REQUEST_TIMEOUT_MS 1000

struct control_server {
	struct recording *recording;
	int listener;
	uint64_t polled_ns;
	unsigned dumps;
	// A dump that waits for names, while the target runs on. Other requests wait behind it.
	int dump_client; // owned; -1 if no dump waits
	uint64_t dump_since_ns;
	uint32_t dump_last_frame; // as of the request
};

struct control_server *control_server_create(struct recording *recording)
{
	AUTO_FREE char *address = control_address_of_run(getpid());
	int listener = control_listen(address);
	if (listener < 0) {
		notes_add(&recording->recorder->notes, "`sonde control` cannot reach this run: %s",
			  strerror(-listener));
		return NULL;
	}
	struct control_server *server = xmalloc(sizeof(*server));
	*server = (struct control_server){ recording, listener, .dump_client = -1 };
	return server;
}

void control_server_destroy(struct control_server *server)
{
	if (!server)
		return;
	close(server->listener);
	fd_cleanup(&server->dump_client);
	free(server);
}

// Appends the first target's id, "on" or "off", and the command line.
static void describe(const struct recording *recording, struct buffer *reply)
{
	const struct scope *scope = recording->scope;
	buffer_printf(reply, "%d %s", scope->ids.count ? scope->ids.items[0] : scope->launch->pid,
		      exact_status(recording->engine).is_on ? "on" : "off");
	for (char **word = recording->words; *word; word++) {
		buffer_putc(reply, ' ');
		escape_shell(reply, *word);
	}
}

static void write_reset(const struct recording *recording)
{
	CAPTURE_WRITE(recording->writer, CAPTURE_RESET,
		      .reset = { recorder_now_ns(recording->recorder) });
}

// Writes the next numbered file: a copy of the capture so far, with an end record of its own.
static struct error *dump(struct control_server *server, struct buffer *reply)
{
	struct recording *recording = server->recording;
	if (!recording->file.path)
		return error_create(ESPIPE, NULL, "a capture that goes to a pipe cannot be dumped");
	AUTO_FREE char *path = xasprintf("%s.%u", recording->file.path, server->dumps + 1);
	AUTO(capture_output_deinit) struct capture_output output;
	TRY(capture_output_init(&output, path));
	exact_flush(recording->engine, false);
	recorder_skip_downloads(recording->recorder);
	recorder_wait_for_names(recording->recorder, 30 * NS_PER_S);
	uint64_t duration_ns = recorder_now_ns(recording->recorder);
	TRY(capture_snapshot_copy(capture_writer_snapshot(recording->writer, duration_ns),
				  &output));
	TRY(capture_output_commit(&output));
	write_reset(recording);
	server->dumps++;
	AUTO_FREE char *full = realpath(path, NULL);
	buffer_puts(reply, full ?: path);
	return NULL;
}

// An id that the run no longer traces may have been reused by another process. The id of a command
// that has yet to be reaped cannot have been.
static bool kill_if_ours(const struct scope *scope, pid_t pid)
{
	bool is_command = scope->launch && pid == scope->launch->pid && !scope->launch->ended;
	return pid > 0 && (is_command || control_run_traces(getpid(), pid)) && !kill(pid, SIGKILL);
}

// Without `ids`, it kills the processes that the run was given.
static struct error *kill_targets(const struct scope *scope, char *ids)
{
	bool has_killed =
		!*ids && scope->kind == SCOPE_COMMAND && kill_if_ours(scope, scope->launch->pid);
	for (size_t i = 0; !*ids && i < scope->ids.count; i++)
		has_killed |= kill_if_ours(scope, proc_process_of(scope->ids.items[i]));
	for (pid_t pid; (pid = (pid_t)strtol(ids, &ids, 10));)
		has_killed |= kill_if_ours(scope, pid);
	return has_killed ? NULL : error_create(ESRCH, NULL, "that process has left the run");
}

static struct error *carry_out(struct recording *recording, char *request, struct buffer *reply)
{
	if (string_equal(request, "on") || string_equal(request, "off")) {
		exact_switch(recording->engine, string_equal(request, "on"));
	} else if (string_equal(request, "zero")) {
		exact_flush(recording->engine, true);
		write_reset(recording);
	} else if (string_equal(request, "kill") || starts_with(request, "kill ")) {
		TRY(kill_targets(recording->scope, request + strlen("kill")));
	} else if (string_equal(request, "status")) {
		describe(recording, reply);
	} else {
		return error_create(EINVAL, NULL, "this run's sonde does not know that request");
	}
	return NULL;
}

// Takes `err`.
static void send_reply(int client, struct error *err, struct buffer *text)
{
	AUTO_FREE char *reply =
		xasprintf("%s %s", err ? "no" : "ok", err ? err->cause : buffer_text(text));
	control_send(client, reply);
	error_destroy(err);
}

// The target is stopped during a dump. So the code that has run so far is named beforehand, since
// loading or downloading debug information can take long.
static void prepare_dump(struct control_server *server, int client)
{
	exact_flush(server->recording->engine, false);
	struct namer *namer = server->recording->recorder->stacks.namer;
	namer_submit(namer);
	server->dump_last_frame = namer_last_frame(namer);
	server->dump_client = client;
	server->dump_since_ns = now_ns();
}

static void dump_once_prepared(struct control_server *server)
{
	struct recorder *recorder = server->recording->recorder;
	bool is_late = now_ns() - server->dump_since_ns > recorder->download_wait_ns;
	if (!namer_has_named(recorder->stacks.namer, server->dump_last_frame) && !is_late)
		return;
	AUTO_CLOSE int client = take_fd(&server->dump_client);
	AUTO_BUFFER struct buffer path = { 0 };
	send_reply(client, dump(server, &path), &path);
}

static void answer_next(struct control_server *server)
{
	struct control_request request;
	struct error *err = control_accept(server->listener, REQUEST_TIMEOUT_MS, &request);
	AUTO_CLOSE int client = request.client;
	AUTO_BUFFER struct buffer reply = { 0 };
	if (string_equal(request.text, "dump"))
		prepare_dump(server, take_fd(&client));
	else if (client >= 0)
		send_reply(client, err ?: carry_out(server->recording, request.text, &reply),
			   &reply);
}

void control_server_serve(struct control_server *server)
{
	if (now_ns() - server->polled_ns < POLL_PERIOD_NS)
		return;
	server->polled_ns = now_ns();
	if (server->dump_client < 0)
		answer_next(server);
	if (server->dump_client >= 0)
		dump_once_prepared(server);
}
