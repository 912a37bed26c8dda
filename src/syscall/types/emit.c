#include "syscall/types/emit.h"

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
	if (e->json)
		json_next(&e->writer, NULL);
	else if (e->follows)
		buffer_puts(e->out, ", ");
	e->follows = true;
}

void emit_key(struct emitter *e, const char *key)
{
	e->key = key;
	if (e->json) {
		json_next(&e->writer, key);
		return;
	}
	emit_item(e);
	buffer_puts(e->out, key);
	buffer_puts(e->out, ": ");
}

void emit_sibling(struct emitter *e, const char *suffix)
{
	json_next_suffixed(&e->writer, e->key, suffix);
}

const char *emit_open(struct emitter *e, char bracket)
{
	if (e->json)
		json_put_open(&e->writer, bracket);
	else
		buffer_putc(e->out, bracket);
	e->follows = false;
	return TAKE(e->key);
}

void emit_close(struct emitter *e, char bracket, const char *outer_key)
{
	if (e->json)
		json_end(&e->writer);
	else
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
		json_put_bytes(e->out, bytes.data, bytes.size);
		return;
	}
	buffer_putc(e->out, '"');
	escape_bytes(e->out, bytes.data, bytes.size);
	buffer_putc(e->out, '"');
}

void emit_quote(struct emitter *e)
{
	if (e->json)
		json_put_quote(e->out);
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
	else if (e->json)
		json_put_null(e->out);
	else
		buffer_puts(e->out, "NULL");
}
