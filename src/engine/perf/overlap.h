// A thread that starts during an attach may or may not have inherited its creator's sources, and
// the kernel does not say. So it gets its own as well. When a thread then turns out to report
// through two, the later one has nothing that the earlier lacks, and is dropped.
#pragma once

#include "base/map.h"
#include "engine/perf/sources.h"
#include "perfabi/records.h"

// A zeroed one is ready.
struct overlap {
	struct id_map reporters; // by thread, channel and CPU: a source's index, plus one
};

// Sees each record, in order. Returns whether it is a sample that another stands for.
bool overlap_is_double(struct overlap *overlap, struct sources *sources, struct source *source,
		       const struct perf_record *record);

// It may be used on, having forgotten all threads. That is called for when exits were lost.
static inline void overlap_deinit(struct overlap *overlap)
{
	id_map_free(&overlap->reporters);
}
