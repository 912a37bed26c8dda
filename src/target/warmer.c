#include "target/warmer.h"

#include <sched.h>
#include <stdatomic.h>

#include "target/cgroup.h"
#include "target/meter.h"

// Below this, spinning measured no gain.
#define SLOW_NS (150 * NS_PER_US)
// Of the last eight. A single one may just have been preempted.
#define ENOUGH_SLOW 3
// Each resuming earns the time that a stop takes with both CPUs halted. Savings bridge the
// pauses in a flood of stops: once both CPUs have halted, it takes many stops to get going again.
#define EARNED_NS (2 * NS_PER_MS)
#define MOST_SAVED_NS (20 * NS_PER_MS)
// A longer turn of the loop means that another thread had the CPU.
#define TURN_NS (10 * NS_PER_US)
// A host is slow only at times, and warm CPUs do not show when that has passed.
#define SPELL_NS (250 * NS_PER_MS)
#define LOOK_AGAIN_NS NS_PER_MS
#define LOOK_MUCH_LATER_NS (50 * NS_PER_MS)

static void spin_while_earned(struct spinner *spinner)
{
	uint64_t saved_ns = 0, before_ns = now_ns();
	do {
		uint64_t time_ns = now_ns(), spent_ns = MIN(time_ns - before_ns, TURN_NS);
		uint64_t resumes = spinner->resumes ? atomic_exchange(&spinner->resumes, 0) : 0;
		saved_ns = MIN(saved_ns - MIN(spent_ns, saved_ns) + resumes * EARNED_NS,
			       MOST_SAVED_NS);
		before_ns = time_ns;
	} while (saved_ns && !spinner->is_closing);
}

static void *spin(void *context)
{
	struct spinner *spinner = context;
	pthread_setname_np(pthread_self(), "sonde-warmer");
	// It lives on in any case: moving a thread that has ended would move the caller.
	bool is_idle = sched_setscheduler(0, SCHED_IDLE, &(struct sched_param){ 0 }) == 0;
	while (!spinner->is_closing) {
		if (sem_wait(&spinner->is_wanted) == 0 && is_idle)
			spin_while_earned(spinner);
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
	spinner_start(spinner, sched_getcpu()); // which is about to be free
	spinner->is_closing = true;
	sem_post(&spinner->is_wanted);
	pthread_join(spinner->thread, NULL);
	sem_destroy(&spinner->is_wanted);
}

// A priority counts only within a cgroup or session, and not against a quota. In those cases we
// would take the tracee's time.
static bool takes_nothing_from(pid_t pid)
{
	return getsid(pid) == getsid(0) && cgroup_is_ours(pid) && !cgroup_has_cpu_quota();
}

// Where the thread runs; or -1.
static int cpu_of(pid_t pid, pid_t tid)
{
	AUTO(meter_deinit) struct meter meter;
	meter_init(&meter, pid, tid);
	struct thread_status status;
	return meter_status(&meter, &status) ? status.cpu : -1;
}

static bool warm(struct warmer *warmer, pid_t pid, pid_t tid)
{
	int theirs = cpu_of(pid, tid), ours = sched_getcpu();
	// On our own CPU, the resuming was slow because the tracee ran meanwhile.
	if (theirs < 0 || theirs == ours || (pid != warmer->neighbour && !takes_nothing_from(pid)))
		return false;
	warmer->neighbour = pid;
	warmer->spell_ends_ns = now_ns() + SPELL_NS;
	return spinner_start(&warmer->theirs, theirs) && spinner_start(&warmer->ours, ours);
}

void warmer_note_resume(struct warmer *warmer, pid_t pid, pid_t tid, uint64_t start_ns)
{
	uint64_t time_ns = now_ns();
	bool is_slow = time_ns - start_ns >= SLOW_NS;
	if (is_slow || time_ns < warmer->spell_ends_ns) {
		warmer->theirs.resumes++;
		warmer->ours.resumes++;
	}
	warmer->were_slow = warmer->were_slow << 1 | is_slow;
	if (is_slow && __builtin_popcount(warmer->were_slow) >= ENOUGH_SLOW &&
	    time_ns >= warmer->next_look_ns)
		warmer->next_look_ns =
			time_ns + (warm(warmer, pid, tid) ? LOOK_AGAIN_NS : LOOK_MUCH_LATER_NS);
}

void warmer_deinit(struct warmer *warmer)
{
	spinner_deinit(&warmer->theirs);
	spinner_deinit(&warmer->ours);
}
