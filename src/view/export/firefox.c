#include "view/export/firefox.h"

#include "base/escape.h"
#include "syscall/decode.h"
#include "view/export/firefox_json.h"
#include "view/export/firefox_tables.h"
#include "view/facts/facts.h"
#include "view/trace/trace.h"

// The first processed version in which threads share their tables, and a Gecko version of its day.
#define PROCESSED_VERSION 60
#define GECKO_VERSION 32
#define PHASE_INTERVAL '1'

static const char marker_schema[] =
	"{\"name\":\"syscall\",\"display\":[\"marker-chart\",\"marker-table\",\"timeline-overview\"],"
	"\"chartLabel\":\"{marker.data.arguments}\","
	"\"tableLabel\":\"({marker.data.arguments}) = {marker.data.result}\","
	"\"fields\":[{\"key\":\"arguments\",\"label\":\"Arguments\",\"format\":\"sanitized-string\"},"
	"{\"key\":\"result\",\"label\":\"Result\",\"format\":\"sanitized-string\"}]}";

static void put_entry(struct buffer *out, const char *label, const char *text)
{
	struct fields fields = { out, FIELDS_JSON };
	buffer_putc(out, '{');
	fields_text(&fields, "label", label);
	fields_text(&fields, "format", "string");
	fields_text(&fields, "value", text);
	buffer_puts(out, "},");
}

// The lines above a report, for the viewer's "Profile Info".
static void put_facts(struct buffer *out, const struct profile *profile, const char *caveat)
{
	AUTO_BUFFER struct buffer header = { 0 };
	facts_put_header(&header, &(struct screen){ SIZE_MAX }, profile, SIZE_MAX);
	buffer_text(&header);
	buffer_puts(out, ",\n\"extra\":[{\"label\":\"sonde\",\"entries\":[");
	for (char *rest = header.data, *line; (line = strsep(&rest, "\n"));) {
		const char *label = strsep(&line, " ");
		if (line)
			put_entry(out, label, line + strspn(line, " "));
	}
	if (*caveat)
		put_entry(out, "Axis", caveat);
	put_entry(out, "Weights", profile->facts.measure.unit_name);
	out->size--; // the last comma
	buffer_puts(out, "]}]");
}

static void put_meta(struct output *out, const struct lanes *lanes, const char *caveat)
{
	const struct capture_meta *meta = &lanes->profile->facts.meta;
	struct fields fields = { &out->text, FIELDS_JSON };
	buffer_puts(&out->text, "\"meta\":{");
	fields_number(&fields, "preprocessedProfileVersion", PROCESSED_VERSION);
	fields_number(&fields, "version", GECKO_VERSION);
	fields_text(&fields, "importedFrom", "sonde");
	fields_text(&fields, "product", meta->command);
	fields_text(&fields, "abi", meta->arch);
	fields_number(&fields, "startTime", meta->realtime_ns / NS_PER_MS);
	fields_key(&fields, "interval");
	firefox_put_time(&out->text, lanes->interval_ns);
	fields_number(&fields, "processType", 0);
	fields_number(&fields, "stackwalk", 1);
	// These keep the viewer from asking a server for names, and hide what is for browsers.
	fields_flag(&fields, "symbolicated", true);
	fields_flag(&fields, "symbolicationNotSupported", true);
	fields_flag(&fields, "sourceCodeIsNotOnSearchfox", true);
	fields_flag(&fields, "usesOnlyOneStackType", true);
	buffer_puts(&out->text, ",\n\"sampleUnits\":{\"time\":\"ms\",\"eventDelay\":\"ms\","
				"\"threadCPUDelta\":\"ns\"}");
	buffer_printf(&out->text, ",\n\"markerSchema\":[%s]", marker_schema);
	firefox_put_categories(out);
	put_facts(&out->text, lanes->profile, caveat);
	buffer_putc(&out->text, '}');
}

// The viewer draws a sample up to the next, so an empty one has to end each stretch.
static void fill_gaps(const struct steps *steps, struct steps *rows)
{
	rows->count = 0;
	vector_for_each(step, steps) {
		vector_push(rows, *step);
		if (step == vector_last(steps) || step[1].start_ns > step->end_ns)
			vector_push(rows, (struct step){ step->end_ns, step->end_ns });
	}
}

static uint64_t running_ns(const struct step *row)
{
	return row->is_waiting ? 0 : row->weight;
}

