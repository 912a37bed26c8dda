// sonde events: lists events, and tries each.
#include "run/doctor/events.h"

#include "cli/options/options.h"
#include "cli/options/reading.h"
#include "view/doctor/event_list.h"

struct events_command {
	const char *pattern;
	bool only_working;
	struct event_list list;
	size_t matches;
};

static void set_pattern(struct option_call *call)
{
	struct events_command *events = call->input;
	if (events->pattern)
		options_fail("events takes one pattern; quote it if it has a *");
	events->pattern = call->text;
}

#define OPT_INPUT struct events_command
static const struct option_row rows[] = {
	OPT_TEXT_OR_JSON('f', list.is_json),
	{ "working", 'w', NULL, "Only the events that work here", OPT_FLAG(only_working) },
};

static const struct option_set option_set = {
	OPT_ROWS(rows),
	.operands.handle = set_pattern,
	.args_doc = "[PATTERN]",
	.doc = "List the events for -e, and try whether each works here.\n"
	       "PATTERN is part of a name, a glob, or a kind: hardware, software, cache, pmu, vendor."
	       "\vExamples:\n"
	       "  sonde events --working\n"
	       "  sonde events branch",
};

static bool list_event(void *context, const struct event_finding *finding)
{
	struct events_command *events = context;
	events->matches++;
	if (finding->counts || !events->only_working)
		event_list_add(&events->list, finding);
	return output_drain(&events->list.out);
}

static struct error *list_events(struct events_command *events)
{
	AUTO(error_cleanup)
	struct error *denial = doctor_try_events(events->pattern, list_event, events);
	if (events->matches)
		event_list_end(&events->list);
	TRY(output_flush(&events->list.out));
	if (!events->matches)
		return error_create(ENOENT, "`sonde events` lists them all",
				    "no event matches '%s'", events->pattern);
	if (denial)
		cli_warn(denial);
	return NULL;
}

int command_events(int argc, char **argv)
{
	struct events_command events = { 0 };
	options_parse(&option_set, argc, argv, &events);
	events.list.out = reading_stdout();
	events.list.screen = reading_screen(STDOUT_FILENO, NULL);
	if (!isatty(STDOUT_FILENO))
		events.list.screen.width = SIZE_MAX;
	return cli_finish(list_events(&events));
}
