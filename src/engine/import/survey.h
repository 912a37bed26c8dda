// A first pass over the records of a perf.data, for what a capture has to say before its samples.
#pragma once

#include "engine/import/perf_data.h"

// Where the kernel's own code was, without its modules.
struct kernel_text {
	uint64_t start, size;
	char symbol[32]; // one symbol, and where that was
	uint64_t symbol_address;
	struct build_id build_id;
};

struct survey {
	uint64_t records; // how many are sound; any damage comes after them
	uint64_t samples;
	uint64_t first_ns, last_ns;
	struct kernel_text kernel;
	// The rest is what sonde does not read.
	bool has_hardware_trace, has_branch_cycles, has_switches, has_counts;
	uint64_t unknown_records;
	uint32_t unknown_type; // of the first
};

// Completes `data`, and counts the samples of its events. Damage is an error if no sample comes
// before it, and is otherwise left in `data`.
MUST_USE struct error *survey_take(struct perf_data *data, struct survey *ret);

// Records that perf made up, such as the mappings of running processes, have no time.
static inline bool has_time(const struct perf_record *record)
{
	return record->time_ns && record->time_ns != UINT64_MAX;
}
