#include "runtime/runtime.h"

struct unwind_frame runtime_native_frame(const struct runtime_stack *stack,
					 const struct frame_cursor *cursor)
{
	const struct unwind_request *request = stack->request;
	const struct registers *registers = &cursor->registers;
	struct unwind_frame frame = {
		.pc = registers->pc,
		.mapping =
			request->find_mapping(request->context, registers->pc - cursor->is_return),
		.is_return = cursor->is_return,
	};
	register_get(registers, request->arch->sp, &frame.sp);
	register_get(registers, request->arch->fp, &frame.fp);
	return frame;
}

void runtime_return_to(const struct runtime_stack *stack, struct frame_cursor *cursor, uint64_t pc,
		       uint64_t sp, uint64_t fp)
{
	cursor->is_return = true;
	cursor->registers.pc = pc & ~unwind_signature_bits(stack->request);
	cursor->registers.known = 0;
	register_set(&cursor->registers, stack->request->arch->sp, sp);
	register_set(&cursor->registers, stack->request->arch->fp, fp);
}

const struct script_function *runtime_function(const struct runtime *runtime,
					       struct script_function model)
{
	model.language = runtime->file->ops->language;
	return script_functions_add(&runtime->host->functions, &model);
}
