#include "view/annotate/folder.h"

#include "base/inputs.h"
#include "profile/functions.h"
#include "view/annotate/gutter.h"
#include "view/annotate/heading.h"
#include "view/facts/facts.h"

#define MAX_MISSING 5

// By this line a later run recognises a file that it may replace.
static const char last_line[] = "Written by sonde annotate.\n";
static const char remedy[] = "give --output-dir another folder";
static const struct screen plain = { .width = 100 };

struct error *folder_open(const char *path, struct result_folder **ret)
{
	return error_advise(result_folder_create(path, inputs_folder_mode(), ret), remedy);
}

struct error *folder_commit(struct result_folder *folder)
{
	return error_advise(result_folder_commit(folder), remedy);
}

static bool is_our_copy(int fd)
{
	char end[sizeof(last_line) - 1];
	return lseek(fd, -(off_t)sizeof(end), SEEK_END) >= 0 &&
	       read(fd, end, sizeof(end)) == sizeof(end) &&
	       memcmp(end, last_line, sizeof(end)) == 0;
}

struct error *folder_save(struct result_folder *folder, const char *path, const struct buffer *text,
			  folder_copy_test *is_copy, struct string_set *written)
{
	AUTO_BUFFER struct buffer inside = { 0 };
	source_put_confined_path(&inside, path);
	// A relative path and an absolute one may map to the same file in the folder.
	while (string_set_find(written, buffer_text(&inside)))
		buffer_putc(&inside, '~');
	const char *name = string_set_intern(written, inside.data);
	AUTO_CLOSE int old_fd = result_folder_open(folder, name);
	if (old_fd != -ENOENT && (old_fd < 0 || !is_copy(old_fd)))
		return error_create(EEXIST, remedy,
				    "will not overwrite %s/%s, which sonde did not write",
				    result_folder_name(folder), name);
	struct result_entry entry = { { (uint8_t *)text->data, text->size } };
	return error_advise(result_folder_add(folder, name, &entry), remedy);
}

// The legend comes last, so that each line keeps its number.
static void put_file(struct buffer *out, const struct gutter *gutter, const struct listing *listing,
		     const struct listing_part *part)
{
	const struct listing_row *row = part->rows.items, *end = row + part->rows.count;
	const struct source_artifact *source = part->source;
	for (size_t number = 1; number <= source->text.starts.count; number++) {
		while (row < end && row->position < number)
			row++;
		gutter_put(out, gutter, row < end && row->position == number ? row : NULL);
		buffer_puts(out, " :");
		source_text_put_line(out, &source->text, number);
		buffer_putc(out, '\n');
	}
	buffer_putc(out, '\n');
	gutter_put_titles(out, gutter);
	buffer_putc(out, '\n');
	gutter_put(out, gutter, &(struct listing_row){ .self = part->self, .total = part->total });
	buffer_puts(out, " in this file\n\n");
	facts_put_header(out, &plain, listing->profile, SIZE_MAX);
	if (source->problem)
		text_paragraph(out, &plain, "Warning   ", NULL, source->problem->cause);
	buffer_puts(out, last_line);
}

// The sources of system libraries are seldom there, and would bury the other warnings.
static bool is_worth_naming(const struct listing_part *part, size_t *named)
{
	const struct error *problem = part->source->problem;
	return !problem || (problem->code != ENOENT && problem->code != ENODATA) ||
	       (part->self.samples && ++*named <= MAX_MISSING);
}

struct error *folder_write(struct result_folder *folder, const struct listing *listing,
			   struct string_set *warnings, size_t *ret_count)
{
	struct gutter gutter = gutter_for(&plain, listing, &listing->lines);
	AUTO(string_set_free) struct string_set written = { 0 };
	size_t named = 0, unnamed = 0;
	vector_for_each(part, &listing->lines) {
		if (!part->total.samples || !part->source)
			continue;
		if (is_worth_naming(part, &named))
			heading_add_source(warnings, part->source);
		else
			unnamed++;
		if (!listing_has_text(part->source))
			continue;
		heading_add_binary(warnings, listing, part);
		AUTO_BUFFER struct buffer text = { 0 };
		put_file(&text, &gutter, listing, part);
		TRY(folder_save(folder, part->source->path, &text, is_our_copy, &written));
	}
	if (unnamed)
		warnings_add(warnings, "%s cannot be found; `sonde archive --list` names each",
			     phrase_counted(unnamed, "colder source file").text);
	*ret_count = written.strings.count;
	return folder_commit(folder);
}
