// Tries each facility that sonde can use, through the code that the engines use, and only on
// processes of our own. Each trial has a process to itself, since a seccomp filter may kill it.
#pragma once

#include "base/error.h"

enum check_id {
	CHECK_TIMER,
	CHECK_COUNTERS,
	CHECK_BRANCHES,
	CHECK_KERNEL_STACKS,
	CHECK_KERNEL_NAMES,
	CHECK_WHOLE_CPUS,
	CHECK_LOCKED_MEMORY,
	CHECK_BPF,
	CHECK_LAUNCH,
	CHECK_ATTACH,
	CHECK_PTRACE_TIMER,
	CHECK_PTRACE_TRACE,
	CHECK_EXACT,
	CHECK_DEBUG_INFO,
	CHECK_COUNT,
};

enum verdict {
	VERDICT_WORKS,
	VERDICT_LIMITED,
	VERDICT_FAILS,
	VERDICT_UNTRIED, // it rests on a facility that fails, or cannot be judged from here
};

// It holds no allocation, so that a trial's process can fill it in.
struct finding {
	const char *key, *label;
	enum verdict verdict;
	char detail[400]; // what was seen, or the cause
	const char *cost; // NULL if it works
	char remedy[200]; // may be empty
};

struct findings {
	struct finding of[CHECK_COUNT];
	bool is_virtual;
};

MUST_USE struct error *doctor_examine(struct findings *ret);
