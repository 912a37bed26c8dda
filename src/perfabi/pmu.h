// The kernel's PMUs (performance monitoring units), as sysfs describes them: their CPUs, the fields
// of their configs, and the events that they name.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/vector.h"
#include "perfabi/event_code.h"

#define PMU_FOLDER "/sys/bus/event_source/devices"

struct pmu {
	char *path; // owned
	const char *name; // the end of the path
	bool is_core; // a hybrid CPU has one such for each kind of core
	struct event_code base_code; // what all its events have in common
};

struct pmus {
	struct pmu *items; // a VECTOR, sorted by name
	size_t count, capacity;
	size_t cores;
};

// The result is empty if the folder cannot be read.
struct pmus pmus_read(const char *folder);
void pmus_free(struct pmus *pmus);
const struct pmu *pmus_find(const struct pmus *pmus, const char *name);

// Reads events/NAME followed by `suffix`, such as ".unit", without its newline.
bool pmu_read_event(const struct pmu *pmu, const char *name, const char *suffix,
		    struct buffer *out);
void pmu_each_event(const struct pmu *pmu, event_visitor *visit, void *context);
// Puts `value` into the bits that the PMU has for `field`.
MUST_USE struct error *pmu_set_field(const struct pmu *pmu, const char *field, uint64_t value,
				     struct event_code *code);
