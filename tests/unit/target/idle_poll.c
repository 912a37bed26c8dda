// The idle poller spins only after several slow resumes, only where that costs the tracee nothing,
// and not for long.
#include "target/ptrace/idle_poll.h"

#include <sched.h>
#include <signal.h>
#include <sys/wait.h>

#include "../unit.h"
#include "base/clock.h"
#include "target/procfs/cgroup.h"
#include "target/procfs/proc.h"

static cpu_set_t allowed;

// Returns false if there are not that many CPUs.
static bool move_to_nth_cpu(int nth)
{
	for (int cpu = 0; cpu < CPU_SETSIZE; cpu++) {
		if (!CPU_ISSET(cpu, &allowed) || nth--)
			continue;
		cpu_set_t only;
		CPU_ZERO(&only);
		CPU_SET(cpu, &only);
		return sched_setaffinity(0, sizeof(only), &only) == 0;
	}
	return false;
}

// Returns a stopped child whose CPU is not tracer_cpu.
static pid_t start_child(bool has_own_session)
{
	if (cgroup_has_cpu_quota() || !move_to_nth_cpu(1))
		skip();
	pid_t child = fork();
	if (!child) {
		if (has_own_session)
			setsid();
		_exit(raise(SIGSTOP));
	}
	assert_int_equal(waitpid(child, NULL, WUNTRACED), child);
	assert_true(move_to_nth_cpu(0));
	return child;
}

static void finish(struct idle_poller *poller, pid_t child)
{
	idle_poll_deinit(poller);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
}

static void resume_slowly(struct idle_poller *poller, pid_t child, int times)
{
	while (times--)
		idle_poll_note_resume(poller, child, child, now_ns() - NS_PER_MS);
}

static size_t count_sleeping_spinners(void)
{
	AUTO(id_list_free) struct id_list threads = proc_threads(getpid());
	size_t count = 0;
	vector_for_each(tid, &threads)
		count += sched_getscheduler(*tid) == SCHED_IDLE && proc_state(*tid) == 'S';
	return count;
}

TEST(slow_resumes_start_two_idle_threads_which_go_back_to_sleep)
{
	struct idle_poller poller = { 0 };
	pid_t child = start_child(false);
	resume_slowly(&poller, child, 2);
	assert_false(poller.tracee_cpu.has_thread);
	resume_slowly(&poller, child, 1);
	// On a busy machine the spinners get little CPU time in which to use up their budget.
	while (poller.tracee_cpu.resumes || poller.tracer_cpu.resumes ||
	       count_sleeping_spinners() < 2)
		usleep(1000);
	cpu_set_t tracee_cpu, tracer_cpu;
	pthread_getaffinity_np(poller.tracee_cpu.thread, sizeof(tracee_cpu), &tracee_cpu);
	pthread_getaffinity_np(poller.tracer_cpu.thread, sizeof(tracer_cpu), &tracer_cpu);
	assert_true(CPU_ISSET(sched_getcpu(), &tracer_cpu) && CPU_COUNT(&tracer_cpu) == 1);
	assert_true(!CPU_ISSET(sched_getcpu(), &tracee_cpu) && CPU_COUNT(&tracee_cpu) == 1);
	finish(&poller, child);
}

TEST(nothing_spins_for_a_process_of_another_session)
{
	struct idle_poller poller = { 0 };
	pid_t child = start_child(true);
	resume_slowly(&poller, child, 8);
	assert_false(poller.tracee_cpu.has_thread || poller.tracer_cpu.has_thread);
	finish(&poller, child);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(slow_resumes_start_two_idle_threads_which_go_back_to_sleep),
		cmocka_unit_test(nothing_spins_for_a_process_of_another_session),
	};
	sched_getaffinity(0, sizeof(allowed), &allowed);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
