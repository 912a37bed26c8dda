#include "compat/events/counting.h"

#include "compat/tool.h"

static struct error *add(struct op_counting *counting, const struct op_spec *spec)
{
	struct op_cpu cpu = op_cpu_here();
	TRY(op_spec_add_native(spec, &cpu, &counting->native.events));
	counting->specs[counting->native.events.count - 1] = *spec;
	return NULL;
}

// The kernel's clocks count both modes, whatever they are told, so one serves for all.
static struct error *add_clock(struct op_counting *counting, bool covers_cpus)
{
	struct op_spec clock = { op_event_find(OP_TIMER), .kernel = true, .user = true };
	AUTO(error_cleanup) struct error *err = add(counting, &clock);
	if (!err)
		tool_say("TIMER counts nanoseconds %s.",
			 covers_cpus ? "on each CPU, busy or idle" :
				       "of CPU time, in the kernel and in user mode");
	return err && err->code != EEXIST ? TAKE(err) : NULL;
}

static struct error *add_event(struct op_counting *counting, const struct op_spec *spec,
			       bool covers_cpus)
{
	const struct op_event *event = spec->event;
	AUTO(error_cleanup)
	struct error *no_cycles =
		event->kind == OP_EVENT_CYCLES ? op_event_probe(event, false) : NULL;
	if (no_cycles)
		tool_say("Using TIMER in place of cycles: %s.", no_cycles->cause);
	if (no_cycles || event->kind == OP_EVENT_TIMER)
		return add_clock(counting, covers_cpus);
	return add(counting, spec);
}

struct error *op_counting_init(struct op_counting *counting, const struct op_setup *asked,
			       bool covers_cpus)
{
	struct op_spec specs[OP_MOST_EVENTS];
	size_t count;
	TRY(op_specs_parse(asked, OP_WITHOUT_COUNT, specs, &count));
	for (size_t i = 0; i < count; i++)
		TRY(add_event(counting, &specs[i], covers_cpus));
	return NULL;
}
