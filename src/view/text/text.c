#include "view/text/text.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/function_name.h"

#define HOT_PERCENT 20
#define WARM_PERCENT 5

const char *text_heat(double percent)
{
	if (percent < WARM_PERCENT)
		return NULL;
	return percent < HOT_PERCENT ? STYLE_WARM : STYLE_HOT;
}

void text_style(struct buffer *out, const struct screen *screen, const char *style)
{
	if (screen->colour)
		buffer_printf(out, "\033[%sm", style ?: "0");
}

void text_put_styled(struct buffer *out, const struct screen *screen, const char *style, int width,
		     const char *text)
{
	if (style)
		text_style(out, screen, style);
	buffer_printf(out, "%*s", width, text);
	if (style)
		text_style(out, screen, NULL);
}

// The common blocks whose characters do not take one column, in order. That is close enough for
// alignment, and needs no locale.
static const struct unicode_block {
	uint32_t first, last, columns;
} blocks[] = {
	{ 0x300, 0x36f, 0 }, // combining accents
	{ 0x1100, 0x115f, 2 }, // the initials of Hangul
	{ 0x1160, 0x11ff, 0 }, // the vowels and finals of Hangul
	{ 0x1ab0, 0x1aff, 0 }, // more accents
	{ 0x1dc0, 0x1dff, 0 }, // yet more accents
	{ 0x200b, 0x200d, 0 }, // joiners
	{ 0x20d0, 0x20ff, 0 }, // marks for symbols
	{ 0x2e80, 0x3098, 2 }, // CJK
	{ 0x3099, 0x309a, 0 }, // the voicing marks of kana
	{ 0x309b, 0xd7a3, 2 }, // CJK
	{ 0xf900, 0xfaff, 2 }, // CJK
	{ 0xfe00, 0xfe0f, 0 }, // variation selectors
	{ 0xfe20, 0xfe2f, 0 }, // half marks
	{ 0xfe30, 0xfe6f, 2 }, // CJK punctuation
	{ 0xff00, 0xff60, 2 }, // full-width forms
	{ 0x1f300, 0x3ffff, 2 }, // emoji, and more CJK
};

// The width of the UTF-8 character that starts at `text`, or 0 for a continuation byte.
static size_t columns_of(const char *text)
{
	uint8_t lead = *text;
	if (lead < 0xc0)
		return lead < 0x80;
	size_t length = lead < 0xe0 ? 2 : lead < 0xf0 ? 3 : 4;
	uint32_t code = lead & (0x7f >> length);
	for (size_t i = 1; i < length && text[i]; i++)
		code = code << 6 | (text[i] & 0x3f);
	array_for_each(block, blocks) {
		if (code <= block->last)
			return code >= block->first ? block->columns : 1;
	}
	return 1;
}

size_t text_width(const char *text)
{
	size_t width = 0;
	while (*text)
		width += columns_of(text++);
	return width;
}

void text_pad(struct buffer *out, size_t columns)
{
	memset(buffer_reserve(out, columns), ' ', columns);
	out->size += columns;
}

void text_put_padded(struct buffer *out, uint64_t number, size_t width, char filler)
{
	char text[sizeof("18446744073709551615")];
	char *end = text + sizeof(text), *at = end;
	memset(text, filler, sizeof(text));
	do
		*--at = (char)('0' + number % 10);
	while (number /= 10);
	at = MIN(at, end - width);
	buffer_put(out, at, end - at);
}

void text_end_line(struct buffer *out)
{
	while (out->size && out->data[out->size - 1] == ' ')
		out->size--;
	buffer_putc(out, '\n');
}

// The length in bytes of the longest prefix of `text` that fits `width`.
static size_t prefix_size(const char *text, size_t width)
{
	size_t size = 0;
	for (; text[size] && columns_of(text + size) <= width; size++)
		width -= columns_of(text + size);
	return size;
}

static const char *ellipsis(const struct screen *screen)
{
	return screen->unicode ? "\u2026" : "..";
}

void text_fit(struct buffer *out, const struct screen *screen, const char *text, size_t width)
{
	size_t left = text_width(text), gap = text_width(ellipsis(screen));
	if (left <= width || width <= gap) {
		buffer_put(out, text, prefix_size(text, width));
		return;
	}
	size_t head = (width - gap) / 2, tail = width - gap - head;
	buffer_put(out, text, prefix_size(text, head));
	buffer_puts(out, ellipsis(screen));
	while (*text && (left > tail || !columns_of(text)))
		left -= columns_of(text++);
	buffer_puts(out, text);
}

void text_fit_start(struct buffer *out, const struct screen *screen, const char *text, size_t width)
{
	const char *mark = ellipsis(screen);
	if (text_width(text) <= width || width <= text_width(mark))
		mark = "";
	buffer_put(out, text, prefix_size(text, width - text_width(mark)));
	buffer_puts(out, mark);
}

