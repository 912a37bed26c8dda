// The start of opreport's XML: the machine, the options, the events and the columns.
#include <ctype.h>

#include "compat/report/xml_writer.h"

// For an attribute that the schema wants to be an XML name.
static void put_name(struct buffer *out, const char *attribute, const char *text)
{
	buffer_printf(out, " %s=\"%s", attribute, isalpha((uint8_t)*text) ? "" : "_");
	for (const char *c = text; *c; c++)
		buffer_putc(out, isalnum((uint8_t)*c) || strchr("_.", *c) ? *c : '-');
	buffer_putc(out, '"');
}

static void put_root(struct buffer *out, const struct op_report *report)
{
	const struct selection *selection = report->model->selection;
	const char *arch = selection->events.items[0].profile->facts.meta.arch;
	buffer_puts(out, "<profile schemaversion=\"3.1\"");
	put_name(out, "cputype", string_equal(arch, "x86_64") ? "x86-64" : arch);
	buffer_printf(out, " processor=\"generic\" mhz=\"%.2f\"", selection->cpu.mhz);
	xml_put_text(out, "title", report->options->command_line);
	uint64_t cpus = 0;
	vector_for_each(column, &report->model->columns) {
		if (column->at[AXIS_CPU] != COLUMN_ALL)
			cpus = MAX(cpus, column->at[AXIS_CPU] + 1);
	}
	if (cpus)
		xml_put_number(out, "separatedcpus", cpus);
	buffer_puts(out, ">\n");
}

static void put_list(struct buffer *out, const char *attribute, const struct term *term)
{
	AUTO_BUFFER struct buffer list = { 0 };
	vector_for_each(value, term)
		buffer_printf(&list, "%s%s", list.size ? "," : "", value->text);
	if (list.size)
		xml_put_text(out, attribute, buffer_text(&list));
}

static void put_switch(struct buffer *out, const char *attribute, bool is_on)
{
	if (is_on)
		xml_put_text(out, attribute, "true");
}

static void put_options(struct buffer *out, const struct op_report *report)
{
	const struct selection *selection = report->model->selection;
	const struct selection_options *shared = selection->options;
	buffer_puts(out, "<options");
	put_list(out, "session", &selection->specification->terms[TAG_SESSION]);
	put_switch(out, "debuginfo", report->options->debug_info);
	put_switch(out, "details", report->options->details);
	put_switch(out, "excludedependent", shared->excludes_dependent);
	put_list(out, "excludesymbols", &shared->excluded);
	put_list(out, "imagepath", &shared->binary_dirs);
	put_list(out, "includesymbols", &shared->included);
	put_list(out, "merge", &shared->merge_names);
	put_switch(out, "reversesort", report->options->reverse_sort);
	buffer_puts(out, "/>\n");
}

static void put_event(struct buffer *out, size_t id, const struct op_label *label)
{
	buffer_printf(out, "<eventsetup id=\"%zu\"", id);
	put_name(out, "eventname", label->name);
	xml_put_number(out, "unitmask", label->mask);
	xml_put_number(out, "setupcount", label->count);
	buffer_puts(out, "/>\n");
}

static void put_setup(struct buffer *out, const struct op_columns *columns)
{
	buffer_puts(out, "<setup>\n");
	if (columns->events.count == 1 && columns->events.items[0].is_timer) {
		buffer_puts(out, "<timersetup rtcinterrupts=\"0\"/>\n");
	} else {
		for (size_t i = 0; i < columns->events.count; i++)
			put_event(out, i, &columns->events.items[i]);
	}
	buffer_puts(out, "</setup>\n");
}

static void put_classes(struct buffer *out, const struct op_columns *columns)
{
	buffer_puts(out, "<classes>\n");
	vector_for_each(column, columns) {
		const uint32_t *at = column->at;
		uint32_t mask = columns->events.items[at[AXIS_EVENT]].mask;
		buffer_printf(out, "<class name=\"c%td\"", column - columns->items);
		if (columns->vary[AXIS_CPU] && at[AXIS_CPU] != COLUMN_ALL)
			xml_put_number(out, "cpu", at[AXIS_CPU]);
		if (columns->events.count > 1)
			xml_put_number(out, "event", at[AXIS_EVENT]);
		if (mask)
			xml_put_number(out, "mask", mask);
		buffer_puts(out, "/>\n");
	}
	buffer_puts(out, "</classes>\n");
}

void xml_put_prologue(const struct xml *xml)
{
	const struct op_columns *columns = &xml->report->model->columns;
	buffer_puts(xml->out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n");
	put_root(xml->out, xml->report);
	put_options(xml->out, xml->report);
	put_setup(xml->out, columns);
	if (columns->count > 1)
		put_classes(xml->out, columns);
}
