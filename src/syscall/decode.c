#include "syscall/decode.h"

#include "syscall/table.h"
#include "syscall/types/types.h"

#define X32_BIT 0x40000000

#define for_each_arg(i, row) for (size_t i = 0; i < SYSCALL_ARGS && (row)->args[i].name; i++)

const char *syscall_name(uint32_t abi, uint32_t number)
{
	return syscall_row_name(abi_of(abi), number);
}

void syscall_put_name(struct buffer *out, uint32_t abi, uint32_t number)
{
	static const char *const prefixes[] = {
		[ABI_X86_64] = "",  [ABI_AARCH64] = "",	    [ABI_I386] = "i386:",
		[ABI_ARM] = "arm:", [ABI_OTHER] = "other:",
	};
	const char *name = syscall_name(abi, number);
	if (name) {
		buffer_puts(out, name);
		return;
	}
	bool is_x32 = abi_of(abi) == ABI_X86_64 && number / X32_BIT == 1;
	buffer_puts(out, is_x32 ? "x32:" : prefixes[abi_of(abi)]);
	buffer_puts(out, "syscall_");
	buffer_put_signed(out, (int32_t)(is_x32 ? number - X32_BIT : number));
}

// A call that we do not know has six numbers of its ABI's width.
static const struct syscall_row *row_of(const struct syscall_call *call)
{
#define RAW_ROW(type)                                                             \
	{                                                                         \
		.result = &type_long,                                             \
		.args = { { "arg0", type }, { "arg1", type }, { "arg2", type },   \
			  { "arg3", type }, { "arg4", type }, { "arg5", type } }, \
	}
	static const struct syscall_row wide = RAW_ROW(&type_hex), narrow = RAW_ROW(&type_hex32);
	enum abi abi = abi_of(call->abi);
	return syscall_row(abi, call->number)		 ?:
		       abi == ABI_I386 || abi == ABI_ARM ? &narrow :
							   &wide;
}

static struct arg_decoder decoder_of(struct buffer *out, const struct syscall_call *call, bool json)
{
	return (struct arg_decoder){ .emit = { out, json, { out, .is_compact = true } },
				     .call = call,
				     .abi = abi_of(call->abi) };
}

static void put_args(struct buffer *out, const struct syscall_call *call, bool json)
{
	struct arg_decoder d = decoder_of(out, call, json);
	const struct syscall_row *row = row_of(call);
	if (json)
		emit_open(&d.emit, '{');
	for_each_arg(i, row) {
		const struct type *type = type_resolve(row->args[i].type, call);
		if (!type)
			continue;
		d.emit.cut = false;
		emit_key(&d.emit, row->args[i].name);
		put_number(&d, type, call->args[i]);
		if (json && d.emit.cut) {
			emit_sibling(&d.emit, "_truncated");
			buffer_puts(out, "true");
		}
	}
	if (json)
		emit_close(&d.emit, '}', NULL);
}

void syscall_put_args(struct buffer *out, const struct syscall_call *call)
{
	put_args(out, call, false);
}

void syscall_put_args_json(struct buffer *out, const struct syscall_call *call)
{
	put_args(out, call, true);
}

const char *syscall_errno_name(int code)
{
	return errno_name(code);
}

void syscall_put_result(struct buffer *out, const struct syscall_call *call)
{
	if (!call->returned) {
		buffer_putc(out, '?');
	} else if (syscall_failed(call->result)) {
		append_failure(out, -call->result);
	} else {
		struct arg_decoder d = decoder_of(out, call, false);
		d.in_result = true;
		put_number(&d, type_resolve(row_of(call)->result, call), call->result);
	}
}

void syscall_put_signal(struct buffer *out, int number)
{
	struct arg_decoder d = { .emit = { out } };
	put_number(&d, &type_signal, number);
}

void syscall_put_siginfo(struct buffer *out, struct span siginfo)
{
	struct arg_decoder d = { .emit = { out } };
	put_value(&d, &type_signal_cause, siginfo);
}

void syscall_drop_unused_args(struct syscall_call *call)
{
	const struct syscall_row *row = row_of(call);
	for (size_t i = 0; i < SYSCALL_ARGS; i++) {
		if (!type_resolve(row->args[i].type, call))
			call->args[i] = 0;
	}
}
