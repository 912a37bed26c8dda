// The engine that only counts: it takes totals of events over a scope, and no samples. An event
// that cannot be counted does not stop the others. Use it from one thread.
#pragma once

#include "engine/perf/events/event.h"
#include "perfabi/event_spec.h"
#include "record/engine.h"

struct counter_result {
	const struct event_spec *spec; // borrowed
	struct error *refusal; // owned; why there is no value, as a phrase to follow the name
	uint64_t raw, value; // as counted, and scaled up for the time without a counter
	double share; // the share of the time for which it had a counter, from 0 to 1
	bool user_only; // the kernel's part was asked for, but is missing
	bool from_usage; // it is from getrusage(2), not from a perf event
};

// Valid once the engine has stopped. A zeroed one is empty.
struct counter_results {
	VECTOR(struct counter_result) all; // one for each event, in order
	uint64_t elapsed_ns;
	bool has_usage; // of a command that has ended; then the next three are set
	uint64_t user_ns, system_ns, peak_rss_bytes;
	size_t missed_threads; // an upper bound: the threads that started during the attach
	char *missed_cpus; // owned; a sentence on CPUs that came online meanwhile, or NULL
};

void counter_results_deinit(struct counter_results *counts);

// It borrows all three. Where perf events are denied outright, only a command can be measured.
MUST_USE struct error *counter_create(const struct scope *scope, const struct event_specs *events,
				      struct counter_results *counts, struct engine **ret);

enum count_split {
	COUNT_TOGETHER,
	COUNT_BY_CPU, // for a scope that does not follow tasks
	COUNT_BY_THREAD, // the threads at the attach, each with all that it has started since
};

struct count_part {
	int id; // of the CPU or the thread
	uint32_t event;
	struct event_totals totals;
};

struct count_parts {
	struct count_part *items; // a VECTOR, by id and then by event
	size_t count, capacity;
};

// The totals so far, before or after the stop. Each call gives the same parts, and those of any CPU
// that has come online. The caller frees them.
struct count_parts counter_read_parts(const struct engine *engine, enum count_split split);
