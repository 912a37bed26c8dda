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

static void set_request(struct control_options *settings, const char *name)
{
	if (settings->request)
		options_fail("%s and %s cannot be combined", settings->request, name);
	settings->request = name;
}

static void switch_state(struct option_call *call)
{
	set_request(call->input, states[OPTIONS_CHOOSE("-i", call->text, states)]);
}

static void request_by_name(struct option_call *call)
{
	set_request(call->input, call->row->name);
}

static void request_status(struct option_call *call)
{
	set_request(call->input, "status");
}

static void take_operand(struct option_call *call)
{
	struct control_options *settings = call->input;
	const char *word = call->text;
	array_for_each(request, requests) {
		if (string_equal(word, *request))
			return set_request(settings, word);
	}
	bool is_last = call->state->next == call->state->argc;
	if (settings->targets.count && !settings->request && is_last &&
	    (*word < '0' || *word > '9'))
		OPTIONS_CHOOSE("the request", word, requests);
	vector_push(&settings->targets, word);
}

static const struct option_row rows[] = {
	{ "instr", 'i', "on|off", "The same as on or off", switch_state },
	{ "dump", 'd', "TEXT", "The same as dump", request_by_name, .flags = OPTION_ARG_OPTIONAL },
	{ "zero", 'z', NULL, "The same as zero", request_by_name },
	{ "kill", 'k', NULL, "Kill the processes that are named", request_by_name },
	{ "stat", 's', NULL, "Say whether it is on", request_status },
};

static const struct option_set option_set = {
	OPT_ROWS(rows),
	.operands.handle = take_operand,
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
	options_parse(&option_set, argc, argv, &settings);
	int status = settings.targets.count ? visit_named(&settings) : visit_all(settings.request);
	vector_free(&settings.targets);
	return status;
}
