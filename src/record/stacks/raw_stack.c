#include "record/stacks/raw_stack.h"

void unwinder_init(struct unwinder *unwinder, const struct binary_set *binaries)
{
	*unwinder = (struct unwinder){
		.binaries = binaries,
		.rules = unwind_cache_create(),
		.frames = xreallocarray(NULL, RECORDER_MAX_DEPTH, sizeof(*unwinder->frames)),
	};
}

void unwinder_deinit(struct unwinder *unwinder)
{
	unwind_cache_destroy(unwinder->rules);
	free(unwinder->frames);
}

static struct unwind_mapping *find_mapping(void *process, uint64_t address)
{
	return (struct unwind_mapping *)process_find_mapping(process, address);
}

bool raw_stack_is_at_syscall(const struct raw_stack *raw, const struct process *process)
{
	const struct mapping *mapping = address_space_find(&process->space, raw->registers->pc - 1);
	if (!mapping || !mapping->binary || !mapping->binary->table)
		return false;
	uint64_t address = raw->registers->pc - mapping->code.bias;
	const struct image *image = mapping->binary->image;
	return image_arch(image)->follows_syscall(image_code(image, address - 1), address);
}

// A thread in the kernel may have no user stack to unwind. Inside exec, the saved registers are
// those of a program that is gone. Inside exit the memory is gone, and a new thread has not touched
// its stack before its first return from the kernel.
bool raw_stack_has_user_part(const struct raw_stack *raw, const struct process *process)
{
	if (!raw->registers)
		return raw->user_frames.size;
	if (!raw->in_kernel || raw->copy.bytes.size)
		return true;
	return !process->is_starting &&
	       address_space_find(&process->space, raw->registers->pc - 1) &&
	       !raw_stack_is_at_syscall(raw, process);
}

// A linear search is enough: there are hundreds at most, and the unwinder asks once for each.
static bool fetch_segment(struct stack_copy *stack, uint64_t address)
{
	const struct raw_stack *raw = stack->context;
	for (size_t i = 0; i <= raw->segment_count; i++) {
		struct memory_segment segment =
			i ? raw->segments[i - 1] :
			    (struct memory_segment){ raw->copy.address, raw->copy.bytes };
		if (address - segment.address < segment.bytes.size) {
			stack->address = segment.address;
			stack->bytes = segment.bytes;
			return true;
		}
	}
	return false;
}

static struct stack_copy memory_of(const struct raw_stack *raw)
{
	if (!raw->segment_count)
		return raw->copy;
	return (struct stack_copy){ raw->copy.address, raw->copy.bytes, fetch_segment,
				    (void *)raw };
}

struct unwind_request raw_stack_request(const struct raw_stack *raw, struct process *process,
					const struct unwinder *unwinder)
{
	return (struct unwind_request){
		.arch = binary_set_arch(unwinder->binaries),
		.registers = raw->registers,
		.stack = memory_of(raw),
		.find_mapping = find_mapping,
		.context = process,
		.code_end = process->space.mappings.count ?
				    vector_last(&process->space.mappings)->code.end :
				    0,
		.cache = unwinder->rules,
		.later_pc = raw->later_pc,
	};
}

struct unwind_result raw_stack_unwind(const struct raw_stack *raw, struct process *process,
				      const struct unwinder *unwinder)
{
	struct unwind_request request = raw_stack_request(raw, process, unwinder);
	if (!raw->registers)
		return unwind_check_chain(&request, raw->user_frames, unwinder->frames,
					  RECORDER_MAX_DEPTH);
	return unwind(&request, unwinder->frames, raw->is_foreign ? 1 : RECORDER_MAX_DEPTH);
}
