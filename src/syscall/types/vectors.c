// Scattered buffers: arrays of iovec, and the message headers that hold them.
#include "syscall/model/layout.h"
#include "syscall/types/define.h"

const struct type type_iovec = STRUCT(sizeof(struct iovec64),
				      { "iov_base", offsetof(struct iovec64, base), &type_address },
				      { "iov_len", offsetof(struct iovec64, length), &type_ulong });

static void put_memory(struct arg_decoder *d, const struct type *type, uint64_t address,
		       uint64_t size)
{
	struct span bytes = find_memory(d, address);
	if (address && (bytes.data || !size))
		put_counted(d, type, bytes, size);
	else
		emit_address(&d->emit, address);
}

// `filled` is how many bytes the buffers hold in all.
static void put_buffers(struct arg_decoder *d, uint64_t address, uint64_t count, uint64_t filled)
{
	struct emitter *e = &d->emit;
	struct reader r = reader_at(find_memory(d, address), 0);
	if (!address || (count && !r.left)) {
		emit_address(e, address);
		return;
	}
	const char *outer = emit_open(e, '[');
	for (; count && r.left >= sizeof(struct iovec64); count--) {
		struct iovec64 vector;
		reader_copy(&r, &vector, sizeof(vector));
		uint64_t size = MIN(vector.length, filled);
		filled -= size;
		emit_item(e);
		emit_open(e, '{');
		emit_key(e, "iov_base");
		put_memory(d, &type_bytes, vector.base, size);
		emit_key(e, "iov_len");
		buffer_put_decimal(e->out, vector.length);
		emit_close(e, '}', NULL);
	}
	if (count)
		emit_more_items(e);
	emit_close(e, ']', outer);
}

static uint64_t bytes_filled(const struct arg_decoder *d)
{
	return d->on_exit ? (uint64_t)d->call->result : UINT64_MAX;
}

static void put_iovecs(struct arg_decoder *d, const struct type *type, struct span bytes)
{
	d->on_exit = type->when == ON_EXIT;
	put_buffers(d, number_in(bytes), (uint32_t)d->call->args[type->count_arg], bytes_filled(d));
}

// `bytes` are a msghdr, or a mmsghdr with its own count of the bytes received.
static void put_header(struct arg_decoder *d, const struct type *type UNUSED, struct span bytes)
{
	struct emitter *e = &d->emit;
	struct mmsghdr64 message = { .length = bytes_filled(d) };
	const struct msghdr64 *header = &message.header;
	struct reader r = reader_at(bytes, 0);
	reader_copy(&r, &message, d->on_exit ? bytes.size : sizeof(*header));

	const char *outer = emit_open(e, '{');
	if (header->name && header->name_length) {
		emit_key(e, "msg_name");
		put_memory(d, &type_sockaddr, header->name, header->name_length);
	}
	emit_key(e, "msg_iov");
	put_buffers(d, header->iov, header->iov_count, message.length);
	if (header->control_length) {
		emit_key(e, "msg_control");
		put_memory(d, &type_control_message, header->control, header->control_length);
		emit_key(e, "msg_controllen");
		buffer_put_decimal(e->out, header->control_length);
	}
	if (d->on_exit)
		put_fields(
			d,
			FIELDS({ "msg_len", offsetof(struct mmsghdr64, length), &type_uint },
			       { "msg_flags", offsetof(struct msghdr64, flags), &type_msg_flags }),
			bytes);
	emit_close(e, '}', outer);
}

static const struct type header = { put_header, sizeof(struct msghdr64) };
static const struct type listed_header = { put_header, sizeof(struct mmsghdr64) };

static void put_message(struct arg_decoder *d, const struct type *type, struct span bytes)
{
	d->on_exit = type->when == ON_EXIT;
	struct span copy = find_memory(d, number_in(bytes));
	uint32_t count = d->on_exit ? (uint64_t)d->call->result : d->call->args[type->count_arg];
	if (copy.size < header.size)
		emit_address(&d->emit, number_in(bytes));
	else if (type->how == SYSCALL_MSGHDR)
		put_value(d, &header, copy);
	else // older captures have only the msghdr of sendmmsg's first message
		put_counted(d, copy.size < listed_header.size ? &header : &listed_header, copy,
			    count);
}

// pselect6 has no register left for its mask's size, so it takes a pointer to both.
static void put_mask_and_size(struct arg_decoder *d, const struct type *type UNUSED,
			      struct span bytes)
{
	d->on_exit = false;
	struct span pair = find_memory(d, number_in(bytes));
	if (pair.size < sizeof(struct iovec64)) {
		emit_address(&d->emit, number_in(bytes));
		return;
	}
	put_value(d,
		  THE(STRUCT(16, { "sigmask", 0, THE(READS(&type_sigset)) },
			     { "sigsetsize", 8, &type_ulong })),
		  pair);
}

const struct type type_iovecs_in = { put_iovecs, 8, .when = ON_ENTRY, SYSCALL_IOVEC, 2 };
const struct type type_iovecs_out = { put_iovecs, 8, .when = ON_EXIT, SYSCALL_IOVEC, 2 };
const struct type type_msghdr_in = { put_message, 8, .when = ON_ENTRY, SYSCALL_MSGHDR };
const struct type type_msghdr_out = { put_message, 8, .when = ON_EXIT, SYSCALL_MSGHDR };
const struct type type_mmsghdrs_in = { put_message, 8, .when = ON_ENTRY, SYSCALL_MMSGHDR, 2 };
const struct type type_mmsghdrs_out = { put_message, 8, .when = ON_EXIT, SYSCALL_MMSGHDR };
const struct type type_mask_and_size = { put_mask_and_size, 8, .when = ON_ENTRY, SYSCALL_ONE_IOVEC,
					 .target = &type_sigset };
