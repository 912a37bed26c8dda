// Queued stacks, unwound on any number of threads, beside those of recorder_stack().
#include <fcntl.h>
#include <inttypes.h>
#include <sys/mman.h>

#include "../unit.h"
#include "capture/reader.h"
#include "record/recorder.h"
#include "record/stacks/worker_count.h"

// Above any pid_max, so that /proc has nothing to add.
#define FIRST_PID 5000000
#define PROCESSES 6
#define STACKS 24
#define EVENTS 6000

// A stack of this program.
struct own_stack {
	struct registers registers;
	struct buffer bytes;
};

static struct own_stack own_stacks[STACKS];
static VECTOR(struct target_mapping) own_code;
static uint64_t stack_top;

static __attribute__((noipa)) uint64_t next_pc(uint64_t *ret_sp)
{
	*ret_sp = (uintptr_t)__builtin_dwarf_cfa();
	return (uintptr_t)__builtin_return_address(0);
}

static __attribute__((noipa)) void take_stack(struct own_stack *ret)
{
	const struct arch *arch = arch_native();
	ret->registers = (struct registers){ .known = 1U << arch->sp | 1U << arch->fp };
	ret->registers.value[arch->fp] = (uintptr_t)__builtin_frame_address(0);
	ret->registers.pc = next_pc(&ret->registers.value[arch->sp]);
	uint64_t sp = ret->registers.value[arch->sp];
	AUTO_CLOSE int fd = open("/proc/self/mem", O_RDONLY | O_CLOEXEC);
	ret->bytes.size =
		pread(fd, buffer_reserve(&ret->bytes, stack_top - sp), stack_top - sp, (off_t)sp);
	assert_int_equal(ret->bytes.size, stack_top - sp);
}

// NOLINTNEXTLINE(misc-no-recursion)
static __attribute__((noipa)) int descend(uint64_t *seed, unsigned depth, struct own_stack *ret)
{
	volatile int result = 0;
	if (!depth)
		take_stack(ret);
	else if (random_below(seed, 2))
		result += descend(seed, depth - 1, ret);
	else
		result -= descend(seed, depth - 1, ret);
	return result;
}

static void keep_mapping(void *context UNUSED, const struct target_mapping *mapping)
{
	if (mapping->executable && mapping->path[0] == '/') {
		vector_push(&own_code, *mapping);
		vector_last(&own_code)->path = xstrdup(mapping->path);
	}
}

static struct image *open_image(void *context UNUSED, const struct target_mapping *mapping,
				uint64_t realtime_ns UNUSED)
{
	struct image *image = NULL;
	int fd = open(mapping->path, O_RDONLY | O_CLOEXEC);
	if (fd >= 0)
		assert_ok(image_open(fd, mapping->path, -1, &image));
	return image;
}

// It puts a script frame below the native ones.
static void add_script_frame(struct runtime *runtime, struct runtime_stack *stack)
{
	frame_list_insert_script(stack->list, 0, runtime_marker(runtime, "f"), 2);
}

static struct runtime *attach_runtime(const struct runtime *base)
{
	return xmemdup(base, sizeof(*base));
}

static void detach_runtime(struct runtime *runtime)
{
	free(runtime);
}

static const struct runtime_ops runtime_ops = { "python", .attach = attach_runtime,
						.detach = detach_runtime,
						.complete = add_script_frame };
static struct runtime_file runtime_file = { &runtime_ops };
static struct binary runtime_binary = { .runtime = &runtime_file };

struct rig {
	int fd;
	struct capture_writer *writer;
	struct recorder *recorder;
	struct past_recording past;
	uint32_t event;
	bool queues;
	uint64_t seed, time_ns;
	uint64_t queued, handled;
	size_t direct_frames; // of stacks from recorder_stack() between the queued ones
	struct buffer log; // what the handlers were given, and then what the capture holds
};

struct item {
	uint64_t number;
	struct capture_sample sample;
};

