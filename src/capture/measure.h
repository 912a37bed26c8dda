// A measure says what the weights in a capture are: CPU time, system calls or instructions, say. A
// capture has one or more, and a profile is read for one of them. Reports, exports and differences
// ask the measure what they need to know, and never which command made the capture.
//
// Measures follow from a capture's records, and are not stored themselves. To add one, define it in
// measure.c and list it in capture_absorb(). A measure borrows its strings.
#pragma once

#include "capture/records.h"

enum measure_unit {
	UNIT_EVENTS, // occurrences of something that has no unit of its own below
	UNIT_NANOSECONDS,
	UNIT_CYCLES,
	UNIT_CALLS,
	UNIT_INSTRUCTIONS, // executed ones, each counted at its own address
};

enum measure_method {
	MEASURE_SAMPLED, // an estimate: each sample stands for much that was not seen
	MEASURE_EXACT, // every occurrence was recorded
	MEASURE_SIMULATED, // a model of the hardware was given every instruction
};

// The form of the records that carry a measure, which decides what can be shown of it.
struct measure_form {
	const char *name; // for scripts: "samples", "syscalls", "calls" or "branches"
	const char *contents; // for messages: "cannot compare the CONTENTS of a.data with..."
	bool has_times; // items happen one by one at known times, so they can fill a timeline
	bool has_stacks;
	// Each item is a system call with a duration and arguments. The innermost frame of its
	// stack is no code, but has the call's name.
	bool has_syscalls;
	bool has_counts; // for single instructions and branches; see profile/exact/exact.h
	bool has_calls; // and for each call site, with inclusive costs
	bool has_branch_trace; // the taken branches, in their order
};

extern const struct measure_form form_samples, form_syscalls, form_calls, form_branches;

struct measure {
	const char *name; // what -e chooses it by: "cycles", "syscalls"
	enum measure_unit unit;
	const char *unit_name; // as it is shown, in the plural
	enum measure_method method;
	const struct measure_form *form;

	// A sum has a number of items and their weight. These words are for the items.
	const char *item; // "sample", "system call"
	const char *short_item; // where the context says the rest: "sample", "call"
	const char *heading; // of a column that counts them: "Samples", "Calls"
	bool is_count; // each item weighs 1, so the weight says nothing more than their number
	// One word for what measure_amount() gives, as callgrind's format has: "Samples", "Ir"
	const char *symbol;

	bool user_only; // nothing was measured while the kernel ran
	// The rest is for sampled measures, and is as in struct capture_event.
	uint32_t frequency_hz;
	uint64_t period;
	bool hardware;
};

extern const struct measure measure_none; // of a capture that ends before it defines any
extern const struct measure measure_syscall_count, measure_syscall_time;
extern const struct measure measure_counted_instructions, measure_traced_instructions;

struct measure measure_of_event(const struct capture_event *event);

static inline bool measure_is_time(const struct measure *measure)
{
	return measure->unit == UNIT_NANOSECONDS;
}

// Whether it grows with the time that passes, and so also with a slower machine.
static inline bool measure_follows_time(const struct measure *measure)
{
	return measure->unit == UNIT_NANOSECONDS || measure->unit == UNIT_CYCLES;
}

// The number for a format that has room for only one. Readers of those expect samples.
static inline uint64_t measure_amount(const struct measure *measure, uint64_t items,
				      uint64_t weight)
{
	return measure->method == MEASURE_SAMPLED ? items : weight;
}
