// Laying out text for people: widths, shortening and wrapping.
//
// Unless it says otherwise, a function here takes text that has been through escape_text().
#pragma once

#include "base/buffer.h"
#include "base/string_set.h"

struct screen {
	size_t width; // SIZE_MAX: shorten nothing
	bool colour;
	bool unicode; // box drawing and ellipses need not be ASCII
};

#define STYLE_BOLD "1"
#define STYLE_FAINT "2"
#define STYLE_HOT "31"
#define STYLE_WARM "33"

// Starts a style, or ends it for NULL. It does nothing without colour.
void text_style(struct buffer *out, const struct screen *screen, const char *style);

// Appends `text` in a style, which may be NULL, and padded as "%*s" would pad it.
void text_put_styled(struct buffer *out, const struct screen *screen, const char *style, int width,
		     const char *text);

// The style for a share: NULL unless it is large.
const char *text_heat(double percent);

// In terminal columns.
size_t text_width(const char *text);
void text_pad(struct buffer *out, size_t columns);
// As "%*lu" or "%0*lu" would, at a fraction of the cost. `width` is at most 20.
void text_put_padded(struct buffer *out, uint64_t number, size_t width, char filler);
// Ends a line, without its trailing spaces.
void text_end_line(struct buffer *out);

// Appends `text` in at most `width` columns, leaving out its middle if need be.
void text_fit(struct buffer *out, const struct screen *screen, const char *text, size_t width);
// The same, leaving out its end.
void text_fit_start(struct buffer *out, const struct screen *screen, const char *text,
		    size_t width);
// The same for a function's name, which first loses its template arguments, its parameters and its
// outer scopes, in that order.
void text_fit_name(struct buffer *out, const struct screen *screen, const char *name, size_t width);

// The same for a name in Python, Java, JavaScript or Go, which first loses its outer scopes.
void text_fit_dotted(struct buffer *out, const struct screen *screen, const char *name,
		     size_t width);

typedef void text_fitter(struct buffer *out, const struct screen *screen, const char *text,
			 size_t width);

// The one for a function in `language`, which is NULL for other native code than Go.
static inline text_fitter *text_name_fitter(const char *language)
{
	return language ? text_fit_dotted : text_fit_name;
}

// Deletes the last character, as Backspace does.
static inline void text_drop_last(struct buffer *text)
{
	while (text->size && (text->data[--text->size] & 0xc0) == 0x80)
		continue;
}

// Appends `label`, then `text` broken at spaces and indented to match. It escapes `text` itself.
void text_paragraph(struct buffer *out, const struct screen *screen, const char *label,
		    const char *style, const char *text);
// The same with a bold label and formatted text, as in the header of a report.
PRINTF(4)
void text_labelled(struct buffer *out, const struct screen *screen, const char *label,
		   const char *format, ...);

// Adds a formatted sentence to `warnings`, unless it is there already.
PRINTF(2) void warnings_add(struct string_set *warnings, const char *format, ...);

// Short pieces of text, returned by value.
struct phrase {
	char text[48];
};

// Text that does not fit is cut off.
PRINTF(1) struct phrase phrase_printf(const char *format, ...);
// "12,345"
struct phrase phrase_count(uint64_t count);
// "samples", "branches"
struct phrase phrase_plural(const char *noun);
// "1 sample", "12,345 samples"
struct phrase phrase_counted(uint64_t count, const char *noun);
// "340 ms", "2.01 s"
struct phrase phrase_duration(uint64_t ns);
// "512 B", "1.5 MiB"
struct phrase phrase_size(uint64_t bytes);
// "12.3%". It never rounds to "0.0%" or "100.0%".
struct phrase phrase_percent(double percent);
