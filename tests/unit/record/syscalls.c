// What becomes of an engine's events, seen through the writer's mirror.
#include "record/syscalls/syscalls.h"

#include <linux/audit.h>

#include "../unit.h"

// Above any pid_max, so that /proc has nothing to add.
#define PID 5000000
#define GETPID 39
#define EXIT_GROUP 231

struct rig {
	struct scope scope;
	struct call_filter filter;
	struct capture_writer *writer;
	struct recorder *recorder;
	struct syscalls *syscalls;
	uint64_t time_ns;
	struct buffer seen; // a word for each record: the thread, then what it says
	VECTOR(struct capture_syscall) calls;
};

static void observe(void *context, const struct capture *capture,
		    const struct capture_record *record)
{
	struct rig *rig = context;
	if (record->kind != CAPTURE_SYSCALL) {
		buffer_puts(&rig->seen, record->kind == CAPTURE_LOSS ? "lost " : "end ");
		return;
	}
	const struct capture_syscall *call = &record->syscall;
	vector_push(&rig->calls, *call);
	buffer_printf(&rig->seen, "%u%s", capture->tasks.items[call->task].tid - PID,
		      call->continued ? "+" : "");
	if (call->state == CAPTURE_SYSCALL_RETURNED)
		buffer_printf(&rig->seen, "=%d ", (int)call->result);
	else
		buffer_puts(&rig->seen, call->state == CAPTURE_SYSCALL_OPEN ? "... " : "=? ");
}

static void rig_init(struct rig *rig, enum scope_kind kind, struct call_filter filter)
{
	*rig = (struct rig){ .scope.kind = kind, .filter = filter };
	rig->writer = capture_writer_create(-1, NULL);
	capture_writer_mirror(rig->writer, observe, rig);
	rig->recorder = recorder_create(rig->writer, "test", (char *[]){ NULL });
	struct trace_setup setup = { .recorder = rig->recorder, .scope = &rig->scope };
	rig->syscalls = syscalls_create(&setup, &rig->filter);
}

static void rig_deinit(struct rig *rig)
{
	syscalls_destroy(rig->syscalls);
	recorder_destroy(rig->recorder);
	capture_writer_destroy(rig->writer);
	buffer_free(&rig->seen);
	vector_free(&rig->calls);
}

static struct task_time next_event(struct rig *rig, int thread)
{
	return (struct task_time){ ++rig->time_ns, PID, PID + thread };
}

static void enter(struct rig *rig, int thread, uint32_t number)
{
	struct syscall_call call = { AUDIT_ARCH_X86_64, number, { 1, 2, 3, 4, 5, 6 } };
	syscalls_enter(rig->syscalls, next_event(rig, thread), &call, NULL);
}

static void leave(struct rig *rig, int thread, int64_t result)
{
	syscalls_exit(rig->syscalls, next_event(rig, thread), result, (struct span){ 0 });
}

static void assert_seen(struct rig *rig, const char *expected)
{
	syscalls_finish(rig->syscalls);
	assert_string_equal(buffer_text(&rig->seen), expected);
	rig_deinit(rig);
}

static void overlap(struct rig *rig)
{
	for (int thread = 0; thread < 3; thread++)
		enter(rig, thread, GETPID);
	leave(rig, 1, -2);
	leave(rig, 2, 20);
	leave(rig, 0, -1);
}

TEST(only_older_calls_are_announced)
{
	struct rig rig;
	rig_init(&rig, SCOPE_PROCESSES, (struct call_filter){ 0 });
	overlap(&rig);
	assert_int_equal(rig.calls.items[0].args[0], 0); // getpid has none
	assert_seen(&rig, "0... 1=-2 2=20 0+=-1 ");
}

TEST(no_call_is_announced_under_a_filter_on_results)
{
	struct rig rig;
	rig_init(&rig, SCOPE_PROCESSES, (struct call_filter){ .failures_only = true });
	overlap(&rig);
	assert_seen(&rig, "1=-2 0=-1 ");
}

TEST(a_call_that_never_returns_has_one_record)
{
	struct rig rig;
	rig_init(&rig, SCOPE_PROCESSES, (struct call_filter){ 0 });
	enter(&rig, 1, GETPID);
	enter(&rig, 0, EXIT_GROUP);
	syscalls_thread_exit(rig.syscalls, next_event(&rig, 1), 0);
	syscalls_thread_exit(rig.syscalls, next_event(&rig, 0), 0);
	assert_seen(&rig, "1=? 0=? end end ");
}

