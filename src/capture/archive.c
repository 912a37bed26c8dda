#include "capture/archive.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/file.h"
#include "capture/container.h"

#define MEMBER_MAGIC (ZSTD_MAGIC_SKIPPABLE_START + 6)
#define PIECE_MAGIC (ZSTD_MAGIC_SKIPPABLE_START + 7)
// Less than a full block, which would be compressed at a fast, weak level.
#define PIECE_SIZE (CONTAINER_FULL_BLOCK - KIB(4))
#define LARGEST_FRAME (2 * CONTAINER_FULL_BLOCK)
// The writer pads a piece that compresses better, so that a reader can refuse a zstd bomb.
#define MAX_COMPRESSION_RATIO 32

struct skippable_frame {
	uint32_t magic, size;
};

// The frame at `offset`; all zero unless it is a member or a piece of one.
static struct skippable_frame frame_at(const struct archive *archive, uint64_t offset)
{
	struct skippable_frame frame;
	bool is_ours = pread(archive->fd, &frame, sizeof(frame), offset) == sizeof(frame) &&
		       (frame.magic == MEMBER_MAGIC || frame.magic == PIECE_MAGIC) &&
		       frame.size <= LARGEST_FRAME;
	return is_ours ? frame : (struct skippable_frame){ 0 };
}

// Reads what the frame at `offset` holds. The reader has overrun if it is cut short.
static struct reader read_payload(const struct archive *archive, uint64_t offset, uint32_t size,
				  struct buffer *scratch)
{
	ssize_t got = pread(archive->fd, buffer_reserve(scratch, size), size,
			    offset + sizeof(struct skippable_frame));
	struct reader r = reader_of(scratch->data, MAX(got, 0));
	return reader_slice(&r, size);
}

static bool add_member(struct archive *archive, struct reader r, uint64_t start)
{
	struct archive_member member = { .start = start, .end = start };
	member.modified_ns = reader_u64(&r);
	member.size = reader_u64(&r);
	uint32_t name = string_set_add(&archive->strings, reader_string(&r));
	const char *omission = reader_string(&r);
	if (r.overrun)
		return false;
	member.name = string_set_text(&archive->strings, name);
	member.omission = *omission ? string_set_intern(&archive->strings, omission) : NULL;
	vector_push(&archive->members, member);
	*id_map_put(&archive->by_name, name) = archive->members.count;
	return true;
}

void archive_init(struct archive *archive, int fd, const char *name)
{
	*archive = (struct archive){
		.fd = fd,
		.name = name,
		.blocks_at = CONTAINER_HEADER_SIZE,
		.memory_left = (uint64_t)sysconf(_SC_PHYS_PAGES) * getpagesize() / 2,
	};
	struct stat st = { 0 };
	fstat(fd, &st);
	AUTO_BUFFER struct buffer scratch = { 0 };
	for (struct skippable_frame frame; (frame = frame_at(archive, archive->blocks_at)).magic;) {
		uint64_t at = archive->blocks_at, end = at + sizeof(frame) + frame.size;
		if (end > (uint64_t)st.st_size)
			return;
		if (frame.magic == PIECE_MAGIC && archive->members.count)
			vector_last(&archive->members)->end = end;
		else if (!add_member(archive, read_payload(archive, at, frame.size, &scratch), end))
			return;
		archive->blocks_at = end;
	}
}

void archive_deinit(struct archive *archive)
{
	fd_cleanup(&archive->fd);
	vector_free(&archive->members);
	string_set_free(&archive->strings);
	id_map_free(&archive->by_name);
}

const struct archive_member *archive_find(const struct archive *archive, const char *name)
{
	const uint32_t *id =
		id_map_get(&archive->by_name, string_set_find(&archive->strings, name));
	return id ? &archive->members.items[*id - 1] : NULL;
}

