#include "cli/options/sampling.h"

#include "cli/options/options.h"
#include "perfabi/branch_filter.h"

enum {
	ENGINE = 0x3000,
	WALL,
};

void options_choose_engine(struct run_mode *mode, const char *text)
{
	VECTOR(const char *) names = { 0 };
	vector_push(&names, "auto");
	for (const struct engine_row *row = mode->ops->engines; row->name; row++)
		vector_push(&names, row->name);
	bool is_auto = !options_choose("--engine", text, names.items, names.count, sizeof(char *));
	mode->requested = is_auto ? NULL : text;
	vector_free(&names);
}

void options_add_events(struct event_specs *events, const char *list)
{
	struct pmus pmus = pmus_read(PMU_FOLDER);
	struct error *err = event_specs_add(events, &pmus, list);
	pmus_free(&pmus);
	options_fail_on(err);
}

static void check(const struct sampling_mode *sampling)
{
	const struct sampling_setup *setup = &sampling->setup;
	if (setup->wall && (setup->events.count || setup->period || setup->branch_filter))
		options_fail("--wall samples by the timer alone: drop %s",
			     setup->branch_filter ? "-b and -j" : "-e and -c");
	const char *unsupported = run_mode_unsupported(&sampling->mode, &(struct scope){ 0 });
	if (unsupported)
		options_fail("the %s engine has only a timer: drop %s", sampling->mode.requested,
			     unsupported);
	if (setup->period && setup->frequency_hz)
		options_fail("-c and -F cannot be combined");
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct sampling_mode *sampling = state->input;
	struct sampling_setup *setup = &sampling->setup;
	switch (key) {
	case ARGP_KEY_INIT:
		sampling->mode.ops = &sampling_ops;
		return 0;
	case 'F':
		setup->frequency_hz = options_number("-F", arg, 1, SAMPLING_MOST_HZ);
		return 0;
	case WALL:
		setup->wall = true;
		return 0;
	case ENGINE:
		options_choose_engine(&sampling->mode, arg);
		return 0;
	case 'e':
		options_add_events(&setup->events, arg);
		return 0;
	case 'c':
		setup->period = options_number("-c", arg, 1, INT64_MAX);
		return 0;
	case 'b':
	case 'j':
		options_fail_on(
			branch_filter_parse(key == 'j' ? arg : "any", &setup->branch_filter));
		return 0;
	case ARGP_KEY_END:
		check(sampling);
		setup->frequency_hz = setup->frequency_hz ?: SAMPLING_USUAL_HZ;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp_option options[] = {
	{ "freq", 'F', "HZ", 0, "Samples for each second of CPU time (999)" },
	{ "wall", WALL, NULL, 0, "Sample where threads wait, as well as where they run" },
	{ "engine", ENGINE, "NAME", 0, "perf or ptrace; by default, the first that works" },
	{ "event", 'e', "EVENT,...", 0,
	  "Sample these, as `sonde events` lists them (cycles, or else the timer)" },
	{ "count", 'c', "N", 0, "Sample every Nth event, in place of -F" },
	{ "branch-any", 'b', NULL, 0, "Add the CPU's record of its last branches" },
	{ "branch-filter", 'j', "FILTER", 0, "As -b, for some of them: any_call,u or cond,k" },
	{ 0 },
};

const struct argp sampling_argp = { .options = options, .parser = parse_option };
