#include "view/export/gmon.h"

#include <fcntl.h>
#include <stdio.h>

#include "base/file.h"
#include "image/elf_file.h"
#include "profile/sum/arcs.h"
#include "view/export/common.h"

#include "view/text/text.h"

// gprof counts addresses in pairs of bytes, and would split a wider bin between functions.
#define BIN_BYTES 2
#define HISTOGRAM_HEAD_BYTES 41
// gprof searches all ranges for each record, so one range fewer is worth this many bytes of zeros.
#define RANGE_WORTH_BYTES 4096

enum {
	TAG_HISTOGRAM,
	TAG_ARC,
};

// What one count in a bin stands for.
struct unit {
	char name[15], letter;
	uint32_t rate; // counts per unit
	uint64_t divisor; // from the profile's amounts to counts
};

struct bin {
	uint64_t index, count;
};

struct writer {
	struct output *out;
	const struct profile *profile;
	uint32_t image;
	size_t address_size;
	struct unit unit;
	VECTOR(struct bin) bins; // those that are not empty, in order
};

// Little-endian, as every file that sonde can name is.
static void put_number(struct writer *w, uint64_t value, size_t size)
{
	for (; size--; value >>= 8)
		buffer_putc(&w->out->text, (char)value);
}

// gprof has no symbols for PLT stubs, and would count them for whatever comes before.
static bool is_covered(const struct writer *w, uint32_t place)
{
	uint32_t function = profile_real_function(w->profile, place);
	return w->profile->functions.items[function].image == w->image &&
	       !profile_is_stub(w->profile, function);
}

static uint64_t address_of(const struct writer *w, uint32_t place)
{
	return export_address(&w->profile->places.items[place]);
}

static int compare_bins(const void *left, const void *right)
{
	return COMPARE(((const struct bin *)left)->index, ((const struct bin *)right)->index);
}

// Returns the largest count.
static uint64_t fill_bins(struct writer *w, const struct profile *covered)
{
	vector_for_each(entry, &covered->entries) {
		uint64_t address = address_of(w, covered->stacks.items[entry->stack].place);
		if (entry->sum.samples)
			vector_push(&w->bins,
				    (struct bin){ address / BIN_BYTES, entry->sum.samples });
	}
	vector_sort(&w->bins, compare_bins);
	size_t kept = 0;
	uint64_t largest = 0;
	vector_for_each(bin, &w->bins) {
		if (kept && w->bins.items[kept - 1].index == bin->index)
			w->bins.items[kept - 1].count += bin->count;
		else
			w->bins.items[kept++] = *bin;
		largest = MAX(largest, w->bins.items[kept - 1].count);
	}
	w->bins.count = kept;
	return largest;
}

// gprof sums a bin in an int, so larger counts go in thousands, or millions and so on.
static struct unit choose_unit(const struct profile_facts *facts, uint64_t largest,
			       bool prefers_seconds)
{
	if (prefers_seconds && largest < INT32_MAX && facts->measure.frequency_hz &&
	    measure_is_time(&facts->measure))
		return (struct unit){ "seconds", 's', facts->measure.frequency_hz, 1 };
	static const char *const prefixes[] = { "", "k", "M", "G", "T" };
	const struct measure *measure = &facts->measure;
	bool is_executed = measure->unit == UNIT_INSTRUCTIONS;
	struct unit unit = { .letter = is_executed ? 'i' : '1', .rate = 1, .divisor = 1 };
	size_t step = 0;
	for (; largest / unit.divisor >= INT32_MAX; step++)
		unit.divisor *= 1000;
	snprintf(unit.name, sizeof(unit.name), "%.1s%.13s", prefixes[step],
		 is_executed ? "instrs" : phrase_plural(measure->short_item).text);
	return unit;
}

// Neighbouring bins, which are written as one record. A count has 16 bits there, but gprof adds up
// records that have the same bounds, so a hot range is written several times.
struct range {
	const struct bin *first, *last;
	uint64_t records;
};

static struct range range_of(const struct bin *bin)
{
	return (struct range){ bin, bin, (bin->count + UINT16_MAX - 1) / UINT16_MAX };
}

static uint64_t range_bins(struct range range)
{
	return range.last->index - range.first->index + 1;
}

// A double, since an integer could overflow for bins that are far apart.
static double range_bytes(struct range range)
{
	return (double)range.records * (HISTOGRAM_HEAD_BYTES + 2 * (double)range_bins(range));
}

static struct range longest_range(const struct bin *first, const struct bin *end)
{
	struct range range = range_of(first);
	while (range.last + 1 < end) {
		struct range next = range_of(range.last + 1);
		struct range both = { first, next.last, MAX(range.records, next.records) };
		if (range_bytes(both) > range_bytes(range) + range_bytes(next) + RANGE_WORTH_BYTES)
			break;
		range = both;
	}
	return range;
}

// `written` is how much of each bin the earlier records had room for.
static void put_histogram(struct writer *w, struct range range, uint64_t written)
{
	put_number(w, TAG_HISTOGRAM, 1);
	put_number(w, range.first->index * BIN_BYTES, w->address_size);
	put_number(w, (range.last->index + 1) * BIN_BYTES, w->address_size);
	put_number(w, range_bins(range), sizeof(uint32_t));
	put_number(w, w->unit.rate, sizeof(uint32_t));
	buffer_put(&w->out->text, w->unit.name, sizeof(w->unit.name));
	buffer_putc(&w->out->text, w->unit.letter);
	uint64_t index = range.first->index;
	for (const struct bin *bin = range.first; bin <= range.last; index = bin++->index + 1) {
		uint64_t left = bin->count - MIN(written, bin->count);
		put_number(w, 0, (bin->index - index) * sizeof(uint16_t));
		put_number(w, MIN(left, UINT16_MAX), sizeof(uint16_t));
	}
}

