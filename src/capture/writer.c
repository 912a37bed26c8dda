#include "capture/writer.h"

#include <pthread.h>

#include "base/file.h"
#include "base/input_budget.h"
#include "base/leb128.h"
#include "base/lock.h"
#include "base/string_set.h"
#include "capture/branches.h"
#include "capture/container.h"
#include "capture/footprint.h"
#include "capture/pair_estimate.h"
#include "capture/schema.h"

// Longer strings are cut, so that no block passes the limit.
#define LONGEST_STRING MIB(1)
_Static_assert(CONTAINER_FULL_BLOCK + SCHEMA_MAX_STRINGS * LONGEST_STRING < CONTAINER_MAX_BLOCK,
	       "a record and its strings must fit in a block");

#define STACKS_AT_ONCE 1024

// A short mangled name has few back references, so its growth is assumed instead of measured.
#define SHORT_NAME 96
#define SHORT_NAME_GROWTH 16

struct capture_writer {
	int fd;
	const char *name;
	pthread_mutex_t lock; // guards all below
	struct schema_state state;
	struct string_set strings;
	struct buffer payload; // of the record being written
	struct buffer block;
	struct buffer output;
	ZSTD_CCtx *zstd;
	bool compresses_in_background;
	// While this is set, `compressor` owns `ended_block`, `output` and `zstd`.
	bool is_compressing;
	pthread_t compressor;
	struct buffer ended_block;
	uint64_t size;
	struct footprint footprint;
	struct pair_estimate pairs;
	uint64_t demangled_size;
	int failure; // errno value
	capture_observer *observe; // NULL unless there is a mirror
	void *context;
	struct capture mirror;
};

static char *(*demangler)(const char *name);

void capture_writer_demangle_with(char *(*demangle)(const char *name))
{
	demangler = demangle;
}

struct capture_writer *capture_writer_create(int fd, const char *name)
{
	struct capture_writer *writer = xmalloc(sizeof(*writer));
	*writer = (struct capture_writer){
		.fd = fd,
		.name = name,
		.lock = PTHREAD_MUTEX_INITIALIZER,
		.state = SCHEMA_STATE_INIT,
		.zstd = must_allocate(ZSTD_createCCtx()),
	};
	container_put_header(&writer->output);
	return writer;
}

void capture_writer_destroy(struct capture_writer *writer)
{
	if (!writer)
		return;
	if (writer->is_compressing)
		pthread_join(writer->compressor, NULL);
	capture_tables_deinit(&writer->mirror);
	footprint_deinit(&writer->footprint);
	pair_estimate_deinit(&writer->pairs);
	string_set_free(&writer->strings);
	buffer_free(&writer->payload);
	buffer_free(&writer->block);
	buffer_free(&writer->ended_block);
	buffer_free(&writer->output);
	ZSTD_freeCCtx(writer->zstd);
	free(writer);
}

static uint64_t total_footprint(const struct capture_writer *writer)
{
	uint64_t pairs = writer->pairs.assumed + (uint64_t)writer->pairs.counted;
	return writer->footprint.bytes + BRANCH_PAIR_BYTES * pairs;
}

// A reader allows a file memory in proportion to its size, to refuse decompression bombs. If the
// records compress too well for that, this pads the file.
static void pad(struct capture_writer *writer)
{
	uint64_t size = writer->size + writer->output.size;
	// Demangled names have a separate budget of the same size.
	uint64_t min_size =
		input_budget_min_size(MAX(total_footprint(writer), writer->demangled_size));
	container_put_padding(&writer->output, min_size - MIN(min_size, size));
}

static void write_output(struct capture_writer *writer)
{
	struct buffer *output = &writer->output;
	writer->failure = -file_write_all(writer->fd, output->data, output->size);
	writer->size += writer->failure ? 0 : output->size;
	output->size = 0;
}

static void *compress_ended_block(void *context)
{
	struct capture_writer *writer = context;
	if (writer->ended_block.size)
		container_put_block(&writer->output, writer->zstd, &writer->ended_block);
	return NULL;
}