TEST(no_result_is_paired_across_a_loss)
{
	struct rig rig;
	rig_init(&rig, SCOPE_PROCESSES, (struct call_filter){ 0 });
	enter(&rig, 0, GETPID);
	syscalls_lost(rig.syscalls, ++rig.time_ns, 2);
	leave(&rig, 0, 5);
	enter(&rig, 0, GETPID);
	leave(&rig, 0, 6);
	assert_seen(&rig, "0=? lost 0=6 ");
}

TEST(an_exec_returns_in_the_leader)
{
	struct rig rig;
	rig_init(&rig, SCOPE_PROCESSES, (struct call_filter){ 0 });
	enter(&rig, 0, GETPID);
	enter(&rig, 1, GETPID);
	syscalls_exec(rig.syscalls, next_event(&rig, 0), PID + 1);
	leave(&rig, 0, 0);
	assert_seen(&rig, "0=? 1=0 ");
}

TEST(a_command_starts_with_the_exec_that_worked)
{
	struct rig rig;
	rig_init(&rig, SCOPE_COMMAND, (struct call_filter){ 0 });
	enter(&rig, 0, GETPID);
	leave(&rig, 0, -2);
	syscalls_signal(rig.syscalls, next_event(&rig, 0), 1, (struct span){ 0 });
	enter(&rig, 0, GETPID);
	syscalls_exec(rig.syscalls, next_event(&rig, 0), PID);
	leave(&rig, 0, 0);
	assert_seen(&rig, "0=0 ");
}

TEST(a_delay_counts_from_the_exec)
{
	struct rig rig;
	rig_init(&rig, SCOPE_COMMAND, (struct call_filter){ .delay_ns = 10 });
	rig.time_ns = 100; // the engine took a while to start
	enter(&rig, 0, GETPID);
	syscalls_exec(rig.syscalls, next_event(&rig, 0), PID);
	leave(&rig, 0, 0);
	rig.time_ns += 10;
	enter(&rig, 0, GETPID);
	leave(&rig, 0, 1);
	assert_seen(&rig, "0=1 ");
}

TEST(each_entry_ends_once_and_is_first_shown_in_order)
{
	struct rig rig;
	rig_init(&rig, SCOPE_PROCESSES, (struct call_filter){ 0 });
	size_t entries = 0, ended = 0, announced = 0, continued = 0;
	uint64_t seed = 1, latest_ns = 0;
	for (int step = 0; step < 20000; step++) {
		int thread = (int)random_below(&seed, 6);
		uint64_t action = random_below(&seed, 100);
		entries += action < 45;
		if (action < 45)
			enter(&rig, thread, action ? GETPID : EXIT_GROUP);
		else if (action < 94)
			leave(&rig, thread, 0);
		else if (action < 97)
			syscalls_thread_exit(rig.syscalls, next_event(&rig, thread), 0);
		else if (action < 99)
			syscalls_exec(rig.syscalls, next_event(&rig, 0), PID + thread);
		else
			syscalls_lost(rig.syscalls, ++rig.time_ns, 1);
	}
	syscalls_finish(rig.syscalls);
	vector_for_each(call, &rig.calls) {
		ended += call->state != CAPTURE_SYSCALL_OPEN;
		announced += call->state == CAPTURE_SYSCALL_OPEN;
		continued += call->continued;
		assert_true(call->continued || call->time_ns > latest_ns);
		latest_ns = MAX(latest_ns, call->time_ns);
	}
	assert_int_equal(ended, entries);
	assert_int_equal(continued, announced);
	rig_deinit(&rig);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(only_older_calls_are_announced),
		cmocka_unit_test(no_call_is_announced_under_a_filter_on_results),
		cmocka_unit_test(a_call_that_never_returns_has_one_record),
		cmocka_unit_test(no_result_is_paired_across_a_loss),
		cmocka_unit_test(an_exec_returns_in_the_leader),
		cmocka_unit_test(a_command_starts_with_the_exec_that_worked),
		cmocka_unit_test(a_delay_counts_from_the_exec),
		cmocka_unit_test(each_entry_ends_once_and_is_first_shown_in_order),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
