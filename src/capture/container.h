// The outer layer of a capture: a header, then blocks, each a checksummed zstd frame. It knows
// nothing of what the blocks hold. Private to capture/.
#pragma once

#include <pthread.h>
#include <zstd.h>

#include "base/buffer.h"
#include "base/error.h"
#include "base/reader.h"

#define CONTAINER_VERSION 1
#define CONTAINER_HEADER_SIZE 20
// A block ends once it has this size.
#define CONTAINER_FULL_BLOCK MIB(1)
// No block is larger once decompressed, which bounds what a hostile file can make sonde allocate.
#define CONTAINER_MAX_BLOCK MIB(16)

void container_put_header(struct buffer *out);
void container_put_block(struct buffer *out, ZSTD_CCtx *zstd, const struct buffer *block);
// Appends at least `size` bytes that a reader skips.
void container_put_padding(struct buffer *out, uint64_t size);

struct container_input {
	int fd; // borrowed
	const char *name; // borrowed
	ZSTD_DCtx *zstd;
	struct buffer pending; // read from the file; the first `used` bytes are consumed
	size_t used;
	uint64_t offset; // in the file, of the first byte that is not consumed
	uint64_t block_offset; // of the block that was last handed out
	struct buffer block, spare; // the block being read, and the last one during a read-ahead

	// While this is set, a thread is reading the next block, and owns all the members above
	// except `spare` and `block_offset`.
	bool is_reading_ahead;
	pthread_t thread;
	struct span next;
	uint64_t next_offset;
	struct error *next_failure;
};

// Reads and checks the header. Call container_input_deinit() even if it fails. A perf recording
// gives EMEDIUMTYPE.
MUST_USE struct error *container_input_init(struct container_input *in, int fd, const char *name,
					    uint32_t *ret_version);
void container_input_deinit(struct container_input *in);

// The next block, valid until the next call. At the end of the file its `data` is NULL. A block
// that is cut short gives ENODATA, and a damaged one EBADMSG.
MUST_USE struct error *container_next_block(struct container_input *in, struct span *ret);