static bool unpack_pieces(const struct archive *archive, const struct archive_member *member,
			  uint8_t *out)
{
	AUTO_BUFFER struct buffer scratch = { 0 };
	uint64_t done = 0;
	for (uint64_t at = member->start; at < member->end;) {
		struct skippable_frame frame = frame_at(archive, at);
		struct reader r = read_payload(archive, at, frame.size, &scratch);
		size_t size = ZSTD_findFrameCompressedSize(r.pos, r.left);
		if (!ZSTD_isError(size))
			size = ZSTD_decompress(out + done, member->size - done, r.pos, size);
		if (ZSTD_isError(size))
			return false;
		done += size;
		at += sizeof(frame) + frame.size;
	}
	return done == member->size;
}

static struct error *damaged(const struct archive *archive, const struct archive_member *member)
{
	return error_create(EBADMSG, "copy the archive again", "%s is damaged in its %s",
			    archive->name, member->name);
}

struct error *archive_unpack(struct archive *archive, const struct archive_member *member,
			     struct span *ret)
{
	if (member->size / MAX_COMPRESSION_RATIO > member->end - member->start)
		return damaged(archive, member);
	AUTO_FREE uint8_t *bytes =
		member->size < archive->memory_left ? malloc(member->size + 1) : NULL;
	if (!bytes)
		return error_create(ENOMEM, "read it on a larger machine",
				    "there is too little memory to unpack the %s from %s",
				    member->name, archive->name);
	if (!unpack_pieces(archive, member, bytes))
		return damaged(archive, member);
	archive->memory_left -= member->size;
	*ret = (struct span){ TAKE(bytes), member->size };
	return NULL;
}

static struct error *put(const struct capture_output *out, const void *bytes, size_t size)
{
	int result = file_write_all(out->fd, bytes, size);
	return result ? error_create(-result, "write elsewhere with -o FILE", "cannot write %s: %m",
				     out->name) :
			NULL;
}

static struct error *put_frame(const struct capture_output *out, uint32_t magic,
			       const struct buffer *payload)
{
	TRY(put(out, &(struct skippable_frame){ magic, payload->size },
		sizeof(struct skippable_frame)));
	return put(out, payload->data, payload->size);
}

struct error *archive_start(const struct capture_output *out)
{
	AUTO_BUFFER struct buffer header = { 0 };
	container_put_header(&header);
	return put(out, header.data, header.size);
}

static struct error *put_pieces(const struct capture_output *out, ZSTD_CCtx *zstd, struct reader r)
{
	AUTO_BUFFER struct buffer payload = { 0 };
	while (r.left) {
		struct span piece = reader_span(&r, MIN(r.left, PIECE_SIZE));
		payload.size = 0;
		container_put_block(&payload, zstd,
				    &(struct buffer){ (char *)piece.data, piece.size });
		while (payload.size < piece.size / MAX_COMPRESSION_RATIO)
			buffer_putc(&payload, '\0');
		TRY(put_frame(out, PIECE_MAGIC, &payload));
	}
	return NULL;
}

struct error *archive_add(const struct capture_output *out, const struct archive_member *member,
			  const void *bytes)
{
	AUTO_BUFFER struct buffer payload = { 0 };
	buffer_put(&payload, &member->modified_ns, sizeof(member->modified_ns));
	buffer_put(&payload, &member->size, sizeof(member->size));
	// No file that could have been opened has a longer name.
	buffer_printf(&payload, "%.8192s%c%.16384s%c", member->name, 0, member->omission ?: "", 0);
	TRY(put_frame(out, MEMBER_MAGIC, &payload));
	ZSTD_CCtx *zstd = must_allocate(ZSTD_createCCtx());
	struct error *err = put_pieces(out, zstd, reader_of(bytes, member->size));
	ZSTD_freeCCtx(zstd);
	return err;
}

struct error *archive_end(const struct capture_output *out, const struct capture *capture)
{
	AUTO(archive_deinit) struct archive from;
	archive_init(&from, fcntl(capture_descriptor(capture), F_DUPFD_CLOEXEC, 0), capture->name);
	char chunk[KIB(64)];
	for (uint64_t at = from.blocks_at;;) {
		ssize_t got = pread(from.fd, chunk, sizeof(chunk), at);
		if (got <= 0)
			return got ? error_create(errno, NULL, "cannot read %s: %m", from.name) :
				     NULL;
		TRY(put(out, chunk, got));
		at += got;
	}
}
