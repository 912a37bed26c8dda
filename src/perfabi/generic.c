#include "perfabi/generic.h"

#include <linux/perf_event.h>
#include <stdio.h>

#define HARDWARE(name) PERF_TYPE_HARDWARE, PERF_COUNT_HW_##name
#define SOFTWARE(name) PERF_TYPE_SOFTWARE, PERF_COUNT_SW_##name

static const struct generic_event events[] = {
	{ "cycles", "cpu-cycles", HARDWARE(CPU_CYCLES), "cycles", "Clock cycles of the core" },
	{ "instructions", NULL, HARDWARE(INSTRUCTIONS), "instructions", "Instructions completed" },
	{ "branches", "branch-instructions", HARDWARE(BRANCH_INSTRUCTIONS), "branches",
	  "Branches completed, taken or not" },
	{ "branch-misses", NULL, HARDWARE(BRANCH_MISSES), "misses", "Branches predicted wrongly" },
	{ "cache-references", NULL, HARDWARE(CACHE_REFERENCES), "accesses",
	  "Accesses to a cache, usually the last level" },
	{ "cache-misses", NULL, HARDWARE(CACHE_MISSES), "misses",
	  "Cache misses, usually of the last level" },
	{ "bus-cycles", NULL, HARDWARE(BUS_CYCLES), "cycles", "Clock cycles of the bus" },
	{ "ref-cycles", NULL, HARDWARE(REF_CPU_CYCLES), "cycles",
	  "Cycles at a fixed rate, whatever the core's speed" },
	{ "stalled-cycles-frontend", "idle-cycles-frontend", HARDWARE(STALLED_CYCLES_FRONTEND),
	  "cycles", "Cycles spent waiting for instructions" },
	{ "stalled-cycles-backend", "idle-cycles-backend", HARDWARE(STALLED_CYCLES_BACKEND),
	  "cycles", "Cycles spent waiting for data or execution units" },

	{ "cpu-clock", NULL, SOFTWARE(CPU_CLOCK), "nanoseconds", "CPU time, by the CPU's timer" },
	{ "task-clock", NULL, SOFTWARE(TASK_CLOCK), "nanoseconds",
	  "CPU time, by the task's clock" },
	{ "page-faults", "faults", SOFTWARE(PAGE_FAULTS), "faults", "Page faults of either kind" },
	{ "minor-faults", NULL, SOFTWARE(PAGE_FAULTS_MIN), "faults",
	  "Page faults served from memory" },
	{ "major-faults", NULL, SOFTWARE(PAGE_FAULTS_MAJ), "faults",
	  "Page faults that waited for storage" },
	{ "context-switches", "cs", SOFTWARE(CONTEXT_SWITCHES), "switches",
	  "Times that a thread left its CPU", true },
	{ "cpu-migrations", "migrations", SOFTWARE(CPU_MIGRATIONS), "migrations",
	  "Times that a thread moved to another CPU", true },
	{ "cgroup-switches", NULL, SOFTWARE(CGROUP_SWITCHES), "switches",
	  "Switches to a thread of another cgroup", true },
	{ "alignment-faults", NULL, SOFTWARE(ALIGNMENT_FAULTS), "faults",
	  "Unaligned accesses that the kernel fixed up" },
	{ "emulation-faults", NULL, SOFTWARE(EMULATION_FAULTS), "faults",
	  "Instructions that the kernel emulated" },
};

// A cache event's name is a cache and an access.
static const struct generic_cache {
	const char *name;
	uint8_t id;
	bool is_read_only;
} caches[] = {
	{ "L1-dcache", PERF_COUNT_HW_CACHE_L1D },   { "L1-icache", PERF_COUNT_HW_CACHE_L1I, true },
	{ "LLC", PERF_COUNT_HW_CACHE_LL },	    { "dTLB", PERF_COUNT_HW_CACHE_DTLB },
	{ "iTLB", PERF_COUNT_HW_CACHE_ITLB, true }, { "branch", PERF_COUNT_HW_CACHE_BPU, true },
	{ "node", PERF_COUNT_HW_CACHE_NODE },
};

static const struct cache_access {
	const char *name;
	uint8_t operation, result;
} accesses[] = {
	{ "loads", PERF_COUNT_HW_CACHE_OP_READ, PERF_COUNT_HW_CACHE_RESULT_ACCESS },
	{ "load-misses", PERF_COUNT_HW_CACHE_OP_READ, PERF_COUNT_HW_CACHE_RESULT_MISS },
	{ "stores", PERF_COUNT_HW_CACHE_OP_WRITE, PERF_COUNT_HW_CACHE_RESULT_ACCESS },
	{ "store-misses", PERF_COUNT_HW_CACHE_OP_WRITE, PERF_COUNT_HW_CACHE_RESULT_MISS },
	{ "prefetches", PERF_COUNT_HW_CACHE_OP_PREFETCH, PERF_COUNT_HW_CACHE_RESULT_ACCESS },
	{ "prefetch-misses", PERF_COUNT_HW_CACHE_OP_PREFETCH, PERF_COUNT_HW_CACHE_RESULT_MISS },
};

struct cache_name {
	char text[32];
};

// Empty if the cache has no such access.
static struct cache_name name_of(const struct generic_cache *cache,
				 const struct cache_access *access)
{
	struct cache_name name = { "" };
	if (!cache->is_read_only || access->operation != PERF_COUNT_HW_CACHE_OP_WRITE)
		snprintf(name.text, sizeof(name.text), "%s-%s", cache->name, access->name);
	return name;
}

bool generic_event_find(const char *name, struct generic_event *ret)
{
	array_for_each(event, events) {
		if (!strcasecmp(name, event->name) ||
		    (event->alias && !strcasecmp(name, event->alias))) {
			*ret = *event;
			return true;
		}
	}
	array_for_each(cache, caches) {
		array_for_each(access, accesses) {
			if (!*name || strcasecmp(name, name_of(cache, access).text) != 0)
				continue;
			*ret = (struct generic_event){
				.type = PERF_TYPE_HW_CACHE,
				.config = cache->id | access->operation << 8 | access->result << 16,
				.unit = access->result ? "misses" : "accesses",
			};
			return true;
		}
	}
	return false;
}

const struct generic_event *generic_event_by_code(uint32_t type, uint64_t config)
{
	array_for_each(event, events) {
		// On a hybrid CPU, the high half says which kind of core.
		if (event->type == type && event->config == (uint32_t)config)
			return event;
	}
	return NULL;
}

void generic_event_each(event_visitor *visit, void *context)
{
	array_for_each(event, events)
		visit(context, event->name,
		      event->type == PERF_TYPE_SOFTWARE ? "software" : "hardware",
		      event->description);
	array_for_each(cache, caches) {
		array_for_each(access, accesses) {
			struct cache_name name = name_of(cache, access);
			if (name.text[0])
				visit(context, name.text, "cache", NULL);
		}
	}
}
