// The warmer spins only after several slow resumings, only where it takes nothing, and not for
// long.
#include "target/warmer.h"

#include <sched.h>
#include <signal.h>
#include <sys/wait.h>

#include "../unit.h"
#include "base/clock.h"
#include "target/cgroup.h"
#include "target/proc.h"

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

// It is stopped, on another CPU than ours.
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

static void finish(struct warmer *warmer, pid_t child)
{
	warmer_deinit(warmer);
	kill(child, SIGKILL);
	waitpid(child, NULL, 0);
}

static void resume_slowly(struct warmer *warmer, pid_t child, int times)
{
	while (times--)
		warmer_note_resume(warmer, child, child, now_ns() - NS_PER_MS);
}

static size_t count_sleeping_idlers(void)
{
	AUTO(id_list_free) struct id_list threads = proc_threads(getpid());
	size_t count = 0;
	vector_for_each(tid, &threads)
		count += sched_getscheduler(*tid) == SCHED_IDLE && proc_state(*tid) == 'S';
	return count;
}

TEST(slow_resumings_start_two_idle_threads_which_go_back_to_sleep)
{
	struct warmer warmer = { 0 };
	pid_t child = start_child(false);
	resume_slowly(&warmer, child, 2);
	assert_false(warmer.theirs.has_thread);
	resume_slowly(&warmer, child, 1);
	// On a busy machine they get few turns in which to use up their time.
	while (warmer.theirs.resumes || warmer.ours.resumes || count_sleeping_idlers() < 2)
		usleep(1000);
	cpu_set_t theirs, ours;
	pthread_getaffinity_np(warmer.theirs.thread, sizeof(theirs), &theirs);
	pthread_getaffinity_np(warmer.ours.thread, sizeof(ours), &ours);
	assert_true(CPU_ISSET(sched_getcpu(), &ours) && CPU_COUNT(&ours) == 1);
	assert_true(!CPU_ISSET(sched_getcpu(), &theirs) && CPU_COUNT(&theirs) == 1);
	finish(&warmer, child);
}

TEST(a_process_of_another_session_is_left_its_cpu)
{
	struct warmer warmer = { 0 };
	pid_t child = start_child(true);
	resume_slowly(&warmer, child, 8);
	assert_false(warmer.theirs.has_thread || warmer.ours.has_thread);
	finish(&warmer, child);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(slow_resumings_start_two_idle_threads_which_go_back_to_sleep),
		cmocka_unit_test(a_process_of_another_session_is_left_its_cpu),
	};
	sched_getaffinity(0, sizeof(allowed), &allowed);
	return cmocka_run_group_tests(tests, NULL, NULL);
}
