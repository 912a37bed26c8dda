// The records of a perf.data in file order, with compression undone. Use it from one thread.
#pragma once

#include <zstd.h>

#include "engine/import/perf_data.h"

// Bytes that have been fetched, of which the first `used` have been consumed.
struct record_window {
	struct buffer bytes;
	size_t used;
};

// Start it zeroed but for the first member.
struct record_stream {
	const struct perf_data *data; // borrowed
	uint64_t offset; // of the latest record, or of the compressed one that completed it
	bool has_hardware_trace; // AUX trace data was found and skipped

	uint64_t consumed; // bytes of the file's records
	struct record_window file, inflated;
	// All compressed records form one zstd stream, and may split it at any byte.
	ZSTD_DCtx *zstd;
	ZSTD_inBuffer compressed;
	bool may_inflate;
	uint64_t footprint; // the memory charged to the budget for decompressed records
};

// The next record, with its header; empty at the end. It lasts until the next call. Compressed
// records that outgrow the file's budget give EFBIG.
MUST_USE struct error *record_stream_next(struct record_stream *stream, struct span *ret);
void record_stream_deinit(struct record_stream *stream);
