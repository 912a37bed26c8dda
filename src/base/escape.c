#include "base/escape.h"

// Decodes the character at `text` and returns its length, or 0 if it is not well-formed UTF-8.
static size_t utf8_decode(const char *text, uint32_t *ret)
{
	static const uint32_t least[] = { [2] = 0x80, [3] = 0x800, [4] = 0x10000 };
	const uint8_t *bytes = (const uint8_t *)text;
	*ret = bytes[0];
	if (bytes[0] < 0x80)
		return 1;
	if (bytes[0] < 0xc0 || bytes[0] >= 0xf8)
		return 0;
	size_t length = 2 + (bytes[0] >= 0xe0) + (bytes[0] >= 0xf0);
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

void escape_text(struct buffer *out, const char *text)
{
	while (*text) {
		uint32_t code;
		size_t length = utf8_decode(text, &code);
		if (length && !is_control(code)) {
			buffer_put(out, text, length);
			text += length;
		} else {
			buffer_printf(out, "\\x%02x", (uint8_t)*text++);
		}
	}
}

void escape_json(struct buffer *out, const char *text)
{
	buffer_putc(out, '"');
	while (*text) {
		uint32_t code;
		size_t length = utf8_decode(text, &code);
		if (!length)
			buffer_printf(out, "\\\\x%02x", (uint8_t)*text);
		else if (code == '"' || code == '\\')
			buffer_printf(out, "\\%c", *text);
		else if (is_control(code))
			buffer_printf(out, "\\u%04x", code);
		else
			buffer_put(out, text, length);
		text += length ?: 1;
	}
	buffer_putc(out, '"');
}

void escape_csv(struct buffer *out, const char *text)
{
	AUTO_BUFFER struct buffer plain = { 0 };
	if (*text && strchr("=+-@", *text))
		buffer_putc(&plain, '\'');
	escape_text(&plain, text);
	const char *field = buffer_text(&plain);
	if (!strpbrk(field, "\",")) {
		buffer_puts(out, field);
		return;
	}
	buffer_putc(out, '"');
	for (; *field; field++) {
		if (*field == '"')
			buffer_putc(out, '"');
		buffer_putc(out, *field);
	}
	buffer_putc(out, '"');
}

void escape_shell(struct buffer *out, const char *text)
{
	static const char plain[] = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ"
				    "0123456789%+,-./:=@_";
	if (*text && !text[strspn(text, plain)]) {
		buffer_puts(out, text);
		return;
	}
	buffer_putc(out, '\'');
	for (; *text; text++) {
		if (*text == '\'')
			buffer_puts(out, "'\\''");
		else
			buffer_putc(out, *text);
	}
	buffer_putc(out, '\'');
}
