// ophelp: lists the events, and says which work here.
#include "base/escape.h"
#include "cli/options/reading.h"
#include "compat/events/sampling.h"
#include "compat/tool.h"
#include "engine/perf/probe.h"

#define WIDTH 99
#define ALL_COUNTERS 0xff

struct ophelp_request {
	char action; // its option's letter, or 0
	struct op_setup operands;
};

static void check_operands(const struct ophelp_request *request)
{
	size_t count = request->operands.event_count;
	bool needs_one = request->action == 'e' || request->action == 'u';
	size_t most = request->action == 'e' ? OP_MOST_EVENTS : needs_one || !request->action;
	if (needs_one && !count)
		options_fail("-%c needs an event", request->action);
	if (count > most)
		options_fail("unexpected argument %s", request->operands.events[most]);
}

static void set_action(struct option_call *call)
{
	struct ophelp_request *request = call->input;
	if (request->action && request->action != call->row->letter)
		options_fail("-%c and -%c cannot be combined", request->action, call->row->letter);
	request->action = call->row->letter;
}

static void add_event(struct option_call *call)
{
	struct ophelp_request *request = call->input;
	if (request->operands.event_count == OP_MOST_EVENTS)
		options_fail("there may be at most %d events", OP_MOST_EVENTS);
	request->operands.events[request->operands.event_count++] = call->text;
}

static const struct option_row rows[] = {
	{ "xml", 'X', NULL, "List the events as XML", set_action },
	{ "get-cpu-type", 'r', NULL, "Name the CPU", set_action },
	{ "get-default-event", 'd', NULL, "Give the default event", set_action },
	{ "check-events", 'e', NULL, "Check that the EVENTs can be sampled here", set_action },
	{ "unit-mask", 'u', NULL, "Give EVENT's default unit mask", set_action },
	{ "cpu-type", 'c', "TYPE", .handle = tool_ignore, .flags = OPTION_HIDDEN },
	{ "extra-mask", 'E', .handle = tool_ignore, .flags = OPTION_HIDDEN },
	{ "ignore-count", 'i', .handle = tool_ignore, .flags = OPTION_HIDDEN },
	{ "callgraph", 0, "N", .handle = tool_ignore, .flags = OPTION_HIDDEN },
};

static const struct option_set option_set = {
	OPT_ROWS(rows),
	.operands.handle = add_event,
	.args_doc = "[EVENT...]",
	.doc = "List the events that operf, ocount and opcontrol take, or give one's code.\v"
	       "Examples:\n"
	       "  ophelp\n"
	       "  ophelp --get-default-event",
};

// The text above the list of events, and whether this machine can sample cycles.
struct ophelp_header {
	char *title, *notes; // owned
	struct error *no_cycles; // owned
};

static void header_deinit(struct ophelp_header *header)
{
	free(header->title);
	free(header->notes);
	error_destroy(header->no_cycles);
}

static struct ophelp_header make_header(const struct op_cpu *cpu)
{
	static const char usage[] =
		"Ask for an event as NAME:COUNT[:MASK[:KERNEL[:USER]]], in any case of letters. Each "
		"name stands for one of the kernel's generic events, so it works on any CPU that "
		"has that.";
	struct ophelp_header header = { .no_cycles = probe_cycles() };
	header.title = xasprintf("oprofile: available events for CPU type \"%s\"", cpu->name);
	header.notes =
		!header.no_cycles ?
			xstrdup(usage) :
			xasprintf("Using timer interrupt. It stands in for cycles, as %s. %s",
				  header.no_cycles->cause, usage);
	return header;
}

// NULL if the event works as its description says. The caller frees it.
static char *caveat_of(const struct ophelp_header *header, const struct op_event *event)
{
	if (event->kind == OP_EVENT_CYCLES && header->no_cycles)
		return xasprintf("A timer at up to %d Hz stands in for it here", OP_TIMER_HZ);
	AUTO(error_cleanup) struct error *err = op_event_probe(event, true);
	return err ? xasprintf("Cannot be sampled here: it%s", err->cause + strlen(event->name)) :
		     NULL;
}

// An event without a choice may still have a mask, which is mandatory.
static const struct op_mask *masks_of(const struct op_event *event, struct op_mask only[2])
{
	only[0] = (struct op_mask){ event->default_mask, NULL, "No unit mask" };
	only[1] = (struct op_mask){ 0 };
	return event->masks ?: event->default_mask ? only : NULL;
}

static void put_text_event(struct buffer *out, const struct op_event *event, const char *caveat)
{
	buffer_printf(out, "%s: (counter: all)\n\t%s (min count: %u)\n", event->name,
		      event->description, event->min_count);
	struct op_mask only[2];
	const struct op_mask *mask = masks_of(event, only);
	if (mask)
		buffer_printf(out, "\tUnit masks (default 0x%x)\n\t----------\n",
			      event->default_mask);
	for (; mask && mask->description; mask++) {
		buffer_printf(out, "\t0x%02x: ", mask->value);
		if (mask->name)
			buffer_printf(out, "(name=%s) ", mask->name);
		buffer_printf(out, "%s\n", mask->description);
	}
	if (caveat)
		buffer_printf(out, "\t%s\n", caveat);
}

