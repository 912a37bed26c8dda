// sonde control: steers a running `sonde calls` or `sonde branches`.
#include "base/escape.h"
#include "cli/cli.h"
#include "cli/options/options.h"
#include "run/control/client.h"

static const char *const requests[] = { "off", "on", "dump", "zero", "kill", "status" };
static const char *const states[] = { "off", "on" };

struct control_options {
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

static void set_request(struct control_options *settings, const char *name)
{
	if (settings->request)
		options_fail("%s and %s cannot be combined", settings->request, name);
	settings->request = name;
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct control_options *settings = state->input;
	if (key == 'i') {
		set_request(settings, states[OPTIONS_CHOOSE("-i", arg, states)]);
	} else if (key == 'd' || key == 'z' || key == 'k' || key == 's') {
		set_request(settings, key == 'd' ? "dump" :
				      key == 'z' ? "zero" :
				      key == 'k' ? "kill" :
						   "status");
	} else if (key == ARGP_KEY_ARG) {
		array_for_each(request, requests) {
			if (string_equal(arg, *request)) {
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

static struct error *visit(const struct control_choice *choice, const char *request, size_t *visits)
{
	struct control_status status;
	TRY(control_get_status(choice, &status));
	++*visits;
	printf("PID %d:", status.target);
	print_line("", status.command);
	free(status.command);
	if (!changes_run(request)) {
		if (request || !status.is_on)
			print_line("  ", status.is_on ? "on" : "off");
		return NULL;
	}
	fflush(stdout);
	AUTO_FREE char *path = NULL;
	TRY(control_change(choice, request, &path));
	if (*path)
		print_line("  wrote ", path);
	print_line("  ", "OK.");
	return NULL;
}

static int visit_named(const struct control_options *settings)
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

// Root's listing shows everyone's runs, since root needs an id to control another user's run. A run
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
	struct control_options settings = { 0 };
	options_parse(&argp, argc, argv, &settings);
	int status = settings.targets.count ? visit_named(&settings) : visit_all(settings.request);
	vector_free(&settings.targets);
	return status;
}