static void finish_compression(struct capture_writer *writer)
{
	if (!writer->is_compressing)
		return;
	pthread_join(writer->compressor, NULL);
	writer->is_compressing = false;
	write_output(writer);
}

// In the background, the block reaches the file only when the next one ends.
static void end_block(struct capture_writer *writer, bool in_background)
{
	finish_compression(writer);
	if (!writer->failure && writer->fd >= 0) {
		pad(writer);
		struct buffer spare = writer->ended_block;
		writer->ended_block = writer->block;
		writer->block = spare;
		writer->is_compressing =
			in_background &&
			!pthread_create(&writer->compressor, NULL, compress_ended_block, writer);
		if (!writer->is_compressing) {
			compress_ended_block(writer);
			write_output(writer);
		}
	}
	writer->block.size = 0;
}

static void flush_locked(struct capture_writer *writer)
{
	end_block(writer, false);
}

static void end_block_if_full(struct capture_writer *writer)
{
	if (writer->block.size >= CONTAINER_FULL_BLOCK)
		end_block(writer, writer->compresses_in_background);
}

void capture_writer_compress_in_background(struct capture_writer *writer, bool is_on)
{
	SCOPED_LOCK(&writer->lock);
	writer->compresses_in_background = is_on;
}

// The record's bytes are those of `writer->payload`, which is emptied, followed by `tail`.
static uint32_t put_record(struct capture_writer *writer, enum capture_kind kind, struct span tail)
{
	struct buffer *block = &writer->block, *payload = &writer->payload;
	char *end = uleb_put(buffer_reserve(block, 2 * LEB128_MAX_SIZE), kind);
	block->size = uleb_put(end, payload->size + tail.size) - block->data;
	buffer_put(block, payload->data, payload->size);
	buffer_put(block, tail.data, tail.size);
	payload->size = 0;
	return ++writer->state.count[kind];
}

// The id of a string, which is defined here if it is new.
static uint32_t string_id(struct capture_writer *writer, const char *text)
{
	if (!text)
		return 0;
	uint32_t id = string_set_add(&writer->strings, text);
	if (id > writer->state.count[CAPTURE_STRING]) {
		size_t size = strnlen(text, LONGEST_STRING);
		put_record(writer, CAPTURE_STRING, (struct span){ (const uint8_t *)text, size });
		footprint_add_string(&writer->footprint, size);
	}
	return id;
}

static uint64_t field_value(struct capture_writer *writer, const struct schema_field *field,
			    const void *member)
{
	if (field->type == FIELD_STRING) {
		// A reader stops at a missing string, which would lose the rest of the capture.
		const char *text = *(const char *const *)member;
		return string_id(writer, text || field->optional ? text : "");
	}
	if (field->size == sizeof(uint32_t))
		return *(const uint32_t *)member;
	if (field->size == sizeof(uint8_t))
		return *(const uint8_t *)member;
	return field->type <= FIELD_ID ? *(const uint64_t *)member : 0;
}

// Fills `writer->payload`. If the last field is bytes, it returns them instead of copying them,
// since a trace of branches has gigabytes of those.
static struct span put_fields(struct capture_writer *writer, const struct capture_record *record)
{
	const struct schema_field *fields = schema[record->kind];
	const char *members = (const char *)&record->meta;

	// Ids are packed against the newest definition, so define every string first.
	uint64_t values[SCHEMA_MAX_FIELDS];
	size_t count = 0;
	for (; fields[count].type != FIELD_END; count++)
		values[count] = field_value(writer, &fields[count], members + fields[count].offset);
	while (count && fields[count - 1].omitted_if_zero && !values[count - 1])
		count--;

