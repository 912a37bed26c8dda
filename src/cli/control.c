// sonde control: steers a running `sonde calls` or `sonde branches`.
#include <dirent.h>
#include <poll.h>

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

static bool holds(const struct id_list *list, pid_t id)
{
	vector_for_each(item, list) {
		if (*item == id)
			return true;
	}
	return false;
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
		if (!holds(&runs, sonde))
			vector_push(&runs, sonde);
	}
	return runs;
}

static bool choose(const struct id_list *runs, pid_t sonde, struct id_list *chosen)
{
	if (holds(runs, sonde) && !holds(chosen, sonde))
		vector_push(chosen, sonde);
	return holds(runs, sonde);
}

// A word names any process in a run, or its sonde by number. /proc tells which, so that no other
// run is disturbed. Returns whether it names one.
static bool choose_named(const struct id_list *runs, const char *word, struct id_list *chosen)
{
	char *end;
	long number = strtol(word, &end, 10);
	struct proc_status status;
	if (!*end && number > 0 && number <= INT32_MAX)
		return choose(runs, (pid_t)number, chosen) ||
		       (proc_read_status((pid_t)number, &status) &&
			choose(runs, status.tracer, chosen));
	bool found = false;
	DIR *folder = opendir("/proc");
	for (const struct dirent *entry; folder && (entry = readdir(folder));) {
		pid_t pid = (pid_t)strtol(entry->d_name, NULL, 10);
		if (pid > 0 && proc_read_status(pid, &status) &&
		    strncmp(base_name(word), status.comm, COMM_SIZE - 1) == 0)
			found |= choose(runs, status.tracer, chosen);
	}
	if (folder)
		closedir(folder);
	return found;
}

static void print_line(const char *before, const char *text)
{
	AUTO_BUFFER struct buffer line = { 0 };
	escape_text(&line, text);
	printf("%s%s\n", before, buffer_text(&line));
}

// A reply to "status" has the target's id, its state and its command.
static struct error *visit(pid_t sonde, const char *request, size_t *visits)
{
	char text[CONTROL_MESSAGE_SIZE] = "", *rest;
	TRY(ask(sonde, "status", text));
	++*visits;
	AUTO_FREE char *heading = xasprintf("PID %ld:", strtol(text, &rest, 10));
	bool is_on = starts_with(rest, " on ");
	print_line(heading, strchrnul(rest + !!*rest, ' '));
	if (!request || string_equal(request, "status")) {
		if (request || !is_on)
			print_line("  ", is_on ? "on" : "off");
		return NULL;
	}
	fflush(stdout);
	TRY(ask(sonde, request, text));
	if (*text)
		print_line("  wrote ", text);
	print_line("  ", "OK.");
	return NULL;
}

static int visit_named(const struct settings *settings, const struct id_list *runs)
{
	AUTO(id_list_free) struct id_list chosen = { 0 };
	int status = EXIT_SUCCESS;
	size_t visits = 0;
	vector_for_each(word, &settings->targets) {
		if (!choose_named(runs, *word, &chosen))
			status |= cli_finish(error_create(
				ESRCH, "`sonde control` lists the runs",
				"%s is not running under `sonde calls` or `sonde branches`",
				*word));
	}
	vector_for_each(sonde, &chosen)
		status |= cli_finish(visit(*sonde, settings->request, &visits));
	return status;
}

// Other users' runs, and those that have just ended, are no failure.
static int visit_all(const char *request, const struct id_list *runs)
{
	int status = EXIT_SUCCESS;
	size_t visits = 0;
	vector_for_each(sonde, runs) {
		size_t before = visits;
		AUTO(error_cleanup) struct error *err = visit(*sonde, request, &visits);
		if (err && (visits > before || err->code == EAGAIN))
			status |= cli_finish(TAKE(err));
	}
	if (visits || status)
		return status;
	if (request)
		return cli_finish(error_create(ESRCH,
					       "start one with `sonde calls` or `sonde branches`",
					       "there is no run to control"));
	puts("No active runs.");
	return EXIT_SUCCESS;
}

int command_control(int argc, char **argv)
{
	struct settings settings = { 0 };
	options_parse(&argp, argc, argv, &settings);
	AUTO(id_list_free) struct id_list runs = find_runs();
	int status = settings.targets.count ? visit_named(&settings, &runs) :
					      visit_all(settings.request, &runs);
	vector_free(&settings.targets);
	return status;
}
