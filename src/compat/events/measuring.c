#include "compat/events/measuring.h"

#include <signal.h>
#include <stdio.h>

#include "cli/options/scope.h"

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

void op_choose_scope(struct option_call *call)
{
	struct scope *scope = &((struct run *)call->input)->scope;
	if (scope->kind != SCOPE_COMMAND)
		options_fail(ONE_TARGET);
	scope->kind = call->row->tag;
	if (scope->kind == SCOPE_PROCESSES || scope->kind == SCOPE_THREADS)
		scope_parse_ids(&scope->ids, call->option, call->text);
	else if (scope->kind == SCOPE_MACHINE && call->text)
		scope_parse_cpus(&scope->cpus, call->text);
	scope->no_inherit = scope->kind == SCOPE_THREADS;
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