	struct span bytes = { 0 };
	size_t room = count * (LEB128_MAX_SIZE + sizeof(struct build_id));
	char *out = buffer_reserve(&writer->payload, room);
	for (size_t i = 0; i < count; i++) {
		if (fields[i].type == FIELD_NUMBER) {
			out = uleb_put(out, values[i]);
		} else if (fields[i].type == FIELD_DELTA) {
			uint64_t *previous = &writer->state.previous[record->kind][i];
			out = sleb_put(out, (int64_t)(values[i] - *previous));
			*previous = values[i];
		} else if (fields[i].type == FIELD_BYTES) {
			struct span kept = *(const struct span *)(members + fields[i].offset);
			kept.size = MIN(kept.size, LONGEST_STRING);
			out = uleb_put(out, kept.size);
			if (i == count - 1) {
				bytes = kept;
				break;
			}
			writer->payload.size = out - writer->payload.data;
			buffer_put(&writer->payload, kept.data, kept.size);
			out = buffer_reserve(&writer->payload, room);
		} else if (fields[i].type == FIELD_BUILD_ID) {
			const struct build_id *id = (const void *)(members + fields[i].offset);
			out = mempcpy(uleb_put(out, id->size), id->bytes, id->size);
		} else {
			uint32_t newest = writer->state.count[fields[i].refers_to];
			out = uleb_put(out, schema_pack_id(values[i], newest));
		}
	}
	writer->payload.size = out - writer->payload.data;
	return bytes;
}

static void estimate_pairs(struct capture_writer *writer, const struct capture_branches *branches)
{
	uint64_t budget = input_budget_default(writer->size);
	pair_estimate_add(&writer->pairs, branches, writer->state.count[CAPTURE_RUN],
			  (budget - MIN(budget, writer->footprint.bytes)) / BRANCH_PAIR_BYTES);
}

static uint32_t encode(struct capture_writer *writer, const struct capture_record *record)
{
	uint32_t id = put_record(writer, record->kind, put_fields(writer, record));
	footprint_add(&writer->footprint, record, true);
	if (record->kind == CAPTURE_BRANCHES)
		estimate_pairs(writer, &record->branches);
	else if (record->kind == CAPTURE_RESET)
		pair_estimate_reset(&writer->pairs);
	end_block_if_full(writer);
	return id;
}

const struct capture *capture_writer_mirror(struct capture_writer *writer,
					    capture_observer *observe, void *context)
{
	writer->observe = observe;
	writer->context = context;
	capture_tables_init(&writer->mirror);
	return &writer->mirror;
}

void capture_writer_lock(struct capture_writer *writer)
{
	pthread_mutex_lock(&writer->lock);
}

void capture_writer_unlock(struct capture_writer *writer)
{
	pthread_mutex_unlock(&writer->lock);
}

// The mirror outlasts the caller's strings, so it gets the writer's own copies.
static void add_to_mirror(struct capture_writer *writer, struct capture_record record)
{
	for (const struct schema_field *field = schema[record.kind]; field->type; field++) {
		if (field->type != FIELD_STRING)
			continue;
		const char **text = (void *)((char *)&record.meta + field->offset);
		*text = string_set_intern(&writer->strings, *text || field->optional ? *text : "");
	}
	if (capture_absorb(&writer->mirror, &record))
		writer->observe(writer->context, &writer->mirror, &record);
}

static size_t demangled_size(const char *name)
{
	if (!demangler || !name)
		return 0;
	size_t size = strlen(name);
	if (size <= SHORT_NAME)
		return size * SHORT_NAME_GROWTH;
	AUTO_FREE char *readable = demangler(name);
	return readable ? strlen(readable) + 1 : 0;
}

static uint32_t write_locked(struct capture_writer *writer, const struct capture_record *record)
{
	uint32_t id = writer->fd < 0 ? ++writer->state.count[record->kind] : encode(writer, record);
	if (writer->observe)
		add_to_mirror(writer, *record);
	return id;
}

uint32_t capture_write(struct capture_writer *writer, const struct capture_record *record)
{
	bool has_name = record->kind == CAPTURE_FUNCTION && writer->fd >= 0;
	size_t name_size = has_name ? demangled_size(record->function.name) : 0;
	SCOPED_LOCK(&writer->lock);
	writer->demangled_size += name_size;
	return write_locked(writer, record);
}

