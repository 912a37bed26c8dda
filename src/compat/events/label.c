#include "compat/events/label.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/escape.h"
#include "perfabi/generic.h"

#define SET(array, ...) snprintf(array, sizeof(array), __VA_ARGS__)

static bool is_clock(const struct capture_event *event)
{
	return !event->hardware && string_equal(event->unit, "nanoseconds");
}

static void name_by_table(struct op_label *label, const struct op_event *event)
{
	SET(label->name, "%s", event->name);
	label->description = event->description;
	label->is_timer = event->kind == OP_EVENT_TIMER;
}

static void name_by_spec(struct op_label *label, const struct op_spec *spec,
			 const struct capture_event *event)
{
	name_by_table(label, spec->event);
	label->count = spec->count;
	label->mask = spec->mask;
	if (spec->event->masks) // what it meant depends on the CPU that recorded
		SET(label->mask_description, "counted as %s", event->name);
}

static void name_by_capture(struct op_label *label, const struct capture_event *event)
{
	AUTO_FREE char *stem = xstrndup(event->name, strcspn(event->name, ":/"));
	struct generic_event generic = { 0 };
	generic_event_find(stem, &generic);
	if (is_clock(event)) {
		name_by_table(label, op_event_find(OP_TIMER));
	} else if (generic.name && string_equal(generic.name, op_events[0].native)) {
		name_by_table(label, &op_events[0]);
	} else {
		SET(label->name, "%s", event->name);
		label->description = generic.description ?: "No description";
	}
}

struct op_label op_label_of(const char *spec, const struct capture_event *event)
{
	struct op_label label = {
		.mask_description = "No unit mask",
		.count = event->period,
		.frequency_hz = event->frequency_hz,
	};
	struct op_spec parsed;
	AUTO(error_cleanup) struct error *err = op_spec_parse(spec ?: "", OP_WITH_COUNT, &parsed);
	// The recorder has its own trial of cycles, and may have turned to the timer after ours.
	if (err || (is_clock(event) && parsed.event->kind == OP_EVENT_CYCLES))
		name_by_capture(&label, event);
	else
		name_by_spec(&label, &parsed, event);
	if (label.is_timer)
		label.count = 0;
	SET(label.title, "%s:%" PRIu64, label.name, label.count);
	return label;
}

static void put_event(struct buffer *out, const struct op_label *label)
{
	if (label->is_timer)
		return buffer_puts(out, "Profiling through timer interrupt\n");
	buffer_puts(out, "Counted ");
	escape_text(out, label->name);
	buffer_printf(out, " events (%s) with a unit mask of 0x%02x (", label->description,
		      label->mask);
	escape_text(out, label->mask_description);
	if (label->count)
		buffer_printf(out, ") count %" PRIu64 "\n", label->count);
	else
		buffer_printf(out, ") at %u Hz\n", label->frequency_hz);
}

void op_put_header(struct buffer *out, const struct op_cpu *cpu, const struct op_label *labels,
		   size_t count)
{
	bool is_timer_mode = count;
	for (size_t i = 0; i < count; i++)
		is_timer_mode &= labels[i].is_timer;
	buffer_puts(out, "CPU: ");
	escape_text(out, is_timer_mode ? "CPU with timer interrupt" : cpu->name);
	buffer_printf(out, ", speed %g MHz (estimated)\n", cpu->mhz);
	for (size_t i = 0; i < count; i++)
		put_event(out, &labels[i]);
}
