#include "cli/options/scope.h"

#include <linux/magic.h>
#include <sys/vfs.h>

#include "cli/options/options.h"

#define NO_INHERIT 0x2000
#define CGROUP_ROOT "/sys/fs/cgroup/"

static const struct argp_option options[] = {
	{ "pid", 'p', "PID,...", 0, "Attach to these processes and their descendants" },
	{ "tid", 't', "TID,...", 0, "Attach to these threads" },
	{ "cgroup", 'G', "DIR", 0, "Cover a cgroup, such as a container's, and those below it" },
	{ "all-cpus", 'a', NULL, 0, "Cover the whole machine" },
	{ "cpu", 'C', "LIST", 0, "Only on these CPUs, such as 0,2-3" },
	{ "no-inherit", NO_INHERIT, NULL, 0, "Leave out children, and threads that start later" },
	{ 0 },
};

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

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct scope *scope = state->input;
	switch (key) {
	case ARGP_KEY_INIT:
		scope->with_descendants = true;
		return 0;
	case 'p':
	case 't':
		set_kind(scope, key == 'p' ? SCOPE_PROCESSES : SCOPE_THREADS);
		scope_parse_ids(&scope->ids, scope_kind_options[scope->kind], arg);
		return 0;
	case 'G':
		set_kind(scope, SCOPE_CGROUP);
		scope->cgroup = scope_find_cgroup(arg);
		return 0;
	case 'a':
		set_kind(scope, SCOPE_MACHINE);
		return 0;
	case 'C':
		scope_parse_cpus(&scope->cpus, arg);
		return 0;
	case NO_INHERIT:
		scope->no_inherit = true;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp scope_argp = { .options = options, .parser = parse_option };

error_t scope_parse_run_option(struct run *run, int key, const char *arg, struct argp_state *state)
{
	if (key == 'o')
		run->output = arg;
	else if (key == 'q')
		run->quiet = true;
	else if (key == OPTION_RUN_DURATION)
		run->duration_ns = options_positive_time_ns("--duration", arg);
	else if (key == ARGP_KEY_ARG)
		run->command = options_take_command(state);
	else if (key != 'g') // sonde always takes stacks
		return ARGP_ERR_UNKNOWN;
	return 0;
}

bool scope_settle(struct run *run)
{
	if (run->scope.kind == SCOPE_COMMAND && run->scope.cpus.count)
		run->scope.kind = SCOPE_MACHINE;
	return run->command || run->scope.kind != SCOPE_COMMAND;
}
