#include "view/export/common.h"

#include <libdeflate.h>

#include "base/escape.h"
#include "view/facts/facts.h"
#include "view/facts/origin.h"
#include "view/text/amount.h"

void export_put_name(struct buffer *out, const struct profile_function *function)
{
	escape_text(out, function->name);
	if (!function->qualifier)
		return;
	buffer_puts(out, " (");
	escape_text(out, function->qualifier);
	buffer_putc(out, ')');
}

struct row export_main_image(const struct profile *profile, bool by_total)
{
	AUTO(rows_free) struct rows rows = rows_sum(profile, ROW_IMAGE);
	rows_sort(&rows, by_total);
	struct row library = { 0 };
	vector_for_each(row, &rows) {
		const struct profile_image *image = &profile->images.items[row->item];
		if (!row->item || image->kind != CAPTURE_IMAGE_FILE || image->path[0] == '[' ||
		    !(by_total ? row->total : row->self).samples)
			continue;
		if (origin_of_image(image) == ORIGIN_PROGRAM)
			return *row;
		if (!library.item)
			library = *row;
	}
	return library;
}

struct string_set export_header_lines(const struct profile *profile)
{
	AUTO_BUFFER struct buffer text = { 0 };
	facts_put_header(&text, &(struct screen){ .width = SIZE_MAX }, profile, SIZE_MAX);
	buffer_text(&text);
	struct string_set lines = { 0 };
	for (char *rest = text.data, *line; (line = strsep(&rest, "\n")) && *line;)
		string_set_add(&lines, line);
	return lines;
}

void export_put_gzipped(struct buffer *out, const struct buffer *plain, int level)
{
	struct libdeflate_compressor *packer = must_allocate(libdeflate_alloc_compressor(level));
	size_t room = libdeflate_gzip_compress_bound(packer, plain->size);
	char *to = buffer_reserve(out, room);
	out->size += libdeflate_gzip_compress(packer, plain->data, plain->size, to, room);
	libdeflate_free_compressor(packer);
}

void export_note(struct buffer *notes, const char *format, ...)
{
	AUTO_FREE char *clause = FORMATTED(format);
	buffer_printf(notes, "%s%s", notes->size ? "; " : "", clause);
}

void export_note_weights(struct buffer *notes, const struct resampled *resampled)
{
	if (!resampled->scale)
		return;
	const struct profile *profile = &resampled->profile;
	AUTO_BUFFER struct buffer whole = { 0 };
	amount_put(&whole, &profile->facts, profile->selected.weight);
	export_note(
		notes, "%s, so the counts go by weight: %s stand for %s%s",
		resampled->is_reduced ? "there are too many samples to write each one" :
					"the samples weigh unequally",
		phrase_count(profile->selected.samples).text, buffer_text(&whole),
		resampled->is_reduced ?
			"; for all of them, select less with --on-cpu, --from, --to or --thread" :
			"");
}

void export_note_waiting(struct buffer *notes, const struct profile *profile)
{
	if (profile->selected.waiting_samples && sum_running(profile->selected).samples)
		export_note(notes, "running and waiting samples look alike in this format; "
				   "--state selects one kind");
}
