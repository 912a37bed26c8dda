#include "record/stacks/stacks.h"

void stacks_deinit(struct stacks *stacks)
{
	scripts_deinit(&stacks->scripts);
	stack_map_free(&stacks->frames);
	stack_map_free(&stacks->nodes);
}

static uint32_t frame_id(struct stacks *stacks, const struct binary *binary, uint64_t address,
			 bool is_return)
{
	struct stack_key key = { 0, binary->id, address << 1 | is_return };
	uint32_t *id = stack_map_put(&stacks->frames, key);
	if (!*id) {
		*id = CAPTURE_WRITE(stacks->writer, CAPTURE_FRAME,
				    .frame = { binary->id, address, is_return });
		const struct past_recording *past = stacks->binaries->past;
		if (!past || binary->kind != CAPTURE_IMAGE_KERNEL ||
		    address - past->kernel_start < past->kernel_size)
			namer_add(stacks->namer, *id, binary, address - is_return);
	}
	return *id;
}

static uint32_t push(struct stacks *stacks, uint32_t parent, struct binary *binary,
		     uint64_t address, bool is_return)
{
	struct stack_key key = { parent, binary_id(stacks->binaries, binary),
				 address << 1 | is_return };
	uint32_t *id = stack_map_put(&stacks->nodes, key);
	if (unlikely(!*id)) {
		uint32_t frame = frame_id(stacks, binary, address, is_return);
		*id = CAPTURE_WRITE(stacks->writer, CAPTURE_STACK, .stack = { parent, frame });
	}
	return *id;
}

uint32_t stacks_frame(struct stacks *stacks, struct binary *binary, uint64_t address)
{
	binary_id(stacks->binaries, binary);
	return frame_id(stacks, binary, address, false);
}

uint32_t stacks_add_frame(struct stacks *stacks, uint32_t parent, uint32_t frame)
{
	uint32_t *id = stack_map_put(&stacks->nodes, (struct stack_key){ parent, 0, frame });
	if (!*id)
		*id = CAPTURE_WRITE(stacks->writer, CAPTURE_STACK, .stack = { parent, frame });
	return *id;
}

void stacks_store_mapping(struct stacks *stacks, const struct process *process,
			  struct mapping *mapping)
{
	if (mapping->stored)
		return;
	struct capture_mapping record = {
		.time_ns = mapping->time_ns,
		.pid = process->pid,
		.image = mapping->binary ? binary_id(stacks->binaries, mapping->binary) :
					   jit_image_id(process->jit),
		.start = mapping->code.start,
		.size = mapping->code.end - mapping->code.start,
		.file_offset = mapping->file_offset,
		.address = mapping->code.start - mapping->code.bias,
	};
	CAPTURE_WRITE(stacks->writer, CAPTURE_MAPPING, .mapping = record);
	mapping->stored = true;
}

uint32_t stacks_add_native(struct stacks *stacks, uint32_t parent, struct process *process,
			   const struct unwind_frame *frames, size_t depth)
{
	while (depth--) {
		const struct unwind_frame *frame = &frames[depth];
		struct mapping *mapping = (struct mapping *)frame->mapping;
		if (unlikely(mapping && !mapping->stored))
			stacks_store_mapping(stacks, process, mapping);

		if (unlikely(!mapping))
			parent = push(stacks, parent, stacks->binaries->unknown, frame->pc, false);
		else if (mapping->binary)
			parent = push(stacks, parent, mapping->binary,
				      frame->pc - mapping->code.bias, frame->is_return);
		else
			parent = stacks_add_frame(
				stacks, parent,
				jit_frame_id(process->jit, frame->pc, frame->is_return));
	}
	return parent;
}

uint32_t stacks_add_list(struct stacks *stacks, uint32_t parent, struct process *process,
			 const struct frame_list *list)
{
	for (size_t index = list->frames.count; index--;) {
		const struct stack_frame *frame = &list->frames.items[index];
		if (frame->is_script)
			parent = stacks_add_frame(
				stacks, parent, scripts_frame_id(&stacks->scripts, &frame->script));
		else
			parent = stacks_add_native(stacks, parent, process, &frame->native, 1);
	}
	return parent;
}

uint32_t stacks_add_kernel(struct stacks *stacks, uint32_t parent, struct span frames)
{
	for (size_t index = frames.size / sizeof(uint64_t); index--;) {
		struct reader r = reader_at(frames, index * sizeof(uint64_t));
		parent = push(stacks, parent, stacks->binaries->kernel, reader_u64(&r), index > 0);
	}
	return parent;
}
