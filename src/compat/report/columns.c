#include "compat/report/columns.h"

static const struct {
	const char *name, *heading;
} axes[AXIS_LIMIT] = {
	[AXIS_EVENT] = { "event" },
	[AXIS_TID] = { "tid", "Processes with a thread ID of" },
	[AXIS_TGID] = { "tgid", "Processes with a thread group ID of" },
	[AXIS_CPU] = { "cpu", "Samples on CPU" },
};

static bool look_alike(const struct op_columns *columns, const struct op_label *a,
		       const struct op_label *b)
{
	return string_equal(a->title, b->title) &&
	       (a->mask == b->mask || columns->merge & MERGE_UNIT_MASK);
}

// Events of one selection that look alike, such as one for user space and one for the kernel, stay
// apart. The second selection's events are paired with the first's in order.
static uint32_t add_event(struct op_columns *columns, const struct selection *selection,
			  const struct selected_event *event)
{
	size_t earlier = 0;
	for (const struct selected_event *other = selection->events.items; other < event; other++)
		earlier += look_alike(columns, &other->label, &event->label) &&
			   other->label.mask == event->label.mask;
	vector_for_each(label, &columns->events) {
		if (look_alike(columns, label, &event->label) && !earlier--)
			return label - columns->events.items;
	}
	vector_push(&columns->events, event->label);
	return columns->events.count - 1;
}

static struct op_column column_for(const struct op_columns *columns,
				   const struct selected_event *event, size_t index)
{
	const struct profile_entry *entry = &event->profile->entries.items[index];
	const struct profile_task *task = &event->profile->tasks.items[entry->task];
	unsigned separate = event->attributions.items[index].setup->separate,
		 merge = columns->merge;
	struct op_column column = { { *id_map_get(&columns->event_indexes, (uintptr_t)event),
				      COLUMN_ALL, COLUMN_ALL, COLUMN_ALL } };
	if (separate & OP_SEPARATE_THREAD && !(merge & MERGE_TID))
		column.at[AXIS_TID] = task->tid;
	else if (separate & OP_SEPARATE_THREAD && !(merge & MERGE_TGID))
		column.at[AXIS_TGID] = task->pid;
	if (separate & OP_SEPARATE_CPU && !(merge & MERGE_CPU))
		column.at[AXIS_CPU] = entry->cpu;
	return column;
}

static struct key key_of(struct op_column column)
{
	return (struct key){ key_pair(column.at[AXIS_EVENT], column.at[AXIS_CPU]),
			     key_pair(column.at[AXIS_TID], column.at[AXIS_TGID]) };
}

static int compare_columns(const void *first, const void *second)
{
	const struct op_column *a = first, *b = second;
	size_t axis = 0;
	while (axis + 1 < AXIS_LIMIT && a->at[axis] == b->at[axis])
		axis++;
	return COMPARE(a->at[axis], b->at[axis]);
}

static void add_selection(struct op_columns *columns, const struct selection *selection,
			  size_t side)
{
	vector_for_each(event, &selection->events) {
		uint32_t index = add_event(columns, selection, event);
		*id_map_put(&columns->event_indexes, (uintptr_t)event) = index;
		for (size_t i = 0; i < event->attributions.count; i++) {
			struct op_column column = column_for(columns, event, i);
			uint32_t *slot = key_map_put(&columns->numbers, key_of(column));
			find_or_add(columns, slot, column)->sides |= 1 << side;
		}
	}
}