// What encode() makes of each of these records, at a tenth of the cost. A record's kind and its
// size each fit in a byte.
static void encode_stacks(struct capture_writer *writer, uint32_t parent, const uint32_t *frames,
			  size_t count)
{
	struct buffer *block = &writer->block;
	uint32_t newest = writer->state.count[CAPTURE_STACK];
	uint32_t newest_frame = writer->state.count[CAPTURE_FRAME];
	char *out = buffer_reserve(block, count * (2 + 2 * LEB128_MAX_SIZE));
	for (size_t i = 0; i < count; i++, parent = ++newest) {
		char *end = uleb_put(out + 2, schema_pack_id(parent, newest));
		end = uleb_put(end, schema_pack_id(frames[i], newest_frame));
		out[0] = CAPTURE_STACK;
		out[1] = (char)(end - out - 2);
		out = end;
	}
	block->size = out - block->data;
	writer->state.count[CAPTURE_STACK] = newest;
	footprint_add_stacks(&writer->footprint, frames, count);
	end_block_if_full(writer);
}

uint32_t capture_write_stacks(struct capture_writer *writer, uint32_t parent,
			      const uint32_t *frames, size_t count)
{
	SCOPED_LOCK(&writer->lock);
	uint32_t *newest = &writer->state.count[CAPTURE_STACK];
	if (unlikely(count > UINT32_MAX - *newest)) {
		flush_locked(writer);
		writer->failure = writer->failure ?: EOVERFLOW;
		return parent;
	}
	if (writer->fd < 0 || writer->observe) {
		for (size_t i = 0; i < count; i++, parent = *newest)
			write_locked(writer,
				     &(struct capture_record){ CAPTURE_STACK,
							       .stack = { parent, frames[i] } });
		return parent;
	}
	for (size_t done = 0; done < count; done += STACKS_AT_ONCE, parent = *newest)
		encode_stacks(writer, parent, frames + done, MIN(count - done, STACKS_AT_ONCE));
	return parent;
}

static const char *write_remedy(int code)
{
	switch (code) {
	case ENOSPC:
	case EDQUOT:
		return "free some space, or write elsewhere with -o FILE";
	case EFBIG:
		return "raise the file size limit (`ulimit -f`), or lower the rate with -F";
	case EOVERFLOW:
		return "it has as many stacks as a capture can hold; lower the rate with -F";
	case EPIPE:
		return "keep the reader running, or write to a file with -o FILE";
	default:
		return "write elsewhere with -o FILE";
	}
}

// NULL if `code` is 0.
static struct error *write_error(int code, const char *name)
{
	return code ? error_create(code, write_remedy(code), "cannot write %s: %m", name) : NULL;
}

struct error *capture_writer_flush(struct capture_writer *writer)
{
	SCOPED_LOCK(&writer->lock);
	flush_locked(writer);
	return write_error(writer->failure, writer->name);
}

struct capture_snapshot capture_writer_snapshot(struct capture_writer *writer, uint64_t duration_ns)
{
	SCOPED_LOCK(&writer->lock);
	flush_locked(writer);
	struct capture_snapshot cut = { writer->fd, writer->size, .failure = writer->failure };
	if (!writer->state.count[CAPTURE_END]) {
		// An end record has no deltas and no new strings, so only its count has to be
		// undone.
		struct capture_record end = { CAPTURE_END, .end.duration_ns = duration_ns };
		put_record(writer, CAPTURE_END, put_fields(writer, &end));
		writer->state.count[CAPTURE_END]--;
		container_put_block(&cut.ending, writer->zstd, &writer->block);
		writer->block.size = 0;
	}
	return cut;
}

struct error *capture_snapshot_copy(struct capture_snapshot cut,
				    const struct capture_output *output)
{
	int code = cut.failure ?: -file_copy_start(output->fd, cut.fd, cut.size);
	code = code ?: -file_write_all(output->fd, cut.ending.data, cut.ending.size);
	buffer_free(&cut.ending);
	return write_error(code, output->name);
}

uint64_t capture_writer_size(struct capture_writer *writer)
{
	SCOPED_LOCK(&writer->lock);
	return writer->size;
}

uint64_t capture_writer_footprint(struct capture_writer *writer)
{
	SCOPED_LOCK(&writer->lock);
	return total_footprint(writer);
}
