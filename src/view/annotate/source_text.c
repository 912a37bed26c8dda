#include "view/annotate/source_text.h"

#include <iconv.h>

#include "base/escape.h"
#include "view/text/text.h"

#define TAB_WIDTH 8

// The first that has its mark and can decode the whole file is taken.
static const struct encoding {
	const char *mark, *name;
} encodings[] = {
	{ "\xef\xbb\xbf", "UTF-8" },
	{ "\xff\xfe", "UTF-16LE" },
	{ "\xfe\xff", "UTF-16BE" },
	{ "\xef\xbb\xbf", "ISO-8859-1" },
	{ "", "UTF-8" },
	{ "", "WINDOWS-1252" },
	{ "", "ISO-8859-1" },
};

static bool decode(struct buffer *out, struct span bytes, const struct encoding *encoding)
{
	size_t skipped = strlen(encoding->mark);
	if (bytes.size <= skipped || memcmp(bytes.data, encoding->mark, skipped) != 0)
		return false;
	iconv_t converter = iconv_open("UTF-8", encoding->name);
	if ((intptr_t)converter == -1)
		return false;
	size_t left = bytes.size - skipped, room = 3 * left;
	char *from = (char *)bytes.data + skipped, *to = buffer_reserve(out, room);
	bool decoded = iconv(converter, &from, &left, &to, &room) != (size_t)-1;
	iconv_close(converter);
	out->size = decoded ? to - out->data : 0;
	return decoded;
}

static void find_lines(struct buffer *text, struct line_starts *starts)
{
	const char *all = buffer_text(text);
	for (size_t i = 0; i < text->size; i++) {
		if (!i || all[i - 1] == '\n' || (all[i - 1] == '\r' && all[i] != '\n'))
			vector_push(starts, i);
	}
}

void source_text_init(struct source_text *text, struct span bytes)
{
	*text = (struct source_text){ 0 };
	bool is_wide = false;
	array_for_each(encoding, encodings) {
		if (!decode(&text->utf8, bytes, encoding))
			continue;
		is_wide = starts_with(encoding->name, "UTF-16");
		break;
	}
	if (!text->utf8.size)
		buffer_put(&text->utf8, bytes.data, bytes.size);
	if (is_wide)
		buffer_put(&text->original, text->utf8.data, text->utf8.size);
	else
		buffer_put(&text->original, bytes.data, bytes.size);
	find_lines(&text->utf8, &text->starts);
	find_lines(&text->original, &text->original_starts);
}

void source_text_deinit(struct source_text *text)
{
	buffer_free(&text->utf8);
	buffer_free(&text->original);
	vector_free(&text->starts);
	vector_free(&text->original_starts);
}

struct span source_text_original_line(const struct source_text *text, uint64_t number)
{
	const struct line_starts *starts = &text->original_starts;
	if (number - 1 >= starts->count)
		return (struct span){ 0 };
	size_t start = starts->items[number - 1];
	size_t end = number < starts->count ? starts->items[number] : text->original.size;
	return (struct span){ (uint8_t *)text->original.data + start, end - start };
}

void source_text_put_line(struct buffer *out, const struct source_text *text, uint64_t number)
{
	if (number - 1 >= text->starts.count)
		return;
	const char *at = text->utf8.data + text->starts.items[number - 1];
	const char *end = text->utf8.data + text->utf8.size;
	for (size_t column = 0;; at++) {
		AUTO_FREE char *run = xstrndup(at, strcspn(at, "\t\f\r\n"));
		size_t before = out->size;
		escape_text(out, run);
		column += text_width(buffer_text(out) + before);
		at += strlen(run);
		if (at == end || *at == '\r' || *at == '\n')
			return;
		before = out->size;
		if (*at == '\t')
			text_pad(out, TAB_WIDTH - column % TAB_WIDTH);
		else if (!*at)
			buffer_puts(out, "\\x00");
		column += out->size - before;
	}
}