struct error *columns_find(struct op_columns *columns, const struct selection *selections,
			   size_t count)
{
	for (size_t side = 0; side < count; side++)
		add_selection(columns, &selections[side], side);
	vector_sort(columns, compare_columns);
	unsigned sides = 0; // -i may have left one side without samples
	vector_for_each(column, columns) {
		sides |= column->sides;
		for (size_t axis = 0; axis < AXIS_LIMIT; axis++)
			columns->vary[axis] |= column->at[axis] != columns->items[0].at[axis];
	}
	for (size_t i = 0; i < columns->count; i++) {
		*key_map_put(&columns->numbers, key_of(columns->items[i])) = i + 1;
		if (columns->items[i].sides == sides)
			continue;
		AUTO_FREE char *title = column_title(columns, i);
		return error_create(EINVAL, "choose one event: for both, or use --merge",
				    "the profiles are not comparable: only one has samples of %s",
				    title);
	}
	return NULL;
}

void columns_deinit(struct op_columns *columns)
{
	vector_free(columns);
	vector_free(&columns->events);
	id_map_free(&columns->event_indexes);
	key_map_free(&columns->numbers);
}

uint32_t column_of(const struct op_columns *columns, const struct selected_event *event,
		   size_t entry)
{
	if (columns->count == 1)
		return 0;
	return *key_map_get(&columns->numbers, key_of(column_for(columns, event, entry))) - 1;
}

// The first axis from `axis` on along which the columns vary, or AXIS_LIMIT.
static enum axis varying_axis(const struct op_columns *columns, enum axis axis)
{
	while (axis < AXIS_LIMIT && !columns->vary[axis])
		axis++;
	return axis;
}

static void put_value(struct buffer *out, const struct op_columns *columns, enum axis axis,
		      uint32_t value)
{
	if (axis == AXIS_EVENT)
		buffer_puts(out, columns->events.items[value].title);
	else if (value == COLUMN_ALL)
		buffer_puts(out, "all");
	else
		buffer_put_decimal(out, value);
}

struct error *columns_check_one_axis(const struct op_columns *columns)
{
	enum axis shown = varying_axis(columns, 0), other = varying_axis(columns, shown + 1);
	if (other >= AXIS_LIMIT)
		return NULL;
	AUTO_BUFFER struct buffer values = { 0 };
	vector_for_each(column, columns) {
		if (column > columns->items && column[-1].at[shown] == column->at[shown])
			continue;
		buffer_putc(&values, ' ');
		put_value(&values, columns, shown, column->at[shown]);
	}
	return error_create(
		EINVAL, NULL,
		"Already displaying results for parameter %s with values:%s; %s varies too, so use --merge=%s, choose one with %s:, or use --xml",
		axes[shown].name, buffer_text(&values), axes[other].name,
		other == AXIS_TID ? "tgid" : axes[other].name, axes[other].name);
}

void columns_put_header(struct buffer *out, const struct op_columns *columns,
			const struct op_cpu *cpu)
{
	// Readers pair header lines with columns by order, so an event without a column gets no
	// line.
	VECTOR(struct op_label) shown = { 0 };
	vector_for_each(column, columns) {
		if (column == columns->items || column[-1].at[AXIS_EVENT] != column->at[AXIS_EVENT])
			vector_push(&shown, columns->events.items[column->at[AXIS_EVENT]]);
	}
	if (shown.count)
		op_put_header(out, cpu, shown.items, shown.count);
	else
		op_put_header(out, cpu, columns->events.items, columns->events.count);
	vector_free(&shown);

	enum axis axis = varying_axis(columns, AXIS_TID);
	for (size_t i = 0; axis < AXIS_LIMIT && i < columns->count; i++) {
		buffer_printf(out, "%s ", axes[axis].heading);
		put_value(out, columns, axis, columns->items[i].at[axis]);
		buffer_putc(out, '\n');
	}
}

char *column_title(const struct op_columns *columns, size_t column)
{
	enum axis axis = varying_axis(columns, 0) % AXIS_LIMIT;
	AUTO_BUFFER struct buffer title = { 0 };
	if (axis != AXIS_EVENT)
		buffer_printf(&title, "%s:", axes[axis].name);
	put_value(&title, columns, axis, columns->items[column].at[axis]);
	return xstrdup(buffer_text(&title));
}