static void put_text(struct buffer *out, const struct ophelp_header *header)
{
	escape_text(out, header->title);
	buffer_puts(out, "\n\n");
	text_paragraph(out, &(struct screen){ WIDTH }, "", NULL, header->notes);
	buffer_putc(out, '\n');
	for (const struct op_event *event = op_events; event->name; event++) {
		AUTO_FREE char *caveat = caveat_of(header, event);
		put_text_event(out, event, caveat);
	}
}

static void put_attribute(struct buffer *out, const char *name, const char *value)
{
	buffer_printf(out, " %s=\"", name);
	escape_xml(out, value);
	buffer_putc(out, '"');
}

static void put_xml_masks(struct buffer *out, const struct op_event *event)
{
	struct op_mask only[2];
	const struct op_mask *mask = masks_of(event, only);
	if (!mask)
		return;
	buffer_printf(out, "\t\t<unit_masks default=\"%u\" category=\"%s\">\n", event->default_mask,
		      event->masks ? "exclusive" : "mandatory");
	for (; mask->description; mask++) {
		buffer_printf(out, "\t\t\t<unit_mask mask=\"%u\"", mask->value);
		if (mask->name)
			put_attribute(out, "name", mask->name);
		put_attribute(out, "desc", mask->description);
		buffer_puts(out, "/>\n");
	}
	buffer_puts(out, "\t\t</unit_masks>\n");
}

static void put_xml(struct buffer *out, const struct ophelp_header *header)
{
	buffer_puts(out, "<?xml version=\"1.0\" encoding=\"UTF-8\"?>\n"
			 "<help_events schemaversion=\"2.0\">\n\t<header");
	put_attribute(out, "title", header->title);
	put_attribute(out, "doc", header->notes);
	buffer_puts(out, "/>\n");
	for (const struct op_event *event = op_events; event->name; event++) {
		AUTO_FREE char *caveat = caveat_of(header, event);
		AUTO_FREE char *description =
			xasprintf("%s%s%s", event->description, caveat ? ". " : "", caveat ?: "");
		buffer_printf(out,
			      "\t<event event_name=\"%s\" counter_mask=\"%d\" min_count=\"%u\"",
			      event->name, ALL_COUNTERS, event->min_count);
		put_attribute(out, "desc", description);
		buffer_puts(out, ">\n");
		put_xml_masks(out, event);
		buffer_puts(out, "\t</event>\n");
	}
	buffer_puts(out, "</help_events>\n");
}

// The kernel hands out the counters, so an event's number is just its place in the list.
static struct error *put_counters(struct buffer *out, const struct op_setup *asked)
{
	AUTO(op_sampling_deinit) struct op_sampling sampling = { 0 };
	struct sampling_setup native = { 0 };
	struct error *err = op_sampling_init(&sampling, asked, &native);
	event_specs_free(&native.events);
	TRY(err);
	vector_for_each(line, &sampling.lines)
		tool_say("%s", *line);
	for (size_t i = 0; i < asked->event_count; i++)
		buffer_printf(out, "%zu ", i);
	buffer_putc(out, '\n');
	return NULL;
}

static struct error *put_number(struct buffer *out, const struct ophelp_request *request,
				const struct op_cpu *cpu)
{
	const char *spec = request->operands.events[0];
	AUTO_FREE char *name = xstrndup(spec, strcspn(spec, ":"));
	const struct op_event *event = op_event_find(name);
	if (!event)
		return error_create(ENOENT, NULL, "No such event \"%s\"", name);
	uint32_t code = cpu->is_amd && event->amd_code ? event->amd_code : event->code;
	buffer_printf(out, "%u\n", request->action == 'u' ? event->default_mask : code);
	return NULL;
}

static struct error *answer(struct buffer *out, const struct ophelp_request *request)
{
	struct op_cpu cpu = op_cpu_here();
	if (request->action == 'e')
		return put_counters(out, &request->operands);
	if (request->operands.event_count)
		return put_number(out, request, &cpu);
	if (request->action == 'r' || request->action == 'd') {
		escape_text(out, request->action == 'r' ? cpu.name : OP_DEFAULT_EVENT);
		buffer_putc(out, '\n');
		return NULL;
	}
	AUTO(header_deinit) struct ophelp_header header = make_header(&cpu);
	(request->action == 'X' ? put_xml : put_text)(out, &header);
	return NULL;
}

int command_ophelp(int argc, char **argv)
{
	struct ophelp_request request = { 0 };
	tool_parse(&option_set, argc, argv, &request);
	check_operands(&request);
	AUTO(output_abandon) struct output out = reading_stdout();
	return cli_finish(answer(&out.text, &request) ?: output_flush(&out));
}
