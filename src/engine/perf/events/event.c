#include "engine/perf/events/event.h"

#include <sys/prctl.h>
#include <sys/syscall.h>

#include "base/file.h"

static bool drop_unavailable_feature(struct perf_event_attr *attr, int cpu, int code)
{
	bool is_generic = attr->type == PERF_TYPE_HARDWARE || attr->type == PERF_TYPE_HW_CACHE;
	if (code == EINVAL && attr->read_format & PERF_FORMAT_LOST) { // before Linux 6.0
		attr->read_format &= ~PERF_FORMAT_LOST;
	} else if (code == EINVAL && attr->build_id) { // before 5.12
		attr->build_id = false;
	} else if (code == ENOENT && is_generic && attr->config >> PERF_PMU_TYPE_SHIFT &&
		   cpu >= 0) {
		attr->config &= PERF_HW_EVENT_MASK; // before 6.6, Arm picks the PMU by the CPU
	} else if ((code == EACCES || code == EPERM) && !attr->exclude_kernel &&
		   !attr->exclude_user) {
		attr->exclude_kernel = attr->exclude_callchain_kernel = true;
		if (attr->exclude_callchain_user)
			attr->sample_type &= ~PERF_SAMPLE_CALLCHAIN;
	} else {
		return false;
	}
	return true;
}

int event_open(struct perf_event_attr *attr, pid_t pid, int cpu)
{
	return event_open_flags(attr, pid, cpu, 0);
}

static int open_what_is_allowed(struct perf_event_attr *attr, pid_t pid, int cpu,
				unsigned long flags)
{
	attr->size = sizeof(*attr);
	for (;;) {
		long fd = syscall(SYS_perf_event_open, attr, pid, cpu, -1,
				  flags | PERF_FLAG_FD_CLOEXEC);
		if (fd >= 0)
			return (int)fd;
		if (!drop_unavailable_feature(attr, cpu, errno))
			return -errno;
	}
}

int event_open_flags(struct perf_event_attr *attr, pid_t pid, int cpu, unsigned long flags)
{
	int fd = open_what_is_allowed(attr, pid, cpu, flags);
	if (fd != -EOPNOTSUPP || attr->exclude_guest)
		return fd;
	// Apple's PMU cannot count in guests and requires exclude_guest. Other PMUs reject it.
	struct perf_event_attr for_host = *attr;
	for_host.exclude_guest = true;
	fd = open_what_is_allowed(&for_host, pid, cpu, flags);
	if (fd < 0)
		return -EOPNOTSUPP;
	*attr = for_host;
	return fd;
}

// Invalid flags fail with EINVAL, unless a seccomp filter refuses the call first.
static bool is_denied_by_seccomp(void)
{
	return prctl(PR_GET_SECCOMP) > 0 &&
	       syscall(SYS_perf_event_open, NULL, 0, -1, -1, ~0UL) < 0 && errno != EINVAL;
}

static struct error *no_perf_events(void)
{
	return error_create(
		ENOSYS, "use a kernel with CONFIG_PERF_EVENTS, outside sandboxes such as gVisor",
		"this kernel has no perf events");
}

long event_paranoid_level(void)
{
	return file_read_number("/proc/sys/kernel/perf_event_paranoid", 0);
}

struct error *event_error(int code)
{
	long paranoid = event_paranoid_level();
	bool is_refusal = code == EACCES || code == EPERM || code == ENOSYS;
	// Debian's level 3 makes no exception for CAP_PERFMON.
	if (is_refusal && is_denied_by_seccomp())
		return error_create(code,
				    paranoid > 2 ?
					    "start the container with `--cap-add SYS_ADMIN`" :
					    "start the container with `--cap-add PERFMON`",
				    "perf events are denied by a seccomp filter");
	if (code == EACCES && paranoid > 2)
		return error_create(code, "run as root, or `sysctl kernel.perf_event_paranoid=2`",
				    "perf events are denied: kernel.perf_event_paranoid is %ld",
				    paranoid);
	if (code == ENOSYS)
		return no_perf_events();
	const char *remedy = is_refusal ? "run as root, or with CAP_PERFMON" : NULL;
	if (code == EMFILE || code == ENFILE)
		remedy = "raise the limit with `ulimit -n`";
	return error_create(code, remedy, "cannot open a perf event: %m");
}

struct error *event_access_error(int code)
{
	if (code == ENODEV || code == ENOENT || code == EOPNOTSUPP) // gVisor gives ENODEV
		return no_perf_events();
	struct error *err = event_error(code);
	if (code != EACCES && code != EPERM && code != EMFILE && code != ENFILE)
		err->code = ENOSYS;
	return err;
}

bool event_error_is_general(const struct error *err)
{
	return err->code == EACCES || err->code == EPERM || err->code == ENOSYS ||
	       err->code == ENOBUFS || err->code == EMFILE;
}

struct event_totals event_read(int fd)
{
	// Without PERF_FORMAT_LOST, the kernel leaves the last member alone.
	struct event_totals totals = { 0 };
	return read(fd, &totals, sizeof(totals)) > 0 ? totals : (struct event_totals){ 0 };
}
