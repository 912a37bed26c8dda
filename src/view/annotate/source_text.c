#include "view/annotate/source_text.h"

#include "base/escape.h"
#include "view/text/text.h"

#define TAB_WIDTH 8
#define UTF8_BOM "\xef\xbb\xbf"

void source_text_init(struct source_text *text, struct span bytes)
{
	*text = (struct source_text){ 0 };
	buffer_put(&text->bytes, bytes.data, bytes.size);
	const char *all = buffer_text(&text->bytes);
	for (size_t i = 0; i < bytes.size; i++) {
		if (!i || all[i - 1] == '\n' || (all[i - 1] == '\r' && all[i] != '\n'))
			vector_push(&text->starts, i);
	}
}

void source_text_deinit(struct source_text *text)
{
	buffer_free(&text->bytes);
	vector_free(&text->starts);
}

// A stray NUL does no harm. But in UTF-16, half of each ASCII character is one.
bool source_is_text(struct span bytes)
{
	size_t nuls = 0;
	for (size_t i = 0; i < bytes.size; i++)
		nuls += !bytes.data[i];
	return nuls <= bytes.size / 4;
}

struct span source_text_raw_line(const struct source_text *text, uint64_t number)
{
	if (number - 1 >= text->starts.count)
		return (struct span){ 0 };
	size_t start = text->starts.items[number - 1];
	size_t end = number < text->starts.count ? text->starts.items[number] : text->bytes.size;
	return (struct span){ (uint8_t *)text->bytes.data + start, end - start };
}

void source_text_put_line(struct buffer *out, const struct source_text *text, uint64_t number)
{
	if (number - 1 >= text->starts.count)
		return;
	const char *at = text->bytes.data + text->starts.items[number - 1];
	const char *end = text->bytes.data + text->bytes.size;
	if (number == 1 && starts_with(at, UTF8_BOM))
		at += strlen(UTF8_BOM);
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
