// A runtime between unwinding and interning: what it is shown, and what the capture then holds.
#include "runtime/runtime.h"

#include <sys/mman.h>

#include "../unit.h"
#include "capture/reader.h"
#include "capture/subset.h"
#include "record/stacks/live_stack.h"

// Above any pid_max, so that /proc has nothing to add.
#define PID 5000000
// Anonymous code, whose frames are shown by their addresses.
#define CODE_AT 0x1000
#define INTERPRETER 0x1100
#define STACK_AT 0x9000

struct script_line {
	struct script_function function;
	uint32_t line;
};

// It claims all generated code, whose frames hold only a return address. It replaces each frame at
// INTERPRETER with `script`.
struct test_runtime {
	struct runtime runtime;
	const struct script_line *script; // innermost first
	size_t script_depth, repeats;
	bool keeps_interpreter, finds_entry;
};

struct rig {
	int fd;
	struct capture_writer *writer;
	struct recorder *recorder;
	uint32_t event;
};

static const struct script_line app[] = {
	{ { "python", "Parser.parse", "/app/parser.py", 10 }, 12 },
	{ { "python", "main", "/app/main.py", 1 }, 5 },
};

static int live_runtimes;

static bool claims_generated(struct runtime *runtime UNUSED, struct runtime_stack *stack UNUSED,
			     uint64_t address UNUSED, bool is_generated)
{
	return is_generated;
}

static enum step_result step(struct runtime *runtime, struct runtime_stack *stack,
			     struct frame_cursor *cursor)
{
	const struct test_runtime *test = (struct test_runtime *)runtime;
	struct unwind_frame frame = runtime_native_frame(stack, cursor);
	bool is_interpreter = frame.pc == INTERPRETER;
	for (size_t n = 0; is_interpreter && n < test->script_depth + test->repeats; n++) {
		const struct script_line *at = &test->script[n % test->script_depth];
		frame_list_add_script(
			stack->list, script_functions_add(&runtime->host->functions, &at->function),
			at->line);
	}
	if (!is_interpreter || test->keeps_interpreter)
		frame_list_add_native(stack->list, frame);
	uint64_t pc;
	if (!runtime_stack_load(stack, frame.sp, &pc))
		return test->finds_entry ? STEP_WHOLE : STEP_TRUNCATED;
	runtime_return_to(stack, cursor, pc, frame.sp + sizeof(pc), 0);
	return STEP_TO_CALLER;
}

static struct runtime *attach_test(const struct runtime *base)
{
	live_runtimes++;
	return xmemdup(&(struct test_runtime){ *base, app, ARRAY_LEN(app) },
		       sizeof(struct test_runtime));
}

static void detach_test(struct runtime *runtime)
{
	live_runtimes--;
	free(runtime);
}

static const struct runtime_ops test_ops = { "python", .attach = attach_test, .detach = detach_test,
					     .claims = claims_generated, .step = step };
static struct runtime_file test_file = { &test_ops };
static struct binary test_binary = { .runtime = &test_file };

static struct task_time task(pid_t pid)
{
	return (struct task_time){ 0, pid, pid };
}

static void rig_init(struct rig *rig)
{
	*rig = (struct rig){ .fd = memfd_create("capture", MFD_CLOEXEC) };
	rig->writer = capture_writer_create(rig->fd, "capture");
	rig->recorder = recorder_create(rig->writer, "test", (char *[]){ NULL });
	rig->event = recorder_event(rig->recorder, (struct capture_event){ "event", "events" });
}

// Starts the process PID, with a runtime that gives the frames of `app`.
static struct test_runtime *attach(struct rig *rig)
{
	struct tasks *tasks = &rig->recorder->tasks;
	tasks_exec(tasks, task(PID), "app");
	tasks_map(tasks, task(PID),
		  &(struct target_mapping){ .start = CODE_AT, .size = 0x1000, .path = "//anon" });
	struct process *process = tasks_thread(tasks, task(PID))->process;
	tasks_attach_runtime(tasks, process, &test_binary, 0);
	return (struct test_runtime *)process->runtimes.runtimes[0];
}

