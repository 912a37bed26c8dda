// The files that an archive needs for every listing of its capture.
#pragma once

#include "view/annotate/place_resolver.h"

enum pack_kind {
	PACK_BINARY,
	PACK_DEBUG,
	PACK_SOURCE,
	PACK_KINDS,
};

// It borrows from the artifacts.
struct pack_file {
	enum pack_kind kind;
	char *name; // of its member; owned
	const char *path; // of a debug file, that of its binary
	struct span bytes;
	uint64_t modified_ns;
	bool is_packed;
	const struct error *problem; // why it is not packed, or why it may not match
};

struct pack {
	struct pack_file *items; // a VECTOR
	size_t count, capacity;
};

struct pack pack_gather(struct place_resolver *resolver, bool with_sources);
void pack_free(struct pack *pack);

// Writes the whole archive.
MUST_USE struct error *pack_write(const struct pack *pack, const struct artifacts *artifacts,
				  const struct capture *capture, const struct capture_output *out);
