#include "engine/import/unread.h"

#include <inttypes.h>

// The last field that we know the place of is PERF_SAMPLE_WEIGHT_STRUCT.
#define UNKNOWN_FIELDS (~UINT64_C(0) << 25)

static const struct {
	uint64_t fields;
	const char *what;
} unread_fields[] = {
	{ PERF_SAMPLE_RAW, "the fields of events" },
	{ PERF_SAMPLE_ADDR | PERF_SAMPLE_PHYS_ADDR | PERF_SAMPLE_DATA_SRC |
		  PERF_SAMPLE_DATA_PAGE_SIZE,
	  "data accesses" },
	{ PERF_SAMPLE_CODE_PAGE_SIZE, "page sizes" },
	{ PERF_SAMPLE_WEIGHT | PERF_SAMPLE_WEIGHT_STRUCT, "latencies" },
	{ PERF_SAMPLE_READ, "the values of counters" },
	{ PERF_SAMPLE_TRANSACTION, "transaction flags" },
	{ PERF_SAMPLE_REGS_INTR, "registers" },
	{ PERF_SAMPLE_CGROUP, "cgroups" },
	{ PERF_SAMPLE_AUX, "excerpts of a hardware trace" },
	{ UNKNOWN_FIELDS, "fields that are newer than this sonde" },
};

static void list(struct buffer *out, bool is_present, const char *what)
{
	if (is_present)
		buffer_printf(out, "%s%s", out->size ? ", " : "", what);
}

void unread_note(struct notes *notes, const struct perf_data *data, const struct survey *survey)
{
	if (survey->has_hardware_trace)
		notes_add(notes, "its hardware trace is not read; turn that into samples with "
				 "`perf inject --itrace`");
	if (survey->unknown_records)
		notes_add(notes,
			  "%" PRIu64 " of its records are not read, being of types that this sonde "
			  "does not know, such as %u; a newer sonde may",
			  survey->unknown_records, survey->unknown_type);
	uint64_t fields = 0;
	vector_for_each(event, &data->events)
		fields |= event->samples ? event->attr.sample_type : 0;
	AUTO_BUFFER struct buffer unread = { 0 };
	array_for_each(known, unread_fields)
		list(&unread, fields & known->fields, known->what);
	list(&unread, survey->has_branch_cycles, "the cycles of branches");
	list(&unread, survey->has_switches, "context switches");
	list(&unread, survey->has_counts, "totals of counters");
	if (unread.size)
		notes_add(notes, "sonde does not read all that perf recorded: use perf for %s",
			  buffer_text(&unread));
}
