#include "cli/options/sampling.h"

#include "cli/options/events.h"
#include "cli/options/options.h"
#include "engine/perf/event.h"
#include "engine/perf/sampler.h"
#include "engine/ptrace/timer.h"

#define DEFAULT_FREQUENCY_HZ 999

enum {
	ENGINE = 0x3000,
	WALL,
};

static const struct {
	const char *name;
	struct error *(*create)(const struct sampling_setup *setup, struct engine **ret);
} engines[] = {
	[SAMPLING_AUTO] = { "auto" },
	[SAMPLING_PERF] = { "perf", sampler_create },
	[SAMPLING_PTRACE] = { "ptrace", ptrace_timer_create },
};

static void settle(struct sampling *sampling)
{
	struct sampling_setup *setup = &sampling->setup;
	if (sampling->engine == SAMPLING_PTRACE && !event_options_allow_timer(setup))
		options_fail("the ptrace engine has only a timer: drop %s",
			     setup->branch_filter ? "-b and -j" : "-e and -c");
	if (setup->period && setup->frequency_hz)
		options_fail("-c and -F cannot be combined");
	setup->frequency_hz = setup->frequency_hz ?: DEFAULT_FREQUENCY_HZ;
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct sampling *sampling = state->input;
	switch (key) {
	case ARGP_KEY_INIT:
		state->child_inputs[0] = &sampling->setup;
		return 0;
	case 'F':
		sampling->setup.frequency_hz = options_number("-F", arg, 1, SAMPLING_MOST_HZ);
		return 0;
	case WALL:
		sampling->setup.wall = true;
		return 0;
	case ENGINE:
		sampling->engine = OPTIONS_CHOOSE("--engine", arg, engines);
		return 0;
	case ARGP_KEY_END:
		settle(sampling);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp sampling_argp = {
	.options =
		(const struct argp_option[]){
			{ "freq", 'F', "HZ", 0, "Samples for each second of CPU time (999)" },
			{ "wall", WALL, NULL, 0,
			  "Sample where threads wait, as well as where they run" },
			{ "engine", ENGINE, "NAME", 0,
			  "perf or ptrace; by default, the first that works" },
			{ 0 },
		},
	.parser = parse_option,
	.children = (const struct argp_child[]){ { &sampling_event_argp }, { 0 } },
};

static struct error *start_engine(struct sampling *sampling, struct run *run,
				  enum sampling_engine engine)
{
	run_begin_capture(run, engines[engine].name);
	sampling->setup.recorder = run->recorder;
	sampling->started = engine;
	return engines[engine].create(&sampling->setup, &run->engine);
}

struct error *sampling_start(struct sampling *sampling, struct run *run, const struct scope *scope)
{
	struct sampling_setup *setup = &sampling->setup;
	setup->scope = scope;
	// Nobody expects a profile of the machine to touch each of its processes.
	setup->never_stops = scope->kind == SCOPE_MACHINE;
	struct error *err = start_engine(sampling, run, sampling->engine ?: SAMPLING_PERF);
	if (!err || !event_error_is_general(err) || sampling->engine ||
	    scope->kind >= SCOPE_CGROUP || !event_options_allow_timer(setup))
		return err;

	AUTO(error_cleanup) struct error *denial = err;
	AUTO(error_cleanup) struct error *second = start_engine(sampling, run, SAMPLING_PTRACE);
	if (second && string_equal(second->cause, denial->cause))
		return TAKE(second);
	if (second)
		return error_create(second->code, second->remedy, "cannot sample: %s, and %s",
				    denial->cause, second->cause);
	notes_add(&run->recorder->notes, "using the ptrace timer: %s", denial->cause);
	return NULL;
}

struct error *sampling_resume(struct sampling *sampling, const struct scope *scope,
			      struct engine **ret)
{
	sampling->setup.scope = scope;
	return engines[sampling->started].create(&sampling->setup, ret);
}
