#include "engine/perf/cpu_time.h"

#include <ctype.h>

#include "base/clock.h"
#include "base/file.h"

static uint64_t tick_ns(void)
{
	return NS_PER_S / sysconf(_SC_CLK_TCK);
}

// Perf's clock for a cgroup can run on while other tasks have the CPU, so the scheduler's is
// better.
static void read_cgroup(const struct scope *scope, struct cpu_time_base *base)
{
	static const char key[] = "usage_usec ";
	AUTO_BUFFER struct buffer stat = { 0 };
	base->has_usage = !scope->cpus.count &&
			  file_read(&stat, "%s/cpu.stat", scope->cgroup) == 0 &&
			  starts_with(buffer_text(&stat), key);
	if (base->has_usage)
		base->usage_ns = strtoull(stat.data + strlen(key), NULL, 10) * NS_PER_US;
}

// A line of /proc/stat reads: cpuN USER NICE SYSTEM IDLE IOWAIT ...
struct cpu_time_base cpu_time_begin(const struct scope *scope)
{
	struct cpu_time_base base = { 0 };
	AUTO_BUFFER struct buffer stat = { 0 };
	if (scope->kind == SCOPE_CGROUP)
		read_cgroup(scope, &base);
	if (scope->kind != SCOPE_MACHINE || file_read(&stat, "/proc/stat") < 0)
		return base;
	buffer_text(&stat);
	for (char *rest = stat.data, *line; (line = strsep(&rest, "\n"));) {
		if (!starts_with(line, "cpu") || !isdigit((unsigned char)line[3]) ||
		    !scope_has_cpu(scope, (int)strtol(line + 3, &line, 10)))
			continue;
		base.cpus++;
		for (int column = 0; column < 5; column++) {
			uint64_t ticks = strtoull(line, &line, 10);
			base.idle_ns += column >= 3 ? ticks * tick_ns() : 0;
		}
	}
	return base;
}

struct cpu_time cpu_time_end(const struct sources *sources, struct cpu_time_base base)
{
	const struct scope *scope = sources->scope;
	const struct launch *launch = scope->launch;
	struct cpu_time_base now = cpu_time_begin(scope);
	struct cpu_time time = { .busy_ns = sources_read(sources, TRACKER).running_ns };
	if (scope->kind == SCOPE_MACHINE) {
		time.idle_ns = MIN(now.idle_ns - MIN(base.idle_ns, now.idle_ns), time.busy_ns);
		time.busy_ns -= time.idle_ns;
		time.error_ns = now.cpus * tick_ns();
	}
	if (base.has_usage && now.has_usage)
		time.busy_ns = now.usage_ns - base.usage_ns;
	// The tracker misses setuid programs, and the exit status misses children that were
	// orphaned.
	if (scope->kind == SCOPE_COMMAND && launch->ended && !scope->no_inherit)
		time.busy_ns = MAX(time.busy_ns, launch->user_ns + launch->system_ns);
	return time;
}
