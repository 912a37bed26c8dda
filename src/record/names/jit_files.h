// Finds the files in which one process names its generated code, and relates its clocks to sonde's.
// Anyone can write to /tmp and pids are reused, so a file must be regular, belong to the process's
// user or to root, and be no older than the process. Use it from one thread.
#pragma once

#include "image/jitdump.h"
#include "image/perf_map.h"
#include "target/procfs/proc.h"

struct jit_files {
	pid_t pid, inner_pid;
	uid_t owner;
	uint64_t born_ns; // on sonde's monotonic clock
	int tmp_fd; // the process's own /tmp, held so that it outlasts the process
	uint64_t no_map_ns; // when there was last no perf map

	struct jitdump_clock first_clock; // when the jitdump file was opened
};

// Call it while the process lives. `born_ns` is 0 if it is unknown.
void jit_files_init(struct jit_files *files, pid_t pid, uint64_t born_ns);
// Files that were opened stay usable, but no map can be opened afterwards.
void jit_files_deinit(struct jit_files *files);

// Each returns NULL if there is no such file to be trusted.
struct perf_map *jit_files_open_map(struct jit_files *files);
// For a mapping of jit-PID.dump. The result borrows `files`.
struct jitdump *jit_files_open_dump(struct jit_files *files, const struct target_mapping *mapping);
