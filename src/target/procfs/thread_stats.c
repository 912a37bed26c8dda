#include "target/procfs/thread_stats.h"

#include <errno.h>
#include <fcntl.h>
#include <pthread.h>
#include <stdio.h>
#include <sys/resource.h>

#include "base/file.h"

#define MAX_KEPT_OPEN 400

// Fields of /proc/PID/stat, counted from the state.
enum {
	STAT_PARENT = 1,
	STAT_MINOR_FAULTS = 7,
	STAT_MAJOR_FAULTS = 9,
	STAT_USER_TICKS = 11,
	STAT_SYSTEM_TICKS = 12,
	STAT_CHILD_USER_TICKS = 13,
	STAT_CHILD_SYSTEM_TICKS = 14,
	STAT_CPU = 36,
	STAT_FIELDS,
};

static _Atomic unsigned kept_open;

static bool may_keep_open(void)
{
	struct rlimit limit;
	return kept_open < MAX_KEPT_OPEN && getrlimit(RLIMIT_NOFILE, &limit) == 0 &&
	       kept_open < limit.rlim_cur / 4;
}

void thread_stats_init(struct thread_stats *stats, pid_t pid, pid_t tid)
{
	*stats = (struct thread_stats){ .pid = pid, .tid = tid };
	array_for_each(fd, stats->fds)
		*fd = -1;
}

void thread_stats_deinit(struct thread_stats *stats)
{
	array_for_each(fd, stats->fds) {
		kept_open -= *fd >= 0;
		fd_cleanup(fd);
		*fd = -1;
	}
}

static bool read_text(struct thread_stats *stats, enum thread_stats_file which, char *text,
		      size_t size)
{
	static const char *const names[] = { "task/%d/schedstat", "task/%d/stat", "stat",
					     "task/%d/syscall" };
	int *fd = &stats->fds[which];
	AUTO_CLOSE int uncached = -1;
	if (*fd < 0) {
		char name[32];
		snprintf(name, sizeof(name), names[which], proc_number(stats->tid));
		uncached = proc_open(stats->pid, name, O_RDONLY);
		if (uncached >= 0 && may_keep_open()) {
			*fd = take_fd(&uncached);
			kept_open++;
		}
	}
	ssize_t got = pread(MAX(*fd, uncached), text, size - 1, 0);
	text[MAX(got, 0)] = '\0';
	return got > 0;
}

static bool read_stat(struct thread_stats *stats, enum thread_stats_file which,
		      struct thread_status *ret)
{
	char text[1024];
	uint64_t fields[STAT_FIELDS], tick_ns = proc_tick_ns();
	if (!read_text(stats, which, text, sizeof(text)))
		return false;
	char *name = strchr(text, '('), *rest = strrchr(text, ')');
	if (!name || !rest || !rest[1] || !rest[2])
		return false;
	snprintf(ret->comm, sizeof(ret->comm), "%.*s", (int)(rest - name - 1), name + 1);
	ret->state = rest[2];
	rest += 3;
	for (size_t i = 1; i < STAT_FIELDS; i++)
		fields[i] = strtoull(rest, &rest, 10);
	ret->cpu = (int)fields[STAT_CPU];
	ret->faults = fields[STAT_MINOR_FAULTS] + fields[STAT_MAJOR_FAULTS];
	ret->parent = (pid_t)fields[STAT_PARENT];
	ret->own = (struct mode_times){ fields[STAT_USER_TICKS] * tick_ns,
					fields[STAT_SYSTEM_TICKS] * tick_ns };
	ret->children = (struct mode_times){ fields[STAT_CHILD_USER_TICKS] * tick_ns,
					     fields[STAT_CHILD_SYSTEM_TICKS] * tick_ns };
	return true;
}

bool thread_read_stat(struct thread_stats *stats, struct thread_status *ret)
{
	return read_stat(stats, FILE_THREAD_STAT, ret);
}

bool process_read_stat(struct thread_stats *stats, struct thread_status *ret)
{
	return read_stat(stats, FILE_PROCESS_STAT, ret);
}

uint64_t process_cpu_ns(pid_t pid)
{
	clockid_t clock;
	return clock_getcpuclockid(pid, &clock) == 0 ? clock_ns(clock) : 0;
}

static struct activity parse_activity(char *text)
{
	struct activity activity;
	activity.running_ns = strtoull(text, &text, 10);
	activity.queued_ns = strtoull(text, &text, 10);
	activity.runs = strtoull(text, &text, 10);
	return activity;
}

static bool is_coarse;

// Some kernels have the file, and fill it with zeroes.
static void probe_schedstat(void)
{
	AUTO_BUFFER struct buffer text = { 0 };
	int result = file_read(&text, "/proc/self/schedstat");
	is_coarse = result < 0 ? result != -EMFILE && result != -ENFILE :
				 !parse_activity(buffer_text(&text)).runs;
}

bool lacks_schedstat(void)
{
	static pthread_once_t once = PTHREAD_ONCE_INIT;
	pthread_once(&once, probe_schedstat);
	return is_coarse;
}

bool thread_activity(struct thread_stats *stats, struct activity *ret)
{
	char text[80];
	struct thread_status status;
	if (unlikely(lacks_schedstat())) {
		if (!thread_read_stat(stats, &status))
			return false;
		*ret = (struct activity){ .running_ns = status.own.user_ns + status.own.system_ns };
		return true;
	}
	if (!read_text(stats, FILE_SCHEDSTAT, text, sizeof(text)))
		return false;
	*ret = parse_activity(text);
	return true;
}

uint64_t thread_sleeps(const struct thread_stats *stats)
{
	return proc_status_number(stats->tid, "\nvoluntary_ctxt_switches:", 0);
}

// The file has "running", or a call's number and arguments and then sp and pc.
bool thread_blocked_at(struct thread_stats *stats, struct registers *ret)
{
	char text[256];
	char *pc = read_text(stats, FILE_SYSCALL, text, sizeof(text)) ? strrchr(text, ' ') : NULL;
	char *sp = pc ? memrchr(text, ' ', pc - text) : NULL;
	if (!sp)
		return false;
	uint8_t number = arch_native()->sp;
	ret->pc = strtoull(pc, NULL, 16);
	ret->value[number] = strtoull(sp, NULL, 16);
	ret->known = UINT32_C(1) << number;
	return ret->pc;
}
