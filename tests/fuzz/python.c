// CPython's frames. The input is the minor version, and then the memory of a process from its
// _PyRuntime on.
#include "runtime/python/python.h"

#include "fuzz.h"
#include "runtime/python/merge.h"

#define MEMORY_AT 0x10000
#define MEMORY_SIZE 8192
#define CODE_TYPE 0x777
#define INTERPRETER_AT 0x100

static uint8_t process[MEMORY_SIZE];

// The C stack is taken to be the last KiB of that memory, and to hold two calls of the interpreter.
static void add_native_frames(struct frame_list *list)
{
	for (uint64_t i = 0; i < 4; i++)
		frame_list_add_native(list, (struct unwind_frame){ .pc = i % 2 ? 1 : INTERPRETER_AT,
								   .sp = MEMORY_AT + MEMORY_SIZE -
									 1024 + i * 256 });
}

static void merge_frames(const struct python_build *build)
{
	struct runtime_host host = { 0 };
	struct runtime_file file = { &python_runtime };
	struct runtime runtime = { &file, &host };
	struct target_memory memory =
		fuzz_memory(MEMORY_AT, (struct span){ process, sizeof(process) });
	struct frame_list list = { .whole = true }, scratch = { 0 };
	struct runtime_stack stack = {
		.memory = &memory, .is_stopped = true, .thread_pointer = 0x5000, .list = &list
	};
	struct python_native interpreter = { { INTERPRETER_AT, 1 }, ROLE_INTERPRETER };
	struct python_codes codes = { &runtime, build };
	python_states states = { 0 };
	python_items items = { 0 };

	target_memory_select(&memory, 1, 1, 0);
	add_native_frames(&list);
	python_walk_thread(&states, &build->request, &stack, &items);
	python_merge_frames(&(struct python_merge){ &codes, &(python_natives){ &interpreter, 1 },
						    &stack, &items, &scratch });
	size_t native = 0;
	vector_for_each(frame, &list.frames) {
		native += !frame->function;
		assert(!frame->function || (frame->function->name && frame->line <= INT32_MAX));
	}
	assert(native == 4);

	vector_free(&items);
	vector_free(&states);
	vector_free(&list.frames);
	vector_free(&scratch.frames);
	python_codes_deinit(&codes);
	target_memory_deinit(&memory);
	script_functions_deinit(&host.functions);
}

void fuzz_python(struct reader input)
{
	uint64_t version = 0x030000f0 | reader_u8(&input) << 16;
	memset(process, 0, sizeof(process));
	reader_copy(&input, process, MIN(input.left, sizeof(process)));
	struct python_build build = { { MEMORY_AT, CODE_TYPE } };
	AUTO_FREE char *refusal =
		python_find_layout(version, (struct span){ process, sizeof(process) }, &build);
	if (!refusal)
		merge_frames(&build);
}
