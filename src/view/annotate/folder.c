#include "view/annotate/folder.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "base/path.h"
#include "view/annotate/gutter.h"
#include "view/annotate/heading.h"
#include "view/facts.h"

#define MOST_MISSING 5

// How a later run knows a file that it may replace.
static const char last_line[] = "Written by sonde annotate.\n";
static const char remedy[] = "give --output-dir another folder";
static const struct screen plain = { .width = 100 };

struct error *folder_open(const char *path, int *ret)
{
	AUTO_CLOSE int fd = -1;
	TRY(error_advise(path_make_folder(path, 0777, &fd), remedy));
	struct stat st, root;
	if (fstat(fd, &st) < 0)
		return error_create(errno, remedy, "cannot make the folder %s: %m", path);
	if (stat("/", &root) == 0 && root.st_dev == st.st_dev && root.st_ino == st.st_ino)
		return error_create(EINVAL, remedy, "copies in / would overwrite the sources");
	*ret = take_fd(&fd);
	return NULL;
}

int folder_open_parent(int folder_fd, const char *path, mode_t mode)
{
	AUTO_FREE char *folders = xstrndup(path, base_name(path) - path);
	int fd = openat(folder_fd, ".", O_PATH | O_CLOEXEC);
	for (char *rest = folders, *name; fd >= 0 && (name = strsep(&rest, "/"));) {
		if (!*name)
			continue;
		AUTO_CLOSE int outer = fd;
		if (mkdirat(outer, name, mode) < 0 && errno != EEXIST)
			return -1;
		fd = openat(outer, name, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	}
	return fd;
}

static bool is_our_copy(int fd)
{
	char end[sizeof(last_line) - 1];
	return lseek(fd, -(off_t)sizeof(end), SEEK_END) >= 0 &&
	       read(fd, end, sizeof(end)) == sizeof(end) &&
	       memcmp(end, last_line, sizeof(end)) == 0;
}

static void remove_copy(int parent_fd, const char *name, folder_copy_test *is_copy)
{
	AUTO_CLOSE int fd = file_open_regular(parent_fd, name, O_NOFOLLOW);
	if (fd >= 0 && is_copy(fd))
		unlinkat(parent_fd, name, 0);
}

static struct error *save(int folder_fd, const char *folder, const char *path,
			  const struct buffer *text, folder_copy_test *is_copy)
{
	AUTO_CLOSE int parent = folder_open_parent(folder_fd, path, 0777);
	if (parent >= 0)
		remove_copy(parent, base_name(path), is_copy);
	AUTO_CLOSE int fd = parent < 0 ? -1 :
					 openat(parent, base_name(path),
						O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0666);
	int code = fd < 0 ? errno : -file_write_all(fd, text->data, text->size);
	if (code && fd >= 0)
		unlinkat(parent, base_name(path), 0);
	if (code == EEXIST)
		return error_create(code, remedy,
				    "will not overwrite %s/%s, which sonde did not write", folder,
				    path);
	return code ? error_create(code, remedy, "cannot write %s/%s: %m", folder, path) : NULL;
}

struct error *folder_save(int folder_fd, const char *name, const char *path,
			  const struct buffer *text, folder_copy_test *is_copy,
			  struct string_set *written)
{
	AUTO_BUFFER struct buffer inside = { 0 };
	source_put_confined_path(&inside, path);
	// A relative path and an absolute one may come to the same.
	while (string_set_find(written, buffer_text(&inside)))
		buffer_putc(&inside, '~');
	return save(folder_fd, name, string_set_intern(written, inside.data), text, is_copy);
}

// The legend comes last, so that each line keeps its number.
static void put_file(struct buffer *out, const struct gutter *gutter, const struct listing *listing,
		     const struct listing_part *part)
{
	const struct listing_row *row = part->rows.items, *end = row + part->rows.count;
	const struct original_source *source = part->source;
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
	if (source->trouble)
		text_paragraph(out, &plain, "Warning   ", NULL, source->trouble->cause);
	buffer_puts(out, last_line);
}

// The sources of system libraries are seldom there, and would bury the other warnings.
static bool is_worth_naming(const struct listing_part *part, size_t *named)
{
	const struct error *trouble = part->source->trouble;
	return !trouble || trouble->code != ENOENT ||
	       (part->self.samples && ++*named <= MOST_MISSING);
}

struct error *folder_write(int folder_fd, const char *name, const struct listing *listing,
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
		TRY(folder_save(folder_fd, name, part->source->path, &text, is_our_copy, &written));
	}
	if (unnamed) {
		AUTO_FREE char *text =
			xasprintf("%s cannot be found; `sonde archive --list` names each",
				  phrase_counted(unnamed, "colder source file").text);
		string_set_add(warnings, text);
	}
	*ret_count = written.strings.count;
	return NULL;
}
