// Appends records to a capture. Any thread may call it.
//
// Records gather in memory until a flush. Once a write fails, the writer drops what follows and
// keeps the error for capture_writer_flush(); the file stays readable up to its last whole block.
#pragma once

#include "base/error.h"
#include "capture/records.h"

struct capture_writer;

// Borrows `fd` and `name`, which is for messages, until it is destroyed.
struct capture_writer *capture_writer_create(int fd, const char *name);
// Drops records that were not flushed.
void capture_writer_destroy(struct capture_writer *writer);
DEFINE_CLEANUP(capture_writer)

// Returns the record's id. Strings are copied.
uint32_t capture_write(struct capture_writer *writer, const struct capture_record *record);

// Shorthand: CAPTURE_WRITE(writer, CAPTURE_NOTE, .note = { "text" })
#define CAPTURE_WRITE(writer, record_kind, ...) \
	capture_write(writer, &(struct capture_record){ .kind = (record_kind), __VA_ARGS__ })

// Writes out what has gathered. After a failure, every call returns that failure.
MUST_USE struct error *capture_writer_flush(struct capture_writer *writer);

// Bytes in the file so far.
uint64_t capture_writer_size(struct capture_writer *writer);
