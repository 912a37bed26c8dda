#include "compat/events/sampling.h"

#include <inttypes.h>

#include "engine/perf/probe.h"

// With call graphs, OProfile refused a count below this many times the minimum.
#define CALLGRAPH_FACTOR 15

#define SAY(sampling, ...) vector_push(&(sampling)->lines, xasprintf(__VA_ARGS__))

uint32_t op_timer_hz(const struct op_spec *spec, const struct op_cpu *cpu)
{
	if (spec->event->kind == OP_EVENT_TIMER)
		return spec->count ?: OP_TIMER_HZ;
	double hz = cpu->mhz * 1e6 / (double)spec->count;
	return !cpu->mhz || hz > OP_TIMER_HZ ? OP_TIMER_HZ : MAX((uint32_t)(hz + 0.5), 1);
}

static struct error *add(struct op_sampling *sampling, const struct op_spec *spec,
			 struct sampling_setup *native)
{
	TRY(op_spec_add_native(spec, &sampling->cpu, &native->events));
	sampling->stored.events[sampling->stored.event_count++] = op_spec_format(spec);
	return NULL;
}

static struct error *add_timer(struct op_sampling *sampling, const struct op_spec *asked,
			       const struct error *no_cycles, struct sampling_setup *native)
{
	struct op_spec timer = { op_event_find(OP_TIMER), .kernel = asked->kernel,
				 .user = asked->user };
	AUTO(error_cleanup) struct error *err = add(sampling, &timer, native);
	if (err && err->code == EEXIST && (no_cycles || sampling->timer_stands_in))
		return error_create(EEXIST, "ask for only one of them",
				    "%s Cycles cannot be counted here, so they are TIMER too",
				    err->cause);
	if (err)
		return TAKE(err);
	sampling->timer_stands_in |= no_cycles != NULL;
	uint32_t hz = op_timer_hz(asked, &sampling->cpu);
	// The ptrace timer can take over only from an event without a rate of its own.
	if (sampling->timer_hz)
		vector_last(&native->events)->frequency_hz = hz;
	else
		native->frequency_hz = sampling->timer_hz = hz;
	if (no_cycles)
		SAY(sampling, "Using timer interrupt at %u Hz in place of %s: %s.", hz,
		    asked->event->name, no_cycles->cause);
	else
		SAY(sampling, "Using timer interrupt at %u Hz.", hz);
	return NULL;
}

static struct error *add_counter(struct op_sampling *sampling, const struct op_spec *spec,
				 struct sampling_setup *native)
{
	const struct op_event *event = spec->event;
	TRY(add(sampling, spec, native));
	vector_last(&native->events)->period = spec->count;
	TRY(op_native_probe(event, vector_last(&native->events), true));
	uint32_t least = event->min_count * CALLGRAPH_FACTOR;
	if (sampling->stored.callgraph && event->kind != OP_EVENT_SOFTWARE && spec->count < least)
		SAY(sampling,
		    "Warning: count %" PRIu64 " for event %s is low for call graphs, and samples "
		    "may be lost; %u or more is safer.",
		    spec->count, event->name, least);
	return NULL;
}

static struct error *add_event(struct op_sampling *sampling, const struct op_spec *spec,
			       struct sampling_setup *native)
{
	AUTO(error_cleanup)
	struct error *no_cycles = spec->event->kind == OP_EVENT_CYCLES ? probe_cycles() : NULL;
	if (no_cycles || spec->event->kind == OP_EVENT_TIMER)
		return add_timer(sampling, spec, no_cycles, native);
	return add_counter(sampling, spec, native);
}

struct error *op_sampling_init(struct op_sampling *sampling, const struct op_setup *asked,
			       struct sampling_setup *native)
{
	*sampling = (struct op_sampling){ .stored = *asked, .cpu = op_cpu_here() };
	sampling->stored.event_count = 0;
	native->frequency_hz = OP_TIMER_HZ;
	if (!asked->event_count)
		SAY(sampling, "Using default event: " OP_DEFAULT_EVENT);

	struct op_spec specs[OP_MOST_EVENTS];
	size_t count;
	TRY(op_specs_parse(asked, OP_WITH_COUNT, specs, &count));
	for (size_t i = 0; i < count; i++)
		TRY(add_event(sampling, &specs[i], native));
	op_setup_write(&sampling->stored, &sampling->settings);
	op_cpu_write(&sampling->cpu, &sampling->settings);
	return NULL;
}

void op_sampling_deinit(struct op_sampling *sampling)
{
	while (sampling->stored.event_count)
		free((char *)sampling->stored.events[--sampling->stored.event_count]);
	vector_for_each(line, &sampling->lines)
		free(*line);
	vector_free(&sampling->lines);
	settings_free(&sampling->settings);
}
