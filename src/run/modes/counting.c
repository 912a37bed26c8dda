#include "run/modes/counting.h"

// Where perf events are denied, the engine itself falls back to getrusage(2).
static const struct engine_row engines[] = { { "perf", .needs = NEEDS(TIMER) }, { 0 } };

static struct error *start(struct run_mode *mode, struct recording *recording)
{
	struct counting_mode *counting = (struct counting_mode *)mode;
	recording_begin(recording, mode->chosen->name);
	return counter_create(recording->scope, &counting->events, &counting->counts,
			      &recording->engine);
}

const struct run_mode_ops counting_ops = { engines, start, .reports_no_tasks = true };

void counting_mode_deinit(struct counting_mode *counting)
{
	counter_results_deinit(&counting->counts);
	event_specs_free(&counting->events);
}
