#include "run/control/discovery.h"

#include <sys/stat.h>

#include "base/file.h"

// How many words of a command line can name the process: the program, and a script that it runs.
#define NAMING_WORDS 2

// Containers can share abstract names without sharing process ids, so an address has the PID
// namespace as well as the id. The caller frees this part, which comes before the id.
static char *address_prefix(void)
{
	struct stat pid_namespace = { 0 };
	stat("/proc/self/ns/pid", &pid_namespace);
	return xasprintf("@sonde/%lu/", pid_namespace.st_ino);
}

char *control_address_of_run(pid_t sonde)
{
	AUTO_FREE char *prefix = address_prefix();
	return xasprintf("%s%d", prefix, sonde);
}

void control_choices_free(struct control_choices *choices)
{
	vector_for_each(choice, choices)
		id_list_free(&choice->named);
	vector_free(choices);
}

// The ids of the sonde processes that listen in our network and PID namespaces.
static struct id_list find_runs(void)
{
	struct id_list runs = { 0 };
	AUTO_FREE char *sockets = file_text("/proc/net/unix");
	AUTO_FREE char *prefix = address_prefix();
	for (char *at = strstr(sockets, prefix); at; at = strstr(at, prefix))
		vector_push(&runs, (pid_t)strtol(at + strlen(prefix), &at, 10));
	id_list_sort_unique(&runs);
	return runs;
}

static bool is_own(pid_t sonde)
{
	struct proc_status status;
	return proc_read_status(sonde, &status) && status.file_uid == geteuid();
}

// `pid` is a process of the run, or 0 for the run itself, which then stands for all of them.
static void choose(struct control_choices *choices, pid_t sonde, pid_t pid)
{
	vector_for_each(choice, choices) {
		if (choice->sonde != sonde)
			continue;
		if (!pid)
			choice->named.count = 0;
		else if (choice->named.count)
			vector_push(&choice->named, pid);
		return;
	}
	vector_push(choices, (struct control_choice){ sonde });
	if (pid)
		vector_push(&vector_last(choices)->named, pid);
}

void control_choose_all(struct control_choices *choices, bool of_all_users)
{
	AUTO(id_list_free) struct id_list runs = find_runs();
	vector_for_each(sonde, &runs) {
		if (of_all_users || is_own(*sonde))
			choose(choices, *sonde, 0);
	}
}

// The member of `runs` that traces the process, or 0.
static pid_t run_of(const struct id_list *runs, pid_t pid)
{
	// The first thread may have ended before the attach.
	AUTO(id_list_free) struct id_list threads = proc_threads(pid);
	pid_t tracer = 0;
	for (size_t i = 0; i < threads.count && !tracer; i++)
		tracer = (pid_t)proc_status_number(threads.items[i], "\nTracerPid:", 0);
	if (!tracer)
		return 0;
	const pid_t numbers[] = { tracer, proc_origin_of_number(tracer).parent };
	array_for_each(number, numbers) {
		pid_t sonde = proc_pid_of_number(*number);
		if (id_list_holds(runs, sonde))
			return sonde;
	}
	return 0;
}

bool control_run_traces(pid_t sonde, pid_t pid)
{
	return run_of(&(struct id_list){ &sonde, 1 }, pid);
}

// The kernel's name for a process has no folder, and only 15 bytes. A word that is longer or is a
// path must also match the program, or the script that the program runs.
static bool has_name(pid_t pid, const char *word)
{
	struct proc_status status;
	if (!proc_read_status(pid, &status))
		return false;
	if (string_equal(word, status.comm))
		return true;
	if (strncmp(base_name(word), status.comm, COMM_SIZE - 1) != 0)
		return false;
	AUTO_BUFFER struct buffer line = { 0 };
	file_read(&line, "/proc/%d/cmdline", proc_number(pid));
	AUTO_FREE char *program = xasprintf("/proc/%d/exe", proc_number(pid));
	bool is_path = strchr(word, '/'), matches = is_path && proc_is_same_file(word, program);
	const char *at = buffer_text(&line);
	for (int i = 0; i < NAMING_WORDS && at < line.data + line.size; i++, at += strlen(at) + 1)
		matches |= string_equal(word, is_path ? at : base_name(at));
	return matches;
}

static struct error *not_running(const char *word)
{
	return error_create(ESRCH, "`sonde control` lists the runs",
			    "%s is not running under `sonde calls` or `sonde branches`", word);
}

static struct error *choose_by_id(struct control_choices *choices, const struct id_list *runs,
				  const char *word, pid_t id)
{
	pid_t pid = proc_process_of(id), sonde = pid ? run_of(runs, pid) : 0;
	if (id_list_holds(runs, id))
		choose(choices, id, 0);
	else if (sonde)
		choose(choices, sonde, pid);
	else
		return not_running(word);
	return NULL;
}

static struct error *refuse_ambiguous(const char *word, const struct control_choices *found)
{
	AUTO_BUFFER struct buffer ids = { 0 };
	vector_for_each(choice, found)
		buffer_printf(&ids, "%s%d", ids.size ? ", " : "", choice->named.items[0]);
	return error_create(EINVAL, "name those that you mean by their ids",
			    "%s is in %zu runs, as process %s", word, found->count,
			    buffer_text(&ids));
}

static struct error *choose_by_name(struct control_choices *choices, const struct id_list *runs,
				    const char *word, bool may_match_several)
{
	AUTO(control_choices_free) struct control_choices found = { 0 };
	AUTO(id_list_free) struct id_list numbers = proc_all_numbers();
	pid_t foreign = 0;
	vector_for_each(number, &numbers) {
		pid_t pid = proc_pid_of_number(*number);
		pid_t sonde = pid && has_name(pid, word) ? run_of(runs, pid) : 0;
		if (sonde && is_own(sonde))
			choose(&found, sonde, pid);
		else if (sonde)
			foreign = pid;
	}
	if (!found.count && foreign)
		return error_create(EPERM,
				    geteuid() ? "only its owner or root can control it" :
						"name it by its id to control it all the same",
				    "%s (%d) is in another user's run", word, foreign);
	if (!found.count)
		return not_running(word);
	if (found.count > 1 && !may_match_several)
		return refuse_ambiguous(word, &found);
	vector_for_each(choice, &found) {
		vector_for_each(pid, &choice->named)
			choose(choices, choice->sonde, *pid);
	}
	return NULL;
}

struct error *control_choose_named(struct control_choices *choices, const char *word,
				   bool may_match_several)
{
	AUTO(id_list_free) struct id_list runs = find_runs();
	char *end;
	long id = strtol(word, &end, 10);
	if (!*end && id > 0 && id <= INT32_MAX)
		return choose_by_id(choices, &runs, word, (pid_t)id);
	return choose_by_name(choices, &runs, word, may_match_several);
}
