// Reads a perf map: a file to which a JIT compiler keeps appending the names of its code. Each line
// is "START SIZE NAME", in hex. Lines have no times, so each gets the interval in which it
// appeared. Use it from one thread.
#pragma once

#include "base/clock.h"
#include "image/code_log.h"

// File times come from a clock that is up to this much behind.
#define FILE_TIME_SLACK_NS (20 * NS_PER_MS)

struct perf_map {
	struct code_log log;
	struct code_entry latest; // only the times, of the latest lines
	bool is_unfinished; // the file ends inside a line

	// The rest is private.
	int fd;
	uint64_t (*clock)(clockid_t);
	uint64_t offset; // of the first byte that is not yet parsed
	char tail[64]; // the bytes just before it, by which a rewritten file is noticed
	size_t tail_size;
	bool in_long_line;
	uint64_t absent_ns; // when the end of the file was last reached
	uint64_t unfinished_absent_ns; // the same, before the unfinished line was begun
};

// Takes `fd`. The file had no lines at `absent_ns`, which may be 0. `clock` is clock_ns(), except
// in tests. Nothing is read before the first refresh.
struct perf_map *perf_map_create(int fd, uint64_t absent_ns, uint64_t (*clock)(clockid_t));
void perf_map_destroy(struct perf_map *map);

// Logs the lines added since the last call. If the file was rewritten, an entry with no name first
// covers all addresses. A last line with no newline may still be growing, so it waits unless
// `final`. Malformed lines are skipped.
void perf_map_refresh(struct perf_map *map, bool final);