// Samples a stack in which the interpreter is called by `caller`, and calls 0x1010.
static struct recorded_stack sample_under(struct rig *rig, pid_t pid, uint64_t caller)
{
	const uint64_t words[] = { INTERPRETER, caller };
	struct recorder *recorder = rig->recorder;
	struct thread *thread = tasks_thread(&recorder->tasks, task(pid));
	struct registers registers = { .pc = 0x1010 };
	register_set(&registers, arch_native()->sp, STACK_AT);
	struct raw_stack raw = { &registers,
				 { STACK_AT, { (const uint8_t *)words, sizeof(words) } } };
	struct recorded_stack stack = recorder_stack(recorder, thread, 0, &raw);
	struct capture_sample record = { .task = tasks_thread_id(&recorder->tasks, thread),
					 .event = rig->event };
	recorder_sample(recorder, record, stack);
	return stack;
}

static struct recorded_stack sample(struct rig *rig, pid_t pid)
{
	return sample_under(rig, pid, 0x1200);
}

static struct capture *open_capture(int fd)
{
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
	struct capture *capture = NULL;
	assert_ok(capture_open_to_replay(path, &capture));
	close(fd);
	return capture;
}

static struct capture *rig_finish(struct rig *rig)
{
	assert_ok(recorder_finish(rig->recorder, &(struct capture_end){ 0 }));
	recorder_destroy(rig->recorder);
	capture_writer_destroy(rig->writer);
	assert_int_equal(live_runtimes, 0);
	return open_capture(rig->fd);
}

static void put_frame(struct buffer *text, const struct capture *capture, uint32_t id)
{
	const struct capture_frame *frame = &capture->frames.items[id];
	const struct capture_image *image = &capture->images.items[frame->image];
	if (image->kind != CAPTURE_IMAGE_SCRIPT) {
		assert_null(image->language);
		return buffer_printf(text, "%x < ", (unsigned)frame->address);
	}
	const struct capture_place *place = &capture->places.items[frame->place];
	const struct capture_function *function = &capture->functions.items[place->function];
	assert_true(frame->place && !place->outer && function->image == frame->image);
	assert_true(!function->start && !function->size && function->file == place->file);
	buffer_printf(text, "%s %s %s %s:%u:%u < ", image->path, image->language,
		      function->name ?: "?", place->file ?: "?", function->line, place->line);
}

// `expected` has a line for each sample. Takes the capture.
static void assert_stacks(struct capture *capture, const char *expected)
{
	AUTO_BUFFER struct buffer text = { 0 };
	for (struct capture_record record; capture_next_skipping_mappings(capture, &record);) {
		uint32_t id = record.sample.stack;
		for (; id >= CAPTURE_ROOT_LIMIT; id = capture->stacks.items[id].parent)
			put_frame(&text, capture, capture->stacks.items[id].frame);
		buffer_puts(&text, id == CAPTURE_ROOT_WHOLE ? "whole\n" : "truncated\n");
	}
	assert_ok(capture->damage);
	assert_string_equal(buffer_text(&text), expected);
	capture_destroy(capture);
}

#define APP \
	"[python] python Parser.parse /app/parser.py:10:12 < [python] python main /app/main.py:1:5 < "
#define REPLACED "1010 < " APP "1200 < truncated\n"

TEST(a_runtime_replaces_and_adds_frames)
{
	struct rig rig;
	rig_init(&rig);
	struct test_runtime *runtime = attach(&rig);
	assert_int_equal(sample(&rig, PID).depth, 4);
	runtime->keeps_interpreter = runtime->finds_entry = true;
	assert_int_equal(sample(&rig, PID).depth, 5);
	assert_stacks(rig_finish(&rig), REPLACED "1010 < " APP "1100 < 1200 < whole\n");
}

