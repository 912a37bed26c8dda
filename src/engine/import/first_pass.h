// The first pass over a perf.data's records. It finds what a capture must state before its samples.
#pragma once

#include "engine/import/perf_data.h"

// Where the kernel's own code was, without its modules.
struct kernel_text {
	uint64_t start, size;
	char symbol[32]; // the name of one symbol, whose address follows
	uint64_t symbol_address;
	struct build_id build_id;
};

struct first_pass {
	uint64_t records; // how many are intact; any damage comes after them
	uint64_t samples;
	uint64_t first_ns, last_ns;
	struct kernel_text kernel;
	// The rest describes data that sonde does not import.
	bool has_hardware_trace, has_branch_cycles, has_switches, has_counts;
	uint64_t unknown_records;
	uint32_t unknown_type; // the type of the first unknown record
};

// Completes `data`, and counts the samples of its events. Damage is an error if no sample comes
// before it, and is otherwise left in `data`.
MUST_USE struct error *first_pass_run(struct perf_data *data, struct first_pass *ret);

// Records that perf synthesised, such as the mappings of running processes, have no time.
static inline bool perf_record_has_time(const struct perf_record *record)
{
	return record->time_ns && record->time_ns != UINT64_MAX;
}
