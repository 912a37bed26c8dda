// What lies behind a pointer: structs, buffers, strings and arrays of strings.
#include "syscall/types/define.h"

// The 32-bit number at `address`, or `otherwise` if it was not copied.
static uint64_t count_at(const struct arg_decoder *d, enum syscall_copy_kind kind, uint64_t address,
			 uint64_t otherwise)
{
	struct reader r = reader_at(find_copy(d->call, kind, address), 0);
	uint32_t count = reader_u32(&r);
	return r.overrun ? otherwise : count;
}

// The kernel may report more items than the buffer holds, and does not write past the buffer.
static uint64_t item_count(const struct arg_decoder *d, const struct type *type)
{
	uint64_t arg = d->call->args[type->count_arg];
	if (type->how == SYSCALL_BY_ARG)
		return (uint32_t)arg;
	if (type->how == SYSCALL_BY_RESULT)
		return MIN((uint64_t)d->call->result, arg);
	uint64_t room = count_at(d, SYSCALL_COPY_ON_ENTRY, arg, UINT32_MAX);
	uint64_t filled = count_at(d, SYSCALL_COPY_ON_EXIT, arg, UINT32_MAX);
	return MIN(room, filled);
}

static bool was_written(const struct arg_decoder *d, const struct type *type)
{
	const struct syscall_call *call = d->call;
	return call->returned && !syscall_failed(call->result) &&
	       (call->result || !type->needs_result);
}

// False if it was not copied.
static bool put_target(struct arg_decoder *d, const struct type *type, uint64_t address)
{
	if (!address || (d->on_exit && !was_written(d, type)))
		return false;
	const struct type *target = type_on(type->target, d->abi);
	struct span bytes = find_memory(d, address);
	if (type->how == SYSCALL_FIXED || type->how == SYSCALL_STRING) {
		if (bytes.size < (target->elastic ? 1 : target->size))
			return false;
		put_value(d, target, bytes);
		return true;
	}
	uint64_t count = item_count(d, type);
	if (count && !bytes.data)
		return false;
	put_counted(d, target, bytes, count);
	return true;
}

// Adds what the kernel left there: `128 => 16` in text, a member `NAME_out` in JSON.
static void put_update(struct arg_decoder *d, const struct type *type, uint64_t address)
{
	struct emitter *e = &d->emit;
	size_t before = e->out->size;
	if (e->json)
		emit_sibling(e, "_out");
	else
		buffer_puts(e->out, " => ");
	d->on_exit = true;
	if (!put_target(d, type, address))
		e->out->size = before;
}

// Text shows the value on exit only if it changed. But poll and select return their answer in their
// arrays, so that is shown even if it equals the value on entry.
static bool shows_update(const struct arg_decoder *d, const struct type *type, uint64_t address)
{
	if (type->how == SYSCALL_BY_ARG)
		return d->call->result > 0;
	struct span old = find_copy(d->call, SYSCALL_COPY_ON_ENTRY, address);
	struct span new = find_copy(d->call, SYSCALL_COPY_ON_EXIT, address);
	return old.data && new.data &&memcmp(old.data, new.data, MIN(old.size, new.size)) != 0;
}

void put_pointer(struct arg_decoder *d, const struct type *type, struct span bytes)
{
	uint64_t address = number_in(bytes);
	d->on_exit = type->when == ON_EXIT;
	if (!put_target(d, type, address))
		emit_address(&d->emit, address);
	else if (type->when == (ON_ENTRY | ON_EXIT) &&
		 (d->emit.json || shows_update(d, type, address)))
		put_update(d, type, address);
}

void put_bytes(struct arg_decoder *d, const struct type *type UNUSED, struct span bytes)
{
	emit_string(&d->emit, bytes);
}

void put_chars(struct arg_decoder *d, const struct type *type UNUSED, struct span bytes)
{
	emit_string(&d->emit, before_nul(bytes));
}

static void put_terminated(struct arg_decoder *d, const struct type *type UNUSED, struct span bytes)
{
	struct span text = before_nul(bytes);
	emit_string(&d->emit, text);
	if (text.size == bytes.size)
		emit_cut(&d->emit);
}

const struct type type_bytes = { put_bytes, .elastic = true };
const struct type type_chars = { put_chars, SYSCALL_MAX_COPY, .elastic = true };
const struct type type_uts_name = { put_chars, 65 };

static const struct type terminated = { put_terminated, SYSCALL_MAX_COPY, .elastic = true };
static const struct type short_terminated = { put_terminated, 256, .elastic = true };
const struct type type_path = POINTER(&terminated, ON_ENTRY, .how = SYSCALL_STRING);
const struct type type_string = POINTER(&short_terminated, ON_ENTRY, .how = SYSCALL_STRING);

static void put_strings(struct arg_decoder *d, const struct type *type UNUSED, struct span bytes)
{
	d->on_exit = false;
	struct reader pointers = reader_at(find_memory(d, number_in(bytes)), 0);
	if (!pointers.left) {
		emit_address(&d->emit, number_in(bytes));
		return;
	}
	const char *outer = emit_open(&d->emit, '[');
	uint64_t address = reader_u64(&pointers);
	for (size_t i = 0; address && i < SYSCALL_MAX_ITEMS; i++) {
		emit_item(&d->emit);
		put_number(d, &type_path, address);
		address = reader_u64(&pointers);
	}
	if (address || pointers.overrun)
		emit_more_items(&d->emit);
	emit_close(&d->emit, ']', outer);
}

// The environment holds secrets, so it is never copied.
static void put_environment(struct arg_decoder *d, const struct type *type UNUSED,
			    struct span bytes)
{
	uint64_t count = count_at(d, SYSCALL_COPY_COUNT, number_in(bytes), UINT64_MAX);
	if (count == UINT64_MAX) {
		emit_address(&d->emit, number_in(bytes));
		return;
	}
	const char *outer = emit_open(&d->emit, '{');
	emit_key(&d->emit, "count");
	buffer_put_decimal(d->emit.out, count);
	if (count >= SYSCALL_MAX_COPY)
		emit_cut(&d->emit);
	emit_close(&d->emit, '}', outer);
}

const struct type type_argv = { put_strings, 8, .when = ON_ENTRY, .how = SYSCALL_STRINGS };
const struct type type_envp = { put_environment, 8, .when = ON_ENTRY, .how = SYSCALL_COUNT };