TEST(a_step_to_an_address_without_code_ends_the_walk)
{
	struct rig rig;
	rig_init(&rig);
	attach(&rig)->finds_entry = true;
	assert_int_equal(sample_under(&rig, PID, 0x7000).missing, 0);
	assert_stacks(rig_finish(&rig), "1010 < " APP "truncated\n");
}

TEST(a_word_that_the_copy_lacks_is_reported)
{
	struct rig rig;
	rig_init(&rig);
	attach(&rig);
	assert_int_equal(sample(&rig, PID).missing, STACK_AT + 2 * sizeof(uint64_t));
	capture_destroy(rig_finish(&rig));
}

TEST(a_runtime_passes_to_a_fork_and_ends_at_an_exec)
{
	struct rig rig;
	rig_init(&rig);
	attach(&rig);
	struct tasks *tasks = &rig.recorder->tasks;
	tasks_fork(tasks, task(PID), (struct task_time){ 0, PID, PID + 2 });
	assert_int_equal(live_runtimes, 1);
	tasks_fork(tasks, task(PID), task(PID + 1));
	assert_int_equal(live_runtimes, 2);
	tasks_exec(tasks, task(PID), "other");
	assert_int_equal(live_runtimes, 1);
	sample(&rig, PID + 1);
	assert_stacks(rig_finish(&rig), REPLACED);
}

TEST(each_distinct_place_is_written_once)
{
	static const struct script_line places[] = {
		{ { "python", "f", "/a/util.py", 1 }, 2 },
		{ { "python", "f", "/a/util.py", 1 }, 3 },
		{ { "python", "f", "/a/util.py", 7 }, 2 },
		{ { "python", "f", "/b/util.py", 1 }, 2 },
		{ { "python", "g", "/a/util.py", 1 }, 2 },
		{ { "java", "f", "/a/util.py", 1 }, 2 },
		{ { "java" } },
	};
	struct rig rig;
	rig_init(&rig);
	struct test_runtime *runtime = attach(&rig);
	runtime->script = places;
	runtime->script_depth = runtime->repeats = ARRAY_LEN(places);
	uint32_t first = sample(&rig, PID).id;
	assert_int_equal(sample(&rig, PID).id, first);

	AUTO(capture_cleanup) struct capture *capture = rig_finish(&rig);
	for (struct capture_record record; capture_next(capture, &record);)
		continue;
	assert_ok(capture->damage);
	assert_int_equal(capture->images.count - 1, 3); // with [jit]
	assert_int_equal(capture->frames.count - 1, ARRAY_LEN(places) + 2);
	assert_int_equal(capture->places.count - 1, ARRAY_LEN(places) + 2);
	assert_int_equal(capture->functions.count - 1, ARRAY_LEN(places)); // with the region
}

TEST(a_list_that_is_too_long_is_truncated)
{
	struct rig rig;
	rig_init(&rig);
	struct test_runtime *runtime = attach(&rig);
	runtime->finds_entry = true;
	runtime->repeats = RECORDER_MAX_DEPTH;
	struct recorded_stack stack = sample(&rig, PID);
	assert_int_equal(stack.depth, RECORDER_MAX_DEPTH);
	assert_int_equal(stack.root, CAPTURE_ROOT_TRUNCATED);
	capture_destroy(rig_finish(&rig));
}

static bool keep_all(void *context UNUSED, const struct capture *capture UNUSED,
		     struct capture_record *record UNUSED)
{
	return true;
}

TEST(a_subset_keeps_script_frames)
{
	struct rig rig;
	rig_init(&rig);
	attach(&rig);
	sample(&rig, PID);
	AUTO(capture_cleanup) struct capture *capture = rig_finish(&rig);
	int fd = memfd_create("subset", MFD_CLOEXEC);
	AUTO(capture_writer_cleanup) struct capture_writer *writer = capture_writer_create(fd, "-");
	assert_ok(capture_write_subset(capture, keep_all, NULL, writer));
	assert_stacks(open_capture(fd), REPLACED);
}

// One frame of this program, which the runtime claims and unwinds by its frame record.
struct own_frame {
	uint64_t pc, sp, fp, caller_sp;
	bool was_seen;
};

