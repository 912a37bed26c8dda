// opannotate --source: whole files, with the counts of their lines.
#include <fnmatch.h>

#include "base/escape.h"
#include "base/file.h"
#include "compat/annotate/listing.h"
#include "view/annotate/folder.h"

#define TOTAL_START "/* \n * Total samples for file : \""

static bool any_matches(const struct words *globs, const char *path)
{
	vector_for_each(glob, globs) {
		if (path && (!fnmatch(*glob, path, 0) || !fnmatch(*glob, base_name(path), 0)))
			return true;
	}
	return false;
}

bool op_source_is_wanted(const struct op_listing *listing, const char *path,
			 const struct annotated_total *total)
{
	return op_listing_shows(listing, total) &&
	       (!listing->included_files.count || any_matches(&listing->included_files, path)) &&
	       !any_matches(&listing->excluded_files, path);
}

static void put_file_total(struct buffer *out, const struct annotation *annotation,
			   const struct annotated_file *file)
{
	buffer_puts(out, TOTAL_START);
	escape_text(out, file->source->path);
	buffer_puts(out, "\"\n * \n * ");
	op_listing_put_counts(out, annotation, &file->total.counts);
	buffer_puts(out, "\n */\n\n\n");
}

static void put_lines(struct buffer *out, const struct op_listing *listing,
		      const struct annotated_file *file)
{
	const struct source_text *text = &file->source->text;
	size_t next_line = 0, label = 0;
	for (size_t number = 1; number <= text->starts.count; number++) {
		bool has_samples = next_line < file->lines.count &&
				   file->lines.items[next_line].position == number;
		op_listing_put_gutter(out, listing->annotation,
				      has_samples ? &file->lines.items[next_line++] : NULL);
		struct span end = op_listing_put_text(out, listing, text, number);
		while (label < file->labels.count && file->labels.items[label].line == number)
			op_listing_put_total(out, listing->annotation,
					     file->labels.items[label++].symbol);
		buffer_put(out, end.data, end.size);
	}
}

size_t op_source_write(struct output *out, const struct op_listing *listing)
{
	size_t count = 0;
	vector_for_each(file, &listing->annotation->files) {
		if (!op_source_is_wanted(listing, file->source->path, &file->total))
			continue;
		if (!count++)
			buffer_puts(&out->text, listing->heading);
		put_file_total(&out->text, listing->annotation, file);
		put_lines(&out->text, listing, file);
		output_drain(out);
	}
	return count;
}

// A copy starts with a gutter, and has its total further down.
static bool is_our_copy(int fd)
{
	AUTO_BUFFER struct buffer bytes = { 0 };
	if (lseek(fd, 0, SEEK_END) > (off_t)(64 * SOURCE_MAX_BYTES) || lseek(fd, 0, SEEK_SET) < 0 ||
	    file_read_fd(fd, &bytes) < 0)
		return false;
	size_t gutter = strspn(buffer_text(&bytes), " 0123456789.e-");
	return gutter && bytes.data[gutter] == ':' &&
	       memmem(bytes.data, bytes.size, TOTAL_START, strlen(TOTAL_START));
}

struct error *op_source_save(const char *path, const struct op_listing *listing, size_t *ret)
{
	AUTO(result_folder_cleanup) struct result_folder *folder = NULL;
	TRY(folder_open(path, &folder));
	AUTO(string_set_free) struct string_set written = { 0 };
	vector_for_each(file, &listing->annotation->files) {
		if (!op_source_is_wanted(listing, file->source->path, &file->total))
			continue;
		// The comments come last, so that each line keeps its number.
		AUTO_BUFFER struct buffer text = { 0 };
		put_lines(&text, listing, file);
		put_file_total(&text, listing->annotation, file);
		buffer_puts(&text, listing->heading);
		TRY(folder_save(folder, file->source->path, &text, is_our_copy, &written));
	}
	*ret = written.strings.count;
	return folder_commit(folder);
}
