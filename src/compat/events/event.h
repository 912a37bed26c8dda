// OProfile's names for events, and its way to ask for one: NAME:COUNT[:MASK[:KERNEL[:USER]]].
// OProfile had a list for each model of CPU. Here one list serves them all, since each name stands
// for one of the kernel's generic events. label.h names them in reports. Use it from one thread.
#pragma once

#include "compat/events/cpu.h"
#include "perfabi/event_spec.h"

#define OP_DEFAULT_EVENT "CPU_CLK_UNHALTED:100000:0:1:1"
#define OP_TIMER "TIMER"

enum op_event_kind {
	OP_EVENT_HARDWARE,
	OP_EVENT_CYCLES, // the only kind that a timer may stand in for
	OP_EVENT_TIMER, // its count is optional, and in samples a second
	OP_EVENT_SOFTWARE,
	OP_EVENT_L2, // its mask says what is counted
};

struct op_mask {
	uint32_t value;
	const char *name; // may be NULL
	const char *description;
};

struct op_event {
	const char *name;
	const char *native; // as `sonde events` lists it
	const char *description;
	uint32_t min_count;
	uint8_t kind; // enum op_event_kind
	uint8_t code, amd_code; // x86 event selects; the second is 0 where they are the same
	uint32_t default_mask;
	const struct op_mask *masks; // NULL if there is no choice; else the last has no description
};

// The last has no name.
extern const struct op_event op_events[];

// In any case of letters. NULL if there is none.
const struct op_event *op_event_find(const char *name);
// NULL if a trial shows that it works here. The cause is a whole sentence that names the event.
MUST_USE struct error *op_event_probe(const struct op_event *event, bool sampling);

// An event as it was asked for.
struct op_spec {
	const struct op_event *event;
	uint64_t count; // 0 if it has none
	uint32_t mask;
	bool kernel, user;
	bool has_mask, has_modes; // they were written out
};

enum op_syntax {
	OP_WITH_COUNT,
	OP_WITHOUT_COUNT, // ocount's
};

// The word `default` stands for OP_DEFAULT_EVENT.
MUST_USE struct error *op_spec_parse(const char *text, enum op_syntax syntax, struct op_spec *ret);
// Those of a setup, or else the default. Call it before any trial, so that a mistake in the last
// event is reported before what this machine lacks for the first.
MUST_USE struct error *op_specs_parse(const struct op_setup *setup, enum op_syntax syntax,
				      struct op_spec ret[OP_MOST_EVENTS], size_t *ret_count);
// With all five fields, or just TIMER. The caller frees it.
char *op_spec_format(const struct op_spec *spec);

// Appends what sonde counts for it on this CPU, without a period. EEXIST if that is there already.
MUST_USE struct error *op_spec_add_native(const struct op_spec *spec, const struct op_cpu *cpu,
					  struct event_specs *natives);
// As op_event_probe(), for what that has appended.
MUST_USE struct error *op_native_probe(const struct op_event *event,
				       const struct event_spec *native, bool sampling);
// Turns a refusal from engine/perf/probe.h, which it destroys, into one that names the event.
struct error *op_event_refusal(const struct op_event *event, struct error *refusal);
