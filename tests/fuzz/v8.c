// V8's frames. The input is a byte that picks a CPU and a release, two offsets into memory for pc
// and fp, and then that memory. Its first part is code, and its last part is the stack.
#include "runtime/v8/v8.h"

#include "arch/instruction.h"
#include "fuzz.h"
#include "runtime/set.h"
#include "runtime/v8/process.h"

#define MEMORY_AT 0x100000
#define MEMORY_SIZE 8192
#define BUILTINS_SIZE 1024
#define STACK_OFFSET 7168
#define LINK_OFFSET 8
#define MAX_DEPTH 64

static uint8_t process[MEMORY_SIZE];

static struct unwind_mapping *find_mapping(void *mapping, uint64_t address)
{
	return address - MEMORY_AT < MEMORY_SIZE ? mapping : NULL;
}

static void check_note(void *context UNUSED, const char *text)
{
	assert(*text);
}

// A type's number is that of a string, or else 128 plus its value in enum v8_type.
static void describe(struct v8_file *file, const struct v8_release *release,
		     const struct v8_cpu *cpu)
{
	static const uint8_t sizes[3 * 8] = { 1, 1, 1, 1, 1, 2, 3, 0, 1, 1, 1, 1, 1, 3, 5 };
	file->base.ops = &v8_runtime;
	file->builtins = (struct code){ { process, BUILTINS_SIZE }, BUILTINS_SIZE };
	file->layout = (struct v8_layout){ *release, cpu, .wasm_frame = 4, .wasm_entry_frame = 7,
					   .bytecode_sizes = { sizes, sizeof(sizes) } };
	memset(file->layout.types, V8_STRING, 128);
	for (int type = V8_OTHER; type < V8_STRING; type++)
		file->layout.types[128 + type] = type;
}

void fuzz_v8(struct reader input)
{
	uint8_t choice = reader_u8(&input);
	const struct v8_cpu *cpu = choice & 0x80 ? &v8_aarch64 : &v8_x86_64;
	const struct arch *arch = cpu->arch;
	struct v8_file file = { 0 };
	describe(&file, &v8_releases[(choice & 0x7f) % V8_RELEASES], cpu);
	struct registers registers = { MEMORY_AT + reader_u16(&input) % MEMORY_SIZE };
	register_set(&registers, arch->fp, MEMORY_AT + reader_u16(&input));
	register_set(&registers, arch->sp, MEMORY_AT + STACK_OFFSET);
	if (arch_has_link_register(cpu->arch))
		register_set(&registers, arch->ra, MEMORY_AT + LINK_OFFSET);
	memset(process, 0, sizeof(process));
	reader_copy(&input, process, MIN(input.left, sizeof(process)));

	struct runtime_host host = { .note = check_note };
	struct runtime_set set = { 0 };
	struct target_memory memory =
		fuzz_memory(MEMORY_AT, (struct span){ process, sizeof(process) });
	struct frame_list list = { 0 };
	struct unwind_frame scratch[MAX_DEPTH];
	struct unwind_mapping code = { MEMORY_AT, MEMORY_AT + MEMORY_SIZE, .is_generated = true };
	struct unwind_request request = { arch, &registers, .find_mapping = find_mapping,
					  .context = &code };
	struct runtime_stack stack = {
		.request = &request,
		.copy = { MEMORY_AT + STACK_OFFSET,
			  { process + STACK_OFFSET, MEMORY_SIZE - STACK_OFFSET } },
		.memory = &memory,
		.list = &list,
	};
	runtime_set_attach(&set, &(struct runtime){ &file.base, &host });
	// The second walk finds everything cached, but too long ago to be believed.
	for (uint64_t event_ns = 0; event_ns <= INT64_MAX; event_ns += INT64_MAX) {
		target_memory_select(&memory, 1, 1, event_ns);
		runtime_set_walk(&set, &stack, scratch, MAX_DEPTH);
		assert(list.frames.count && list.frames.count <= MAX_DEPTH && !list.whole);
		vector_for_each(frame, &list.frames)
			assert(!frame->function ||
			       (*frame->function->name && frame->line <= INT32_MAX));
	}

	runtime_set_clear(&set);
	vector_free(&list.frames);
	target_memory_deinit(&memory);
	script_functions_deinit(&host.functions);
}
