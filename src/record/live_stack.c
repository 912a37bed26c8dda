#include "record/live_stack.h"

#include "target/memory.h"

// Most stacks fit in the first read. Each further one is twice as long.
#define FIRST_READ KIB(4)
#define LONGEST_READ KIB(256)
// A frame's saved registers lie just below its return address, and may be asked for next.
#define READ_BEHIND 256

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
				   .copy = { .fetch = fetch, .context = stack } };
}

bool live_stack_of(struct live_stack *stack, struct tracee *tracee, struct raw_stack *ret)
{
	*ret = live_stack_at(stack, tracee->tid, &stack->registers);
	return tracee_registers(tracee, &stack->registers, &ret->is_foreign);
}
