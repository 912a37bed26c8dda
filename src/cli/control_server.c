#include "cli/control_server.h"

#include <poll.h>
#include <signal.h>

#include "base/clock.h"
#include "base/escape.h"
#include "cli/control_runs.h"
#include "cli/control_socket.h"
#include "cli/options/scope.h"
#include "engine/exact/engine.h"

#define POLL_PERIOD_NS (5 * NS_PER_MS)
#define REQUEST_PATIENCE_MS 1000

void control_server_init(struct control_server *server, struct run *run)
{
	struct control_address address = control_address_of(getpid());
	*server = (struct control_server){
		run, socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0)
	};
	if (server->fd >= 0 &&
	    bind(server->fd, (struct sockaddr *)&address.socket, address.size) == 0 &&
	    listen(server->fd, SOMAXCONN) == 0)
		return;
	notes_add(&run->recorder->notes, "`sonde control` cannot reach this run: %m");
	control_server_deinit(server);
}

void control_server_deinit(struct control_server *server)
{
	fd_cleanup(&server->fd);
	server->fd = -1;
	if (server->dump_since_ns)
		close(server->dump_client);
	server->dump_since_ns = 0;
}

static pid_t target_of(const struct run *run)
{
	return run->scope.ids.count ? run->scope.ids.items[0] : run->scope.launch->pid;
}

static void describe(const struct run *run, struct buffer *reply)
{
	AUTO(scope_words_free) char **words = scope_words(&run->scope, run->command);
	buffer_printf(reply, "%d %s", target_of(run),
		      exact_status(run->engine).is_on ? "on" : "off");
	for (char **word = words; *word; word++) {
		buffer_putc(reply, ' ');
		escape_shell(reply, *word);
	}
}

static void write_reset(const struct run *run)
{
	CAPTURE_WRITE(run->writer, CAPTURE_RESET, .reset = { recorder_now_ns(run->recorder) });
}

// The numbered file is the capture so far, with an end of its own.
static struct error *dump(struct control_server *server, struct buffer *reply)
{
	struct run *run = server->run;
	if (!run->file.path)
		return error_create(ESPIPE, NULL, "a capture that goes to a pipe cannot be dumped");
	AUTO_FREE char *path = xasprintf("%s.%u", run->file.path, server->dumps + 1);
	AUTO(capture_output_deinit) struct capture_output output;
	TRY(capture_output_init(&output, path));
	exact_flush(run->engine, false);
	recorder_skip_downloads(run->recorder);
	recorder_wait_for_names(run->recorder, 30 * NS_PER_S);
	uint64_t duration_ns = recorder_now_ns(run->recorder);
	TRY(capture_cut_copy(capture_writer_cut(run->writer, duration_ns), &output));
	TRY(capture_output_commit(&output));
	write_reset(run);
	server->dumps++;
	AUTO_FREE char *full = realpath(path, NULL);
	buffer_puts(reply, full ?: path);
	return NULL;
}

// An id that the run no longer holds may have gone to another process. That of a command which has
// yet to be reaped cannot have.
static bool kill_if_ours(struct run *run, pid_t pid)
{
	bool is_command = run->command && pid == run->launch.pid && !run->launch.ended;
	return pid > 0 && (is_command || control_run_holds(getpid(), pid)) && !kill(pid, SIGKILL);
}

// Without `ids`, it kills the processes that the run was given.
static struct error *kill_targets(struct run *run, char *ids)
{
	bool has_killed =
		!*ids && run->scope.kind == SCOPE_COMMAND && kill_if_ours(run, run->launch.pid);
	for (size_t i = 0; !*ids && i < run->scope.ids.count; i++)
		has_killed |= kill_if_ours(run, proc_process_of(run->scope.ids.items[i]));
	for (pid_t pid; (pid = (pid_t)strtol(ids, &ids, 10));)
		has_killed |= kill_if_ours(run, pid);
	return has_killed ? NULL : error_create(ESRCH, NULL, "that process has left the run");
}

static struct error *carry_out(struct control_server *server, char *request, struct buffer *reply)
{
	struct run *run = server->run;
	if (string_equal(request, "on") || string_equal(request, "off")) {
		exact_switch(run->engine, string_equal(request, "on"));
	} else if (string_equal(request, "zero")) {
		exact_flush(run->engine, true);
		write_reset(run);
	} else if (string_equal(request, "kill") || starts_with(request, "kill ")) {
		TRY(kill_targets(run, request + strlen("kill")));
	} else if (string_equal(request, "status")) {
		describe(run, reply);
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
	send(client, reply, MIN(strlen(reply), CONTROL_MESSAGE_SIZE - 1), MSG_NOSIGNAL);
	error_destroy(err);
}

// The target waits during a dump. So the names of all that has run so far are got beforehand, with
// whatever loading and downloading that takes.
static void prepare_dump(struct control_server *server, int client)
{
	exact_flush(server->run->engine, false);
	struct namer *namer = server->run->recorder->stacks.namer;
	namer_submit(namer);
	server->dump_last_frame = namer_last_frame(namer);
	server->dump_client = client;
	server->dump_since_ns = now_ns();
}

static void dump_once_prepared(struct control_server *server)
{
	struct recorder *recorder = server->run->recorder;
	bool is_late = now_ns() - server->dump_since_ns > recorder->download_wait_ns;
	if (!namer_has_named(recorder->stacks.namer, server->dump_last_frame) && !is_late)
		return;
	AUTO_CLOSE int client = server->dump_client;
	AUTO_BUFFER struct buffer path = { 0 };
	server->dump_since_ns = 0;
	send_reply(client, dump(server, &path), &path);
}

static struct error *receive(int client, char request[CONTROL_MESSAGE_SIZE])
{
	// Nobody else gets to keep us waiting.
	uid_t uid = control_peer(client).uid;
	if (uid != 0 && uid != geteuid())
		return error_create(EPERM, NULL, "only its owner or root can control this run");
	if (poll(&(struct pollfd){ client, POLLIN }, 1, REQUEST_PATIENCE_MS) > 0 &&
	    recv(client, request, CONTROL_MESSAGE_SIZE - 1, MSG_TRUNC) >= CONTROL_MESSAGE_SIZE)
		return error_create(E2BIG, NULL, "that names too many processes at once");
	return NULL;
}

static void answer_next(struct control_server *server)
{
	AUTO_CLOSE int client = accept4(server->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	if (client < 0)
		return;
	char request[CONTROL_MESSAGE_SIZE] = "";
	AUTO_BUFFER struct buffer reply = { 0 };
	struct error *err = receive(client, request);
	if (!err && string_equal(request, "dump"))
		prepare_dump(server, take_fd(&client));
	else
		send_reply(client, err ?: carry_out(server, request, &reply), &reply);
}

void control_server_serve(struct control_server *server)
{
	if (server->fd < 0 || now_ns() - server->polled_ns < POLL_PERIOD_NS)
		return;
	server->polled_ns = now_ns();
	if (!server->dump_since_ns)
		answer_next(server);
	if (server->dump_since_ns)
		dump_once_prepared(server);
}
