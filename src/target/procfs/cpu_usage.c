#include "target/procfs/cpu_usage.h"

#include <errno.h>
#include <signal.h>

#include "target/procfs/proc.h"

void cpu_usage_deinit(struct cpu_usage_set *usage)
{
	usage_map_free(&usage->entries);
}

static void add_growth(struct cpu_usage *sum, struct cpu_usage before, struct cpu_usage after)
{
	sum->total_ns += after.total_ns - MIN(before.total_ns, after.total_ns);
	sum->user_ns += after.user_ns - MIN(before.user_ns, after.user_ns);
	sum->system_ns += after.system_ns - MIN(before.system_ns, after.system_ns);
}

static struct cpu_usage usage_of(struct mode_times times)
{
	return (struct cpu_usage){ times.user_ns + times.system_ns, times.user_ns,
				   times.system_ns };
}

static bool read_entry(const struct cpu_usage_set *usage, pid_t id, struct usage_entry *ret)
{
	AUTO(thread_stats_deinit) struct thread_stats stats;
	struct thread_status status;
	thread_stats_init(&stats, id, id);
	if (!(usage->by_thread ? thread_read_stat : process_read_stat)(&stats, &status))
		return false;
	*ret = (struct usage_entry){ .own = usage_of(status.own) };
	if (usage->by_thread)
		return true;
	ret->own.total_ns = process_cpu_ns(id) ?: ret->own.total_ns;
	ret->children = usage_of(status.children);
	ret->parent = proc_pid_of_number(status.parent);
	return true;
}

void cpu_usage_add(struct cpu_usage_set *usage, pid_t id, bool is_new)
{
	struct usage_entry entry = { 0 };
	if (!usage_map_get(&usage->entries, id) && (is_new || read_entry(usage, id, &entry)))
		*usage_map_put(&usage->entries, id) = entry;
}

static bool is_gone(pid_t id)
{
	return kill(id, 0) < 0 && errno == ESRCH;
}

// Whether a dead process's total has been added to the children's time of a live entry. Its parent
// may have died too, and passed the total further up.
static bool has_live_ancestor(const struct cpu_usage_set *usage, const struct usage_entry *entry)
{
	for (size_t left = map_count(&usage->entries); entry && entry->parent && left; left--) {
		pid_t parent = entry->parent;
		entry = usage_map_get(&usage->entries, parent);
		if (entry && !is_gone(parent))
			return true;
	}
	return false;
}

static void remove_gone(struct cpu_usage_set *usage)
{
	AUTO(id_list_free) struct id_list gone = { 0 };
	map_for_each(slot, &usage->entries) {
		pid_t id = (pid_t)map_key(&usage->entries, slot);
		const struct usage_entry *entry = &map_value(&usage->entries, slot);
		if (!is_gone(id))
			continue;
		vector_push(&gone, id);
		if (has_live_ancestor(usage, entry)) {
			add_growth(&usage->repeated, (struct cpu_usage){ 0 }, entry->own);
			add_growth(&usage->repeated, (struct cpu_usage){ 0 }, entry->children);
		}
	}
	vector_for_each(id, &gone)
		usage_map_remove(&usage->entries, *id);
}

void cpu_usage_update(struct cpu_usage_set *usage)
{
	map_for_each(slot, &usage->entries) {
		pid_t id = (pid_t)map_key(&usage->entries, slot);
		struct usage_entry *entry = &map_value(&usage->entries, slot), now;
		if (!read_entry(usage, id, &now))
			continue;
		add_growth(&usage->own, entry->own, now.own);
		add_growth(&usage->children, entry->children, now.children);
		*entry = now;
	}
	// This comes last, or a child reaped between its reading and its parent's would count
	// twice.
	remove_gone(usage);
}

struct cpu_usage cpu_usage_sum(const struct cpu_usage_set *usage)
{
	struct cpu_usage sum = usage->own;
	add_growth(&sum, usage->repeated, usage->children);
	return sum;
}