static void put_histograms(struct writer *w)
{
	vector_for_each(bin, &w->bins)
		bin->count = (bin->count + w->unit.divisor / 2) / w->unit.divisor;
	for (size_t next = 0; next < w->bins.count;) {
		struct range range = longest_range(&w->bins.items[next], vector_last(&w->bins) + 1);
		for (uint64_t i = 0; i < range.records && output_drain(w->out); i++)
			put_histogram(w, range, i * UINT16_MAX);
		next += range.last - range.first + 1;
	}
}

// gprof also adds up equal arcs, so a count beyond 32 bits is written as several.
static void put_arc(struct writer *w, uint32_t site, uint32_t callee, uint64_t calls)
{
	if (!is_covered(w, site) || !is_covered(w, callee))
		return;
	for (; calls && output_drain(w->out); calls -= MIN(calls, UINT32_MAX)) {
		put_number(w, TAG_ARC, 1);
		put_number(w, address_of(w, site), w->address_size);
		put_number(w, address_of(w, callee), w->address_size);
		put_number(w, MIN(calls, UINT32_MAX), sizeof(uint32_t));
	}
}

// gprof shares a function's time among its callers by these counts, so for samples they include
// only those that are in the histogram.
static void put_arcs(struct writer *w, const struct profile *covered)
{
	if (!profile_form(covered)->has_counts) {
		AUTO(arcs_free)
		struct arcs arcs = arcs_sum(covered, (struct arc_request){ ARCS_BY_CALL_SITE });
		vector_for_each(arc, &arcs)
			put_arc(w, arc->site, arc->target, arc->total.samples);
		return;
	}
	vector_for_each(arc, &covered->exact.arcs)
		put_arc(w, arc->site, arc->callee, arc->calls);
	vector_for_each(branch, &covered->exact.branches) {
		if (branch->kind == CAPTURE_BRANCH_CALL)
			put_arc(w, branch->from, branch->to, branch->count);
	}
}

// A view of the profile that has only the entries for the histogram. The caller frees the entries.
static struct profile narrow(const struct writer *w)
{
	struct profile covered = *w->profile;
	covered.entries = (typeof(covered.entries)){ 0 };
	covered.selected = (struct sum){ 0 };
	vector_for_each(entry, &w->profile->entries) {
		if (!is_covered(w, covered.stacks.items[entry->stack].place))
			continue;
		vector_push(&covered.entries, *entry);
		sum_add(&covered.selected, entry->sum);
	}
	return covered;
}

struct sum gmon_put(struct output *out, const struct profile *profile, struct gmon_layout layout,
		    struct buffer *notes)
{
	struct writer w = { out, profile, layout.image,
			    layout.is_32_bit ? sizeof(uint32_t) : sizeof(uint64_t) };
	struct profile covered = narrow(&w);
	AUTO(resampled_free) struct resampled resampled = resample(&covered, layout.may_scale);
	w.unit = choose_unit(&profile->facts, fill_bins(&w, &resampled.profile),
			     layout.prefers_seconds && !resampled.scale);

	static const char header[20] = "gmon\1";
	buffer_put(&out->text, header, sizeof(header));
	put_histograms(&w);
	put_arcs(&w, &resampled.profile);
	export_note_weights(notes, &resampled);
	vector_free(&covered.entries);
	vector_free(&w.bins);
	return covered.selected;
}

// NULL unless the file is still the one that ran.
static struct elf_file *open_unchanged(const struct profile_image *image)
{
	AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, image->path, 0);
	AUTO(elf_file_cleanup) struct elf_file *file = fd < 0 ? NULL : elf_file_open(fd);
	return file && build_id_equal(&file->build_id, &image->build_id) ? TAKE(file) : NULL;
}

static void put_remark(struct buffer *notes, const struct profile *profile, uint32_t image,
		       struct sum covered, bool has_file)
{
	buffer_printf(notes, "this is for `gprof %s`", profile->images.items[image].path);
	if (covered.samples < profile->selected.samples)
		buffer_printf(notes, ", and leaves out the %s that ran elsewhere (see --image)",
			      phrase_percent(100 - sum_percent(covered, profile->selected)).text);
	if (!profile_form(profile)->has_counts)
		buffer_puts(notes, "; its \"calls\" are samples");
	if (!has_file)
		buffer_puts(notes, "; that file is missing or has changed, and gprof needs the "
				   "build that ran");
	export_note_waiting(notes, profile);
}

struct error *gmon_write(struct output *out, const struct profile *profile, struct buffer *notes)
{
	if (profile_form(profile)->has_syscalls)
		return error_create(
			EINVAL, "use --format pprof or callgrind",
			"--format gmon is for a program's own code, not its system calls");
	uint32_t image = export_main_image(profile, false).item;
	if (!image)
		return error_create(ENOENT, "use --format pprof, which has room for any code",
				    "--format gmon needs samples in a program or a library, and "
				    "there are none");
	// The capture does not record whether a program was 32-bit, so only its file can show that.
	AUTO(elf_file_cleanup)
	struct elf_file *file = open_unchanged(&profile->images.items[image]);
	struct gmon_layout layout = { image, file && !elf_file_is_64(file), .prefers_seconds = true,
				      .may_scale = true };
	AUTO_BUFFER struct buffer weights_remark = { 0 };
	put_remark(notes, profile, image, gmon_put(out, profile, layout, &weights_remark), file);
	if (weights_remark.size)
		export_note(notes, "%s", buffer_text(&weights_remark));
	return NULL;
}
