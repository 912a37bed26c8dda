#include "session/settings.h"

#include <ctype.h>
#include <fcntl.h>
#include <inttypes.h>

#include "base/draft.h"
#include "base/file.h"

#define BYTE_ORDER_MARK "\xef\xbb\xbf"
#define REMEDY "correct that file, or remove it"

void settings_free(struct settings_file *settings)
{
	vector_for_each(setting, settings) {
		free(setting->name);
		free(setting->value);
	}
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

void settings_merge(struct settings_file *settings, const struct settings_file *more)
{
	vector_for_each(setting, more)
		settings_set(settings, setting->name, setting->value);
}

static char *trim(char *text)
{
	while (isspace((uint8_t)*text))
		text++;
	for (char *end = text + strlen(text); end > text && isspace((uint8_t)end[-1]);)
		*--end = '\0';
	return text;
}

static bool is_quoted(const char *value)
{
	size_t length = strlen(value);
	return length >= 2 && strchr("\"'", *value) && value[length - 1] == *value;
}

static char *unquote(char *value)
{
	if (!is_quoted(value))
		return value;
	value[strlen(value) - 1] = '\0';
	return value + 1;
}

struct error *settings_parse(struct settings_file *settings, char *text, const char *origin)
{
	for (size_t number = 1; text; number++) {
		char *value = trim(strsep(&text, "\n"));
		while (starts_with(value, BYTE_ORDER_MARK)) // files may have been joined
			value = trim(value + strlen(BYTE_ORDER_MARK));
		if (!*value || *value == '#')
			continue;
		char *name = trim(strsep(&value, "="));
		if (!value || !*name)
			return error_create(EINVAL, REMEDY, "line %zu of %s is not NAME=VALUE",
					    number, origin);
		settings_set(settings, name, unquote(trim(value)));
	}
	return NULL;
}

void settings_put(struct buffer *out, const struct settings_file *settings)
{
	vector_for_each(setting, settings) {
		const char *value = setting->value;
		if (!value)
			continue;
		bool is_padded = *value && (isspace((uint8_t)*value) ||
					    isspace((uint8_t)value[strlen(value) - 1]));
		const char *quote = is_padded || is_quoted(value) ? "\"" : "";
		buffer_printf(out, "%s=%s%.*s%s\n", setting->name, quote, (int)strcspn(value, "\n"),
			      value, quote);
	}
}

struct error *settings_load(struct settings_file *settings, const char *path)
{
	AUTO_BUFFER struct buffer text = { 0 };
	AUTO_CLOSE int fd = file_open_regular(AT_FDCWD, path, 0);
	int code = fd < 0 ? -fd : -file_read_fd(fd, &text);
	if (code == ENOENT)
		return NULL;
	if (code)
		return error_create(code, code == EACCES ? "run this as its owner" : REMEDY,
				    "cannot read %s: %m", path);
	if (strlen(buffer_text(&text)) < text.size)
		return error_create(EINVAL, "save it as UTF-8, or remove it",
				    "%s is not plain text", path);
	return settings_parse(settings, text.data, path);
}

struct error *settings_save(const struct settings_file *settings, const char *path)
{
	vector_for_each(setting, settings) {
		if (setting->value && strchr(setting->value, '\n'))
			return error_create(EINVAL, "choose one without",
					    "cannot store a %s with a line break", setting->name);
	}
	AUTO_BUFFER struct buffer text = { 0 };
	settings_put(&text, settings);
	AUTO(draft_deinit) struct draft draft;
	AUTO_CLOSE int fd = -1;
	TRY(draft_init(&draft, path, &fd));
	int code = -file_write_all(fd, text.data, text.size);
	if (code)
		return error_create(code, NULL, "cannot write %s: %m", path);
	return draft_commit(&draft, fd, path, NULL);
}
