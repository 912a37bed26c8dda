// Names that a JIT compiler gives its code, in a file that it keeps appending to. Each line is
// "START SIZE NAME", in hex. A later line replaces what it overlaps. Use it from one thread.
#pragma once

#include "image/location.h"

struct perf_map;

// Takes `fd`. Nothing is read before the first refresh.
struct perf_map *perf_map_create(int fd);
void perf_map_destroy(struct perf_map *map);

// Reads the lines added since the last call, or starts afresh if the file was rewritten. A last
// line with no newline may still be growing, so it waits unless `final`. Malformed lines are
// skipped.
void perf_map_refresh(struct perf_map *map, bool final);

// Returns 0 if no line covers `address`. Otherwise it returns a number that is different for each
// line, so that a caller can tell when other code has taken the address. `ret` may be NULL.
uint32_t perf_map_locate(struct perf_map *map, uint64_t address, struct location *ret);
