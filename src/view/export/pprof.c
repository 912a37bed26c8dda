// The format of pprof: a gzipped protocol buffer, with a sample for each stack and thread.
#include "base/clock.h"
#include "base/escape.h"
#include "view/export/common.h"
#include "view/export/protobuf.h"
#include "view/export/writer.h"

// Higher levels take several times as long, to save a tenth.
#define GZIP_LEVEL 1

// The numbers of the fields in pprof's profile.proto.
// clang-format off
enum { PROFILE_SAMPLE_TYPE = 1, PROFILE_SAMPLE, PROFILE_MAPPING, PROFILE_LOCATION, PROFILE_FUNCTION,
       PROFILE_STRING, PROFILE_TIME = 9, PROFILE_DURATION, PROFILE_PERIOD_TYPE, PROFILE_PERIOD,
       PROFILE_COMMENT };
enum { TYPE_NAME = 1, TYPE_UNIT };
enum { SAMPLE_LOCATIONS = 1, SAMPLE_VALUES, SAMPLE_LABEL };
enum { LABEL_KEY = 1, LABEL_TEXT, LABEL_NUMBER };
enum { MAPPING_ID = 1, MAPPING_START, MAPPING_LIMIT, MAPPING_OFFSET, MAPPING_PATH, MAPPING_BUILD_ID,
       MAPPING_HAS_FUNCTIONS, MAPPING_HAS_FILES, MAPPING_HAS_LINES, MAPPING_HAS_INLINES };
enum { LOCATION_ID = 1, LOCATION_MAPPING, LOCATION_ADDRESS, LOCATION_LINE };
enum { LINE_FUNCTION = 1, LINE_NUMBER };
enum { FUNCTION_ID = 1, FUNCTION_NAME, FUNCTION_SYSTEM_NAME, FUNCTION_FILE, FUNCTION_LINE };
// clang-format on

// All processes share an image's places, so it has one mapping: where it was first loaded.
struct extent {
	uint64_t start, limit; // in the image's own addresses
	uint64_t file_offset, bias;
	bool is_used;
};

struct writer {
	const struct profile *profile;
	struct buffer out;
	struct buffer message, part, text; // scratch, from the outside in
	struct string_set strings;
	struct id_map functions; // by function and file
	struct extent *extents; // by image
	uint32_t *locations; // by place
	uint32_t location_count;
	struct buffer *labels; // by task
};

static void writer_deinit(struct writer *w)
{
	for (size_t i = 0; i < w->profile->tasks.count; i++)
		buffer_free(&w->labels[i]);
	struct buffer *buffers[] = { &w->out, &w->message, &w->part, &w->text };
	array_for_each(buffer, buffers)
		buffer_free(*buffer);
	string_set_free(&w->strings);
	id_map_free(&w->functions);
	free(w->extents);
	free(w->locations);
	free(w->labels);
}

// Interns `text` in the string table, empties it, and returns the index.
static uint32_t take_text(struct writer *w)
{
	uint32_t id = w->text.size ? string_set_add(&w->strings, buffer_text(&w->text)) : 0;
	w->text.size = 0;
	return id;
}

// The format demands UTF-8, and pprof prints its strings as they are.
static uint32_t string_id(struct writer *w, const char *text)
{
	escape_text(&w->text, text ?: "");
	return take_text(w);
}

static void put_type(struct writer *w, unsigned field, const char *name, const char *unit)
{
	proto_put_number(&w->message, TYPE_NAME, string_id(w, name));
	proto_put_number(&w->message, TYPE_UNIT, string_id(w, unit));
	proto_put_message(&w->out, field, &w->message);
}

// A sample has a count, a weight or both, and pprof shows the last value by default. Where calls
// were counted, the count is of those.
static bool has_counts(const struct profile_facts *facts)
{
	return facts->measure.form->has_calls || !facts->measure.form->has_counts;
}

static bool has_weights(const struct profile_facts *facts)
{
	const struct measure *measure = &facts->measure;
	return measure->form->has_counts || (!measure->is_count && *measure->name);
}

static const char *weight_name(const struct profile_facts *facts)
{
	if (!measure_is_time(&facts->measure))
		return facts->measure.name;
	if (facts->measure.method != MEASURE_SAMPLED)
		return "time";
	return facts->all.waiting_samples ? "wall" : "cpu";
}

