// Go's function table and its changes of stack. The input is a byte that says whether the thread is
// stopped, the 16-bit values of pc, sp and all other registers, and an ELF file. That file is also
// the memory of the process, from address 0.
#include "fuzz.h"
#include "runtime/set.h"

#define MOST_FRAMES 64

static struct span process;

static struct unwind_mapping *find_mapping(void *mapping, uint64_t address)
{
	return address < process.size ? mapping : NULL;
}

static void name_frames(struct image *image, const struct frame_list *list)
{
	vector_for_each(frame, &list->frames) {
		struct location location;
		image_locate_now(image, frame->native.pc - frame->native.is_return, &location);
		assert(!frame->function && location.depth >= 1 &&
		       location.depth <= LOCATION_MAX_DEPTH);
	}
}

static void walk(const struct runtime_file *file, const struct registers *registers,
		 bool is_stopped)
{
	struct runtime_set set = { 0 };
	struct unwind_mapping mapping = { 0, process.size,
					  .table = unwind_table_create(file->image) };
	struct unwind_request request = {
		image_arch(file->image), registers, { 0, process }, find_mapping, &mapping
	};
	struct target_memory memory = fuzz_memory(0, process);
	struct frame_list list = { 0 };
	struct runtime_stack stack = { &request,
				       request.stack,
				       &memory,
				       is_stopped,
				       .thread_pointer = registers->value[0],
				       .list = &list };
	struct unwind_frame scratch[MOST_FRAMES];

	runtime_set_attach(&set, &(struct runtime){ file });
	target_memory_select(&memory, 1, 1, 0);
	runtime_set_walk(&set, &stack, scratch, MOST_FRAMES);
	assert(list.frames.count >= 1 && list.frames.count <= MOST_FRAMES);
	name_frames(file->image, &list);

	vector_free(&list.frames);
	target_memory_deinit(&memory);
	runtime_set_clear(&set);
	unwind_table_destroy(mapping.table);
}

void fuzz_go(struct reader input)
{
	bool is_stopped = reader_u8(&input) & 1;
	struct registers registers = { .pc = reader_u16(&input) };
	uint64_t sp = reader_u16(&input), others = reader_u16(&input);
	process = reader_span(&input, input.left);
	AUTO(image_cleanup) struct image *image = NULL;
	if (!process.size ||
	    !fuzz_accepts(image_from_bytes(xmemdup(process.data, process.size), process.size,
					   "input", &image)) ||
	    !image_go_table(image) || !image_arch(image))
		return;
	const struct arch *arch = image_arch(image);
	for (unsigned i = 0; i < arch->register_count; i++)
		register_set(&registers, i, i == arch->sp ? sp : others);
	struct runtime_file *file = runtime_file_create(image);
	walk(file, &registers, is_stopped);
	runtime_file_destroy(file);
}
