// The tables that end opreport's XML: the functions, their sampled addresses and their code.
#include <inttypes.h>

#include "compat/report/binaries.h"
#include "compat/report/xml_writer.h"

static struct image *binary_of(struct op_binaries *binaries, const struct selected_event *event,
			       uint32_t image)
{
	struct artifacts *artifacts = binaries->events.items;
	while (artifacts->profile != event->profile)
		artifacts++;
	const struct binary_artifact *binary = artifacts_binary(artifacts, image);
	if (!binary->image && binary->problem->code != ENOTSUP)
		op_binaries_warn(binaries, artifacts, image);
	return binary->image;
}

// The function's machine code, borrowed from `binaries`. Empty if it is unavailable.
static struct span code_of(struct op_binaries *binaries, const struct xml_entry *entry)
{
	const struct op_function *function = entry->function;
	const struct profile_function *recorded =
		&function->event->profile->functions.items[function->id];
	if (!entry->addresses.count || !recorded->mangled)
		return (struct span){ 0 };
	struct image *image = binary_of(binaries, function->event, recorded->image);
	if (!image)
		return (struct span){ 0 };
	struct location found;
	image_locate(image, function->start, &found);
	struct code segment = image_code(image, function->start);
	if (found.start != function->start || !segment.bytes.size)
		return (struct span){ 0 };
	uint64_t offset = found.start - segment.address;
	return (struct span){ segment.bytes.data + offset,
			      MIN(found.size, segment.bytes.size - offset) };
}

// XML's hexadecimal takes whole bytes.
static void put_address(struct buffer *out, const char *attribute, uint64_t address)
{
	buffer_printf(out, " %s=\"%0*" PRIx64 "\"", attribute, address > UINT32_MAX ? 16 : 8,
		      address);
}

static void put_function(const struct xml *xml, size_t id, struct span code)
{
	const struct op_function *function = xml->entries.items[id].function;
	buffer_printf(xml->out, "<symboldata id=\"%zu\"", id);
	xml_put_text(xml->out, "name", function->name);
	if (xml->report->options->debug_info && function->file) {
		xml_put_text(xml->out, "file", function->file);
		xml_put_number(xml->out, "line", function->line);
	}
	put_address(xml->out, "startingaddr", function->start);
	if (code.size)
		xml_put_number(xml->out, "codelength", code.size);
	buffer_puts(xml->out, "/>\n");
}

static void put_details(const struct xml *xml, size_t id)
{
	const struct xml_entry *entry = &xml->entries.items[id];
	buffer_printf(xml->out, "<symboldetails id=\"%zu\">\n", id);
	for (size_t i = 0; i < entry->addresses.count; i++) {
		const struct op_address *address = entry->addresses.items[i];
		buffer_printf(xml->out, "<detaildata id=\"%zu\"", i);
		put_address(xml->out, "vmaoffset", address->value);
		if (xml->report->options->debug_info && address->file) {
			if (address->file != entry->function->file)
				xml_put_text(xml->out, "file", address->file);
			xml_put_number(xml->out, "line", address->line);
		}
		buffer_puts(xml->out, ">\n");
		xml_put_counts(xml, &address->counts);
		buffer_puts(xml->out, "</detaildata>\n");
	}
	buffer_puts(xml->out, "</symboldetails>\n");
}

static void put_code(const struct xml *xml, const struct span *code)
{
	bool is_open = false;
	for (size_t id = 0; id < xml->entries.count && output_drain(xml->report->out); id++) {
		if (!code[id].size)
			continue;
		buffer_printf(xml->out, "%s<bytes id=\"%zu\">", is_open ? "" : "<bytestable>\n",
			      id);
		for (size_t i = 0; i < code[id].size; i++)
			buffer_printf(xml->out, "%02X", code[id].data[i]);
		buffer_puts(xml->out, "</bytes>\n");
		is_open = true;
	}
	buffer_puts(xml->out, is_open ? "</bytestable>\n" : "");
}

void xml_put_tables(const struct xml *xml)
{
	const struct selection *selection = xml->report->model->selection;
	AUTO(op_binaries_deinit) struct op_binaries binaries = { 0 };
	op_binaries_init(&binaries, selection);
	AUTO_FREE struct span *code = xcalloc(xml->entries.count, sizeof(*code));
	buffer_puts(xml->out, "<symboltable>\n");
	for (size_t id = 0; id < xml->entries.count && output_drain(xml->report->out); id++) {
		code[id] = code_of(&binaries, &xml->entries.items[id]);
		put_function(xml, id, code[id]);
	}
	buffer_puts(xml->out, "</symboltable>\n");
	if (!xml->report->options->details)
		return;
	buffer_puts(xml->out, "<detailtable>\n");
	for (size_t id = 0; id < xml->entries.count && output_drain(xml->report->out); id++)
		put_details(xml, id);
	buffer_puts(xml->out, "</detailtable>\n");
	put_code(xml, code);
}
