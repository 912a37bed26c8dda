// Reads a capture in one pass, from a file or a pipe. Use it from one thread at a time.
//
// Definitions gather in the tables of `struct capture`, where an id is an index. Samples are not
// kept: the caller pulls them one by one, so memory follows distinct stacks. Names may come after
// the samples that need them, so look at a frame's places only once capture_next() has ended.
//
// The reader checks every id, so callers may index the tables with any id that it hands out. A
// stack's parent and a place's outer place always have smaller ids.
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "capture/records.h"

// Sums over the records read so far.
struct capture_totals {
	uint64_t samples;
	uint64_t by_root[CAPTURE_ROOT_LIMIT]; // samples, by how their stack ends
	uint64_t lost, throttles;
	uint64_t duration_ns; // without an end record, the time of the last sample
};

struct capture {
	char *name; // for messages
	uint32_t version;
	struct capture_meta meta;

	// Item 0 of each is zeroed, and stands for "none".
	VECTOR(struct capture_event) events;
	VECTOR(struct capture_image) images;
	VECTOR(struct capture_task) tasks;
	VECTOR(struct capture_frame) frames;
	VECTOR(struct capture_stack) stacks;
	VECTOR(struct capture_function) functions;
	VECTOR(struct capture_place) places;

	VECTOR(const char *) notes;
	struct capture_totals totals;
	struct capture_end end; // zeroed if there is none
	// Once capture_next() has ended: NULL, or why the capture stops early. All that came
	// before that point is sound.
	struct error *damage;

	struct capture_decoder *decoder;
};

// Opens `path`, or standard input for "-", and reads as far as the meta record.
MUST_USE struct error *capture_open(const char *path, struct capture **ret);
// Frees the tables and all their strings.
void capture_destroy(struct capture *capture);
DEFINE_CLEANUP(capture)

// The next record that happens at a time (a sample, a mapping or a loss). False at the end.
bool capture_next(struct capture *capture, struct capture_record *ret);
