#include "target/procfs/cgroup.h"

#include "base/file.h"
#include "target/procfs/proc.h"

bool cgroup_is_ours(pid_t pid)
{
	AUTO_FREE char *ours = file_text("/proc/self/cgroup");
	AUTO_FREE char *theirs = file_text("/proc/%d/cgroup", proc_number(pid));
	return string_equal(ours, theirs);
}

// Checks `group` and its ancestors. A container may have its own group mounted as the root, so
// missing directories are skipped. Without a quota, the file holds "max" or -1.
static bool has_quota_along(const char *mount, const char *group, const char *file)
{
	for (const char *end = group + strlen(group); end; end = memrchr(group, '/', end - group)) {
		AUTO_FREE char *path = xasprintf("/sys/fs/cgroup/%s%.*s/%s", mount,
						 (int)(end - group), group, file);
		if (file_read_number(path, 0) > 0)
			return true;
	}
	return false;
}

// Each line is ID:CONTROLLERS:GROUP. Version 2 lists no controllers.
bool cgroup_has_cpu_quota(void)
{
	AUTO_FREE char *text = file_text("/proc/self/cgroup");
	for (char *rest = text, *line; (line = strsep(&rest, "\n"));) {
		strsep(&line, ":");
		const char *controllers = strsep(&line, ":");
		if (line && has_quota_along(controllers, line,
					    *controllers ? "cpu.cfs_quota_us" : "cpu.max"))
			return true;
	}
	return false;
}
