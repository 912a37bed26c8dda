#include "base/cpus.h"

#include <linux/magic.h>
#include <stdio.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/file.h"

#define CPU_FOLDER "/sys/devices/system/cpu"

bool range_list_next(char **text, unsigned long *first, unsigned long *last)
{
	const char *start = *text;
	*first = *last = strtoul(start, text, 10);
	if (*text == start)
		return false;
	if (**text == '-')
		*last = strtoul(*text + 1, text, 10);
	*text += **text == ',';
	return true;
}

// In a container, LXCFS mounts a list of its own here, with numbers that the kernel does not use.
static struct cpu_list read_list(const char *path)
{
	struct cpu_list cpus = { 0 };
	struct statfs fs;
	if (statfs(path, &fs) < 0 || fs.f_type != SYSFS_MAGIC)
		return cpus;
	AUTO_FREE char *text = file_text("%s", path);
	unsigned long first, last;
	for (char *rest = text; range_list_next(&rest, &first, &last);) {
		for (; first <= last; first++)
			vector_push(&cpus, (int)first);
	}
	return cpus;
}

int cpus_possible(void)
{
	static _Atomic int count;
	if (!count) {
		AUTO(cpu_list_free) struct cpu_list cpus = read_list(CPU_FOLDER "/possible");
		count = cpus.count ? *vector_last(&cpus) + 1 : (int)sysconf(_SC_NPROCESSORS_CONF);
	}
	return count;
}

struct cpu_list cpus_online(void)
{
	struct cpu_list cpus = read_list(CPU_FOLDER "/online");
	if (cpus.count)
		return cpus;
	for (int cpu = 0; cpu < cpus_possible(); cpu++)
		vector_push(&cpus, cpu);
	return cpus;
}

// The kernel removes this folder when the CPU goes offline, and makes a new one when it returns.
uint64_t cpu_generation(int cpu)
{
	char path[64];
	struct stat st;
	snprintf(path, sizeof(path), CPU_FOLDER "/cpu%d/topology", cpu);
	return stat(path, &st) == 0 ? st.st_ino : 0;
}
