// sonde control: steers a running `sonde calls` or `sonde branches`.
#include "base/escape.h"
#include "base/file.h"
#include "cli/cli.h"
#include "cli/control_socket.h"
#include "cli/options.h"
#include "target/proc.h"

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
	{ "kill", 'k', NULL, 0, "Kill the target" },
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
	       "it acts on all runs, and with no request it lists them.\v"
	       "  on, off  Follow the target, or let it run at native speed\n"
	       "  zero     Drop what has been gathered\n"
	       "  dump     Write that to the next numbered file, such as sonde.data.1, and zero\n\n"
	       "Example:\n"
	       "  sonde calls --instr-atstart=no -- ./server &\n"
	       "  sonde control server on",
};

// Leaves the reply, without its first word, in `text`.
static struct error *ask(pid_t sonde, const char *request, char text[CONTROL_MESSAGE_SIZE])
{
	struct control_address address = control_address_of(sonde);
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	if (connect(fd, (struct sockaddr *)&address.socket, address.size) < 0 ||
	    control_peer(fd).pid != sonde)
		return error_create(ESRCH, NULL, "its run has ended");
	send(fd, request, strlen(request), MSG_NOSIGNAL);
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

static struct id_list find_runs(void)
{
	struct id_list runs = { 0 };
	AUTO_BUFFER struct buffer sockets = { 0 };
	struct control_address address = control_address_of(0);
	char *prefix = address.socket.sun_path;
	prefix[0] = '@';
	prefix[strlen(prefix) - 1] = '\0';
	file_read(&sockets, "/proc/net/unix");
	for (char *at = strstr(buffer_text(&sockets), prefix); at; at = strstr(at, prefix)) {
		pid_t sonde = (pid_t)strtol(at + strlen(prefix), &at, 10);
		bool is_new = true;
		vector_for_each(known, &runs)
			is_new &= *known != sonde;
		if (is_new)
			vector_push(&runs, sonde);
	}
	return runs;
}

// A number may be that of any process in the run, or of its sonde.
static bool is_named(const char *word, pid_t sonde, pid_t target)
{
	char *end;
	long number = strtol(word, &end, 10);
	struct proc_status status;
	if (*end)
		return target && proc_read_status(target, &status) &&
		       strncmp(base_name(word), status.comm, COMM_SIZE - 1) == 0;
	return number > 0 && (number == sonde ||
			      (proc_read_status((pid_t)number, &status) && status.tracer == sonde));
}

static void print_line(const char *before, const char *text)
{
	AUTO_BUFFER struct buffer line = { 0 };
	escape_text(&line, text);
	printf("%s%s\n", before, buffer_text(&line));
}

// Returns whether the run was among those named.
static bool visit(const struct settings *settings, pid_t sonde, int *status)
{
	char text[CONTROL_MESSAGE_SIZE] = "", *rest;
	AUTO(error_cleanup) struct error *err = ask(sonde, "status", text);
	pid_t target = (pid_t)strtol(text, &rest, 10);
	bool is_chosen = !settings->targets.count && !err;
	vector_for_each(word, &settings->targets)
		is_chosen |= is_named(*word, sonde, target);
	if (!is_chosen)
		return false;
	if (!err) {
		bool is_on = starts_with(rest, " on ");
		AUTO_FREE char *heading = xasprintf("PID %d: ", target);
		print_line(heading, strchrnul(rest + !!*rest, ' ') + (strlen(rest) > 4));
		if (!settings->request || string_equal(settings->request, "status")) {
			if (settings->request || !is_on)
				print_line("  ", is_on ? "on" : "off");
			return true;
		}
		err = ask(sonde, settings->request, text);
	}
	if (!err && *text)
		print_line("  wrote ", text);
	if (!err)
		print_line("  ", "OK.");
	fflush(stdout);
	*status |= cli_finish(TAKE(err));
	return true;
}

int command_control(int argc, char **argv)
{
	struct settings settings = { 0 };
	options_parse(&argp, argc, argv, &settings);
	AUTO(id_list_free) struct id_list runs = find_runs();
	int status = EXIT_SUCCESS;
	bool found = false;
	vector_for_each(sonde, &runs)
		found |= visit(&settings, *sonde, &status);

	if (!found && settings.targets.count)
		status = cli_finish(
			error_create(ESRCH, "`sonde control` lists the runs",
				     "%s is not running under `sonde calls` or `sonde branches`",
				     settings.targets.items[0]));
	else if (!found && settings.request)
		status = cli_finish(error_create(ESRCH,
						 "start one with `sonde calls` or `sonde branches`",
						 "there is no run to control"));
	else if (!found)
		puts("No active runs.");
	vector_free(&settings.targets);
	return status;
}