static void put_samples(struct output *out, const struct lanes *lanes, const struct steps *rows)
{
	bool is_time = lanes_weigh_time(lanes);
	firefox_open_table(out, "samples", rows->count);
	buffer_printf(&out->text, ",\"weightType\":\"%s\"", is_time ? "tracing-ms" : "samples");
	firefox_column(out, "stack", i, rows->count)
		firefox_put_row(&out->text, rows->items[i].stack);
	firefox_column(out, "time", i, rows->count)
		firefox_put_time(&out->text, rows->items[i].start_ns);
	firefox_column(out, "weight", i, rows->count)
		(is_time ? firefox_put_time : buffer_put_decimal)(&out->text,
								  rows->items[i].weight);
	if (is_time && lanes->profile->facts.measure.method == MEASURE_SAMPLED) {
		firefox_column(out, "threadCPUDelta", i, rows->count) // since the row before
			buffer_put_decimal(&out->text, i ? running_ns(&rows->items[i - 1]) : 0);
	}
	buffer_putc(&out->text, '}');
}

static void put_call(struct buffer *out, const struct lanes *lanes, const struct step *step,
		     struct buffer *scratch)
{
	struct capture_syscall record =
		timeline_call(&lanes->profile->timeline, lanes_moment(lanes, step));
	struct syscall_call call = trace_call_of(&record);
	buffer_puts(out, "\n{\"type\":\"syscall\",\"arguments\":");
	scratch->size = 0;
	syscall_put_args(scratch, &call);
	escape_json(out, buffer_text(scratch));
	buffer_puts(out, ",\"result\":");
	scratch->size = 0;
	syscall_put_result(scratch, &call);
	escape_json(out, buffer_text(scratch));
	if (lanes->stacks.items[step->stack].parent) {
		buffer_puts(out, ",\"cause\":{\"stack\":");
		firefox_put_row(out, step->stack);
		buffer_putc(out, '}');
	}
	buffer_putc(out, '}');
}

static void put_markers(struct output *out, const struct lanes *lanes, const struct steps *steps)
{
	size_t count = profile_form(lanes->profile)->has_syscalls ? steps->count : 0;
	AUTO_BUFFER struct buffer scratch = { 0 };
	firefox_open_table(out, "markers", count);
	firefox_column(out, "name", i, count) // a call is the innermost frame of its own stack
		buffer_put_decimal(&out->text, lanes->stacks.items[steps->items[i].stack].frame);
	firefox_column(out, "startTime", i, count)
		firefox_put_time(&out->text, steps->items[i].start_ns);
	firefox_column(out, "endTime", i, count)
		firefox_put_time(&out->text, steps->items[i].end_ns);
	firefox_column(out, "phase", i, count)
		buffer_putc(&out->text, PHASE_INTERVAL);
	firefox_column(out, "category", i, count)
		buffer_put_decimal(&out->text, FIREFOX_KERNEL);
	firefox_column(out, "data", i, count)
		put_call(&out->text, lanes, &steps->items[i], &scratch);
	buffer_putc(&out->text, '}');
}

static void put_thread(struct output *out, const struct lanes *lanes,
		       const struct profile_task *task, const struct steps *steps)
{
	struct fields fields = { &out->text, FIELDS_JSON };
	buffer_puts(&out->text, "\n{");
	fields_text(&fields, "name", task->comm);
	fields_text(&fields, "processName", task->process_comm);
	fields_flag(&fields, "isMainThread", task->tid == task->pid);
	buffer_printf(&out->text,
		      ",\"pid\":\"%u\",\"tid\":%u,\"processType\":\"default\",\"pausedRanges\":[],"
		      "\"processStartupTime\":0,\"processShutdownTime\":null,"
		      "\"registerTime\":0,\"unregisterTime\":null",
		      task->pid, task->tid);
	struct steps rows = { 0 };
	fill_gaps(steps, &rows);
	put_samples(out, lanes, &rows);
	vector_free(&rows);
	put_markers(out, lanes, steps);
	buffer_putc(&out->text, '}');
}

struct error *firefox_write(struct output *out, const struct profile *profile,
			    struct buffer *remark)
{
	AUTO(lanes_free) struct lanes lanes = lanes_of(profile);
	lanes_put_caveat(remark, &profile->facts);
	buffer_putc(&out->text, '{');
	put_meta(out, &lanes, buffer_text(remark));
	firefox_put_tables(out, &lanes);
	if (lanes.threads.count) {
		firefox_column(out, "threads", i, lanes.threads.count)
			put_thread(out, &lanes, lanes.threads.items[i].task,
				   lanes_steps(&lanes, &lanes.threads.items[i]));
	} else { // the viewer needs one
		firefox_column(out, "threads", i, 1)
			put_thread(out, &lanes, &(struct profile_task){ 0, 0, "no samples", "" },
				   &(struct steps){ 0 });
	}
	buffer_puts(&out->text, "}\n");
	return NULL;
}
