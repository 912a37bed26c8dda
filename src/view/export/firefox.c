// The Firefox Profiler's "processed" JSON: each thread's samples in time, and system calls as
// markers. Unlike the Gecko format, it gives samples a weight and lets threads share their stacks.
// The viewer upgrades either from an old version.
#include "base/json.h"
#include "view/export/tracks.h"
#include "view/export/writer.h"
#include "view/facts/facts.h"
#include "view/facts/origin.h"
#include "view/trace/call.h"

// The first processed version in which threads share their tables, and the Gecko version from the
// same release.
#define PROCESSED_VERSION 60
#define GECKO_VERSION 32
#define PHASE_INTERVAL 1
#define RESOURCE_LIBRARY "1"

enum firefox_category {
	FIREFOX_OTHER,
	FIREFOX_PROGRAM,
	FIREFOX_LIBRARY,
	FIREFOX_GENERATED,
	FIREFOX_KERNEL,
	FIREFOX_WAITING,
	FIREFOX_RUNTIME,
	FIREFOX_LANGUAGE, // plus an enum language_id
};

struct writer {
	struct output *out;
	struct json json;
	const struct tracks *tracks;
};

// Writes an array, running the statement that follows to add the item of each row. It streams.
#define firefox_column(w, name, row, length) \
	for (size_t row = (json_array(&(w)->json, name), 0); has_row(w, row, length); row++)

static inline bool has_row(struct writer *w, size_t row, size_t length)
{
	if (row < length && output_drain(w->out))
		return true;
	json_end(&w->json);
	return false;
}

// Rows are numbered from 1 in sonde, so that 0 can mean none, and from 0 in the file.
static inline void put_row(struct json *json, const char *key, uint32_t id)
{
	if (id)
		json_uint(json, key, id - 1);
	else
		json_null(json, key);
}

static const struct {
	const char *name, *colour;
} categories[] = {
	[FIREFOX_OTHER] = { "Other", "grey" }, // the viewer takes the grey one as its default
	[FIREFOX_PROGRAM] = { "Program", "yellow" },
	[FIREFOX_LIBRARY] = { "Library", "green" },
	[FIREFOX_GENERATED] = { "Generated", "purple" },
	[FIREFOX_KERNEL] = { "Kernel", "orange" },
	[FIREFOX_WAITING] = { "Waiting", "lightblue" },
	[FIREFOX_RUNTIME] = { "Runtime", "darkgrey" },
	[FIREFOX_LANGUAGE + LANGUAGE_PYTHON] = { "Python", "blue" },
	[FIREFOX_LANGUAGE + LANGUAGE_JAVA] = { "Java", "red" },
	[FIREFOX_LANGUAGE + LANGUAGE_JAVASCRIPT] = { "JavaScript", "magenta" },
	[FIREFOX_LANGUAGE + LANGUAGE_GO] = { "Go", "lightred" },
	[FIREFOX_LANGUAGE + LANGUAGE_OTHER] = { "Script", "brown" },
};

static void put_categories(struct writer *w)
{
	firefox_column(w, "categories", i, ARRAY_LEN(categories)) {
		json_object(&w->json, NULL);
		json_text(&w->json, "name", categories[i].name);
		json_text(&w->json, "color", categories[i].colour);
		json_array(&w->json, "subcategories");
		json_text(&w->json, NULL, "Other");
		json_end(&w->json);
		json_end(&w->json);
	}
}

// A table is an object with a `length`, and an array of that length for each column. The caller
// closes it.
static void open_table(struct writer *w, const char *name, size_t length)
{
	json_object(&w->json, name);
	json_uint(&w->json, "length", length);
}

