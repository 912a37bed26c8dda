// Reads a capture in one pass, from a file or a pipe. Use it from one thread at a time.
//
// Definitions gather in the tables of `struct capture`, where an id is an index. Samples are not
// kept: the caller pulls them one by one, so memory grows only with the distinct stacks. Names may
// come after the samples that need them, so look at a frame's places only once capture_next() has
// ended.
//
// The reader checks every id, so callers may index the tables with any id that it hands out. A
// stack's parent and a place's outer place always have smaller ids. The ids within a branches
// record are left to capture/branches.h.
#pragma once

#include "capture/tables.h"

// Makes a capture of the perf recording in `fd`, of which `start` has been read. The caller owns
// *ret_fd, a regular file.
typedef struct error *capture_converter(int fd, struct span start, const char *name, int *ret_fd);
// Sets the converter for the whole process, after which a perf recording opens like a capture.
void capture_convert_with(capture_converter *convert);

// Whether `path` is a regular file that starts like a capture or a perf recording.
bool capture_is_at(const char *path);

// Opens `path`, or standard input for "-", and reads as far as the meta record.
MUST_USE struct error *capture_open(const char *path, struct capture **ret);
// The same, for a capture that is to be read twice. A pipe is first copied to an unlinked file in
// $TMPDIR.
MUST_USE struct error *capture_open_to_replay(const char *path, struct capture **ret);
// Frees the tables and all their strings.
void capture_destroy(struct capture *capture);
DEFINE_CLEANUP(capture)

// The file that is being read, which for a perf recording is the converted one. It is borrowed.
int capture_descriptor(const struct capture *capture);

// The next record that happens at a time (see capture_absorb()). False at the end.
bool capture_next(struct capture *capture, struct capture_record *ret);
// The same, but it skips mappings. Once it has returned, the capture's measures are known.
bool capture_next_skipping_mappings(struct capture *capture, struct capture_record *ret);

// Ends the capture here, because of a fault within the latest record.
void capture_reject(struct capture *capture);

// Reading also ends at a limit of docs/reference/input-limits.md. Once capture_next() has ended,
// this moves such an error out of `damage` to the caller, or returns NULL.
MUST_USE struct error *capture_take_refusal(struct capture *capture);
// Charges memory that the caller keeps for other records than definitions to the capture's
// budget. Reading ends if that is exceeded.
void capture_charge_memory(struct capture *capture, uint64_t bytes);
// How much memory a reader may use, given the size of the file so far.
uint64_t capture_budget(const struct capture *capture);

// Once capture_next() has ended, starts it again with the tables already full. It then gives
// records of every kind, and ends where it did before, even if the file has grown.
MUST_USE struct error *capture_replay(struct capture *capture);
