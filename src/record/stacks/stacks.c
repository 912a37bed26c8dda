#include "record/stacks/stacks.h"

#include "base/lock.h"

void stacks_init(struct stacks *stacks, struct capture_writer *writer, struct binary_set *binaries,
		 struct namer *namer)
{
	*stacks = (struct stacks){
		.writer = writer,
		.binaries = binaries,
		.namer = namer,
		.scripts.places.writer = writer,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.cache = xcalloc(1, sizeof(*stacks->cache)),
	};
	stack_tree_init(&stacks->tree, writer);
}

void stacks_deinit(struct stacks *stacks)
{
	scripts_deinit(&stacks->scripts);
	stack_tree_deinit(&stacks->tree);
	frame_id_map_free(&stacks->frames);
	vector_free(&stacks->ids);
	free(stacks->cache);
}

static uint32_t find_uncached(struct stacks *stacks, struct cached_frame *slot,
			      struct frame_key key)
{
	SCOPED_LOCK(&stacks->lock);
	const uint32_t *id = frame_id_map_get(&stacks->frames, key);
	if (id)
		*slot = (struct cached_frame){ key, *id };
	return id ? *id : 0;
}

// 0 if the frame is not in the capture yet.
static ALWAYS_INLINE uint32_t find_frame(struct stacks *stacks, struct frame_cache *cache,
					 const struct binary *binary, uint64_t address,
					 bool is_return)
{
	struct frame_key key = { binary, address << 1 | is_return };
	struct cached_frame *slot = &cache->slots[frame_key_hash(key) % ARRAY_LEN(cache->slots)];
	return likely(frame_key_equal(slot->key, key)) ? slot->id :
							 find_uncached(stacks, slot, key);
}

static uint32_t frame_id(struct stacks *stacks, struct binary *binary, uint64_t address,
			 bool is_return)
{
	struct frame_key key = { binary, address << 1 | is_return };
	const uint32_t *known = frame_id_map_get(&stacks->frames, key);
	if (known)
		return *known;
	uint32_t id =
		CAPTURE_WRITE(stacks->writer, CAPTURE_FRAME,
			      .frame = { binary_id(stacks->binaries, binary), address, is_return });
	const struct past_recording *past = stacks->binaries->past;
	if (!past || binary->kind != CAPTURE_IMAGE_KERNEL ||
	    address - past->kernel_start < past->kernel_size)
		namer_add(stacks->namer, id, binary, address - is_return);
	SCOPED_LOCK(&stacks->lock);
	return *frame_id_map_put(&stacks->frames, key) = id;
}

uint32_t stacks_frame(struct stacks *stacks, struct binary *binary, uint64_t address)
{
	return frame_id(stacks, binary, address, false);
}

uint32_t stacks_add_frame(struct stacks *stacks, uint32_t parent, uint32_t frame)
{
	return stack_tree_add(&stacks->tree, parent, &frame, 1);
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

static uint32_t native_frame_id(struct stacks *stacks, struct process *process,
				const struct unwind_frame *frame)
{
	struct mapping *mapping = (struct mapping *)frame->mapping;
	if (!mapping)
		return frame_id(stacks, stacks->binaries->unknown, frame->pc, false);
	stacks_store_mapping(stacks, process, mapping);
	if (!mapping->binary)
		return jit_frame_id(process->jit, &mapping->region, frame->pc, frame->is_return);
	return frame_id(stacks, mapping->binary, frame->pc - mapping->code.bias, frame->is_return);
}

size_t stacks_find_frames(struct stacks *stacks, struct frame_cache *cache,
			  struct unwind_frame *frames, size_t depth, uint32_t *ids)
{
	size_t unknown = 0;
	for (size_t i = 0; i < depth; i++) {
		const struct unwind_frame *frame = &frames[depth - 1 - i];
		const struct mapping *mapping = (struct mapping *)frame->mapping;
		ids[i] = 0;
		if (likely(mapping && mapping->binary && mapping->stored))
			ids[i] = find_frame(stacks, cache, mapping->binary,
					    frame->pc - mapping->code.bias, frame->is_return);
		if (unlikely(!ids[i]))
			frames[depth - ++unknown] = *frame;
	}
	return unknown;
}

// A new frame is written just before its node, which can then refer to it in one byte.
uint32_t stacks_add_found(struct stacks *stacks, uint32_t parent, struct process *process,
			  struct found_frames found)
{
	while (found.unknown_count) {
		size_t known = 0;
		while (found.ids[known])
			known++;
		parent = stack_tree_add(&stacks->tree, parent, found.ids, known);
		const struct unwind_frame *frame = &found.unknown[--found.unknown_count];
		parent = stacks_add_frame(stacks, parent, native_frame_id(stacks, process, frame));
		found.ids += known + 1;
		found.depth -= known + 1;
	}
	return stack_tree_add(&stacks->tree, parent, found.ids, found.depth);
}

uint32_t stacks_add_native(struct stacks *stacks, uint32_t parent, struct process *process,
			   struct unwind_frame *frames, size_t depth)
{
	vector_reserve(&stacks->ids, depth);
	uint32_t *ids = stacks->ids.items;
	size_t unknown = stacks_find_frames(stacks, stacks->cache, frames, depth, ids);
	return stacks_add_found(
		stacks, parent, process,
		(struct found_frames){ ids, depth, frames + depth - unknown, unknown });
}

uint32_t stacks_add_list(struct stacks *stacks, uint32_t parent, struct process *process,
			 const struct frame_list *list)
{
	for (size_t index = list->frames.count; index--;) {
		const struct stack_frame *frame = &list->frames.items[index];
		uint32_t id = frame->function ? scripts_frame_id(&stacks->scripts, frame->function,
								 frame->line) :
						native_frame_id(stacks, process, &frame->native);
		parent = stacks_add_frame(stacks, parent, id);
	}
	return parent;
}

uint32_t stacks_add_kernel(struct stacks *stacks, uint32_t parent, struct span frames)
{
	struct binary *kernel = stacks->binaries->kernel;
	stacks->ids.count = 0;
	for (size_t index = frames.size / sizeof(uint64_t); index--;) {
		struct reader r = reader_at(frames, index * sizeof(uint64_t));
		uint64_t address = reader_u64(&r);
		uint32_t id = find_frame(stacks, stacks->cache, kernel, address, index > 0);
		if (likely(id)) {
			vector_push(&stacks->ids, id);
			continue;
		}
		parent =
			stack_tree_add(&stacks->tree, parent, stacks->ids.items, stacks->ids.count);
		stacks->ids.count = 0;
		parent = stacks_add_frame(stacks, parent,
					  frame_id(stacks, kernel, address, index > 0));
	}
	return stack_tree_add(&stacks->tree, parent, stacks->ids.items, stacks->ids.count);
}