static enum firefox_category category_of(const struct profile *profile,
					 const struct profile_function *function)
{
	static const enum firefox_category by_origin[] = {
		[ORIGIN_PROGRAM] = FIREFOX_PROGRAM,	[ORIGIN_LIBRARY] = FIREFOX_LIBRARY,
		[ORIGIN_GENERATED] = FIREFOX_GENERATED, [ORIGIN_KERNEL] = FIREFOX_KERNEL,
		[ORIGIN_RUNTIME] = FIREFOX_RUNTIME,
	};
	if (function == &tracks_waiting)
		return FIREFOX_WAITING;
	enum origin origin = origin_of(profile, function);
	if (origin == ORIGIN_NONE)
		return FIREFOX_OTHER;
	return origin < ORIGIN_LANGUAGE ? by_origin[origin] :
					  FIREFOX_LANGUAGE + (origin - ORIGIN_LANGUAGE);
}

// Columns in which every row has the same `value`, a JSON literal. `names` has a space after each.
static void put_constants(struct writer *w, const char *names, const char *value, size_t length)
{
	for (const char *end; (end = strchr(names, ' ')); names = end + 1) {
		AUTO_FREE char *name = xstrndup(names, end - names);
		firefox_column(w, name, i, length)
			buffer_puts(json_next(&w->json, NULL), value);
	}
}

static void put_library(struct json *json, const struct profile_image *image, const char *arch)
{
	json_object(json, NULL);
	json_text(json, "name", image->label);
	json_text(json, "path", image->path);
	json_text(json, "debugName", image->name);
	json_text(json, "debugPath", image->path);
	json_text(json, "arch", arch);
	json_text(json, "breakpadId", "");
	json_text(json, "codeId",
		  image->build_id.size ? build_id_text(&image->build_id).hex : NULL);
	json_end(json);
}

// The images by id. Those without frames, as after a filter, are blank. The caller frees them.
static struct profile_image *used_images(const struct tracks *tracks)
{
	const struct profile *profile = tracks->profile;
	struct profile_image *images = xcalloc(profile->images.count, sizeof(*images));
	for (size_t id = 0; id < profile->images.count; id++)
		images[id] = (struct profile_image){ .path = "", .name = "", .label = "" };
	vector_for_each(function, &tracks->frames)
		images[(*function)->image] = profile->images.items[(*function)->image];
	return images;
}

// The names of the frames, then those of the images, then the files.
static void put_strings(struct writer *w, const struct profile_image *used,
			const struct string_set *files)
{
	size_t frames = w->tracks->frames.count, images = w->tracks->profile->images.count - 1;
	firefox_column(w, "stringArray", i, frames + images + files->strings.count) {
		if (i < frames)
			json_text(&w->json, NULL, w->tracks->frames.items[i]->name);
		else if (i < frames + images)
			json_text(&w->json, NULL, used[i - frames + 1].label);
		else
			json_text(&w->json, NULL, files->strings.items[i - frames - images]);
	}
}

static void put_resources_and_sources(struct writer *w, size_t files)
{
	size_t frames = w->tracks->frames.count, images = w->tracks->profile->images.count - 1;
	open_table(w, "resourceTable", images);
	firefox_column(w, "lib", i, images)
		json_uint(&w->json, NULL, i);
	firefox_column(w, "name", i, images)
		json_uint(&w->json, NULL, frames + i);
	put_constants(w, "type ", RESOURCE_LIBRARY, images);
	put_constants(w, "host ", "null", images);
	json_end(&w->json);

	open_table(w, "sources", files);
	firefox_column(w, "filename", i, files)
		json_uint(&w->json, NULL, frames + images + i);
	put_constants(w, "uuid ", "null", files);
	json_end(&w->json);

	open_table(w, "nativeSymbols", 0);
	put_constants(w, "libIndex address name functionSize ", "null", 0);
	json_end(&w->json);
}

