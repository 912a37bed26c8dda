#include <sys/wait.h>

#include "../unit.h"
#include "base/clock.h"
#include "target/ptrace/control.h"

static const struct stop *await_stop(struct tracer *tracer, enum stop_kind kind)
{
	for (uint64_t end_ns = now_ns() + 30 * NS_PER_S; now_ns() < end_ns; usleep(1000)) {
		const struct stop *stop = tracer_next(tracer);
		if (stop && stop->kind == kind)
			return stop;
	}
	return NULL;
}

TEST(a_thread_that_is_killed_while_held_is_not_held_at_its_exit)
{
	struct tracer *tracer = tracer_create((struct tracer_options){ 0 });
	struct tracee *tracee;
	pid_t child = fork();
	if (!child)
		_exit(pause());
	struct error *err = tracer_attach(tracer, child, &tracee);
	if (err) {
		kill(child, SIGKILL);
		print_message("%s\n", err->cause);
		error_destroy(err);
		tracer_destroy(tracer);
		skip();
	}
	tracee_interrupt(tracee);
	assert_non_null(await_stop(tracer, STOP_INTERRUPT));
	tracee_set_exitkill(tracee, true);
	tracee_hold(tracee);
	kill(child, SIGKILL);
	assert_non_null(await_stop(tracer, STOP_DYING));
	const struct stop *death = await_stop(tracer, STOP_DEATH);
	assert_true(death && WTERMSIG(death->status) == SIGKILL);
	tracer_destroy(tracer);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_thread_that_is_killed_while_held_is_not_held_at_its_exit),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
