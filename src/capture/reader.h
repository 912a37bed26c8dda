// Reads a capture in one pass, from a file or a pipe. Use it from one thread at a time.
//
// Definitions gather in the tables of `struct capture`, where an id is an index. Samples are not
// kept: the caller pulls them one by one, so memory follows distinct stacks. Names may come after
// the samples that need them, so look at a frame's places only once capture_next() has ended.
//
// The reader checks every id, so callers may index the tables with any id that it hands out. A
// stack's parent and a place's outer place always have smaller ids.
#pragma once

#include "capture/tables.h"

// Opens `path`, or standard input for "-", and reads as far as the meta record.
MUST_USE struct error *capture_open(const char *path, struct capture **ret);
// Frees the tables and all their strings.
void capture_destroy(struct capture *capture);
DEFINE_CLEANUP(capture)

// The next record that happens at a time (see capture_absorb()). False at the end.
bool capture_next(struct capture *capture, struct capture_record *ret);
// The same, passing over mappings. By the first such record, a trace has said that it is one.
bool capture_next_event(struct capture *capture, struct capture_record *ret);