static void put_functions(struct writer *w, struct string_set *files)
{
	const struct profile_function **functions = w->tracks->frames.items;
	size_t count = w->tracks->frames.count;
	open_table(w, "funcTable", count);
	firefox_column(w, "name", i, count)
		json_uint(&w->json, NULL, i);
	firefox_column(w, "resource", i, count)
		json_int(&w->json, NULL, (int64_t)functions[i]->image - 1);
	firefox_column(w, "source", i, count)
		put_row(&w->json, NULL, string_set_add(files, functions[i]->file));
	firefox_column(w, "lineNumber", i, count)
		put_row(&w->json, NULL, functions[i]->line ? functions[i]->line + 1 : 0);
	// The viewer calls every script JavaScript, and can hide either those frames or the others.
	firefox_column(w, "isJS", i, count)
		json_bool(&w->json, NULL, profile_is_script(w->tracks->profile, functions[i]));
	put_constants(w, "relevantForJS ", "false", count);
	put_constants(w, "columnNumber ", "null", count);
	json_end(&w->json);
}

static void put_frames(struct writer *w)
{
	size_t count = w->tracks->frames.count;
	open_table(w, "frameTable", count);
	firefox_column(w, "func", i, count)
		json_uint(&w->json, NULL, i);
	firefox_column(w, "category", i, count)
		json_uint(&w->json, NULL,
			  category_of(w->tracks->profile, w->tracks->frames.items[i]));
	put_constants(w, "address ", "-1", count);
	put_constants(w, "subcategory inlineDepth innerWindowID ", "0", count);
	put_constants(w, "nativeSymbol line column ", "null", count);
	json_end(&w->json);
}

static void put_stacks(struct writer *w)
{
	const struct track_stack *stacks = w->tracks->stacks.items + 1;
	size_t count = w->tracks->stacks.count - 1;
	open_table(w, "stackTable", count);
	firefox_column(w, "prefix", i, count)
		put_row(&w->json, NULL, stacks[i].parent);
	firefox_column(w, "frame", i, count)
		json_uint(&w->json, NULL, stacks[i].frame);
	json_end(&w->json);
}

// What all the threads share. A frame's index in `struct tracks` is also its index in the tables of
// functions, frames and strings.
static void put_tables(struct writer *w)
{
	const struct profile *profile = w->tracks->profile;
	AUTO_FREE struct profile_image *used = used_images(w->tracks);
	firefox_column(w, "libs", i, profile->images.count - 1)
		put_library(&w->json, &used[i + 1], profile->facts.meta.arch);

	AUTO(string_set_free) struct string_set files = { 0 };
	vector_for_each(function, &w->tracks->frames)
		string_set_add(&files, (*function)->file);
	json_object(&w->json, "shared");
	put_strings(w, used, &files);
	put_resources_and_sources(w, files.strings.count);
	put_functions(w, &files);
	put_frames(w);
	put_stacks(w);
	json_end(&w->json);
}

// In milliseconds, exactly.
static inline void put_time(struct json *json, const char *key, uint64_t time_ns)
{
	json_uint(json, key, time_ns / NS_PER_MS);
	uint32_t rest = time_ns % NS_PER_MS;
	if (!rest)
		return;
	char *to = buffer_reserve(json->out, strlen(".000000"));
	for (*to++ = '.'; rest; rest = rest * 10 % NS_PER_MS)
		*to++ = (char)('0' + rest * 10 / NS_PER_MS);
	json->out->size = to - json->out->data;
}

static void put_marker_field(struct json *json, const char *key, const char *label)
{
	json_object(json, NULL);
	json_text(json, "key", key);
	json_text(json, "label", label);
	json_text(json, "format", "sanitized-string");
	json_end(json);
}

static void put_marker_schema(struct json *json)
{
	json_array(json, "markerSchema");
	json_object(json, NULL);
	json_text(json, "name", "syscall");
	json_array(json, "display");
	json_text(json, NULL, "marker-chart");
	json_text(json, NULL, "marker-table");
	json_text(json, NULL, "timeline-overview");
	json_end(json);
	json_text(json, "chartLabel", "{marker.data.arguments}");
	json_text(json, "tableLabel", "({marker.data.arguments}) = {marker.data.result}");
	json_array(json, "fields");
	put_marker_field(json, "arguments", "Arguments");
	put_marker_field(json, "result", "Result");
	json_end(json);
	json_end(json);
	json_end(json);
}

