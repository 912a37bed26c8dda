// A runtime between unwinding and interning: what it is shown, and what the capture then holds.
#include "record/runtime.h"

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

// It replaces each frame at INTERPRETER with `script`.
struct test_runtime {
	struct runtime runtime;
	const struct script_place *script; // innermost first
	size_t script_depth, repeats;
	bool keeps_interpreter, declines, finds_entry;
	int *live; // how many exist
};

struct rig {
	int fd;
	struct capture_writer *writer;
	struct recorder *recorder;
	uint32_t event;
	int live;
};

static const struct script_place app[] = {
	{ "python", "Parser.parse", "/app/parser.py", 10, 12 },
	{ "python", "main", "/app/main.py", 1, 5 },
};

static bool list_frames(struct runtime *runtime, const struct runtime_stack *stack,
			struct frame_list *list)
{
	const struct test_runtime *test = (struct test_runtime *)runtime;
	assert_ptr_equal(stack->thread->process->runtime, runtime);
	assert_int_equal(list->frames.count, 0);
	for (size_t i = 0; i < stack->result.depth; i++) {
		bool is_interpreter = stack->frames[i].pc == INTERPRETER;
		for (size_t n = 0; is_interpreter && n < test->script_depth + test->repeats; n++)
			frame_list_add_script(list, test->script[n % test->script_depth]);
		if (!is_interpreter || test->keeps_interpreter)
			frame_list_add_native(list, stack->frames[i]);
	}
	list->whole |= test->finds_entry;
	return !test->declines;
}

static struct runtime *fork_runtime(const struct runtime *parent, pid_t child_pid UNUSED)
{
	struct test_runtime *child = xmemdup(parent, sizeof(*child));
	++*child->live;
	return &child->runtime;
}

static void destroy_runtime(struct runtime *runtime)
{
	--*((struct test_runtime *)runtime)->live;
	free(runtime);
}

static const struct runtime_ops test_ops = { list_frames, fork_runtime, destroy_runtime };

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
	struct test_runtime model = { { &test_ops }, app, ARRAY_LEN(app), .live = &rig->live };
	struct runtime *runtime = fork_runtime(&model.runtime, PID);
	tasks_thread(tasks, task(PID))->process->runtime = runtime;
	return (struct test_runtime *)runtime;
}

