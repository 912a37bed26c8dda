#include "bpf/targets.h"

#include <fcntl.h>
#include <linux/magic.h>
#include <sys/stat.h>
#include <sys/vfs.h>

#include "base/clock.h"
#include "base/map.h"
#include "target/procfs/readers.h"

static struct error *choose_cgroup(const char *path, struct program_settings *settings)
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

static void add_target(struct target_list *targets, uint32_t key, enum target_role role)
{
	vector_push(targets, (struct target_entry){ key, role });
}

static struct error *choose_id(pid_t id, bool is_thread, struct target_list *targets)
{
	const char *noun = is_thread ? "thread" : "process";
	pid_t pid = proc_process_of(id);
	if (!pid || (is_thread ? proc_thread_has_ended(id) : proc_has_ended(pid)))
		return error_create(ESRCH, "check the id with `ps`", "there is no %s %d", noun, id);
	if (pid == getpid())
		return error_create(EINVAL, "check the id with `ps`", "%s %d is sonde itself", noun,
				    id);
	add_target(targets, TARGET_PROCESS | pid, is_thread ? ROLE_SIBLING : ROLE_TRACED);
	if (is_thread)
		add_target(targets, id, ROLE_TRACED);
	return NULL;
}

static struct error *choose_process(void *targets, pid_t pid)
{
	return choose_id(pid, false, targets);
}

static struct error *each_process(const struct scope *scope, const struct target_list *targets,
				  struct error *(*visit)(void *context, pid_t pid), void *context)
{
	return (targets->skips_readers ? scope_attach_processes :
					 scope_visit_processes)(scope, visit, context);
}

static void exclude_readers(struct target_list *targets)
{
	AUTO(id_list_free) struct id_list readers = readers_find();
	vector_for_each(pid, &readers)
		add_target(targets, TARGET_PROCESS | *pid, ROLE_READER);
}

struct error *targets_choose(const struct scope *scope, struct program_settings *settings,
			     struct target_list *targets)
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
		add_target(targets, TARGET_PROCESS | scope->launch->pid, ROLE_TRACED);
		break;
	case SCOPE_PROCESSES:
		return each_process(scope, targets, choose_process, targets);
	case SCOPE_THREADS:
		vector_for_each(tid, &scope->ids)
			TRY(choose_id(*tid, true, targets));
		break;
	case SCOPE_CGROUP:
		TRY(choose_cgroup(scope->cgroup, settings));
		__attribute__((fallthrough));
	case SCOPE_MACHINE:
		settings->follows_all = true;
		if (targets->skips_readers)
			exclude_readers(targets);
		break;
	}
	return NULL;
}

struct error *targets_store(const struct target_list *targets, const struct programs *programs)
{
	vector_for_each(target, targets)
		TRY(programs_store(programs, "targets", target->key, target->role));
	return NULL;
}

struct descendant_search {
	const struct programs *programs;
	struct target_list *targets;
	struct id_map keys; // of the targets
};

static struct error *add_descendant(void *context, pid_t id)
{
	struct descendant_search *search = context;
	pid_t pid = proc_process_of(id);
	if (!pid || (*id_map_put(&search->keys, TARGET_PROCESS | pid))++)
		return NULL;
	add_target(search->targets, TARGET_PROCESS | pid, ROLE_TRACED);
	return programs_store(search->programs, "targets", TARGET_PROCESS | pid, ROLE_TRACED);
}

struct error *targets_add_new_descendants(const struct scope *scope, struct programs *programs,
					  struct target_list *targets, uint64_t clock_offset_ns)
{
	if (scope->kind != SCOPE_PROCESSES || scope->no_inherit)
		return NULL;
	struct descendant_search search = { programs, targets };
	vector_for_each(target, targets)
		*id_map_put(&search.keys, target->key) = 1;
	programs->control->last_target_ns = UINT64_MAX;
	struct error *err = each_process(scope, targets, add_descendant, &search);
	programs->control->last_target_ns = now_ns() + clock_offset_ns;
	id_map_free(&search.keys);
	return err;
}

bool targets_have_ended(const struct target_list *targets)
{
	vector_for_each(target, targets) {
		pid_t id = (pid_t)(target->key & ~TARGET_PROCESS);
		if (target->role == ROLE_TRACED &&
		    !(target->key & TARGET_PROCESS ? proc_has_ended(id) :
						     proc_thread_has_ended(id)))
			return false;
	}
	return true;
}