static void put_entry(struct json *json, const char *label, const char *text)
{
	json_object(json, NULL);
	json_text(json, "label", label);
	json_text(json, "format", "string");
	json_text(json, "value", text);
	json_end(json);
}

// The header of a report, for the viewer's "Profile Info".
static void put_facts(struct json *json, const struct profile *profile, const char *axis_note)
{
	AUTO_BUFFER struct buffer header = { 0 };
	facts_put_header(&header, &(struct screen){ SIZE_MAX }, profile, SIZE_MAX);
	buffer_text(&header);

	json_array(json, "extra");
	json_object(json, NULL);
	json_text(json, "label", "sonde");
	json_array(json, "entries");
	for (char *rest = header.data, *line; (line = strsep(&rest, "\n"));) {
		const char *label = strsep(&line, " ");
		if (line)
			put_entry(json, label, line + strspn(line, " "));
	}
	if (*axis_note)
		put_entry(json, "Axis", axis_note);
	put_entry(json, "Weights", profile->facts.measure.unit_name);
	json_end(json);
	json_end(json);
	json_end(json);
}

static bool has_scripts(const struct tracks *tracks)
{
	vector_for_each(function, &tracks->frames) {
		if (profile_is_script(tracks->profile, *function))
			return true;
	}
	return false;
}

static void put_meta(struct writer *w, const char *axis_note)
{
	const struct capture_meta *meta = &w->tracks->profile->facts.meta;
	struct json *json = &w->json;
	json_object(json, "meta");
	json_uint(json, "preprocessedProfileVersion", PROCESSED_VERSION);
	json_uint(json, "version", GECKO_VERSION);
	json_text(json, "importedFrom", "sonde");
	json_text(json, "product", meta->command);
	json_text(json, "abi", meta->arch);
	json_uint(json, "startTime", meta->realtime_ns / NS_PER_MS);
	put_time(json, "interval", w->tracks->interval_ns);
	json_uint(json, "processType", 0);
	json_uint(json, "stackwalk", 1);
	// These keep the viewer from asking a server for names, and hide the features for browsers.
	json_bool(json, "symbolicated", true);
	json_bool(json, "symbolicationNotSupported", true);
	json_bool(json, "sourceCodeIsNotOnSearchfox", true);
	json_bool(json, "usesOnlyOneStackType", !has_scripts(w->tracks));

	json_object(json, "sampleUnits");
	json_text(json, "time", "ms");
	json_text(json, "eventDelay", "ms");
	json_text(json, "threadCPUDelta", "ns");
	json_end(json);
	put_marker_schema(json);
	put_categories(w);
	put_facts(json, w->tracks->profile, axis_note);
	json_end(json);
}

// The viewer draws each sample until the next one, so an empty sample must start each gap.
static void fill_gaps(const struct track_segments *segments, struct track_segments *rows)
{
	rows->count = 0;
	vector_for_each(segment, segments) {
		vector_push(rows, *segment);
		if (segment == vector_last(segments) || segment[1].start_ns > segment->end_ns)
			vector_push(rows,
				    (struct track_segment){ segment->end_ns, segment->end_ns });
	}
}

static uint64_t running_ns(const struct track_segment *row)
{
	return row->is_waiting ? 0 : row->weight;
}

static void put_samples(struct writer *w, const struct track_segments *rows)
{
	bool is_time = tracks_weigh_time(w->tracks);
	open_table(w, "samples", rows->count);
	json_text(&w->json, "weightType", is_time ? "tracing-ms" : "samples");
	firefox_column(w, "stack", i, rows->count)
		put_row(&w->json, NULL, rows->items[i].stack);
	firefox_column(w, "time", i, rows->count)
		put_time(&w->json, NULL, rows->items[i].start_ns);
	firefox_column(w, "weight", i, rows->count)
		(is_time ? put_time : json_uint)(&w->json, NULL, rows->items[i].weight);
	if (is_time && w->tracks->profile->facts.measure.method == MEASURE_SAMPLED) {
		firefox_column(w, "threadCPUDelta", i, rows->count) // since the row before
			json_uint(&w->json, NULL, i ? running_ns(&rows->items[i - 1]) : 0);
	}
	json_end(&w->json);
}

