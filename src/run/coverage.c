#include "run/coverage.h"

#include "target/procfs/family.h"

// A process that was signalled along with its parent has ended by then.
#define EXIT_TIMEOUT_NS (30 * NS_PER_MS)
#define EXIT_PAUSE_NS (2 * NS_PER_MS)

void coverage_deinit(struct coverage *coverage)
{
	omissions_free(&coverage->omissions);
	orphans_destroy(TAKE(coverage->orphans));
	vector_free(&coverage->covered);
}

static uint64_t start_ticks_of(pid_t pid)
{
	return proc_origin_of_number(proc_number(pid)).start_ticks;
}

static void add_covered(struct coverage *coverage, pid_t pid)
{
	vector_push(&coverage->covered, (struct covered){ pid, start_ticks_of(pid) });
}

// Sorts `pids`. The caller frees the text.
static char *names_of(struct id_list *pids)
{
	struct buffer text = { 0 };
	id_list_sort_unique(pids);
	family_put_names(&text, pids);
	buffer_text(&text);
	return text.data;
}

static bool have_same_cause(const struct error *a, const struct error *b)
{
	return a && b ? a->code == b->code && a->remedy == b->remedy : a == b;
}

// Adds one note for all the omissions that share the cause of `first`, unless an earlier one did.
static void note_omissions_like(const struct omissions *omissions, const struct omission *first,
				struct notes *notes)
{
	AUTO(id_list_free) struct id_list pids = { 0 };
	vector_for_each(omission, omissions) {
		if (!have_same_cause(omission->refusal, first->refusal))
			continue;
		if (omission < first)
			return;
		vector_push(&pids, omission->pid);
	}
	AUTO_FREE char *names = names_of(&pids);
	AUTO_FREE char *cause = first->refusal ? error_text(first->refusal) : NULL;
	if (cause)
		notes_add(notes, "left out, since sonde cannot attach: %s; %s", names, cause);
	else
		notes_add(notes, "left out, since sonde's output goes there: %s", names);
}

static void note_descendants(const struct scope *scope, struct notes *notes)
{
	struct scope whole = *scope;
	whole.with_descendants = true;
	AUTO(id_list_free) struct id_list pids = scope_find_processes(&whole);
	vector_keep_if(pid, &pids, (size_t)(pid - pids.items) >= scope->ids.count);
	if (!pids.count)
		return;
	AUTO_FREE char *names = names_of(&pids);
	notes_add(notes,
		  "descendants that were already running are left out: %s; "
		  "name them too to cover them",
		  names);
}

void coverage_begin(struct coverage *coverage, const struct scope *scope, bool reports_forks,
		    struct notes *notes)
{
	vector_for_each(omission, &coverage->omissions)
		note_omissions_like(&coverage->omissions, omission, notes);
	if (scope->no_inherit)
		return;
	if (scope->kind == SCOPE_PROCESSES && !scope->with_descendants)
		note_descendants(scope, notes);
	if (scope->kind == SCOPE_COMMAND && !reports_forks)
		coverage->orphans = orphans_create(scope->launch->pid);
	if (scope->kind == SCOPE_PROCESSES && !reports_forks) {
		AUTO(id_list_free) struct id_list pids = scope_find_processes(scope);
		vector_for_each(pid, &pids)
			add_covered(coverage, *pid);
	}
}

void coverage_add_tasks(struct coverage *coverage, const struct tasks *tasks)
{
	map_for_each(slot, &tasks->processes)
		add_covered(coverage, map_value(&tasks->processes, slot)->pid);
}

static bool is_running(const struct covered *process)
{
	return start_ticks_of(process->pid) == process->start_ticks &&
	       !proc_has_ended(process->pid);
}

static bool any_is_running(struct coverage *coverage)
{
	while (coverage->covered.count && !is_running(vector_last(&coverage->covered)))
		coverage->covered.count--;
	return coverage->covered.count || (coverage->orphans && orphans_exist(coverage->orphans));
}

static bool any_keeps_running(struct coverage *coverage)
{
	for (uint64_t deadline_ns = now_ns() + EXIT_TIMEOUT_NS; any_is_running(coverage);) {
		if (now_ns() > deadline_ns)
			return true;
		nanosleep(&(struct timespec){ .tv_nsec = EXIT_PAUSE_NS }, NULL);
	}
	return false;
}

static struct id_list find_running(const struct coverage *coverage)
{
	struct id_list pids = { 0 };
	vector_for_each(process, &coverage->covered) {
		if (is_running(process))
			vector_push(&pids, process->pid);
	}
	return pids;
}

const char *coverage_end(struct coverage *coverage, const struct scope *scope, bool has_ended,
			 struct notes *notes)
{
	bool is_command = scope->kind == SCOPE_COMMAND;
	if (!is_command && (scope->kind != SCOPE_PROCESSES || !has_ended))
		return NULL;
	if (has_ended && !any_keeps_running(coverage))
		return NULL;
	AUTO(id_list_free) struct id_list pids = find_running(coverage);
	if (!has_ended)
		vector_push(&pids, scope->launch->pid);
	id_list_sort_unique(&pids);
	if (!scope->no_inherit)
		family_add_descendants(&pids);
	bool is_guess = !pids.count && coverage->orphans;
	if (is_guess)
		pids = orphans_guess(coverage->orphans);
	if (!pids.count && !is_guess)
		return NULL;
	AUTO_FREE char *names = pids.count ? names_of(&pids) : xstrdup("a daemon");
	if (!has_ended) {
		const char *note =
			notes_add(notes, "still running when sonde stopped measuring: %s", names);
		return pids.count == 1 ? note : NULL;
	}
	notes_add(notes, "still running when %s ended, and not measured from then on: %s%s; %s",
		  is_command ? scope->launch->program : "the target", is_guess ? "probably " : "",
		  names,
		  is_command ? "keep it in the foreground, or attach with -p" : "attach with -p");
	return NULL;
}