static struct own_frame own;

static bool claims_own_frame(struct runtime *runtime UNUSED, struct runtime_stack *stack UNUSED,
			     uint64_t address, bool is_generated UNUSED)
{
	return address == own.pc - 1;
}

static enum step_result step_own_frame(struct runtime *runtime, struct runtime_stack *stack,
				       struct frame_cursor *cursor)
{
	struct unwind_frame frame = runtime_native_frame(stack, cursor);
	assert_true(frame.is_return && stack->is_stopped);
	assert_int_equal(frame.sp, own.sp);
	assert_int_equal(frame.fp, own.fp);
	uint64_t fp = 0, pc = 0;
	assert_true(runtime_stack_load(stack, frame.fp, &fp) &&
		    runtime_stack_load(stack, frame.fp + sizeof(fp), &pc));
	assert_int_equal(memory_u64(stack->memory, frame.fp), fp);
	frame_list_add_script(stack->list, runtime_marker(runtime, "own"), 0);
	runtime_return_to(stack, cursor, pc, own.caller_sp, fp);
	own.was_seen = true;
	return STEP_TO_CALLER;
}

static __attribute__((noipa)) uint64_t next_pc(uint64_t *ret_sp)
{
	*ret_sp = (uintptr_t)__builtin_dwarf_cfa();
	return (uintptr_t)__builtin_return_address(0);
}

static __attribute__((noipa)) void sample_self(struct rig *rig)
{
	own.pc = (uintptr_t)__builtin_return_address(0);
	own.sp = (uintptr_t)__builtin_dwarf_cfa();

	const struct arch *arch = arch_native();
	struct registers registers = { .known = 1U << arch->sp | 1U << arch->fp };
	registers.value[arch->fp] = (uintptr_t)__builtin_frame_address(0);
	registers.pc = next_pc(&registers.value[arch->sp]);
	AUTO(live_stack_deinit) struct live_stack live = { 0 };
	struct raw_stack raw = live_stack_at(&live, getpid(), &registers);
	struct thread *thread = tasks_thread(&rig->recorder->tasks, task(getpid()));
	static const struct runtime_ops ops = { "c", .attach = attach_test, .detach = detach_test,
						.claims = claims_own_frame,
						.step = step_own_frame };
	static struct runtime_file file = { &ops };
	static struct binary binary = { .runtime = &file };
	struct recorded_stack native = recorder_stack(rig->recorder, thread, 0, &raw);
	tasks_attach_runtime(&rig->recorder->tasks, thread->process, &binary, 0);
	raw = live_stack_at(&live, getpid(), &registers);
	struct recorded_stack mixed = recorder_stack(rig->recorder, thread, 0, &raw);
	assert_int_equal(mixed.root, CAPTURE_ROOT_WHOLE);
	assert_int_equal(mixed.depth, native.depth);
	assert_int_not_equal(mixed.id, native.id);
}

TEST(the_unwinder_hands_over_to_a_runtime_and_goes_on_after_it)
{
	own = (struct own_frame){ .fp = (uintptr_t)__builtin_frame_address(0),
				  .caller_sp = (uintptr_t)__builtin_dwarf_cfa() };
	struct rig rig;
	rig_init(&rig);
	sample_self(&rig);
	assert_true(own.was_seen);
	capture_destroy(rig_finish(&rig));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_runtime_replaces_and_adds_frames),
		cmocka_unit_test(a_step_to_an_address_without_code_ends_the_walk),
		cmocka_unit_test(a_word_that_the_copy_lacks_is_reported),
		cmocka_unit_test(a_runtime_passes_to_a_fork_and_ends_at_an_exec),
		cmocka_unit_test(each_distinct_place_is_written_once),
		cmocka_unit_test(a_list_that_is_too_long_is_truncated),
		cmocka_unit_test(a_subset_keeps_script_frames),
		cmocka_unit_test(the_unwinder_hands_over_to_a_runtime_and_goes_on_after_it),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
