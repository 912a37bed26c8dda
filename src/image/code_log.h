// What a JIT compiler has said about its code, in order of time. A later entry replaces the part of
// an earlier one that it overlaps, and the log remembers both. Times are on sonde's monotonic
// clock. A zeroed log is empty. Use it from one thread.
#pragma once

#include "base/string_set.h"

struct code_entry {
	uint64_t start, size;
	const char *name; // the log has its own copy; NULL says that the range holds nothing now
	// The entry came after `absent_ns`, and by `written_ns`. They are equal if its time is
	// known.
	uint64_t absent_ns, written_ns;
	uint32_t serial; // set by the log: unique, and never 0
	union {
		struct { // in a perf map
			uint64_t modified_ns; // the file's time when the line was read
			uint64_t read_ns; // when that read began
		};
		struct { // in a jitdump file; both are file offsets, or 0
			uint64_t code_at, lines_at;
		};
	};
};

struct code_log {
	// If set, it is called before the log forgets anything. It may search the log.
	void (*before_trim)(void *context);
	void *context;
	size_t max_bytes; // or 0 for the usual limit

	VECTOR(struct code_entry) entries;
	VECTOR(struct code_layer) layers;
	void *pieces; // a tsearch() tree of disjoint ranges, each with its latest layer
	struct string_set names;
	size_t name_bytes;
	uint32_t last_serial;
};

void code_log_deinit(struct code_log *log);

// `written_ns` must be no less than that of any earlier entry. A range that is empty or wraps
// around is ignored.
void code_log_add(struct code_log *log, struct code_entry entry);
// Adds an entry with no name for all addresses, as for a file that was rewritten. `times` has only
// its times set. It may trim the log.
void code_log_vacate_all(struct code_log *log, struct code_entry times);

// The entries for one address on each side of a time. They last until the log changes.
struct code_span {
	const struct code_entry *before; // the last one that was written by then, or NULL
	const struct code_entry *after; // the one that follows it, or NULL
};

struct code_span code_log_find(const struct code_log *log, uint64_t address, uint64_t time_ns);

// Call it between additions. If the log has reached its memory limit, it forgets the entries that
// were replaced, and if too much is left, all others too.
void code_log_trim(struct code_log *log);