// Samples a callchain in which the interpreter is called by 0x1200, and calls 0x1010.
static struct recorded_stack sample(struct rig *rig, pid_t pid)
{
	static const uint64_t chain[] = { 0x1010, INTERPRETER, 0x1200 };
	struct recorder *recorder = rig->recorder;
	struct thread *thread = tasks_thread(&recorder->tasks, task(pid));
	struct raw_stack raw = { .user_frames = { (const uint8_t *)chain, sizeof(chain) } };
	struct recorded_stack stack = recorder_stack(recorder, thread, 0, &raw);
	struct capture_sample record = { .task = tasks_thread_id(&recorder->tasks, thread),
					 .event = rig->event };
	recorder_sample(recorder, record, stack);
	return stack;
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
	assert_int_equal(rig->live, 0);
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
#define NATIVE "1010 < 1100 < 1200 < truncated\n"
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

TEST(a_runtime_that_declines_leaves_the_native_stack)
{
	struct rig rig;
	rig_init(&rig);
	struct test_runtime *runtime = attach(&rig);
	runtime->declines = runtime->finds_entry = true;
	assert_int_equal(sample(&rig, PID).depth, 3);
	assert_stacks(rig_finish(&rig), NATIVE);
}

TEST(a_runtime_passes_to_a_fork_and_ends_at_an_exec)
{
	struct rig rig;
	rig_init(&rig);
	attach(&rig);
	struct tasks *tasks = &rig.recorder->tasks;
	tasks_fork(tasks, task(PID), (struct task_time){ 0, PID, PID + 2 });
	assert_int_equal(rig.live, 1);
	tasks_fork(tasks, task(PID), task(PID + 1));
	assert_int_equal(rig.live, 2);
	tasks_exec(tasks, task(PID), "other");
	assert_int_equal(rig.live, 1);
	sample(&rig, PID + 1);
	assert_stacks(rig_finish(&rig), REPLACED);
}

TEST(each_distinct_place_is_written_once)
{
	static const struct script_place places[] = {
		{ "python", "f", "/a/util.py", 1, 2 },
		{ "python", "f", "/a/util.py", 1, 3 },
		{ "python", "f", "/a/util.py", 7, 2 },
		{ "python", "f", "/b/util.py", 1, 2 },
		{ "python", "g", "/a/util.py", 1, 2 },
		{ "java", "f", "/a/util.py", 1, 2 },
		{ "java" },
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
	assert_int_equal(capture->places.count - 1, ARRAY_LEN(places));
	assert_int_equal(capture->functions.count - 1, ARRAY_LEN(places) - 1);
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

// What the unwinder must report of one frame of this program.
struct own_frame {
	struct runtime runtime;
	uint64_t pc, sp, fp;
	bool was_seen;
};

static bool check_own_frame(struct runtime *runtime, const struct runtime_stack *stack,
			    struct frame_list *list UNUSED)
{
	struct own_frame *own = (struct own_frame *)runtime;
	for (size_t i = 0; i < stack->result.depth; i++) {
		const struct unwind_frame *frame = &stack->frames[i];
		if (frame->pc != own->pc)
			continue;
		assert_int_equal(frame->sp, own->sp);
		assert_int_equal(frame->fp, own->fp);
		// A frame record has the return address after the saved fp.
		struct stack_copy copy = stack->request->stack;
		uint64_t return_address = 0;
		assert_true(stack_load(&copy, frame->fp + sizeof(uint64_t), &return_address));
		assert_int_equal(return_address & arch_native()->address_mask, frame[1].pc);
		own->was_seen = true;
	}
	return true;
}

static __attribute__((noipa)) uint64_t next_pc(uint64_t *ret_sp)
{
	*ret_sp = (uintptr_t)__builtin_dwarf_cfa();
	return (uintptr_t)__builtin_return_address(0);
}

static __attribute__((noipa)) void sample_self(struct rig *rig, struct own_frame *own)
{
	own->pc = (uintptr_t)__builtin_return_address(0);
	own->sp = (uintptr_t)__builtin_dwarf_cfa();

	const struct arch *arch = arch_native();
	struct registers registers = { .known = 1U << arch->sp | 1U << arch->fp };
	registers.value[arch->fp] = (uintptr_t)__builtin_frame_address(0);
	registers.pc = next_pc(&registers.value[arch->sp]);
	AUTO(live_stack_deinit) struct live_stack live = { 0 };
	struct raw_stack raw = live_stack_at(&live, getpid(), &registers);
	struct thread *thread = tasks_thread(&rig->recorder->tasks, task(getpid()));
	thread->process->runtime = &own->runtime;
	// The runtime adds nothing, so the native frames stay.
	assert_true(recorder_stack(rig->recorder, thread, 0, &raw).depth > 2);
	thread->process->runtime = NULL;
}

TEST(a_runtime_sees_the_sp_and_fp_of_each_frame_and_the_stack)
{
	static const struct runtime_ops ops = { check_own_frame };
	struct own_frame own = { { &ops }, .fp = (uintptr_t)__builtin_frame_address(0) };
	struct rig rig;
	rig_init(&rig);
	sample_self(&rig, &own);
	assert_true(own.was_seen);
	capture_destroy(rig_finish(&rig));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_runtime_replaces_and_adds_frames),
		cmocka_unit_test(a_runtime_that_declines_leaves_the_native_stack),
		cmocka_unit_test(a_runtime_passes_to_a_fork_and_ends_at_an_exec),
		cmocka_unit_test(each_distinct_place_is_written_once),
		cmocka_unit_test(a_list_that_is_too_long_is_truncated),
		cmocka_unit_test(a_subset_keeps_script_frames),
		cmocka_unit_test(a_runtime_sees_the_sp_and_fp_of_each_frame_and_the_stack),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
