#include "runtime/python/threads.h"

static void list_states(python_states *states, const struct python_request *python,
			struct target_memory *memory)
{
	const struct python_layout *layout = &python->layout;
	uint64_t interpreter = memory_u64(memory, python->runtime + layout->first_interpreter);
	uint64_t state = 0;
	states->count = 0;
	for (size_t steps = 0; (state || interpreter) && steps < PYTHON_MAX_THREADS; steps++) {
		if (!state) {
			state = memory_u64(memory, interpreter + layout->interpreter.first_thread);
			interpreter = memory_u64(memory, interpreter + layout->interpreter.next);
			continue;
		}
		struct listed_state listed = {
			state, memory_u64(memory, state + layout->thread.thread_id)
		};
		if (layout->thread.native_thread_id)
			listed.native_id =
				memory_u64(memory, state + layout->thread.native_thread_id);
		vector_push(states, listed);
		state = memory_u64(memory, state + layout->thread.next);
	}
}

static bool start_from_list(const python_states *states, const struct python_layout *layout,
			    struct python_reader *reader)
{
	struct python_thread thread = { reader->stack->thread_pointer, reader->stack->inner_tid };
	vector_for_each(state, states) {
		if (python_is_thread(&thread, state->thread_id, state->native_id) &&
		    python_walk_start(&reader->walk, layout, &thread, state->address))
			return true;
	}
	return false;
}

void python_walk_thread(python_states *states, const struct python_request *python,
			struct runtime_stack *stack, python_items *items)
{
	struct python_reader reader = { .stack = stack };
	if (!start_from_list(states, &python->layout, &reader)) {
		list_states(states, python, stack->memory);
		if (!start_from_list(states, &python->layout, &reader))
			return;
	}
	do {
		python_walk_next(&reader.walk, python);
		vector_push(items, reader.walk.item);
	} while (reader.walk.item.kind != ITEM_END && items->count < PYTHON_MAX_ITEMS);
}
