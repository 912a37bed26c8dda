// The names of tracepoints and probes, from the copy of tracefs's format files that perf records
// as its "tracing data". An event has only the tracepoint's id. Use it from one thread.
#pragma once

#include "base/map.h"
#include "base/reader.h"
#include "base/string_set.h"

// Zeroed, it is empty.
struct tracepoints {
	struct id_map by_id; // ids in `names`
	struct string_set names;
};

// Takes as many names as come before any damage.
void tracepoints_read(struct tracepoints *tracepoints, struct reader data);
// SYSTEM:NAME, or NULL.
const char *tracepoints_name(const struct tracepoints *tracepoints, uint64_t id);
void tracepoints_free(struct tracepoints *tracepoints);
