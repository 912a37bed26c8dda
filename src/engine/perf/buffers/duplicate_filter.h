// Removes duplicate samples. A thread that starts during an attach may or may not have inherited
// its creator's events, and the kernel does not say which. So it gets events of its own as well. If
// its samples then arrive through two descriptors, the newer one is redundant and is closed.
#pragma once

#include "base/map.h"
#include "engine/perf/events/event_set.h"
#include "perfabi/records.h"

// A zeroed one is ready.
struct duplicate_filter {
	struct id_map reporters; // by thread, PMU event and CPU: a descriptor's index plus one
};

// Call it for every record, in order. Returns whether the record is a duplicate sample.
bool duplicate_filter_rejects(struct duplicate_filter *filter, struct event_set *set,
			      struct event_descriptor *descriptor,
			      const struct perf_record *record);

// This also resets the filter for further use, which is needed when exit records were lost.
static inline void duplicate_filter_deinit(struct duplicate_filter *filter)
{
	id_map_free(&filter->reporters);
}
