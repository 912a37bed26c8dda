#include "engine/import/unread.h"

#include <inttypes.h>

#define LISTED_FILES 3
// PERF_SAMPLE_WEIGHT_STRUCT is the last field whose place we know.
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

void unread_note(struct notes *notes, const struct perf_data *data,
		 const struct first_pass *first_pass)
{
	if (first_pass->has_hardware_trace)
		notes_add(notes, "its hardware trace is not read; turn that into samples with "
				 "`perf inject --itrace`");
	if (first_pass->unknown_records)
		notes_add(notes,
			  "%" PRIu64 " of its records are not read, being of types that this sonde "
			  "does not know, such as %u; a newer sonde may read them",
			  first_pass->unknown_records, first_pass->unknown_type);
	uint64_t fields = 0;
	vector_for_each(event, &data->events)
		fields |= event->samples ? event->attr.sample_type : 0;
	AUTO_BUFFER struct buffer unread = { 0 };
	array_for_each(known, unread_fields)
		list(&unread, fields & known->fields, known->what);
	list(&unread, first_pass->has_branch_cycles, "the cycles of branches");
	list(&unread, first_pass->has_switches, "context switches");
	list(&unread, first_pass->has_counts, "totals of counters");
	if (unread.size)
		notes_add(notes, "sonde does not read all that perf recorded: use perf for %s",
			  buffer_text(&unread));
}

// "a, b, c and 4 more"
static const char *list_files(struct buffer *out, const struct string_set *paths)
{
	size_t count = paths->strings.count;
	for (size_t i = 0; i < MIN(count, LISTED_FILES); i++)
		buffer_printf(out, "%s%s", i ? ", " : "", base_name(paths->strings.items[i]));
	if (count > LISTED_FILES)
		buffer_printf(out, " and %zu more", count - LISTED_FILES);
	return buffer_text(out);
}

void unread_note_files(struct recorder *recorder, const struct past_recording *past,
		       const struct string_set *found_by_inode)
{
	AUTO(string_set_free) struct string_set missing = { 0 }, by_inode = { 0 };
	vector_for_each(item, &recorder->binaries.all) {
		const struct binary *binary = *item;
		bool is_named = binary->kind == CAPTURE_IMAGE_KERNEL ? past->kernel_size :
								       binary->image != NULL;
		if (!binary->id || binary->kind == CAPTURE_IMAGE_ANONYMOUS)
			continue;
		if (!is_named)
			string_set_add(&missing, binary->path);
		else if (string_set_find(found_by_inode, binary->path))
			string_set_add(&by_inode, binary->path);
	}
	AUTO_BUFFER struct buffer unnamed = { 0 }, trusted = { 0 };
	if (missing.strings.count)
		notes_add(
			&recorder->notes,
			"no names for %s: no build id proves that this machine has the same code; "
			"import where it ran, or record with --buildid-mmap",
			list_files(&unnamed, &missing));
	if (by_inode.strings.count)
		notes_add(&recorder->notes,
			  "perf recorded no build id for %s, so files were matched by inode and "
			  "modification time",
			  list_files(&trusted, &by_inode));
}
