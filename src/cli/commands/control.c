// sonde control: steers a running `sonde calls` or `sonde branches`.
#include <poll.h>

#include "base/escape.h"
#include "cli/cli.h"
#include "cli/control_runs.h"
#include "cli/control_socket.h"
#include "cli/options/options.h"

static const struct request {
	const char *name;
} requests[] = { { "off" }, { "on" }, { "dump" }, { "zero" }, { "kill" }, { "status" } },
  states[] = { { "off" }, { "on" } };

struct settings {
	const char *request;
	VECTOR(const char *) targets;
};

static const struct argp_option options[] = {
	{ "instr", 'i', "on|off", 0, "The same as on or off" },
	{ "dump", 'd', "TEXT", OPTION_ARG_OPTIONAL, "The same as dump" },
	{ "zero", 'z', NULL, 0, "The same as zero" },
	{ "kill", 'k', NULL, 0, "Kill the processes that are named" },
	{ "stat", 's', NULL, 0, "Say whether it is on" },
	{ 0 },
};

static void set_request(struct settings *settings, const char *name)
{
	if (settings->request)
		options_fail("%s and %s cannot be combined", settings->request, name);
	settings->request = name;
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct settings *settings = state->input;
	if (key == 'i') {
		set_request(settings, states[OPTIONS_CHOOSE("-i", arg, states)].name);
	} else if (key == 'd' || key == 'z' || key == 'k' || key == 's') {
		set_request(settings, key == 'd' ? "dump" :
				      key == 'z' ? "zero" :
				      key == 'k' ? "kill" :
						   "status");
	} else if (key == ARGP_KEY_ARG) {
		array_for_each(request, requests) {
			if (string_equal(arg, request->name)) {
				set_request(settings, arg);
				return 0;
			}
		}
		if (settings->targets.count && !settings->request && state->next == state->argc &&
		    (*arg < '0' || *arg > '9'))
			OPTIONS_CHOOSE("the request", arg, requests);
		vector_push(&settings->targets, arg);
	} else {
		return ARGP_ERR_UNKNOWN;
	}
	return 0;
}

static const struct argp argp = {
	.options = options,
	.parser = parse_option,
	.args_doc = "[PID|NAME...] [on|off|dump|zero]",
	.doc = "Steer a running `sonde calls` or `sonde branches`, named by its target. With no target "
	       "it acts on all your own runs, and with no request it lists runs.\v"
	       "  on, off  Follow the target, or let it run at native speed\n"
	       "  zero     Drop what has been gathered\n"
	       "  dump     Write that to the next numbered file, such as sonde.data.1, and zero\n\n"
	       "Example:\n"
	       "  sonde calls --instr-atstart=no -- ./server &\n"
	       "  sonde control server on",
};

// A dump can take long, but a sonde that is suspended would never answer.
static struct error *await_reply(int fd, pid_t sonde)
{
	while (poll(&(struct pollfd){ fd, POLLIN }, 1, 100) == 0) {
		if (proc_state(sonde) == 'T')
			return error_create(EAGAIN, "resume it first, as with fg",
					    "sonde (pid %d) is suspended", sonde);
	}
	return NULL;
}

// Leaves the reply, without its first word, in `text`.
static struct error *ask(pid_t sonde, const char *request, char text[CONTROL_MESSAGE_SIZE])
{
	struct control_address address = control_address_of(sonde);
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	int result = connect(fd, (struct sockaddr *)&address.socket, address.size);
	if (result < 0 && errno == EAGAIN)
		return error_create(EAGAIN, "resume it if it is suspended, or try again",
				    "sonde (pid %d) has too many requests waiting", sonde);
	if (result < 0 || control_peer(fd).pid != sonde)
		return error_create(ESRCH, NULL, "its run has ended");
	send(fd, request, strlen(request), MSG_NOSIGNAL);
	TRY(await_reply(fd, sonde));
	// A refusal does not wait for the request, and the kernel reports that first.
	ssize_t size = recv(fd, text, CONTROL_MESSAGE_SIZE - 1, 0);
	if (size < 0 && errno == ECONNRESET)
		size = recv(fd, text, CONTROL_MESSAGE_SIZE - 1, 0);
	if (size < 3)
		return error_create(ESRCH, NULL, "its run has ended");
	text[size] = '\0';
	if (!starts_with(text, "ok "))
		return error_create(EPERM, NULL, "%s", text + 3);
	memmove(text, text + 3, size - 2);
	return NULL;
}

static void print_line(const char *before, const char *text)
{
	AUTO_BUFFER struct buffer line = { 0 };
	escape_text(&line, text);
	printf("%s%s\n", before, buffer_text(&line));
}

static bool changes_run(const char *request)
{
	return request && !string_equal(request, "status");
}

// A reply to "status" has the first target's id, its state and its command.
static struct error *visit(const struct control_choice *choice, const char *request, size_t *visits)
{
	char text[CONTROL_MESSAGE_SIZE] = "", *rest;
	TRY(ask(choice->sonde, "status", text));
	++*visits;
	long target = strtol(text, &rest, 10);
	AUTO_FREE char *heading =
		xasprintf("PID %ld:", choice->named.count ? choice->named.items[0] : target);
	bool is_on = starts_with(rest, " on ");
	print_line(heading, strchrnul(rest + !!*rest, ' '));
	if (!changes_run(request)) {
		if (request || !is_on)
			print_line("  ", is_on ? "on" : "off");
		return NULL;
	}
	fflush(stdout);
	AUTO_BUFFER struct buffer message = { 0 };
	buffer_puts(&message, request);
	for (size_t i = 0; string_equal(request, "kill") && i < choice->named.count; i++)
		buffer_printf(&message, " %d", choice->named.items[i]);
	TRY(ask(choice->sonde, buffer_text(&message), text));
	if (*text)
		print_line("  wrote ", text);
	print_line("  ", "OK.");
	return NULL;
}

static int visit_named(const struct settings *settings)
{
	AUTO(control_choices_free) struct control_choices choices = { 0 };
	int status = EXIT_SUCCESS;
	size_t visits = 0;
	vector_for_each(word, &settings->targets)
		status |= cli_finish(
			control_choose_named(&choices, *word, !changes_run(settings->request)));
	vector_for_each(choice, &choices)
		status |= cli_finish(visit(choice, settings->request, &visits));
	return status;
}

// Root's listing has everyone's runs, since it takes an id to reach one of another user's. A run
// that has just ended is no failure.
static int visit_all(const char *request)
{
	AUTO(control_choices_free) struct control_choices choices = { 0 };
	control_choose_all(&choices, !request && !geteuid());
	int status = EXIT_SUCCESS;
	size_t visits = 0;
	vector_for_each(choice, &choices) {
		size_t before = visits;
		AUTO(error_cleanup) struct error *err = visit(choice, request, &visits);
		if (err && (visits > before || err->code == EAGAIN))
			status |= cli_finish(TAKE(err));
	}
	if (visits || status)
		return status;
	if (request)
		return cli_finish(error_create(ESRCH,
					       "start one with `sonde calls` or `sonde branches`",
					       "you have no run to control"));
	puts("No active runs.");
	return EXIT_SUCCESS;
}

int command_control(int argc, char **argv)
{
	struct settings settings = { 0 };
	options_parse(&argp, argc, argv, &settings);
	int status = settings.targets.count ? visit_named(&settings) : visit_all(settings.request);
	vector_free(&settings.targets);
	return status;
}
