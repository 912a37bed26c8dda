#include "session/settings.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/file.h"
#include "base/temp_file.h"

void settings_free(struct settings_file *settings)
{
	vector_for_each(setting, settings) {
		free(setting->name);
		free(setting->value);
		buffer_free(&setting->lines_before);
		buffer_free(&setting->comment);
	}
	buffer_free(&settings->lines_after);
	vector_free(settings);
}

static struct setting *find(const struct settings_file *settings, const char *name)
{
	vector_for_each(setting, settings) {
		if (string_equal(setting->name, name))
			return setting;
	}
	return NULL;
}

const char *settings_get(const struct settings_file *settings, const char *name)
{
	const struct setting *setting = find(settings, name);
	return setting ? setting->value : NULL;
}

uint64_t settings_number(const struct settings_file *settings, const char *name)
{
	return strtoull(settings_get(settings, name) ?: "", NULL, 10);
}

void settings_set(struct settings_file *settings, const char *name, const char *value)
{
	char *copy = value ? xstrdup(value) : NULL;
	struct setting *setting = find(settings, name);
	if (!setting) {
		vector_push(settings, (struct setting){ xstrdup(name), copy });
		return;
	}
	free(setting->value);
	setting->value = copy;
}

void settings_set_number(struct settings_file *settings, const char *name, uint64_t value)
{
	AUTO_FREE char *text = xasprintf("%" PRIu64, value);
	settings_set(settings, name, text);
}

static void replace_unless_empty(struct buffer *text, const struct buffer *with)
{
	if (with->size) {
		text->size = 0;
		buffer_put(text, with->data, with->size);
	}
}

void settings_merge(struct settings_file *settings, const struct settings_file *more)
{
	vector_for_each(setting, more) {
		settings_set(settings, setting->name, setting->value);
		struct setting *merged = find(settings, setting->name);
		replace_unless_empty(&merged->lines_before, &setting->lines_before);
		replace_unless_empty(&merged->comment, &setting->comment);
	}
	replace_unless_empty(&settings->lines_after, &more->lines_after);
}

// Web pages and word processors put a no-break space where the eye sees a space. A byte order mark
// can start any line, if files have been joined.
static const char *const blanks[] = { " ", "\t", "\xc2\xa0", "\xef\xbb\xbf" };

static size_t blank_length(const char *text)
{
	array_for_each(blank, blanks) {
		if (starts_with(text, *blank))
			return strlen(*blank);
	}
	return 0;
}

static size_t blanks_length(const char *text)
{
	size_t length = 0;
	while (blank_length(text + length))
		length += blank_length(text + length);
	return length;
}

// The length of `text` without the blanks and the comment at its end. As in a shell, a comment
// starts at a # that follows a blank.
static size_t bare_length(const char *text)
{
	for (size_t length = 0;;) {
		size_t skipped = blanks_length(text + length);
		char next = text[length + skipped];
		if (!next || (skipped && next == '#'))
			return length;
		length += skipped + 1;
	}
}

static char *bare(char *text)
{
	text[bare_length(text)] = '\0';
	return text + blanks_length(text);
}

// Takes the quotes off a value, in place. Returns what follows them, or NULL unless that is blank
// or a comment.
static const char *unquote(char *value)
{
	char quote = *value, *out = value;
	for (const char *in = value + 1; *in; *out++ = *in++) {
		if (quote == '"' && *in == '\\' && (in[1] == '"' || in[1] == '\\')) {
			in++;
		} else if (*in == quote) {
			*out = '\0';
			return in[1] == '#' || !bare_length(in + 1) ? in + 1 : NULL;
		}
	}
	return NULL;
}

static bool starts_with_curly_quote(const char *text)
{
	return starts_with(text, "\u2018") || starts_with(text, "\u201c") ||
	       starts_with(text, "\u201e");
}

static bool is_name(const char *text)
{
	const char *end = text;
	while (isalnum((uint8_t)*end) || (*end && strchr("_-.[]", *end)))
		end++;
	return end > text && !*end;
}