// A recorder of a past recording reads nothing of the processes. A live one has tables for
// generated code.
static void rig_init(struct rig *rig, bool is_live)
{
	rig->fd = memfd_create("capture", MFD_CLOEXEC);
	rig->writer = capture_writer_create(rig->fd, "capture");
	rig->past = (struct past_recording){ arch_native(), open_image };
	rig->recorder =
		is_live ? recorder_create(rig->writer, "test", (char *[]){ NULL }) :
			  recorder_create_past(rig->writer, (struct capture_meta){ 0 }, &rig->past);
	rig->event = recorder_event(rig->recorder, (struct capture_event){ "event", "events" });
}

static void handle(void *context, const void *bytes, struct recorded_stack stack)
{
	struct rig *rig = context;
	const struct item *item = bytes;
	assert_int_equal(item->number, rig->handled++);
	recorder_sample(rig->recorder, item->sample, stack);
	buffer_printf(&rig->log, "%d %zu %" PRIx64 " %" PRIx64 "\n", stack.root, stack.depth,
		      stack.missing, stack.extent);
}

static void add_sample(struct rig *rig, struct thread *thread, const struct raw_stack *raw)
{
	struct recorder *recorder = rig->recorder;
	struct item item = { rig->queued++,
			     { .time_ns = rig->time_ns,
			       .task = tasks_thread_id(&recorder->tasks, thread),
			       .event = rig->event } };
	if (rig->queues)
		recorder_queue_stack(recorder, thread, rig->time_ns, raw, handle, rig,
				     (struct span){ (uint8_t *)&item, sizeof(item) });
	else
		handle(rig, &item, recorder_stack(recorder, thread, rig->time_ns, raw));
}

// The stack may be cut short or in two parts, and all of it is overwritten afterwards.
static void add_random_sample(struct rig *rig, struct thread *thread)
{
	const struct own_stack *own = &own_stacks[random_below(&rig->seed, STACKS)];
	size_t size = own->bytes.size, kind = random_below(&rig->seed, 20);
	size_t cut = random_below(&rig->seed, size / 8) * 8;
	AUTO_FREE uint8_t *bytes = xmemdup(own->bytes.data, size);
	struct registers registers = own->registers;
	uint64_t sp = registers.value[arch_native()->sp];
	uint64_t kernel[] = { ~random_below(&rig->seed, 50), ~random_below(&rig->seed, 3) };
	struct memory_segment rest = { sp + cut, { bytes + cut, size - cut } };
	struct raw_stack raw = {
		.registers = kind == 0 ? NULL : &registers,
		.copy = { sp, { bytes, kind == 1 || kind == 2 ? cut : size } },
		.segments = &rest,
		.segment_count = kind == 2,
		.kernel_frames = { (uint8_t *)kernel, kind % 4 ? 0 : sizeof(kernel) },
	};
	struct process placeholder_process = { .pid = 1 };
	struct thread placeholder = { .tid = 1, .process = &placeholder_process };
	if (kind == 3 && !random_below(&rig->seed, 8))
		rig->direct_frames +=
			recorder_stack(rig->recorder, thread, rig->time_ns, &raw).depth;
	else
		add_sample(rig, raw.registers ? thread : &placeholder, &raw);
	explicit_bzero(bytes, size);
	explicit_bzero(&registers, sizeof(registers));
	explicit_bzero(kernel, sizeof(kernel));
	explicit_bzero(&rest, sizeof(rest));
}

static void start_process(struct rig *rig, struct task_time at)
{
	tasks_exec(&rig->recorder->tasks, at, "app");
	vector_for_each(mapping, &own_code)
		tasks_map(&rig->recorder->tasks, at, mapping);
}

// Maps a file of this program again, or covers it with generated code or a missing file.
static void remap(struct rig *rig, struct task_time at)
{
	struct target_mapping mapping = own_code.items[random_below(&rig->seed, own_code.count)];
	static const char *const others[] = { "//anon", "/no/such/file" };
	size_t kind = random_below(&rig->seed, 2 * ARRAY_LEN(others));
	if (kind < ARRAY_LEN(others))
		mapping = (struct target_mapping){ mapping.start, mapping.size, 0, others[kind] };
	tasks_map(&rig->recorder->tasks, at, &mapping);
}

