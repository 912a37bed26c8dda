#include "record/stacks/live_stack.h"

#include "target/procfs/memory.h"

// Most stacks fit in the first read. Each further one is twice as long.
#define FIRST_READ KIB(4)
#define LONGEST_READ KIB(256)
// A frame's saved registers lie just below its return address, and may be asked for next.
#define READ_BEHIND 256
// Unwinding a frame takes about as long as copying this many bytes.
#define LARGEST_FRAME_TO_COPY 400
#define MIN_FRAMES_TO_COPY 500

void live_stack_deinit(struct live_stack *stack)
{
	buffer_free(&stack->bytes);
}

static bool fetch(struct stack_copy *copy, uint64_t address)
{
	struct live_stack *stack = copy->context;
	size_t size = stack->next_read_size;
	char *bytes = buffer_reserve(&stack->bytes, size);
	copy->address = address - MIN(address % KIB(4), READ_BEHIND);
	copy->bytes = (struct span){ (uint8_t *)bytes,
				     target_read(stack->tid, copy->address, bytes, size) };
	stack->next_read_size = MIN(2 * size, LONGEST_READ);
	return copy->bytes.size;
}

struct raw_stack live_stack_at(struct live_stack *stack, pid_t tid,
			       const struct registers *registers)
{
	stack->tid = tid;
	stack->next_read_size = FIRST_READ;
	return (struct raw_stack){ .registers = registers,
				   .copy = { .fetch = fetch, .context = stack },
				   .is_stopped = true };
}

bool live_stack_of(struct live_stack *stack, struct tracee *tracee, struct raw_stack *ret)
{
	*ret = live_stack_at(stack, tracee->tid, &stack->registers);
	ret->thread_pointer = tracee_thread_pointer(tracee);
	return tracee_registers(tracee, &stack->registers, &ret->is_foreign);
}

static uint64_t stack_pointer(const struct raw_stack *raw)
{
	return raw->registers->value[arch_native()->sp];
}

bool live_stack_copy(struct live_stack *stack, struct stack_span span, struct raw_stack *raw)
{
	uint64_t sp = stack_pointer(raw);
	if (raw->is_foreign || sp >= span.top || span.top - sp > 2 * span.size)
		return false;
	uint64_t start = sp - MIN(sp % KIB(4), READ_BEHIND), size = span.top - start + FIRST_READ;
	char *bytes = buffer_reserve(&stack->bytes, size);
	size = target_read(stack->tid, start, bytes, size);
	if (start + size < span.top)
		return false;
	raw->copy = (struct stack_copy){ start, { (uint8_t *)bytes, size } };
	raw->is_stopped = false;
	return true;
}

void stack_span_update(struct stack_span *span, const struct raw_stack *raw,
		       const struct recorded_stack *stack)
{
	if (stack->root != CAPTURE_ROOT_WHOLE || stack->uses_stop)
		*span = (struct stack_span){ 0 };
	else if (stack->depth >= MIN_FRAMES_TO_COPY &&
		 stack->extent / stack->depth <= LARGEST_FRAME_TO_COPY)
		*span = (struct stack_span){ stack_pointer(raw) + stack->extent, stack->extent };
}
