// Numbers, flags, descriptors, structs and arrays.
#include <fcntl.h>

#include "base/escape.h"
#include "syscall/types/define.h"

static void put_signed(struct arg_decoder *d, const struct type *type, struct span bytes)
{
	unsigned spare = 64 - 8 * type->size;
	buffer_put_signed(d->emit.out, (int64_t)(number_in(bytes) << spare) >> spare);
}

static void put_unsigned(struct arg_decoder *d, const struct type *type UNUSED, struct span bytes)
{
	buffer_put_decimal(d->emit.out, number_in(bytes));
}

static void put_hex(struct arg_decoder *d, const struct type *type UNUSED, struct span bytes)
{
	emit_hex(&d->emit, number_in(bytes));
}

static void put_address(struct arg_decoder *d, const struct type *type UNUSED, struct span bytes)
{
	emit_address(&d->emit, number_in(bytes));
}

const struct type type_byte = { put_unsigned, 1 };
const struct type type_short = { put_signed, 2 }, type_ushort = { put_unsigned, 2 };
const struct type type_int = { put_signed, 4 }, type_uint = { put_unsigned, 4 };
const struct type type_long = { put_signed, 8 }, type_ulong = { put_unsigned, 8 };
const struct type type_hex32 = { put_hex, 4 }, type_hex = { put_hex, 8 };
const struct type type_address = { put_address, 8 };
const struct type type_ignored = DEPENDS(OTHERWISE(IGNORED));

bool append_flags(struct buffer *out, const struct named_value *names, uint64_t flags)
{
	uint64_t named = 0;
	for (const struct named_value *name = names; name->text; name++) {
		if ((flags & name->mask) != name->value || (named & name->mask))
			continue;
		if (named)
			buffer_putc(out, '|');
		buffer_puts(out, name->text);
		named |= name->mask;
		if (flags && !(flags & ~named))
			break;
	}
	if (flags & ~named) {
		if (named)
			buffer_putc(out, '|');
		append_hex(out, flags & ~named);
	}
	return flags || named;
}

void put_flags(struct arg_decoder *d, const struct type *type, struct span bytes)
{
	emit_quote(&d->emit);
	if (!append_flags(d->emit.out, type->names, number_in(bytes)))
		buffer_putc(d->emit.out, '0');
	emit_quote(&d->emit);
}

const char *name_of(const struct named_value *names, uint64_t value)
{
	while (names->text && names->value != value)
		names++;
	return names->text;
}

void put_enum(struct arg_decoder *d, const struct type *type, struct span bytes)
{
	const char *name = name_of(type->names, number_in(bytes));
	if (name)
		emit_word(&d->emit, name);
	else
		put_signed(d, type, bytes);
}

void put_explained(struct arg_decoder *d, const struct type *type, struct span bytes)
{
	buffer_put_decimal(d->emit.out, number_in(bytes));
	if (!number_in(bytes) && !(type->target->names && name_of(type->target->names, 0)))
		return;
	buffer_puts(d->emit.out, " (");
	put_value(d, type->target, bytes);
	buffer_putc(d->emit.out, ')');
}

static void put_fd(struct arg_decoder *d, const struct type *type, struct span bytes)
{
	struct emitter *e = &d->emit;
	int fd = number_in(bytes);
	if (fd == AT_FDCWD && type == &type_dirfd && !e->json) {
		emit_word(e, "CWD");
		return;
	}
	buffer_put_signed(e->out, fd);
	struct span path =
		find_copy(d->call, d->in_result ? SYSCALL_COPY_RESULT_FD : SYSCALL_COPY_FD, fd);
	if (path.data && !e->json) {
		buffer_putc(e->out, '<');
		escape_bytes(e->out, path.data, path.size);
		buffer_putc(e->out, '>');
	} else if (path.data && e->key) {
		emit_sibling(e, "_path");
		emit_string(e, path);
	}
}

const struct type type_fd = { put_fd, 4, .when = ON_ENTRY, .how = SYSCALL_FD };
const struct type type_dirfd = { put_fd, 4, .when = ON_ENTRY, .how = SYSCALL_FD };

void put_struct(struct arg_decoder *d, const struct type *type, struct span bytes)
{
	const char *outer = emit_open(&d->emit, '{');
	put_fields(d, type->fields, bytes);
	emit_close(&d->emit, '}', outer);
}

// `bytes` are the first of the `size` that the records fill.
static void put_records(struct arg_decoder *d, const struct type *item, struct span bytes,
			uint64_t size)
{
	const char *outer = emit_open(&d->emit, '[');
	size_t at = 0;
	for (;;) {
		struct span rest = part_of(bytes, at, size - at);
		uint64_t length = number_in(part_of(rest, item->record.offset, item->record.size));
		if (length < item->record.offset + item->record.size || length > rest.size)
			break;
		emit_item(&d->emit);
		put_value(d, item, part_of(rest, 0, length));
		at = MIN(at + (length + 7) / 8 * 8, size);
	}
	if (at < size)
		emit_more_items(&d->emit);
	emit_close(&d->emit, ']', outer);
}

void put_counted(struct arg_decoder *d, const struct type *item, struct span bytes, uint64_t count)
{
	item = type_on(item, d->abi);
	if (item->record.size) {
		put_records(d, item, bytes, count);
		return;
	}
	if (item->elastic) {
		uint64_t size = item->in_bits ? (count + 7) / 8 : count;
		put_value(d, item, part_of(bytes, 0, size));
		if (bytes.size < size)
			emit_cut(&d->emit);
		return;
	}
	size_t shown = MIN(count, bytes.size / item->size);
	const char *outer = emit_open(&d->emit, '[');
	for (size_t i = 0; i < shown; i++) {
		emit_item(&d->emit);
		put_value(d, item, part_of(bytes, i * item->size, item->size));
	}
	if (shown < count)
		emit_more_items(&d->emit);
	emit_close(&d->emit, ']', outer);
}

void put_array(struct arg_decoder *d, const struct type *type, struct span bytes)
{
	put_counted(d, type->target, bytes, type->size / type->target->size);
}

static bool has_bit(struct span bits, size_t bit)
{
	return bits.data[bit / 8] >> bit % 8 & 1;
}

void put_bit_numbers(struct arg_decoder *d, struct span bits, size_t count)
{
	const char *outer = emit_open(&d->emit, '[');
	size_t end = MIN(count, 8 * bits.size);
	for (size_t bit = 0; bit < end; bit++) {
		if (!has_bit(bits, bit))
			continue;
		emit_item(&d->emit);
		buffer_put_decimal(d->emit.out, bit);
		size_t last = bit;
		while (!d->emit.json && last + 1 < end && has_bit(bits, last + 1))
			last++;
		if (last > bit + 1) {
			buffer_putc(d->emit.out, '-');
			buffer_put_decimal(d->emit.out, last);
			bit = last;
		}
	}
	emit_close(&d->emit, ']', outer);
}

void put_set(struct arg_decoder *d, const struct type *member, uint64_t set, unsigned count)
{
	struct emitter *e = &d->emit;
	uint64_t all = UINT64_MAX >> (64 - count);
	if (!e->json && set <= all && (unsigned)__builtin_popcountll(set) > count * 2 / 3) {
		buffer_putc(e->out, '~');
		set ^= all;
	}
	const char *outer = emit_open(e, '[');
	for (; set; set &= set - 1) {
		emit_item(e);
		put_number(d, member, __builtin_ctzll(set));
	}
	emit_close(e, ']', outer);
}
