// Some events, opened so that together they cover a scope. The kernel takes one thread, one cgroup
// or one CPU at a time, so each event becomes many descriptors. Use it from one thread.
#pragma once

#include "engine/perf/event.h"
#include "engine/perf/hotplug.h"
#include "perfabi/event_spec.h"
#include "record/tasks/tasks.h"
#include "target/scope.h"

// The event that never counts and never waits for a counter. Its time running is the scope's CPU
// time, and it can carry the records about tasks and mappings.
#define TRACKER UINT32_MAX

// One event on one PMU.
struct channel {
	uint32_t event; // the caller's number for it, or TRACKER
	const struct event_spec *spec; // both are borrowed
	const struct event_code *code;
	struct perf_event_attr attr; // once open, as the kernel accepted it
};

struct source {
	int fd; // owned; -1 once it has been dropped
	uint32_t channel;
	pid_t tid; // that it was opened on, if any; those that the thread starts inherit it
	int cpu; // or -1 for all
	uint32_t row; // the same for those that were opened together on one thread
	struct event_totals base; // at the start
	struct event_totals last; // once its CPU has gone offline, and it is closed
};

// Start it zeroed but for the first three members.
struct sources {
	const struct scope *scope; // borrowed
	bool per_cpu; // even for tasks. It takes that to share a ring.
	bool has_rings; // so tasks get sources only for CPUs that are online
	struct hotplug hotplug;
	VECTOR(struct channel) channels;
	VECTOR(struct source) all; // in order of opening
	// Threads that started during the attach. They have sources of their own, and may have
	// inherited some too.
	size_t latecomers;
	struct id_list targets; // the scope's processes or threads that are not known to have ended
	uint64_t checked_ns;
	bool has_pumped;
};

static inline const struct channel *channel_of(const struct sources *sources,
					       const struct source *source)
{
	return &sources->channels.items[source->channel];
}

// Adds a channel for each of the spec's PMUs, and returns the first. The caller may then add to
// their attributes. The tracker has a NULL spec, and comes before all others.
struct channel *sources_add(struct sources *sources, uint32_t event, const struct event_spec *spec);
// Adds the side-band event, with the records of tasks and mappings turned on.
void sources_add_tracker(struct sources *sources);
void sources_deinit(struct sources *sources);

// Opens all channels, turned off. Unless it `may_overlap`, it tries for an attach during which no
// thread starts; failing that, it counts the latecomers but opens nothing on them.
MUST_USE struct error *sources_open(struct sources *sources, bool may_overlap);
void sources_drop(struct source *source);

// For hotplug_follow(): opens all channels for one more CPU, turned off. A task cannot pass these
// on to children that it already has, so `tasks` names those that are known: the threads if the
// scope follows only threads, and else the processes. After an error, what could be opened is.
MUST_USE struct error *sources_add_cpu(struct sources *sources, int cpu, const struct tasks *tasks);
// Turns on the sources from the index `first` on.
void sources_start_from(struct sources *sources, size_t first);

// These do nothing for a command, whose events start at its exec.
void sources_enable_tracker(struct sources *sources);
// Starts the rest, and with that the time that the totals cover.
void sources_start(struct sources *sources);
void sources_stop(struct sources *sources);

// The sums for one event. `enabled_ns` is for how long it would have run with a counter to itself.
struct event_totals sources_read(const struct sources *sources, uint32_t event);
// Whether the event leaves the kernel out, by choice or for want of permission.
bool sources_exclude_kernel(const struct sources *sources, uint32_t event);
// Call it a moment after the start, and then often. Returns whether the processes or threads have
// ended, or the cgroup is gone.
bool sources_pump(struct sources *sources);

static inline bool scope_follows_tasks(const struct scope *scope)
{
	return scope->kind < SCOPE_CGROUP;
}

static inline bool scope_follows_only_threads(const struct scope *scope)
{
	return scope->kind == SCOPE_THREADS || scope->no_inherit;
}

static inline bool scope_covers_children(const struct scope *scope)
{
	return !scope->no_inherit || !scope_follows_tasks(scope);
}

bool scope_has_cpu(const struct scope *scope, int cpu);
// The threads in `tasks` if the scope follows only threads, else the processes. The caller frees
// it.
struct id_list scope_known_tasks(const struct scope *scope, const struct tasks *tasks);
