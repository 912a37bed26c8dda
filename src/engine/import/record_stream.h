// The records of a perf.data in file order, with compression undone. Use it from one thread.
#pragma once

#include <zstd.h>

#include "engine/import/perf_data.h"

// Bytes that have been fetched, of which the first `used` are dealt with.
struct window {
	struct buffer bytes;
	size_t used;
};

// Start it zeroed but for the first member.
struct record_stream {
	const struct perf_data *data; // borrowed
	uint64_t offset; // of the latest record, or of the compressed one that completed it
	bool has_hardware_trace; // some was skipped

	uint64_t consumed; // bytes of the file's records
	struct window file, inflated;
	// All compressed records make one zstd stream, which they cut anywhere.
	ZSTD_DCtx *zstd;
	ZSTD_inBuffer compressed;
	bool may_inflate;
	uint64_t footprint; // of the records that were compressed
};

// The next record, with its header; empty at the end. It lasts until the next call. Compressed
// records that outgrow the file's allowance give EFBIG.
MUST_USE struct error *record_stream_next(struct record_stream *stream, struct span *ret);
void record_stream_deinit(struct record_stream *stream);
