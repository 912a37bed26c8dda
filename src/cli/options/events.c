#include "cli/options/events.h"

#include "cli/options/options.h"
#include "perfabi/branch_filter.h"

void event_options_add(struct event_specs *events, const char *list)
{
	struct pmus pmus = pmus_read(PMU_FOLDER);
	struct error *err = event_specs_add(events, &pmus, list);
	pmus_free(&pmus);
	options_fail_on(err);
}

bool event_options_allow_timer(const struct sampling_setup *setup)
{
	vector_for_each(spec, &setup->events) {
		if ((!event_spec_is_cycles(spec) && !event_spec_is_timer(spec)) ||
		    spec->exclude_user || spec->exclude_kernel || spec->period ||
		    spec->frequency_hz)
			return false;
	}
	return !setup->period && !setup->branch_filter;
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct sampling_setup *setup = state->input;
	switch (key) {
	case 'e':
		event_options_add(&setup->events, arg);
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
		if (setup->wall && (setup->events.count || setup->period || setup->branch_filter))
			options_fail("--wall samples by the timer alone: drop %s",
				     setup->branch_filter ? "-b and -j" : "-e and -c");
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp sampling_event_argp = {
	.options =
		(const struct argp_option[]){
			{ "event", 'e', "EVENT,...", 0,
			  "Sample these, as `sonde events` lists them (cycles, or else the timer)" },
			{ "count", 'c', "N", 0, "Sample every Nth event, in place of -F" },
			{ "branch-any", 'b', NULL, 0, "Add the CPU's record of its last branches" },
			{ "branch-filter", 'j', "FILTER", 0,
			  "As -b, for some of them: any_call,u or cond,k" },
			{ 0 },
		},
	.parser = parse_option,
};
