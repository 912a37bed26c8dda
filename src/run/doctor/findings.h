// The results of doctor's trials. They are plain data, which view/doctor/ lays out.
#pragma once

#include "base/error.h"
#include "run/facility.h"

enum finding_state {
	FINDING_WORKS,
	FINDING_LIMITED,
	FINDING_FAILS,
	FINDING_UNTRIED, // it depends on a facility that fails, or cannot be judged from here
};

// It holds no allocation, so that a trial's process can fill it in through shared memory.
struct finding {
	const char *key, *label;
	enum finding_state state;
	char detail[400]; // what was seen, or the cause of the failure
	const char *cost; // what the user loses; NULL if the facility works
	char remedy[200]; // may be empty
};

enum target_kind {
	TARGET_COMMAND,
	TARGET_ATTACHED, // -p
	TARGET_MACHINE, // -a or --cgroup
	TARGET_KINDS,
};

struct findings {
	struct finding of[FACILITY_COUNT];
	bool is_virtual;
	struct engine_forecast {
		const char *command;
		const char *engines[TARGET_KINDS]; // that it would choose; NULL if none works
	} forecasts[4];
};

// The trial of one event, for `sonde events`.
struct event_finding {
	const char *name, *kind, *description; // the last may be NULL
	bool counts, samples;
	bool fired; // the event happened during the trial
	const char *reason; // why it cannot be both counted and sampled, or NULL
};
