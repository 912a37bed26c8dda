#include "target/ptrace/idle_poll.h"

#include <sched.h>
#include <stdatomic.h>

#include "target/procfs/cgroup.h"
#include "target/procfs/thread_stats.h"

// Spinning gains nothing while resumes are faster than this.
#define SLOW_RESUME_NS (150 * NS_PER_US)
// Of the last eight resumes. A single slow one may only have been preempted.
#define MIN_SLOW_RESUMES 3
// Each resume adds to a spinner's budget the time that a stop takes with both CPUs halted. Unused
// budget bridges short gaps between stops, since it takes many stops to recover from a halt.
#define CREDIT_NS (2 * NS_PER_MS)
#define MAX_BUDGET_NS (20 * NS_PER_MS)
// A longer iteration means that another thread had the CPU, so only this much of it is charged.
#define MAX_ITERATION_NS (10 * NS_PER_US)
// A host is slow only at times, and spinning hides when that ends. So spinning stops this long
// after the last slow resumes.
#define ACTIVE_NS (250 * NS_PER_MS)
#define RECHECK_NS NS_PER_MS
#define BACKOFF_NS (50 * NS_PER_MS)

static void spin_within_budget(struct spinner *spinner)
{
	uint64_t budget_ns = 0, before_ns = now_ns();
	do {
		uint64_t time_ns = now_ns(), spent_ns = MIN(time_ns - before_ns, MAX_ITERATION_NS);
		uint64_t resumes = spinner->resumes ? atomic_exchange(&spinner->resumes, 0) : 0;
		budget_ns = MIN(budget_ns - MIN(spent_ns, budget_ns) + resumes * CREDIT_NS,
				MAX_BUDGET_NS);
		before_ns = time_ns;
	} while (budget_ns && !spinner->is_closing);
}

static void *spin(void *context)
{
	struct spinner *spinner = context;
	pthread_setname_np(pthread_self(), "sonde-idle-poll");
	// The thread stays even if this fails: setting a dead thread's affinity sets the caller's.
	bool is_idle = sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){ 0 }) == 0;
	while (!spinner->is_closing) {
		if (sem_wait(&spinner->is_wanted) == 0 && is_idle)
			spin_within_budget(spinner);
	}
	return NULL;
}

static bool spinner_start(struct spinner *spinner, int cpu)
{
	if (!spinner->has_thread) {
		sem_init(&spinner->is_wanted, 0, 0);
		spinner->has_thread = pthread_create(&spinner->thread, NULL, spin, spinner) == 0;
	}
	cpu_set_t only;
	CPU_ZERO(&only);
	CPU_SET(cpu, &only);
	int posts = 0;
	return spinner->has_thread &&
	       pthread_setaffinity_np(spinner->thread, sizeof(only), &only) == 0 &&
	       sem_getvalue(&spinner->is_wanted, &posts) == 0 &&
	       (posts || sem_post(&spinner->is_wanted) == 0);
}

static void spinner_deinit(struct spinner *spinner)
{
	if (!spinner->has_thread)
		return;
	spinner_start(spinner, sched_getcpu()); // our CPU, which is idle during the join
	spinner->is_closing = true;
	sem_post(&spinner->is_wanted);
	pthread_join(spinner->thread, NULL);
	sem_destroy(&spinner->is_wanted);
}

// SCHED_IDLE gives way only within a cgroup or an autogroup (a session), and still uses up a CPU
// quota. In those cases spinning would take CPU time from the tracee.
static bool is_harmless_to(pid_t pid)
{
	return getsid(pid) == getsid(0) && cgroup_is_ours(pid) && !cgroup_has_cpu_quota();
}

// The CPU on which the thread last ran; or -1.
static int cpu_of(pid_t pid, pid_t tid)
{
	AUTO(thread_stats_deinit) struct thread_stats stats;
	thread_stats_init(&stats, pid, tid);
	struct thread_status status;
	return thread_read_stat(&stats, &status) ? status.cpu : -1;
}

static bool start_spinners(struct idle_poller *poller, pid_t pid, pid_t tid)
{
	int tracee_cpu = cpu_of(pid, tid), tracer_cpu = sched_getcpu();
	// On our own CPU, the resume was slow because the tracee ran meanwhile.
	if (tracee_cpu < 0 || tracee_cpu == tracer_cpu ||
	    (pid != poller->harmless_pid && !is_harmless_to(pid)))
		return false;
	poller->harmless_pid = pid;
	poller->active_until_ns = now_ns() + ACTIVE_NS;
	return spinner_start(&poller->tracee_cpu, tracee_cpu) &&
	       spinner_start(&poller->tracer_cpu, tracer_cpu);
}

void idle_poll_note_resume(struct idle_poller *poller, pid_t pid, pid_t tid, uint64_t start_ns)
{
	uint64_t time_ns = now_ns();
	bool is_slow = time_ns - start_ns >= SLOW_RESUME_NS;
	if (is_slow || time_ns < poller->active_until_ns) {
		poller->tracee_cpu.resumes++;
		poller->tracer_cpu.resumes++;
	}
	poller->slow_history = poller->slow_history << 1 | is_slow;
	if (is_slow && __builtin_popcount(poller->slow_history) >= MIN_SLOW_RESUMES &&
	    time_ns >= poller->next_check_ns)
		poller->next_check_ns =
			time_ns + (start_spinners(poller, pid, tid) ? RECHECK_NS : BACKOFF_NS);
}

void idle_poll_deinit(struct idle_poller *poller)
{
	spinner_deinit(&poller->tracee_cpu);
	spinner_deinit(&poller->tracer_cpu);
}