static void add_random_event(struct rig *rig)
{
	struct tasks *tasks = &rig->recorder->tasks;
	pid_t pid = FIRST_PID + (pid_t)random_below(&rig->seed, PROCESSES);
	pid_t other = FIRST_PID + (pid_t)random_below(&rig->seed, PROCESSES);
	struct task_time at = { rig->time_ns += NS_PER_MS, pid, pid };
	uint64_t kind = random_below(&rig->seed, 1000);
	if (kind < 10 || !thread_map_get(&tasks->threads, pid))
		start_process(rig, at);
	else if (kind < 20)
		tasks_exit(tasks, at);
	else if (kind < 30 && other != pid)
		tasks_fork(tasks, at, (struct task_time){ at.time_ns, other, other });
	else if (kind < 100)
		remap(rig, at);
	else if (kind < 101)
		tasks_attach_runtime(tasks, tasks_thread(tasks, at)->process, &runtime_binary, 0);
	else if (kind < 102)
		assert_ok(recorder_tick(rig->recorder));
	else
		add_random_sample(rig, tasks_thread(tasks, at));
}

// Each frame is logged with the run-time address that the mappings so far give it.
static void log_sample(struct rig *rig, const struct capture *capture,
		       const struct capture_sample *sample)
{
	uint32_t id = sample->stack, pid = capture->tasks.items[sample->task].pid;
	buffer_printf(&rig->log, "%" PRIu64 " %u:", sample->time_ns, pid);
	for (; id >= CAPTURE_ROOT_LIMIT; id = capture->stacks.items[id].parent) {
		struct capture_frame frame = capture->frames.items[capture->stacks.items[id].frame];
		const struct capture_mapping *mapping = NULL;
		for (size_t i = capture->mappings.count; i-- && !mapping;) {
			const struct capture_mapping *m = &capture->mappings.items[i];
			if (m->pid == pid && m->image == frame.image &&
			    m->time_ns <= sample->time_ns && frame.address - m->address < m->size)
				mapping = m;
		}
		buffer_printf(&rig->log, " %s+%" PRIx64 "/%d@%" PRIu64,
			      base_name(capture->images.items[frame.image].path), frame.address,
			      frame.is_return, mapping ? mapping->time_ns : 0);
	}
	buffer_printf(&rig->log, " %u\n", id);
}

static void rig_finish(struct rig *rig)
{
	assert_ok(recorder_finish(rig->recorder, &(struct capture_end){ 0 }));
	assert_int_equal(rig->handled, rig->queued);
	recorder_destroy(rig->recorder);
	capture_writer_destroy(rig->writer);
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", rig->fd);
	AUTO(capture_cleanup) struct capture *capture = NULL;
	assert_ok(capture_open(path, &capture));
	capture->keeps_mappings = true;
	for (struct capture_record record; capture_next_skipping_mappings(capture, &record);)
		log_sample(rig, capture, &record.sample);
	assert_ok(capture->damage);
	assert_int_equal(capture->totals.samples, rig->queued);
	assert_true(capture->totals.by_root[CAPTURE_ROOT_WHOLE] > rig->queued / 10);
	buffer_printf(&rig->log, "%zu frames, %zu stacks, %zu\n", capture->frames.count,
		      capture->stacks.count, rig->direct_frames);
	close(rig->fd);
}

static struct buffer record_random_events(uint64_t seed, bool queues)
{
	struct rig rig = { .queues = queues, .seed = seed };
	rig_init(&rig, seed % 2);
	if (seed % 4 >= 2) // so that the workers get their share on a busy machine too
		stack_queue_stop_helping(rig.recorder->queue);
	for (size_t i = 0; i < EVENTS; i++) {
		if (queues && i % (EVENTS / 6) == 0)
			stack_queue_fix_workers(rig.recorder->queue, (seed + 1 + i / 1000) % 5);
		add_random_event(&rig);
	}
	assert_true(!queues || stack_queue_cpu_ns(rig.recorder->queue));
	rig_finish(&rig);
	return rig.log;
}

TEST(queued_stacks_equal_those_unwound_at_once)
{
	for (uint64_t seed = 0; seed < 8; seed++) {
		AUTO_BUFFER struct buffer expected = record_random_events(seed, false);
		AUTO_BUFFER struct buffer actual = record_random_events(seed, true);
		char *left = buffer_text(&expected), *right = buffer_text(&actual);
		while (left && right)
			assert_string_equal(strsep(&right, "\n"), strsep(&left, "\n"));
		assert_ptr_equal(left, right);
	}
}

