#include "capture/container.h"

#include <inttypes.h>
#include <zstd_errors.h>

// The header is a skippable zstd frame, so `zstdcat` shows a capture's records.
struct container_header {
	uint32_t skippable_magic, skippable_size;
	char signature[8];
	uint32_t version;
};
_Static_assert(sizeof(struct container_header) == CONTAINER_HEADER_SIZE,
	       "the header is part of the file format");

static const struct container_header current = {
	.skippable_magic = ZSTD_MAGIC_SKIPPABLE_START + 5,
	.skippable_size =
		sizeof(struct container_header) - offsetof(struct container_header, signature),
	.signature = "SONDECAP",
	.version = CONTAINER_VERSION,
};

#define PADDING_MAGIC (ZSTD_MAGIC_SKIPPABLE_START + 8)
#define COMPRESSION_LEVEL 3
// For a block that fills up between two flushes, which means a high data rate, as in a branch
// trace.
#define FAST_COMPRESSION_LEVEL (-1)

void container_put_header(struct buffer *out)
{
	buffer_put(out, &current, sizeof(current));
}

void container_put_block(struct buffer *out, ZSTD_CCtx *zstd, const struct buffer *block)
{
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_compressionLevel,
			       block->size < CONTAINER_FULL_BLOCK ? COMPRESSION_LEVEL :
								    FAST_COMPRESSION_LEVEL);
	ZSTD_CCtx_setParameter(zstd, ZSTD_c_checksumFlag, 1);
	size_t room = ZSTD_compressBound(block->size);
	char *end = buffer_reserve(out, room);
	size_t size = ZSTD_compress2(zstd, end, room, block->data, block->size);
	// With this much room, it can fail only for want of memory.
	end = must_allocate(ZSTD_isError(size) ? NULL : end);
	out->size = end + size - out->data;
}

void container_put_padding(struct buffer *out, uint64_t size)
{
	for (uint32_t piece; size; size -= piece) {
		piece = MIN(size, CONTAINER_FULL_BLOCK);
		const uint32_t head[] = { PADDING_MAGIC, piece };
		buffer_put(out, head, sizeof(head));
		memset(buffer_reserve(out, piece), 0, piece);
		out->size += piece;
	}
}

static struct span unused_input(const struct container_input *in)
{
	return (struct span){ (uint8_t *)in->pending.data + in->used, in->pending.size - in->used };
}

static void use_input(struct container_input *in, size_t size)
{
	in->used += size;
	in->offset += size;
}

// Reads more of the file. Sets *ret_ended if there is no more.
static struct error *read_more(struct container_input *in, bool *ret_ended)
{
	struct span unused = unused_input(in);
	memmove(in->pending.data, unused.data, unused.size);
	in->pending.size = unused.size;
	in->used = 0;

	size_t wanted = MAX(KIB(128), unused.size);
	ssize_t got =
		TEMP_FAILURE_RETRY(read(in->fd, buffer_reserve(&in->pending, wanted), wanted));
	if (got < 0)
		return error_create(errno, errno == EISDIR ? "name a capture file inside it" : NULL,
				    "cannot read %s: %m", in->name);
	in->pending.size += got;
	*ret_ended = got == 0;
	return NULL;
}

static struct error *check_signature(const struct container_input *in)
{
	static const char record_again[] = "make a capture with `sonde record -- COMMAND`";
	struct span start = unused_input(in);
	if (!start.size)
		return error_create(ENODATA, record_again, "%s is empty", in->name);
	static const char perf_marks[][8] = { "PERFILE2", "2ELIFREP", "PERFFILE" };
	array_for_each(mark, perf_marks) {
		if (start.size >= sizeof(*mark) && memcmp(start.data, *mark, sizeof(*mark)) == 0)
			return error_create(EMEDIUMTYPE, "convert it with `sonde import`",
					    "%s is a perf recording, not a sonde capture",
					    in->name);
	}
	if (memcmp(start.data, &current,
		   MIN(start.size, offsetof(struct container_header, version))) != 0)
		return error_create(EINVAL, record_again, "%s is not a sonde capture", in->name);
	if (start.size < sizeof(current))
		return error_create(ENODATA, "copy the whole file, or record again",
				    "%s is cut short inside its header", in->name);
	return NULL;
}