static void put_types(struct writer *w)
{
	const struct profile_facts *facts = &w->profile->facts;
	if (has_counts(facts))
		put_type(w, PROFILE_SAMPLE_TYPE, facts->measure.form->name, "count");
	if (!has_weights(facts))
		return;
	bool is_time = measure_is_time(&facts->measure);
	const char *unit = is_time ? "nanoseconds" : "count";
	put_type(w, PROFILE_SAMPLE_TYPE, weight_name(facts), unit);
	put_type(w, PROFILE_PERIOD_TYPE, weight_name(facts), unit);
	uint32_t rate_hz = is_time ? facts->measure.frequency_hz : 0;
	proto_put_number(&w->out, PROFILE_PERIOD,
			 rate_hz ? NS_PER_S / rate_hz : facts->measure.period);
}

static void put_facts(struct writer *w)
{
	const struct profile_facts *facts = &w->profile->facts;
	proto_put_number(&w->out, PROFILE_TIME, facts->meta.realtime_ns);
	proto_put_number(&w->out, PROFILE_DURATION, facts->totals.duration_ns);
	AUTO(string_set_free) struct string_set comments = export_header_lines(w->profile);
	vector_for_each(line, &comments.strings)
		proto_put_number(&w->out, PROFILE_COMMENT, string_set_add(&w->strings, *line));
}

static void find_extents(struct writer *w)
{
	vector_for_each(mapping, &w->profile->mappings) {
		struct extent *extent = &w->extents[mapping->image];
		if (!extent->limit)
			extent->bias = mapping->start - mapping->address;
		if (!extent->limit || mapping->address < extent->start) {
			extent->start = mapping->address;
			extent->file_offset = mapping->file_offset;
		}
		extent->limit = MAX(extent->limit, mapping->address + mapping->size);
	}
}

// The kernel has no mappings, so its extent comes from the sampled addresses.
static void cover(struct extent *extent, uint64_t address)
{
	if (!extent->limit || address < extent->start)
		extent->start = address;
	extent->limit = MAX(extent->limit, address + 1);
	extent->is_used = true;
}

static void put_mapping(struct writer *w, uint32_t id)
{
	const struct profile_image *image = &w->profile->images.items[id];
	const struct extent *extent = &w->extents[id];
	if (!extent->is_used)
		return;
	struct buffer *message = &w->message;
	proto_put_number(message, MAPPING_ID, id);
	proto_put_number(message, MAPPING_START, extent->start + extent->bias);
	proto_put_number(message, MAPPING_LIMIT, extent->limit + extent->bias);
	proto_put_number(message, MAPPING_OFFSET, extent->file_offset);
	proto_put_number(message, MAPPING_PATH, string_id(w, image->path));
	proto_put_number(message, MAPPING_BUILD_ID,
			 string_id(w, build_id_text(&image->build_id).hex));
	// Without these flags, pprof would look for better names in whatever file has that path
	// now.
	for (unsigned field = MAPPING_HAS_FUNCTIONS; field <= MAPPING_HAS_INLINES; field++)
		proto_put_number(message, field, true);
	proto_put_message(&w->out, PROFILE_MAPPING, message);
}

// pprof assumes that the first mapping is the main program.
static void put_mappings(struct writer *w)
{
	uint32_t program = export_main_image(w->profile, true).item;
	put_mapping(w, program);
	for (size_t i = 1; i < w->profile->images.count; i++) {
		if (i != program)
			put_mapping(w, i);
	}
}

// In pprof only a function has a file, so a function with lines in two files is written twice.
static uint32_t function_id(struct writer *w, const struct profile_place *place)
{
	const struct profile_function *function = &w->profile->functions.items[place->function];
	uint32_t file = string_id(w, place->file ?: function->file);
	uint32_t *id = id_map_put(&w->functions, key_pair(place->function, file));
	if (*id)
		return *id;
	*id = map_count(&w->functions);
	proto_put_number(&w->part, FUNCTION_ID, *id);
	export_put_name(&w->text, function);
	proto_put_number(&w->part, FUNCTION_NAME, take_text(w));
	// If the two names are equal, pprof shortens them as C++, and <module> would vanish.
	if (!profile_is_script(w->profile, function))
		proto_put_number(&w->part, FUNCTION_SYSTEM_NAME, string_id(w, function->mangled));
	proto_put_number(&w->part, FUNCTION_FILE, file);
	if (file == string_id(w, function->file))
		proto_put_number(&w->part, FUNCTION_LINE, function->line);
	proto_put_message(&w->out, PROFILE_FUNCTION, &w->part);
	return *id;
}

static void put_line(struct writer *w, const struct profile_place *place)
{
	uint32_t function = function_id(w, place);
	proto_put_number(&w->part, LINE_FUNCTION, function);
	proto_put_number(&w->part, LINE_NUMBER, place->line);
	proto_put_message(&w->message, LOCATION_LINE, &w->part);
}

