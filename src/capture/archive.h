// An archive is a capture with named files between its header and its first block. The files are in
// skippable zstd frames, so any reader of captures reads an archive. Use it from one thread.
//
// A name is only a key: no member is ever written to the file system.
#pragma once

#include "base/string_set.h"
#include "capture/output.h"
#include "capture/reader.h"

struct archive_member {
	const char *name;
	const char *omission; // why the file was left out; NULL if it was packed
	uint64_t modified_ns;
	uint64_t size;
	uint64_t start, end; // filled in by the reader: where its pieces are
};

struct archive {
	int fd; // owned
	const char *name; // borrowed; for messages
	VECTOR(struct archive_member) members; // none in a plain capture
	struct string_set strings;
	struct id_map by_name; // from a name's id in `strings` to the member's index + 1
	uint64_t blocks_at; // where the capture's own blocks start
	uint64_t memory_left; // the limit on the members that are still to be unpacked
};

// Reads the list of members from the regular file `fd`, which it takes. Damage ends the list.
void archive_init(struct archive *archive, int fd, const char *name);
void archive_deinit(struct archive *archive);

// NULL if there is none.
const struct archive_member *archive_find(const struct archive *archive, const char *name);
// The caller frees the bytes.
MUST_USE struct error *archive_unpack(struct archive *archive, const struct archive_member *member,
				      struct span *ret);

// To write one: start it, add each member with its `size` bytes, and end it with the capture, whose
// file must be a regular one. Members that the capture has already are not copied.
MUST_USE struct error *archive_start(const struct capture_output *out);
MUST_USE struct error *archive_add(const struct capture_output *out,
				   const struct archive_member *member, const void *bytes);
MUST_USE struct error *archive_end(const struct capture_output *out, const struct capture *capture);
