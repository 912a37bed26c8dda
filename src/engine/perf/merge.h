// Reads the records of all streams as one sequence in time order. One thread at a time may do that,
// and nobody may add a stream or a source meanwhile.
#pragma once

#include "engine/perf/streams.h"

// Returns false if it cannot take the record now. The next merge then starts with it.
typedef bool merge_handler(void *context, const struct stream_record *record);

// Passes on the records from before `horizon_ns`, which has to be a time that is past. Returns
// whether it got that far.
bool merge_streams(struct streams *streams, uint64_t horizon_ns, merge_handler *handle,
		   void *context);

// The next two are safe during another thread's merge.

// Whether all that the kernel has written has been passed on.
bool merge_is_complete(const struct streams *streams);
// Fills in the rest of a record that has its `bytes` and `has_tracking`.
void merge_decode(const struct streams *streams, struct stream_record *record);