struct error *container_input_init(struct container_input *in, int fd, const char *name,
				   uint32_t *ret_version)
{
	*in = (struct container_input){ .fd = fd, .name = name };
	in->zstd = must_allocate(ZSTD_createDCtx());
	buffer_reserve(&in->pending, sizeof(current));
	for (bool ended = false; !ended && in->pending.size < sizeof(current);)
		TRY(read_more(in, &ended));
	TRY(check_signature(in));

	struct reader r = reader_at(unused_input(in), offsetof(struct container_header, version));
	*ret_version = reader_u32(&r);
	if (!*ret_version)
		return error_create(EBADMSG, "copy the file again, or record again",
				    "%s has a damaged header", name);
	if (*ret_version > CONTAINER_VERSION)
		return error_create(
			ENOTSUP, "upgrade sonde to open it",
			"%s has format version %u, and this sonde reads up to version %d", name,
			*ret_version, CONTAINER_VERSION);
	use_input(in, sizeof(current));
	return NULL;
}

void container_input_deinit(struct container_input *in)
{
	if (in->is_reading_ahead)
		pthread_join(in->thread, NULL);
	in->is_reading_ahead = false;
	error_destroy(TAKE(in->next_failure));
	buffer_free(&in->spare);
	ZSTD_freeDCtx(TAKE(in->zstd));
	buffer_free(&in->pending);
	buffer_free(&in->block);
}

static struct error *damaged(const struct container_input *in, const char *how)
{
	return error_create(EBADMSG, "copy the file again, or record again",
			    "%s is damaged at byte %" PRIu64 " (%s)", in->name, in->offset, how);
}

// Reads until a whole zstd frame is pending, and returns it. It is empty at the end of the file.
static struct error *read_frame(struct container_input *in, struct span *ret)
{
	for (bool ended = false; !ended;) {
		struct span unused = unused_input(in);
		size_t size = ZSTD_findFrameCompressedSize(unused.data, unused.size);
		if (!ZSTD_isError(size)) {
			*ret = (struct span){ unused.data, size };
			return NULL;
		}
		if (ZSTD_getErrorCode(size) != ZSTD_error_srcSize_wrong)
			return damaged(in, ZSTD_getErrorName(size));
		if (unused.size > ZSTD_compressBound(CONTAINER_MAX_BLOCK))
			return damaged(in, "a block is too large");
		TRY(read_more(in, &ended));
	}
	if (unused_input(in).size)
		return error_create(ENODATA, "copy the whole file, or record again",
				    "%s is cut short after byte %" PRIu64, in->name, in->offset);
	*ret = (struct span){ 0 };
	return NULL;
}

static struct error *read_block(struct container_input *in, struct span *ret)
{
	struct span frame = { 0 };
	TRY(read_frame(in, &frame));
	*ret = frame;
	if (!frame.size)
		return NULL;

	// The codes for an unknown size and for an error are both above the limit.
	unsigned long long promised = ZSTD_getFrameContentSize(frame.data, frame.size);
	if (promised > CONTAINER_MAX_BLOCK)
		return damaged(in, "a block is too large");
	char *block = buffer_reserve(&in->block, promised);
	size_t size = ZSTD_decompressDCtx(in->zstd, block, promised, frame.data, frame.size);
	if (ZSTD_isError(size))
		return damaged(in, ZSTD_getErrorName(size));
	use_input(in, frame.size);
	*ret = (struct span){ (uint8_t *)block, size };
	return NULL;
}

static void *read_next(void *context)
{
	struct container_input *in = context;
	in->next_offset = in->offset;
	in->next_failure = read_block(in, &in->next);
	return NULL;
}

// After a full block, a thread decompresses the next one meanwhile. That is not done for a pipe,
// where the thread could block and keep sonde from exiting.
struct error *container_next_block(struct container_input *in, struct span *ret)
{
	if (in->is_reading_ahead)
		pthread_join(in->thread, NULL);
	else
		read_next(in);
	in->is_reading_ahead = false;
	in->block_offset = in->next_offset;
	TRY(TAKE(in->next_failure));
	*ret = in->next;
	if (ret->size >= CONTAINER_FULL_BLOCK && lseek(in->fd, 0, SEEK_CUR) >= 0) {
		struct buffer filled = in->block;
		in->block = in->spare;
		in->spare = filled;
		in->is_reading_ahead = !pthread_create(&in->thread, NULL, read_next, in);
	}
	return NULL;
}