void text_fit_name(struct buffer *out, const struct screen *screen, const char *name, size_t width)
{
	const struct {
		const char *brackets, *filler;
	} steps[] = { { "<", ellipsis(screen) }, { "<(", ellipsis(screen) }, { "<(", NULL } };
	AUTO_BUFFER struct buffer shorter = { 0 };
	const char *text = name;
	for (size_t i = 0; i < ARRAY_LEN(steps) && text_width(text) > width; i++) {
		shorter.size = 0;
		name_collapse(&shorter, name, steps[i].brackets, steps[i].filler);
		text = buffer_text(&shorter);
	}
	if (text_width(text) > width) {
		size_t gap = text_width(ellipsis(screen));
		for (const char *scope = text; (scope = strstr(scope + 1, "::"));) {
			if (gap + text_width(scope) <= width) {
				buffer_printf(out, "%s%s", ellipsis(screen), scope);
				return;
			}
		}
	}
	text_fit(out, screen, text, width);
}

void text_fit_dotted(struct buffer *out, const struct screen *screen, const char *name,
		     size_t width)
{
	size_t left = text_width(name), gap = text_width(ellipsis(screen));
	const char *rest = name;
	for (const char *next;
	     left + (rest > name ? gap : 0) > width && (next = name_drop_dotted_scope(rest));) {
		while (rest < next)
			left -= columns_of(rest++);
	}
	if (rest == name || width <= gap)
		return text_fit(out, screen, name, width);
	buffer_puts(out, ellipsis(screen));
	text_fit_start(out, screen, rest, width - gap);
}

void text_paragraph(struct buffer *out, const struct screen *screen, const char *label,
		    const char *style, const char *text)
{
	AUTO_BUFFER struct buffer safe = { 0 };
	escape_text(&safe, text);
	text_style(out, screen, style);
	buffer_puts(out, label);
	text_style(out, screen, NULL);
	size_t indent = text_width(label);
	for (const char *rest = buffer_text(&safe);; text_pad(out, indent)) {
		size_t size = prefix_size(rest, MAX(screen->width, indent + 8) - indent);
		const char *space = rest[size] ? memrchr(rest, ' ', size + 1) : NULL;
		size = space && space > rest ? (size_t)(space - rest) : size;
		buffer_put(out, rest, size);
		buffer_putc(out, '\n');
		rest += size + (rest[size] == ' ');
		if (!*rest)
			return;
	}
}

void text_labelled(struct buffer *out, const struct screen *screen, const char *label,
		   const char *format, ...)
{
	AUTO_FREE char *text = FORMATTED(format);
	text_paragraph(out, screen, label, STYLE_BOLD, text);
}

void warnings_add(struct string_set *warnings, const char *format, ...)
{
	AUTO_FREE char *text = FORMATTED(format);
	string_set_add(warnings, text);
}

struct phrase phrase_printf(const char *format, ...)
{
	struct phrase phrase;
	va_list args;
	va_start(args, format);
	vsnprintf(phrase.text, sizeof(phrase.text), format, args);
	va_end(args);
	return phrase;
}

struct phrase phrase_count(uint64_t count)
{
	char digits[sizeof("18446744073709551615")];
	size_t length = snprintf(digits, sizeof(digits), "%" PRIu64, count);
	struct phrase phrase = { 0 };
	for (size_t from = 0, to = 0; from < length; from++) {
		if (from && (length - from) % 3 == 0)
			phrase.text[to++] = ',';
		phrase.text[to++] = digits[from];
	}
	return phrase;
}

struct phrase phrase_plural(const char *noun)
{
	return phrase_printf("%s%s", noun,
			     ends_with(noun, "s") || ends_with(noun, "ch") ? "es" : "s");
}

struct phrase phrase_counted(uint64_t count, const char *noun)
{
	return phrase_printf("%s %s", phrase_count(count).text,
			     count == 1 ? noun : phrase_plural(noun).text);
}

struct phrase phrase_duration(uint64_t ns)
{
	if (ns < NS_PER_S)
		return phrase_printf("%.*f ms", ns < 10 * NS_PER_MS, (double)ns / NS_PER_MS);
	return phrase_printf("%.2f s", (double)ns / NS_PER_S);
}

struct phrase phrase_size(uint64_t bytes)
{
	static const char *const units[] = { "B", "KiB", "MiB", "GiB", "TiB" };
	size_t unit = 0;
	double size = (double)bytes;
	for (; size >= 1024 && unit + 1 < ARRAY_LEN(units); unit++)
		size /= 1024;
	return phrase_printf("%.*f %s", unit > 0, size, units[unit]);
}

struct phrase phrase_percent(double percent)
{
	if (percent <= 0 || percent >= 0.05)
		return phrase_printf("%.1f%%", percent < 100 ? MIN(percent, 99.9) : percent);
	return (struct phrase){ "<0.1%" };
}
