#include "compat/events/count_layout.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/escape.h"
#include "view/text/text.h"

#define NAME_MARGIN 8
#define ID_WIDTH 10
#define COUNT_WIDTH 25

struct op_count_name {
	char text[80];
};

// The name has only the fields that the user wrote.
static struct op_count_name name_of(const struct op_spec *spec)
{
	struct op_count_name name;
	char mask[16] = "", modes[8] = "";
	if (spec->has_mask)
		snprintf(mask, sizeof(mask), ":0x%x", spec->mask);
	if (spec->has_modes)
		snprintf(modes, sizeof(modes), ":%d:%d", spec->kernel, spec->user);
	snprintf(name.text, sizeof(name.text), "%s%s%s", spec->event->name, mask, modes);
	return name;
}

// The share of the time for which the event had a counter. A task that never ran has missed
// nothing.
static double share_of(const struct event_totals *totals)
{
	if (totals->running_ns >= totals->enabled_ns)
		return 1;
	return (double)totals->running_ns / (double)totals->enabled_ns;
}

static uint64_t scaled(const struct event_totals *totals)
{
	double share = share_of(totals);
	return share > 0 && share < 1 ? (uint64_t)((double)totals->count / share) : totals->count;
}

static void put_time(struct buffer *out, const char *label, uint64_t realtime_ns)
{
	if (realtime_ns)
		buffer_printf(out, "%s%" PRIu64 ".%" PRIu64 "\n", label, realtime_ns / NS_PER_S,
			      realtime_ns % NS_PER_S / (100 * NS_PER_MS));
}

void count_table_put_brief(struct buffer *out, const struct count_table *table)
{
	put_time(out, "timestamp,", table->realtime_ns);
	vector_for_each(part, &table->parts) {
		if (table->split)
			buffer_printf(out, "%d,", part->id);
		buffer_printf(out, "%s,%" PRIu64 ",%.2f\n",
			      name_of(&table->specs[part->event]).text, scaled(&part->totals),
			      100 * share_of(&part->totals));
	}
}

static void put_heading(struct buffer *out, const struct count_table *table)
{
	bool is_scaled = false;
	vector_for_each(part, &table->parts)
		is_scaled |= share_of(&part->totals) < 1;
	buffer_putc(out, '\n');
	put_time(out, "Current time (seconds since epoch): ", table->realtime_ns);
	buffer_puts(out, "Events were actively counted for ");
	if (table->elapsed_ns < NS_PER_S)
		buffer_printf(out, "%" PRIu64 " nanoseconds.\n", table->elapsed_ns);
	else
		buffer_printf(out, "%.1f seconds.\n", (double)table->elapsed_ns / NS_PER_S);
	buffer_printf(out, "Event counts (%s) for ", is_scaled ? "scaled" : "actual");
	escape_text(out, table->subject);
	buffer_puts(out, ":\n");
}

void count_table_put(struct buffer *out, const struct count_table *table)
{
	int width = 0;
	vector_for_each(part, &table->parts)
		width = MAX(width, (int)strlen(name_of(&table->specs[part->event]).text));
	width += NAME_MARGIN;

	put_heading(out, table);
	buffer_printf(out, "\t%-*s", width, "Event");
	if (table->split)
		buffer_printf(out, "%-*s", ID_WIDTH,
			      table->split == COUNT_BY_CPU ? "CPU" : "Task ID");
	buffer_printf(out, "%-*s%% time counted\n", COUNT_WIDTH, "Count");
	vector_for_each(part, &table->parts) {
		buffer_printf(out, "\t%-*s", width, name_of(&table->specs[part->event]).text);
		if (table->split)
			buffer_printf(out, "%-*d", ID_WIDTH, part->id);
		buffer_printf(out, "%-*s %.2f\n", COUNT_WIDTH - 1,
			      phrase_count(scaled(&part->totals)).text,
			      100 * share_of(&part->totals));
	}
}
