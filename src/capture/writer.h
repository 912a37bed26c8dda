// Appends records to a capture. Any thread may call it.
//
// Records gather in memory until a flush. Once a write fails, the writer drops what follows and
// keeps the error for capture_writer_flush(); the file stays readable up to its last whole block.
#pragma once

#include "base/buffer.h"
#include "capture/output.h"
#include "capture/tables.h"

struct capture_writer;

// From now on, in the whole process, captures are made large enough to be allowed the readable
// forms of their names. `demangle` gives one, for its caller to free, or NULL.
void capture_writer_demangle_with(char *(*demangle)(const char *name));

// Borrows `fd` and `name`, which is for messages, until it is destroyed. With an `fd` of -1 there
// is no file: records get their ids and reach the mirror, but are not encoded.
struct capture_writer *capture_writer_create(int fd, const char *name);
// Drops records that were not flushed.
void capture_writer_destroy(struct capture_writer *writer);
DEFINE_CLEANUP(capture_writer)

// Sees a record that happens at a time, as a reader of the capture would at that point.
typedef void capture_observer(void *context, const struct capture *capture,
			      const struct capture_record *record);

// Call it before the first record. The writer then keeps the tables that a reader would, and
// returns them; they last as long as it does. `observe` must not write.
const struct capture *capture_writer_mirror(struct capture_writer *writer,
					    capture_observer *observe, void *context);

// Where more than one thread writes, look at the mirror only between these two. All writing waits
// meanwhile.
void capture_writer_hold(struct capture_writer *writer);
void capture_writer_release(struct capture_writer *writer);

// Returns the record's id. Strings are copied.
uint32_t capture_write(struct capture_writer *writer, const struct capture_record *record);

// Shorthand: CAPTURE_WRITE(writer, CAPTURE_NOTE, .note = { "text" })
#define CAPTURE_WRITE(writer, record_kind, ...) \
	capture_write(writer, &(struct capture_record){ .kind = (record_kind), __VA_ARGS__ })

// Writes out what has gathered. After a failure, every call returns that failure.
MUST_USE struct error *capture_writer_flush(struct capture_writer *writer);

// A capture up to some moment. It is cheap to take, and any thread may then copy it while the
// writer goes on.
struct capture_cut {
	int fd; // the writer's, which must be a regular file
	uint64_t size;
	struct buffer ending; // empty if the capture had ended
	int failure; // errno value
};

struct capture_cut capture_writer_cut(struct capture_writer *writer, uint64_t duration_ns);
// Frees the cut.
MUST_USE struct error *capture_cut_copy(struct capture_cut cut,
					const struct capture_output *output);

// Bytes in the file so far.
uint64_t capture_writer_size(struct capture_writer *writer);
// About how much memory it would take to read all that has been written, with a timeline.
uint64_t capture_writer_footprint(struct capture_writer *writer);