// Returns what is wrong with the line, or NULL.
static const char *parse_line(struct settings_file *settings, char *line)
{
	line += blanks_length(line);
	if (!*line || *line == '#') {
		buffer_printf(&settings->lines_after, "%s\n", line);
		return NULL;
	}
	if (starts_with(line, "export "))
		line += strlen("export ");
	char *name = bare(strsep(&line, "="));
	if (!line || !is_name(name))
		return "is not NAME=VALUE";
	char *value = line + blanks_length(line);
	if (starts_with_curly_quote(value))
		return "has curly quotes in place of straight ones";
	bool is_quoted = *value == '"' || *value == '\'';
	const char *rest = is_quoted ? unquote(value) : line + bare_length(line);
	if (!rest)
		return "has a quote that does not end with its value";
	AUTO_FREE char *comment = xstrdup(rest + blanks_length(rest));
	settings_set(settings, name, is_quoted ? value : bare(line));
	struct setting *setting = find(settings, name);
	buffer_puts(&setting->lines_before, buffer_text(&settings->lines_after));
	settings->lines_after.size = setting->comment.size = 0;
	buffer_puts(&setting->comment, comment);
	return NULL;
}

// A line ends in LF, CR LF or CR.
static char *take_line(char **text)
{
	size_t length = strcspn(*text, "\r\n");
	bool ends_in_both = starts_with(*text + length, "\r\n");
	char *line = strsep(text, "\r\n");
	if (ends_in_both)
		++*text;
	return line;
}

struct error *settings_parse(struct settings_file *settings, char *text, const char *origin)
{
	for (size_t number = 1; text && *text; number++) {
		const char *fault = parse_line(settings, take_line(&text));
		if (fault)
			return error_create(EINVAL, SETTINGS_REMEDY, "line %zu of %s %s", number,
					    origin, fault);
	}
	return NULL;
}

static void put_value(struct buffer *out, const char *value)
{
	bool is_plain = !blank_length(value) && bare_length(value) == strlen(value) &&
			*value != '"' && *value != '\'' && !starts_with_curly_quote(value);
	if (is_plain)
		return buffer_puts(out, value);
	buffer_putc(out, '"');
	for (; *value; value++) {
		if (*value == '"' || *value == '\\')
			buffer_putc(out, '\\');
		buffer_putc(out, *value);
	}
	buffer_putc(out, '"');
}

void settings_put(struct buffer *out, const struct settings_file *settings)
{
	vector_for_each(setting, settings) {
		buffer_put(out, setting->lines_before.data, setting->lines_before.size);
		if (!setting->value)
			continue;
		AUTO_FREE char *line = xstrdup(setting->value);
		line[strcspn(line, "\r\n")] = '\0';
		buffer_printf(out, "%s=", setting->name);
		put_value(out, line);
		if (setting->comment.size)
			buffer_printf(out, " %.*s", (int)setting->comment.size,
				      setting->comment.data);
		buffer_putc(out, '\n');
	}
	buffer_put(out, settings->lines_after.data, settings->lines_after.size);
}

struct error *settings_load(struct settings_file *settings, const char *path)
{
	AUTO_BUFFER struct buffer text = { 0 };
	AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, path, 0);
	int code = fd < 0 ? -fd : -file_read_fd(fd, &text);
	if (code == ENOENT)
		return NULL;
	if (code)
		return error_create(code,
				    code == EACCES ? "run this as its owner" : SETTINGS_REMEDY,
				    "cannot read %s: %m", path);
	if (strlen(buffer_text(&text)) < text.size)
		return error_create(EINVAL, "save it as UTF-8, or remove it",
				    "%s is not plain text", path);
	return settings_parse(settings, text.data, path);
}

struct error *settings_save(const struct settings_file *settings, const char *path)
{
	vector_for_each(setting, settings) {
		if (setting->value && strpbrk(setting->value, "\r\n"))
			return error_create(EINVAL, "choose one without",
					    "cannot store a %s with a line break", setting->name);
	}
	AUTO_BUFFER struct buffer text = { 0 };
	settings_put(&text, settings);
	AUTO(temp_file_deinit) struct temp_file temp;
	AUTO_CLOSE int fd = -1;
	TRY(temp_file_init(&temp, path, &fd));
	int code = -file_write_all(fd, text.data, text.size);
	if (code)
		return error_cannot_write(code, path);
	return temp_file_commit(&temp, fd, path, NULL);
}
