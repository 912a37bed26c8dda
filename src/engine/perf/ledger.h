// Accounts for a recording: which samples are set apart, and how much CPU time none stands for.
// Use it from the recording thread.
#pragma once

#include "engine/perf/cpu_time.h"
#include "engine/perf/plan.h"
#include "perfabi/records.h"

struct account {
	const struct event_spec *spec; // borrowed
	uint32_t id; // in the capture
	bool user_only;
	uint64_t samples, weight; // of those in the capture
	uint64_t idle_weight;
	uint64_t own_weight, outside_weight; // of sonde's, and of those beyond our PID namespace
	uint64_t throttled_ns;
	uint64_t period_ns; // of a timer
};

struct ledger {
	struct recorder *recorder; // both are borrowed
	const struct sources *sources;
	VECTOR(struct account) accounts; // one for each event of the plan
	struct id_map throttled; // by event and CPU: since when, in microseconds
	struct id_map timers; // by thread and CPU: the copies of the timer that have fired
	uint64_t own_base_ns;
	pid_t own_pid;
};

// Defines the events in the capture. Call it just before the sources start.
void ledger_init(struct ledger *ledger, const struct sampling_setup *setup, const struct plan *plan,
		 const struct sources *sources);
void ledger_deinit(struct ledger *ledger);

// Enters a sample. False if it stays out of the capture: it is sonde's own, the idle task's, or
// that of a task beyond our PID namespace.
bool ledger_add_sample(struct ledger *ledger, uint32_t event, const struct perf_record *record);
// For PERF_RECORD_THROTTLE and PERF_RECORD_UNTHROTTLE. Returns whether a pause begins that costs
// samples.
bool ledger_add_throttle(struct ledger *ledger, uint32_t event, const struct perf_record *record);
// After the last record.
void ledger_close(struct ledger *ledger, struct cpu_time time, struct capture_end *end);