static void put_call(struct json *json, const struct tracks *tracks,
		     const struct track_segment *segment, struct buffer *scratch)
{
	struct capture_syscall record =
		timeline_call(&tracks->profile->timeline, tracks_moment(tracks, segment));
	struct syscall_call call = trace_call_of(&record);
	json_object(json, NULL);
	json_text(json, "type", "syscall");
	scratch->size = 0;
	syscall_put_args(scratch, &call);
	json_text(json, "arguments", buffer_text(scratch));
	scratch->size = 0;
	syscall_put_result(scratch, &call);
	json_text(json, "result", buffer_text(scratch));
	if (tracks->stacks.items[segment->stack].parent) {
		json_object(json, "cause");
		put_row(json, "stack", segment->stack);
		json_end(json);
	}
	json_end(json);
}

static void put_markers(struct writer *w, const struct track_segments *segments)
{
	size_t count = profile_form(w->tracks->profile)->has_syscalls ? segments->count : 0;
	AUTO_BUFFER struct buffer scratch = { 0 };
	open_table(w, "markers", count);
	firefox_column(w, "name", i, count) // a call is the innermost frame of its own stack
		json_uint(&w->json, NULL, w->tracks->stacks.items[segments->items[i].stack].frame);
	firefox_column(w, "startTime", i, count)
		put_time(&w->json, NULL, segments->items[i].start_ns);
	firefox_column(w, "endTime", i, count)
		put_time(&w->json, NULL, segments->items[i].end_ns);
	firefox_column(w, "phase", i, count)
		json_uint(&w->json, NULL, PHASE_INTERVAL);
	firefox_column(w, "category", i, count)
		json_uint(&w->json, NULL, FIREFOX_KERNEL);
	firefox_column(w, "data", i, count)
		put_call(&w->json, w->tracks, &segments->items[i], &scratch);
	json_end(&w->json);
}

static void put_thread(struct writer *w, const struct profile_task *task,
		       const struct track_segments *segments)
{
	struct json *json = &w->json;
	json_object(json, NULL);
	json_text(json, "name", task->comm);
	json_text(json, "processName", task->process_comm);
	json_bool(json, "isMainThread", task->tid == task->pid);
	json_text(json, "pid", phrase_printf("%u", task->pid).text);
	json_uint(json, "tid", task->tid);
	json_text(json, "processType", "default");
	json_array(json, "pausedRanges");
	json_end(json);
	json_uint(json, "processStartupTime", 0);
	json_null(json, "processShutdownTime");
	json_uint(json, "registerTime", 0);
	json_null(json, "unregisterTime");

	struct track_segments rows = { 0 };
	fill_gaps(segments, &rows);
	put_samples(w, &rows);
	vector_free(&rows);
	put_markers(w, segments);
	json_end(&w->json);
}

struct error *firefox_write(struct output *out, const struct profile *profile, struct buffer *notes)
{
	AUTO(tracks_free) struct tracks tracks = tracks_of(profile);
	tracks_put_axis_note(notes, &profile->facts);
	struct writer w = { out, json_start(&out->text, JSON_COMPACT), &tracks };
	put_meta(&w, buffer_text(notes));
	put_tables(&w);

	json_array(&w.json, "threads");
	for (size_t i = 0; i < tracks.threads.count && output_drain(out); i++)
		put_thread(&w, tracks.threads.items[i].task,
			   tracks_segments(&tracks, &tracks.threads.items[i]));
	if (!tracks.threads.count) // the viewer needs at least one thread
		put_thread(&w, &(struct profile_task){ 0, 0, "no samples", "" },
			   &(struct track_segments){ 0 });
	json_end(&w.json);
	json_finish(&w.json);
	return NULL;
}
