// The events that OProfile's users know by name.
#include "compat/events/event.h"

#define CYCLES "cycles", "CPU Clocks not Halted", 6000, OP_EVENT_CYCLES, 0x3c, 0x76
#define INSTRUCTIONS "instructions", "Instructions completed", 6000, OP_EVENT_HARDWARE, 0xc0
#define BRANCHES "branches", "Branches completed", 500, OP_EVENT_HARDWARE
#define BRANCH_MISSES "branch-misses", "Branches predicted wrongly", 500, OP_EVENT_HARDWARE
#define L1I_MISSES "L1-icache-load-misses", "Fetches that missed the L1 instruction cache", 500
#define DTLB_MISSES "dTLB-load-misses", "Loads that missed the data TLB", 500
#define TIMER "cpu-clock", "Timer interrupts, whose count is in samples a second", 0

// These are Core 2's bits, where L2 was the last level. Other combinations are accepted too.
static const struct op_mask l2_masks[] = {
	{ 0x7f, NULL, "Requests of this core" },
	{ 0x41, NULL, "Misses of this core" },
	{ 0xf1, "miss", "All misses" },
	{ 0xff, "references", "All requests" },
	{ 0 },
};

const struct op_event op_events[] = {
	{ "CPU_CLK_UNHALTED", CYCLES },
	{ "GLOBAL_POWER_EVENTS", CYCLES },
	{ "CPU_CYCLES", CYCLES },
	{ "CYCLES", CYCLES },
	{ "UNHALTED_REFERENCE_CYCLES", "bus-cycles", "Cycles of the reference clock", 6000,
	  .code = 0x3c, .default_mask = 0x01 },
	{ "INST_RETIRED", INSTRUCTIONS },
	{ "INST_RETIRED_ANY_P", INSTRUCTIONS },
	{ "RETIRED_INSTRUCTIONS", INSTRUCTIONS },
	{ "LLC_REFS", "cache-references", "Requests to the last-level cache", 6000, .code = 0x2e,
	  .default_mask = 0x4f },
	{ "LLC_MISSES", "cache-misses", "Requests that missed the last-level cache", 6000,
	  .code = 0x2e, .default_mask = 0x41 },
	{ "BR_INST_RETIRED", BRANCHES, 0xc4 },
	{ "RETIRED_BRANCH_INSTRUCTIONS", BRANCHES, 0xc2 },
	{ "BR_MISS_PRED_RETIRED", BRANCH_MISSES, 0xc5 },
	{ "RETIRED_MISPREDICTED_BRANCH_INSTRUCTIONS", BRANCH_MISSES, 0xc3 },
	{ "L2_RQSTS", "cache-references", "Requests to the L2 or last-level cache", 500,
	  OP_EVENT_L2, 0x2e, .default_mask = 0x7f, .masks = l2_masks },
	{ "DATA_CACHE_ACCESSES", "L1-dcache-loads", "Loads from the L1 data cache", 500,
	  .code = 0x40 },
	{ "DATA_CACHE_MISSES", "L1-dcache-load-misses", "Loads that missed the L1 data cache", 500,
	  .code = 0x41 },
	{ "INSTRUCTION_CACHE_MISSES", L1I_MISSES, .code = 0x81 },
	{ "L1I_MISSES", L1I_MISSES, .code = 0x81 },
	{ "DTLB_MISSES", DTLB_MISSES, .code = 0x08 },
	{ "DTLB_LOAD_MISSES", DTLB_MISSES, .code = 0x08 },
	{ "ITLB_MISSES", "iTLB-load-misses", "Fetches that missed the instruction TLB", 500,
	  .code = 0x85 },
	{ OP_TIMER, TIMER, OP_EVENT_TIMER },
	{ "RTC_INTERRUPTS", TIMER, OP_EVENT_TIMER },
	// OProfile had no such event. It gives a machine without counters more than a clock.
	{ "PAGE_FAULTS", "page-faults", "Page faults", 1, OP_EVENT_SOFTWARE },
	{ 0 },
};

const struct op_event *op_event_find(const char *name)
{
	for (const struct op_event *event = op_events; event->name; event++) {
		if (!strcasecmp(event->name, name))
			return event;
	}
	return NULL;
}
