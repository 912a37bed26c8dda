#include "engine/import/record_stream.h"

#include "base/input_budget.h"

#define RECORD_FOOTPRINT 128
#define SAMPLE_DISCOUNT 32
#define CHUNK KIB(256) // more than the largest record
#define HEADER_SIZE sizeof(struct perf_event_header)

static struct span unused(const struct record_window *window)
{
	size_t size = window->bytes.size - window->used;
	return (struct span){ size ? (uint8_t *)window->bytes.data + window->used : NULL, size };
}

static void drop_used(struct record_window *window)
{
	struct span rest = unused(window);
	if (rest.size)
		memmove(window->bytes.data, rest.data, rest.size);
	window->bytes.size = rest.size;
	window->used = 0;
}

// Leaves *ret empty unless the window has a whole record.
static struct error *take_record(const struct record_stream *stream, struct record_window *window,
				 struct span *ret)
{
	struct span rest = unused(window);
	size_t size = perf_record_header(rest).size;
	*ret = (struct span){ 0 };
	if (rest.size < HEADER_SIZE || rest.size < size)
		return NULL;
	if (size < HEADER_SIZE)
		return perf_data_damaged(stream->data, stream->offset,
					 "a record is smaller than its header");
	window->used += size;
	*ret = (struct span){ rest.data, size };
	return NULL;
}

// Two kinds of record are followed by bytes that their size leaves out.
static uint64_t size_of_attachment(struct span record)
{
	struct reader r = reader_at(record, HEADER_SIZE);
	uint32_t type = perf_record_header(record).type;
	if (type == PERF_DATA_TRACING_DATA)
		return reader_u32(&r);
	return type == PERF_DATA_AUXTRACE ? reader_u64(&r) : 0;
}

static struct error *next_in_file(struct record_stream *stream, struct span *ret)
{
	const struct perf_data *data = stream->data;
	struct record_window *file = &stream->file;
	stream->offset = data->records_start + stream->consumed;
	uint64_t left = data->records_end - stream->offset;
	TRY(take_record(stream, file, ret));
	if (!ret->size && left) {
		file->bytes.size = file->used = 0;
		perf_data_read(data, stream->offset, MIN(left, CHUNK), &file->bytes);
		TRY(take_record(stream, file, ret));
	}
	uint64_t attached = size_of_attachment(*ret);
	if ((left && !ret->size) || attached > left - ret->size)
		return perf_data_damaged(data, stream->offset, "a record runs past the end");
	stream->has_hardware_trace |= perf_record_header(*ret).type == PERF_DATA_AUXTRACE;
	stream->consumed += ret->size + attached;
	file->used += MIN(attached, unused(file).size);
	return NULL;
}

static struct error *inflate(struct record_stream *stream)
{
	struct buffer *bytes = &stream->inflated.bytes;
	drop_used(&stream->inflated);
	stream->zstd = stream->zstd ?: must_allocate(ZSTD_createDCtx());
	ZSTD_outBuffer out = { buffer_reserve(bytes, CHUNK), CHUNK };
	size_t result = ZSTD_decompressStream(stream->zstd, &out, &stream->compressed);
	if (ZSTD_isError(result)) {
		AUTO_FREE char *how = xasprintf("zstd: %s", ZSTD_getErrorName(result));
		return perf_data_damaged(stream->data, stream->offset, how);
	}
	bytes->size += out.pos;
	stream->may_inflate = stream->compressed.pos < stream->compressed.size || out.pos == CHUNK;
	return NULL;
}

// Charges a decompressed record to the budget. Most of a sample is a stack copy, which is not
// kept and compresses well, so a sample is charged only a fraction of its size.
static struct error *charge_budget(struct record_stream *stream, struct span record)
{
	const struct perf_data *data = stream->data;
	bool is_sample = perf_record_header(record).type == PERF_RECORD_SAMPLE;
	stream->footprint += RECORD_FOOTPRINT + record.size / (is_sample ? SAMPLE_DISCOUNT : 1);
	return stream->footprint > data->budget ? input_budget_error(data->name, data->budget) :
						  NULL;
}

struct error *record_stream_next(struct record_stream *stream, struct span *ret)
{
	for (;;) {
		TRY(take_record(stream, &stream->inflated, ret));
		if (ret->size)
			return charge_budget(stream, *ret);
		if (stream->may_inflate) {
			TRY(inflate(stream));
			continue;
		}
		TRY(next_in_file(stream, ret));
		if (!ret->size && unused(&stream->inflated).size)
			return perf_data_damaged(stream->data, stream->offset,
						 "the compressed data ends inside a record");
		uint32_t type = perf_record_header(*ret).type;
		if (type != PERF_DATA_COMPRESSED && type != PERF_DATA_COMPRESSED2)
			return NULL;
		// COMPRESSED2 is padded, so it stores the size of its payload.
		struct reader r = reader_at(*ret, HEADER_SIZE);
		struct span payload =
			reader_span(&r, type == PERF_DATA_COMPRESSED2 ? reader_u64(&r) : r.left);
		if (r.overrun)
			return perf_data_damaged(stream->data, stream->offset,
						 "a compressed record is too short");
		stream->compressed = (ZSTD_inBuffer){ payload.data, payload.size };
		stream->may_inflate = payload.size;
	}
}

void record_stream_deinit(struct record_stream *stream)
{
	buffer_free(&stream->file.bytes);
	buffer_free(&stream->inflated.bytes);
	ZSTD_freeDCtx(stream->zstd);
}
