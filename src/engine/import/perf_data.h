// The metadata of a perf.data: its events, its machine and its files. perf puts these in sections
// around the records or, in pipe mode, in records of their own. Use it from one thread.
#pragma once

#include "base/buffer.h"
#include "base/error.h"
#include "base/map.h"
#include "base/string_set.h"
#include "perfabi/records.h"

// The records that perf adds to the kernel's, as far as we read them.
enum {
	PERF_DATA_ATTR = 64,
	PERF_DATA_TRACING_DATA = 66,
	PERF_DATA_BUILD_ID = 67,
	PERF_DATA_FINISHED_ROUND = 68,
	PERF_DATA_AUXTRACE = 71,
	PERF_DATA_STAT = 76,
	PERF_DATA_EVENT_UPDATE = 78,
	PERF_DATA_FEATURE = 80,
	PERF_DATA_COMPRESSED = 81,
	PERF_DATA_COMPRESSED2 = 83,
	PERF_DATA_LAST_KNOWN = 84,
};

#define PERF_DATA_KERNEL "[kernel.kallsyms]"

struct perf_data_event {
	struct perf_event_attr attr;
	const char *name; // from a record of its own, or NULL; see perf_data_event_name()
	uint64_t samples; // counted by the first pass
	uint32_t capture_id;
};

struct perf_data {
	int fd; // borrowed, like the name; a regular file
	const char *name;
	uint64_t size, changed_ns; // of the file
	uint64_t budget; // see base/input_budget.h
	uint64_t records_start, records_end;
	struct error *damage; // the first damage that still left something to read, or NULL

	VECTOR(struct perf_data_event) events;
	struct id_map event_by_id; // an index plus one
	VECTOR(const char *) event_names; // by index; in a pipe they may come before the events
	struct id_map
		tracepoint_names; // by the tracepoint's id: SYSTEM:NAME, as an id in `strings`
	bool has_tracing_data;
	const char *host, *kernel, *arch, *command; // "" if unknown
	uint64_t clock_ns, clock_realtime_ns; // one moment, by the records' clock and in real time
	struct string_set strings, paths;
	VECTOR(struct build_id) build_ids; // by the path's id
};

// Reads all that is outside the records. Call perf_data_deinit() even if it fails.
MUST_USE struct error *perf_data_init(struct perf_data *data, int fd, const char *name);
void perf_data_deinit(struct perf_data *data);

// Reads the metadata in one of perf's own records, which was at `offset`.
MUST_USE struct error *perf_data_read_metadata(struct perf_data *data, struct span record,
					       uint64_t offset);

// Decodes one of the kernel's records, which was at `offset`, and finds the event that wrote it.
MUST_USE struct error *perf_data_decode(const struct perf_data *data, struct span bytes,
					uint64_t offset, struct perf_data_event **ret_event,
					struct perf_record *ret);

// NULL if the file gives none.
const char *perf_data_event_name(const struct perf_data *data, const struct perf_data_event *event);

// It is empty if the file has none for this path, or several.
struct build_id perf_data_build_id(const struct perf_data *data, const char *path);

// Appends the `size` bytes at `offset`. False if the file does not have them all.
bool perf_data_read(const struct perf_data *data, uint64_t offset, uint64_t size,
		    struct buffer *out);
ALLOCATES struct error *perf_data_damaged(const struct perf_data *data, uint64_t offset,
					  const char *how);