// Place 0 stands for the missing frames of a truncated stack.
static void put_location(struct writer *w, uint32_t id)
{
	const struct profile_place *places = w->profile->places.items;
	w->locations[id] = ++w->location_count;
	proto_put_number(&w->message, LOCATION_ID, w->locations[id]);
	if (id) {
		uint32_t image = profile_function_at(w->profile, id)->image;
		uint64_t address = export_address(&places[id]);
		cover(&w->extents[image], address);
		proto_put_number(&w->message, LOCATION_MAPPING, image);
		proto_put_number(&w->message, LOCATION_ADDRESS, address + w->extents[image].bias);
	} else {
		put_line(w, &(struct profile_place){ .function = PROFILE_TRUNCATED });
	}
	for (; id; id = places[id].outer)
		put_line(w, &places[id]);
	proto_put_message(&w->out, PROFILE_LOCATION, &w->message);
}

static void put_label(struct writer *w, struct buffer *out, const char *key, unsigned field,
		      uint64_t value)
{
	if (!value)
		return;
	proto_put_number(&w->part, LABEL_KEY, string_id(w, key));
	proto_put_number(&w->part, field, value);
	proto_put_message(out, SAMPLE_LABEL, &w->part);
}

static const struct buffer *labels_of(struct writer *w, uint32_t id)
{
	const struct profile_task *task = &w->profile->tasks.items[id];
	struct buffer *labels = &w->labels[id];
	if (!labels->size) {
		put_label(w, labels, "process", LABEL_TEXT, string_id(w, task->process_comm));
		put_label(w, labels, "thread", LABEL_TEXT, string_id(w, task->comm));
		put_label(w, labels, "pid", LABEL_NUMBER, task->pid);
		put_label(w, labels, "tid", LABEL_NUMBER, task->tid);
	}
	return labels;
}

static void list_locations(struct writer *w, struct buffer *list, uint32_t stack)
{
	const struct profile_stack *stacks = w->profile->stacks.items;
	for (; export_has_place(stack); stack = stacks[stack].parent) {
		uint32_t place = stacks[stack].place;
		if (!w->locations[place])
			put_location(w, place);
		buffer_put_uleb(list, w->locations[place]);
	}
}

// `sum` is the part of the entry that was in that state. `list` is scratch.
static void put_sample(struct writer *w, struct buffer *list, const struct profile_entry *entry,
		       struct sum sum, const char *state)
{
	const struct profile_facts *facts = &w->profile->facts;
	if (!sum.samples)
		return;
	list_locations(w, list, entry->stack);
	proto_put_message(&w->message, SAMPLE_LOCATIONS, list);
	if (has_counts(facts))
		buffer_put_uleb(list, facts->measure.form->has_calls ? entry->calls : sum.samples);
	if (has_weights(facts))
		buffer_put_uleb(list, sum.weight);
	proto_put_message(&w->message, SAMPLE_VALUES, list);
	const struct buffer *labels = labels_of(w, entry->task);
	buffer_put(&w->message, labels->data, labels->size);
	if (facts->all.waiting_samples)
		put_label(w, &w->message, "state", LABEL_TEXT, string_id(w, state));
	proto_put_message(&w->out, PROFILE_SAMPLE, &w->message);
}

static void put_strings(struct writer *w)
{
	proto_put_bytes(&w->out, PROFILE_STRING, "", 0);
	vector_for_each(text, &w->strings.strings)
		proto_put_bytes(&w->out, PROFILE_STRING, *text, strlen(*text));
}

struct error *pprof_write(struct output *out, const struct profile *profile, struct buffer *notes)
{
	AUTO(writer_deinit)
	struct writer w = {
		.profile = profile,
		.extents = xcalloc(profile->images.count, sizeof(*w.extents)),
		.locations = xcalloc(profile->places.count, sizeof(*w.locations)),
		.labels = xcalloc(profile->tasks.count, sizeof(*w.labels)),
	};
	put_types(&w);
	put_facts(&w);
	find_extents(&w);
	AUTO_BUFFER struct buffer list = { 0 };
	vector_for_each(entry, &profile->entries) {
		put_sample(&w, &list, entry, sum_running(entry->sum), "running");
		put_sample(&w, &list, entry, sum_waiting(entry->sum), "waiting");
	}
	put_mappings(&w);
	put_strings(&w);
	export_put_gzipped(&out->text, &w.out, GZIP_LEVEL);
	if (!profile_form(profile)->has_stacks)
		buffer_puts(notes,
			    "a trace of branches has no callers; `sonde calls` records them");
	return NULL;
}
