#include "cli/control_server.h"

#include <poll.h>
#include <signal.h>

#include "base/clock.h"
#include "base/escape.h"
#include "cli/control_socket.h"
#include "cli/scope_options.h"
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

static struct error *carry_out(struct control_server *server, const char *request,
			       struct buffer *reply)
{
	struct run *run = server->run;
	if (string_equal(request, "on") || string_equal(request, "off")) {
		exact_switch(run->engine, string_equal(request, "on"));
	} else if (string_equal(request, "zero")) {
		exact_flush(run->engine, true);
		write_reset(run);
	} else if (string_equal(request, "dump")) {
		TRY(dump(server, reply));
	} else if (string_equal(request, "kill")) {
		kill(target_of(run), SIGKILL);
	} else if (string_equal(request, "status")) {
		describe(run, reply);
	} else {
		return error_create(EINVAL, NULL, "this run's sonde does not know that request");
	}
	return NULL;
}

static void answer(struct control_server *server, int client)
{
	char request[16] = "";
	AUTO_BUFFER struct buffer reply = { 0 };
	AUTO(error_cleanup) struct error *err = NULL;
	uid_t uid = control_peer(client).uid;
	buffer_puts(&reply, "ok ");
	// Nobody else gets to keep us waiting.
	if (uid != 0 && uid != geteuid())
		err = error_create(EPERM, NULL, "only its owner or root can control this run");
	else if (poll(&(struct pollfd){ client, POLLIN }, 1, REQUEST_PATIENCE_MS) > 0 &&
		 recv(client, request, sizeof(request) - 1, 0) > 0)
		err = carry_out(server, request, &reply);
	if (err) {
		reply.size = 0;
		buffer_printf(&reply, "no %s", err->cause);
	}
	send(client, reply.data, MIN(reply.size, CONTROL_MESSAGE_SIZE - 1), MSG_NOSIGNAL);
}

void control_server_serve(struct control_server *server)
{
	if (server->fd < 0 || now_ns() - server->polled_ns < POLL_PERIOD_NS)
		return;
	server->polled_ns = now_ns();
	AUTO_CLOSE int client = accept4(server->fd, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	if (client >= 0)
		answer(server, client);
}
