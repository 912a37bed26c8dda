#include "capture/measure.h"

#include "base/util.h"

const struct measure_form form_samples = {
	"samples",
	"samples",
	.has_times = true,
	.has_stacks = true,
};

const struct measure_form form_syscalls = {
	"syscalls", "system calls", .has_times = true, .has_stacks = true, .has_syscalls = true,
};

const struct measure_form form_calls = {
	"calls", "exact counts", .has_stacks = true, .has_counts = true, .has_calls = true,
};

const struct measure_form form_branches = {
	"branches",
	"branches",
	.has_counts = true,
	.has_branch_trace = true,
};

// clang-format off
const struct measure measure_none = {
	"", UNIT_EVENTS, "", MEASURE_SAMPLED, &form_samples,
	"sample", "sample", "Samples", .symbol = "Samples",
};

const struct measure measure_syscall_count = {
	"syscalls", UNIT_CALLS, "calls", MEASURE_EXACT, &form_syscalls,
	"system call", "call", "Calls", .is_count = true, .symbol = "Syscalls",
};

const struct measure measure_syscall_time = {
	"syscalls", UNIT_NANOSECONDS, "nanoseconds", MEASURE_EXACT, &form_syscalls,
	"system call", "call", "Calls", .symbol = "Nanoseconds",
};

// To all who know callgrind, Ir means exact instructions, so a sampled event never has that symbol.
const struct measure measure_counted_instructions = {
	"instructions", UNIT_INSTRUCTIONS, "instructions", MEASURE_EXACT, &form_calls,
	"instruction", "instruction", "Instructions", .is_count = true, .symbol = "Ir",
	.user_only = true,
};

const struct measure measure_traced_instructions = {
	"instructions", UNIT_INSTRUCTIONS, "instructions", MEASURE_EXACT, &form_branches,
	"instruction", "instruction", "Instructions", .is_count = true, .symbol = "Ir",
	.user_only = true,
};
// clang-format on

struct measure measure_of_event(const struct capture_event *event)
{
	struct measure measure = measure_none;
	measure.name = event->name;
	measure.unit_name = event->unit;
	if (string_equal(event->unit, "nanoseconds"))
		measure.unit = UNIT_NANOSECONDS;
	else if (string_equal(event->unit, "cycles"))
		measure.unit = UNIT_CYCLES;
	measure.user_only = event->user_only;
	measure.frequency_hz = event->frequency_hz;
	measure.period = event->period;
	measure.hardware = event->hardware;
	return measure;
}
