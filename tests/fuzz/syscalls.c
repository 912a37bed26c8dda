// System calls: choosing and filtering them, copying their arguments, and printing those.
#include <linux/audit.h>

#include "engine/exact/seccomp/filter.h"
#include "fuzz.h"
#include "syscall/copy.h"
#include "syscall/decode.h"
#include "syscall/selection.h"

#define STRING_SIZE 32

static const uint32_t abis[] = { AUDIT_ARCH_X86_64, AUDIT_ARCH_AARCH64, AUDIT_ARCH_I386,
				 AUDIT_ARCH_ARM };

// Every address has some part of the input, so that pointers within it lead somewhere.
static size_t read_memory(void *context, uint64_t address, void *out, size_t size)
{
	const struct span *memory = context;
	struct reader r = reader_at(*memory, address % (memory->size + 1));
	size = MIN(size, r.left);
	reader_copy(&r, out, size);
	return size;
}

static size_t read_path(void *context, int fd, char *out, size_t size)
{
	return read_memory(context, fd, out, MIN(size, 16));
}

static void print(struct syscall_call call, struct span copies)
{
	AUTO_FREE uint8_t *exact = xmemdup(copies.data, copies.size);
	call.copies = (struct span){ exact, copies.size };
	AUTO_BUFFER struct buffer out = { 0 };
	syscall_put_name(&out, call.abi, call.number);
	syscall_put_args(&out, &call);
	syscall_put_args_json(&out, &call);
	syscall_put_result(&out, &call);
	syscall_put_siginfo(&out, call.copies);
	// Nothing from the target may steer a terminal, or start a line.
	for (size_t i = 0; i < out.size; i++)
		assert((uint8_t)out.data[i] >= ' ' && out.data[i] != 0x7f);
	syscall_has_path(&call, "/e*");
	syscall_drop_unused_args(&call);
}

// A byte of choices, a 16-bit number, the arguments and the result as signed LEB128, and the rest.
// That is taken both for the target's memory and for copies that a capture holds.
void fuzz_syscall(struct reader input)
{
	static struct syscall_selection *all;
	AUTO_BUFFER struct buffer notes = { 0 }, copies = { 0 };
	if (!all && syscall_selection_create(NULL, 0, STRING_SIZE, &notes, &all))
		abort();
	uint8_t choices = reader_u8(&input);
	struct syscall_call call = { abis[choices % ARRAY_LEN(abis)], reader_u16(&input) };
	array_for_each(arg, call.args)
		*arg = reader_sleb(&input);
	call.result = reader_sleb(&input);
	struct span rest = reader_span(&input, input.left);

	const struct syscall_plan *plan = syscall_selection_plan(all, call.abi, call.number);
	struct syscall_source source = { read_memory, read_path, &rest };
	syscall_copy(plan, &call, &source, &copies);
	call.returned = choices < 0x80;
	if (call.returned)
		syscall_copy(plan, &call, &source, &copies);
	print(call, (struct span){ (uint8_t *)copies.data, copies.size });
	print(call, rest);
}

void fuzz_selection(struct reader input)
{
	AUTO_FREE char *text = fuzz_text(input);
	AUTO_BUFFER struct buffer notes = { 0 };
	AUTO(syscall_selection_cleanup) struct syscall_selection *selection = NULL;
	if (fuzz_accepts(syscall_selection_create((const char *[]){ text }, 1, STRING_SIZE, &notes,
						  &selection)))
		assert(syscall_selection_plan(selection, abis[0], input.left));
}

void fuzz_seccomp(struct reader input)
{
	size_t count = input.left / sizeof(struct sock_filter);
	AUTO_FREE struct sock_filter *code = xmemdup(input.pos, count * sizeof(*code));
	bool has_verdict = false;
	for (size_t i = 0; i < count; i++)
		has_verdict |= BPF_CLASS(code[i].code) == BPF_RET;
	assert(!filter_tolerates(code, count, abis[0], 39) || has_verdict);
}