static void add_steady_samples(struct rig *rig, size_t count, uint64_t period_ns)
{
	struct task_time at = { rig->time_ns, FIRST_PID, FIRST_PID };
	const struct own_stack *own = &own_stacks[STACKS - 1];
	struct raw_stack raw = { &own->registers,
				 { own->registers.value[arch_native()->sp],
				   { (uint8_t *)own->bytes.data, own->bytes.size } } };
	start_process(rig, at);
	for (size_t i = 0; i < count; i++, rig->time_ns += period_ns)
		add_sample(rig, tasks_thread(&rig->recorder->tasks, at), &raw);
}

TEST(at_a_usual_rate_each_handler_is_called_at_once)
{
	struct rig rig = { .queues = true };
	rig_init(&rig, false);
	add_steady_samples(&rig, 2000, NS_PER_MS);
	assert_int_equal(rig.handled, 2000);
	assert_int_equal(stack_queue_cpu_ns(rig.recorder->queue), 0);
	rig_finish(&rig);
	buffer_free(&rig.log);
}

static void set_thread_stack_size(size_t size)
{
	pthread_attr_t attributes;
	pthread_attr_init(&attributes);
	assert_int_equal(pthread_attr_setstacksize(&attributes, size), 0);
	assert_int_equal(pthread_setattr_default_np(&attributes), 0);
	pthread_attr_destroy(&attributes);
}

TEST(stacks_are_recorded_if_no_worker_can_be_created)
{
	struct rig rig = { .queues = true };
	rig_init(&rig, false);
	set_thread_stack_size(SIZE_MAX / 4);
	stack_queue_fix_workers(rig.recorder->queue, 3);
	set_thread_stack_size(MIB(8));
	add_steady_samples(&rig, 200, 1);
	assert_int_equal(rig.handled, 200);
	rig_finish(&rig);
	buffer_free(&rig.log);
}

TEST(few_stacks_are_held_back_however_rarely_the_queue_is_drained)
{
	struct rig rig = { .queues = true };
	rig_init(&rig, false);
	stack_queue_fix_workers(rig.recorder->queue, 2);
	add_steady_samples(&rig, 20000, 1);
	assert_in_range(rig.queued - rig.handled, 1, 10000);
	// Destroying the recorder calls no handler.
	uint64_t handled = rig.handled;
	recorder_destroy(rig.recorder);
	assert_int_equal(rig.handled, handled);
	capture_writer_destroy(rig.writer);
	close(rig.fd);
	buffer_free(&rig.log);
}

TEST(workers_follow_the_load)
{
	static const struct {
		uint64_t samples, cpu_ms;
		size_t current, expected;
	} cases[] = {
		{ 1000, 900, 0, 0 },   { 1000, 900, 2, 0 },    { 100000, 300, 0, 0 },
		{ 100000, 500, 0, 1 }, { 100000, 300, 1, 1 },  { 100000, 200, 1, 0 },
		{ 100000, 900, 0, 2 }, { 100000, 3000, 2, 7 }, { 100000, 900, 7, 3 },
	};
	array_for_each(c, cases) {
		struct recorder_load load = { NS_PER_S, c->samples, 30 * c->samples,
					      c->cpu_ms * NS_PER_MS };
		assert_int_equal(worker_count_for(load, c->current), c->expected);
	}
}

int main(int argc UNUSED, char **argv)
{
	stack_top = (uintptr_t)argv & -sizeof(uint64_t);
	uint64_t seed = 1;
	for (unsigned i = 0; i < STACKS; i++)
		descend(&seed, 2 * i, &own_stacks[i]);
	proc_each_mapping(getpid(), keep_mapping, NULL);
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(queued_stacks_equal_those_unwound_at_once),
		cmocka_unit_test(at_a_usual_rate_each_handler_is_called_at_once),
		cmocka_unit_test(stacks_are_recorded_if_no_worker_can_be_created),
		cmocka_unit_test(few_stacks_are_held_back_however_rarely_the_queue_is_drained),
		cmocka_unit_test(workers_follow_the_load),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
