// What sonde can need of a machine. `sonde doctor` tries each, in this order.
#pragma once

enum facility {
	FACILITY_TIMER,
	FACILITY_COUNTERS,
	FACILITY_BRANCHES,
	FACILITY_KERNEL_STACKS,
	FACILITY_KERNEL_NAMES,
	FACILITY_WHOLE_CPUS,
	FACILITY_LOCKED_MEMORY,
	FACILITY_BPF,
	FACILITY_LAUNCH,
	FACILITY_ATTACH,
	FACILITY_PTRACE_TIMER,
	FACILITY_PTRACE_TRACE,
	FACILITY_EXACT,
	FACILITY_DEBUG_INFO,
	FACILITY_COUNT,
	FACILITY_TRANSLATOR = FACILITY_COUNT, // needs no trial: it depends on the CPU alone
};

// A facility as a bit of a set.
#define NEEDS(name) (1U << FACILITY_##name)
