#include "cli/options/scope.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include "cli/options/options.h"

#define CGROUP_ROOT "/sys/fs/cgroup/"

static void set_kind(struct scope *scope, enum scope_kind kind)
{
	// perf takes a cgroup only along with -a.
	if (MIN(scope->kind, kind) == SCOPE_CGROUP)
		kind = SCOPE_CGROUP;
	else if (scope->kind != SCOPE_COMMAND && scope->kind != kind)
		options_fail("%s and %s cannot be combined", scope_kind_options[scope->kind],
			     scope_kind_options[kind]);
	scope->kind = kind;
}

static void add_once(struct id_list *list, int id)
{
	if (!id_list_holds(list, id))
		vector_push(list, id);
}

// Spaces count as commas, since that is how pidof(1) prints.
void scope_parse_ids(struct id_list *list, const char *option, const char *text)
{
	AUTO_FREE char *copy = xstrdup(text);
	for (char *rest = copy, *word; (word = strsep(&rest, ", \n"));)
		add_once(list, (int)options_number(option, word, 1, INT32_MAX));
}

void scope_add_processes(struct scope *scope, const char *list)
{
	set_kind(scope, SCOPE_PROCESSES);
	scope_parse_ids(&scope->ids, "-p", list);
}

void scope_parse_cpus(struct id_list *list, const char *text)
{
	uint64_t highest = sysconf(_SC_NPROCESSORS_CONF) - 1;
	AUTO_FREE char *copy = xstrdup(text);
	for (char *rest = copy, *range; (range = strsep(&rest, ","));) {
		uint64_t first = options_number("-C", strsep(&range, "-"), 0, highest);
		uint64_t last = range ? options_number("-C", range, first, highest) : first;
		for (uint64_t cpu = first; cpu <= last; cpu++)
			add_once(list, (int)cpu);
	}
}

static bool is_cgroup(const char *path)
{
	struct statfs fs;
	return statfs(path, &fs) == 0 &&
	       (fs.f_type == CGROUP2_SUPER_MAGIC || fs.f_type == CGROUP_SUPER_MAGIC);
}

const char *scope_find_cgroup(const char *name)
{
	static char *full;
	if (is_cgroup(name))
		return name;
	free(full);
	full = xasprintf(CGROUP_ROOT "%s", name + (name[0] == '/'));
	if (!*name || !is_cgroup(full))
		options_fail("%s is not a cgroup: name a directory under " CGROUP_ROOT, name);
	return full;
}

static void start(void *input)
{
	struct scope *scope = input;
	scope->with_descendants = true;
}

static void add_ids(struct option_call *call)
{
	struct scope *scope = call->input;
	set_kind(scope, call->row->tag);
	scope_parse_ids(&scope->ids, scope_kind_options[scope->kind], call->text);
}

static void set_cgroup(struct option_call *call)
{
	struct scope *scope = call->input;
	set_kind(scope, SCOPE_CGROUP);
	scope->cgroup = scope_find_cgroup(call->text);
}

static void set_machine(struct option_call *call)
{
	set_kind(call->input, SCOPE_MACHINE);
}

static void add_cpus(struct option_call *call)
{
	struct scope *scope = call->input;
	scope_parse_cpus(&scope->cpus, call->text);
}

#define OPT_INPUT struct scope
static const struct option_row rows[] = {
	{ "pid", 'p', "PID,...", "Attach to these processes and their descendants", add_ids,
	  SCOPE_PROCESSES },
	{ "tid", 't', "TID,...", "Attach to these threads", add_ids, SCOPE_THREADS },
	{ "cgroup", 'G', "DIR", "Cover a cgroup, such as a container's, and those below it",
	  set_cgroup },
	{ "all-cpus", 'a', NULL, "Cover the whole machine", set_machine },
	{ "cpu", 'C', "LIST", "Only on these CPUs, such as 0,2-3", add_cpus },
	{ "no-inherit", 0, NULL, "Leave out children, and threads that start later",
	  OPT_FLAG(no_inherit) },
};

const struct option_set scope_option_set = {
	OPT_ROWS(rows),
	.start = start,
};

bool scope_settle(struct run *run)
{
	if (run->scope.kind == SCOPE_COMMAND && run->scope.cpus.count)
		run->scope.kind = SCOPE_MACHINE;
	return run->command || run->scope.kind != SCOPE_COMMAND;
}
