#include "compat/events/measuring.h"

#include <signal.h>
#include <stdio.h>

#define ONE_TARGET "give one thing to measure: a command, or an option such as -p PID"

void op_add_events(struct op_setup *setup, char *list)
{
	for (const char *spec; (spec = strsep(&list, ","));) {
		if (!*spec)
			options_fail("--events has an empty event");
		if (setup->event_count == OP_MOST_EVENTS)
			options_fail("--events takes at most %d events", OP_MOST_EVENTS);
		setup->events[setup->event_count++] = spec;
	}
}

void op_choose_scope(struct run *run, enum scope_kind kind)
{
	if (run->scope.kind != SCOPE_COMMAND)
		options_fail(ONE_TARGET);
	run->scope.kind = kind;
}

void op_choose_command(struct run *run, struct argp_state *state)
{
	op_choose_scope(run, SCOPE_COMMAND);
	run->command = options_take_command(state);
}

void op_prepare_run(const struct run *run)
{
	if (!run->command && run->scope.kind == SCOPE_COMMAND)
		options_fail(ONE_TARGET);
	// A script's shell has its background jobs ignore the very signal that is meant to end us.
	signal(SIGINT, SIG_DFL);
}

void op_begin_remarks(const char *tool)
{
	static char prefix[32];
	snprintf(prefix, sizeof(prefix), "%s: ", tool);
	cli_set_prefix(prefix);
}
