#include "syscall/emit.h"

#include "base/escape.h"

// Inlined, so that the division is by a constant.
static inline void append_digits(struct buffer *out, uint64_t value, unsigned base)
{
	char digits[24], *end = digits + sizeof(digits), *first = end;
	do {
		*--first = "0123456789abcdef"[value % base];
		value /= base;
	} while (value);
	buffer_put(out, first, end - first);
}

void append_hex(struct buffer *out, uint64_t value)
{
	if (value)
		buffer_puts(out, "0x");
	append_digits(out, value, 16);
}

void append_octal(struct buffer *out, uint64_t value)
{
	if (value)
		buffer_putc(out, '0');
	if (value && value < 010)
		buffer_putc(out, '0');
	append_digits(out, value, 8);
}

void emit_item(struct emitter *e)
{
	if (e->follows && e->json)
		buffer_putc(e->out, ',');
	else if (e->follows)
		buffer_puts(e->out, ", ");
	e->follows = true;
}

void emit_key(struct emitter *e, const char *key)
{
	e->key = key;
	emit_item(e);
	emit_quote(e);
	buffer_puts(e->out, key);
	buffer_put(e->out, e->json ? "\":" : ": ", 2);
}

void emit_sibling(struct emitter *e, const char *suffix)
{
	buffer_puts(e->out, ",\"");
	buffer_puts(e->out, e->key);
	buffer_puts(e->out, suffix);
	buffer_puts(e->out, "\":");
}

const char *emit_open(struct emitter *e, char bracket)
{
	buffer_putc(e->out, bracket);
	e->follows = false;
	return TAKE(e->key);
}

void emit_close(struct emitter *e, char bracket, const char *outer_key)
{
	buffer_putc(e->out, bracket);
	e->follows = true;
	e->key = outer_key;
}

void emit_cut(struct emitter *e)
{
	e->cut = true;
	if (!e->json)
		buffer_puts(e->out, "...");
}

void emit_more_items(struct emitter *e)
{
	if (!e->json)
		emit_item(e);
	emit_cut(e);
}

void emit_string(struct emitter *e, struct span bytes)
{
	if (e->json) {
		escape_json_bytes(e->out, bytes.data, bytes.size);
		return;
	}
	buffer_putc(e->out, '"');
	escape_bytes(e->out, bytes.data, bytes.size);
	buffer_putc(e->out, '"');
}

void emit_quote(struct emitter *e)
{
	if (e->json)
		buffer_putc(e->out, '"');
}

void emit_word(struct emitter *e, const char *word)
{
	emit_quote(e);
	buffer_puts(e->out, word);
	emit_quote(e);
}

void emit_hex(struct emitter *e, uint64_t value)
{
	emit_quote(e);
	append_hex(e->out, value);
	emit_quote(e);
}

void emit_address(struct emitter *e, uint64_t address)
{
	if (address)
		emit_hex(e, address);
	else
		buffer_puts(e->out, e->json ? "null" : "NULL");
}
