#include "engine/bpf/targets.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "target/readers.h"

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

static struct error *choose_process(void *seeds, pid_t pid)
{
	return choose_id(pid, false, seeds);
}

static void spare_readers(struct seed_list *seeds)
{
	AUTO(id_list_free) struct id_list readers = readers_find();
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
		return scope_attach_processes(scope, choose_process, seeds);
	case SCOPE_THREADS:
		vector_for_each(tid, &scope->ids)
			TRY(choose_id(*tid, true, seeds));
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

struct late_seeding {
	const struct programs *programs;
	struct seed_list *seeds;
	struct id_map keys; // of the seeds
};

static struct error *add_latecomer(void *context, pid_t id)
{
	struct late_seeding *seeding = context;
	pid_t pid = proc_process_of(id);
	if (!pid || (*id_map_put(&seeding->keys, SEED_PROCESS | pid))++)
		return NULL;
	add_seed(seeding->seeds, SEED_PROCESS | pid, ROLE_TRACED);
	return programs_add_seed(seeding->programs, *vector_last(seeding->seeds));
}

struct error *targets_add_latecomers(const struct scope *scope, struct programs *programs,
				     struct seed_list *seeds, uint64_t clock_offset_ns)
{
	if (scope->kind != SCOPE_PROCESSES || scope->no_inherit)
		return NULL;
	struct late_seeding seeding = { programs, seeds };
	vector_for_each(seed, seeds)
		*id_map_put(&seeding.keys, seed->key) = 1;
	programs->control->seeded_ns = UINT64_MAX;
	struct error *err = scope_attach_processes(scope, add_latecomer, &seeding);
	programs->control->seeded_ns = now_ns() + clock_offset_ns;
	id_map_free(&seeding.keys);
	return err;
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
