#include "base/escape.h"

// Decodes the character at `text` and returns its length, or 0 if it is not well-formed UTF-8.
static size_t utf8_decode(const char *text, const char *end, uint32_t *ret)
{
	static const uint32_t least[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	const uint8_t *bytes = (const uint8_t *)text;
	*ret = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;
	size_t length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
	if (length > (size_t)(end - text))
		return 0;
	uint32_t code = bytes[0] & (0x7f >> length);
	for (size_t i = 1; i < length; i++) {
		if ((bytes[i] & 0xc0) != 0x80)
			return 0;
		code = code << 6 | (bytes[i] & 0x3f);
	}
	*ret = code;
	bool surrogate = code >= 0xd800 && code < 0xe000;
	return code < least[length] || code > 0x10ffff || surrogate ? 0 : length;
}

// Whether a character moves the cursor or reorders text instead of showing.
static bool is_control(uint32_t code)
{
	return code < 0x20 || (code >= 0x7f && code < 0xa0) || (code >= 0x2028 && code <= 0x202e) ||
	       (code >= 0x2066 && code <= 0x2069);
}

static char *write_hex(char *to, const char *prefix, uint32_t value, int digits)
{
	while (*prefix)
		*to++ = *prefix++;
	while (digits--)
		*to++ = "0123456789abcdef"[value >> 4 * digits & 15];
	return to;
}

static ALWAYS_INLINE void escape_unquoted(struct buffer *out, const char *text, bool xml)
{
	static const char *const entities[256] = {
		['"'] = "&quot;", ['&'] = "&amp;", ['\''] = "&#39;", ['<'] = "&lt;", ['>'] = "&gt;",
	};
	for (const char *end = text + strlen(text); text < end;) {
		uint32_t code;
		size_t length = utf8_decode(text, end, &code);
		if (xml && entities[(uint8_t)*text]) {
			buffer_puts(out, entities[(uint8_t)*text++]);
		} else if (length && !is_control(code) &&
			   !(xml && (code == 0xfffe || code == 0xffff))) {
			buffer_put(out, text, length);
			text += length;
		} else {
			buffer_printf(out, "\\x%02x", (uint8_t)*text++);
		}
	}
}

void escape_text(struct buffer *out, const char *text)
{
	escape_unquoted(out, text, false);
}

void escape_xml(struct buffer *out, const char *text)
{
	escape_unquoted(out, text, true);
}

// The letter that follows a backslash for this byte, in C and JSON alike, or 0.
static char short_escape(char byte)
{
	static const char letters[256] = {
		['"'] = '"', ['\\'] = '\\', ['\n'] = 'n', ['\r'] = 'r', ['\t'] = 't',
	};
	return letters[(uint8_t)byte];
}

static inline void escape_literal(struct buffer *out, const char *text, size_t size, bool json)
{
	char *to = buffer_reserve(out, size * strlen("\\u0000"));
	for (const char *end = size ? text + size : text; text < end;) {
		char byte = *text;
		if (likely(byte >= ' ' && byte <= '~' && byte != '"' && byte != '\\')) {
			*to++ = byte;
			text++;
			continue;
		}
		uint32_t code;
		size_t length = utf8_decode(text, end, &code);
		if (short_escape(*text)) {
			*to++ = '\\';
			*to++ = short_escape(*text++);
		} else if (length && !is_control(code)) {
			while (length--)
				*to++ = *text++;
		} else if (json && length) {
			to = write_hex(to, "\\u", code, 4);
			text += length;
		} else if (!*text && (text + 1 == end || text[1] < '0' || text[1] > '9')) {
			to = write_hex(to, "\\", *text++, 1);
		} else {
			to = write_hex(to, json ? "\\\\x" : "\\x", (uint8_t)*text++, 2);
		}
	}
	out->size = to - out->data;
}

void escape_bytes(struct buffer *out, const void *bytes, size_t size)
{
	escape_literal(out, bytes, size, false);
}

void escape_json_bytes(struct buffer *out, const void *bytes, size_t size)
{
	escape_literal(out, bytes, size, true);
}

// Appends `text` between two quotes, with `inner` in place of each quote that it holds.
static void put_quoted(struct buffer *out, const char *text, char quote, const char *inner)
{
	buffer_putc(out, quote);
	for (; *text; text++) {
		if (*text == quote)
			buffer_puts(out, inner);
		else
			buffer_putc(out, *text);
	}
	buffer_putc(out, quote);
}

void escape_csv(struct buffer *out, const char *text)
{
	AUTO_BUFFER struct buffer plain = { 0 };
	if (*text && strchr("=+-@", *text))
		buffer_putc(&plain, '\'');
	escape_text(&plain, text);
	const char *field = buffer_text(&plain);
	if (strpbrk(field, "\","))
		put_quoted(out, field, '"', "\"\"");
	else
		buffer_puts(out, field);
}

void escape_shell(struct buffer *out, const char *text)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789%+,-./:=@_";
	if (*text && !text[strspn(text, plain)])
		buffer_puts(out, text);
	else
		put_quoted(out, text, '\'', "'\\''");
}

void escape_shell_words(struct buffer *out, char *const words[])
{
	for (char *const *word = words; *word; word++) {
		if (word != words)
			buffer_putc(out, ' ');
		escape_shell(out, *word);
	}
}
