#include "engine/bpf/targets.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "engine/bpf/readers.h"

static struct error *choose_cgroup(const char *path, struct settings *settings)
{
	AUTO_CLOSE int fd = open(path, O_PATH | O_DIRECTORY | O_CLOEXEC);
	struct statfs fs;
	struct stat st;
	if (fd < 0 || fstatfs(fd, &fs) < 0 || fstat(fd, &st) < 0)
		return error_create(errno, "name a directory under /sys/fs/cgroup",
				    "cannot open cgroup %s: %m", path);
	if (fs.f_type != CGROUP2_SUPER_MAGIC)
		return error_create(
			ENOTSUP, "name a directory under the mount that `findmnt -t cgroup2` shows",
			"%s is not a version 2 cgroup", path);
	settings->cgroup_id = st.st_ino;
	return NULL;
}

static void add_seed(struct seed_list *seeds, uint32_t key, enum role role)
{
	vector_push(seeds, (struct seed){ key, role });
}

static struct error *choose_id(pid_t id, bool is_thread, struct seed_list *seeds)
{
	const char *noun = is_thread ? "thread" : "process";
	pid_t pid = proc_process_of(id);
	if (!pid || (is_thread ? proc_thread_has_ended(id) : proc_has_ended(pid)))
		return error_create(ESRCH, "check the id with `ps`", "there is no %s %d", noun, id);
	if (pid == getpid())
		return error_create(EINVAL, "check the id with `ps`", "%s %d is sonde itself", noun,
				    id);
	add_seed(seeds, SEED_PROCESS | pid, is_thread ? ROLE_SIBLING : ROLE_TRACED);
	if (is_thread)
		add_seed(seeds, id, ROLE_TRACED);
	return NULL;
}

static void spare_readers(struct seed_list *seeds)
{
	AUTO(id_list_free) struct id_list readers = find_readers();
	vector_for_each(pid, &readers)
		add_seed(seeds, SEED_PROCESS | *pid, ROLE_READER);
}

struct error *targets_choose(const struct scope *scope, struct settings *settings,
			     struct seed_list *seeds)
{
	settings->no_inherit = scope->no_inherit;
	settings->has_cpus = scope->cpus.count > 0;
	vector_for_each(cpu, &scope->cpus) {
		if (*cpu >= 0 && *cpu < CPU_LIMIT)
			settings->cpus[*cpu / 64] |= UINT64_C(1) << *cpu % 64;
	}
	switch (scope->kind) {
	case SCOPE_COMMAND:
		settings->is_launched = true;
		add_seed(seeds, SEED_PROCESS | scope->launch->pid, ROLE_TRACED);
		break;
	case SCOPE_PROCESSES:
	case SCOPE_THREADS:
		vector_for_each(id, &scope->ids)
			TRY(choose_id(*id, scope->kind == SCOPE_THREADS, seeds));
		break;
	case SCOPE_CGROUP:
		TRY(choose_cgroup(scope->cgroup, settings));
		__attribute__((fallthrough));
	case SCOPE_MACHINE:
		settings->follows_all = true;
		spare_readers(seeds);
		break;
	}
	return NULL;
}

void targets_read(const struct seed_list *seeds, struct tasks *tasks)
{
	vector_for_each(seed, seeds) {
		if (!(seed->key & SEED_PROCESS))
			continue;
		pid_t pid = (pid_t)(seed->key & ~SEED_PROCESS);
		AUTO(id_list_free) struct id_list threads = proc_threads(pid);
		vector_for_each(tid, &threads) {
			if (!proc_thread_has_ended(*tid))
				tasks_thread(tasks, (struct task_event){ .pid = pid, .tid = *tid });
		}
	}
}

bool targets_have_ended(const struct seed_list *seeds)
{
	vector_for_each(seed, seeds) {
		pid_t id = (pid_t)(seed->key & ~SEED_PROCESS);
		if (seed->role == ROLE_TRACED &&
		    !(seed->key & SEED_PROCESS ? proc_has_ended(id) : proc_thread_has_ended(id)))
			return false;
	}
	return true;
}
