// Decides which code was at an address at the time of some samples, from one process's jitdump
// file, its perf map and the bytes of its code. It gives no answer rather than a doubtful one.
// docs/internals/recorder.md explains the rules. Times are on sonde's monotonic clock. Use it from
// one thread.
#pragma once

#include "image/jitdump.h"
#include "image/perf_map.h"
#include "record/names/code_watch.h"

// The owner fills in the first members of `watch`, and the files when it finds them.
struct jit_evidence {
	struct jitdump *dump; // both are owned, and may be NULL
	struct perf_map *map;
	struct code_watch watch;
	bool has_ended; // the process has, so its files will not grow

	bool map_is_late; // code has been seen to run before its line reached the map
	uint64_t unwatched_ns; // of the latest sample that the watch has no note of
};

void jit_evidence_deinit(struct jit_evidence *evidence);

// Reads what was added to the files.
void jit_evidence_refresh(struct jit_evidence *evidence);

enum jit_key_flag {
	JIT_KEY_FINAL = 1, // later evidence cannot change the answer
	JIT_KEY_EARLY = 2, // the sample's version was first seen later, so other code may have run
	JIT_KEY_NEAR_LINE = 4, // a line for the address appeared at about the time of the sample
};

// Samples at one address can share a frame if they have the same key, since the evidence so far
// does not tell them apart.
struct jit_key {
	uint32_t record, line; // the serials of the entries before the sample, or 0
	uint32_t version; // of its block, counted from 1; or 0
	uint32_t flags;
};

// Takes note of a sample. The files must have been refreshed since `time_ns`.
struct jit_key jit_evidence_add_sample(struct jit_evidence *evidence, uint64_t address,
				       uint64_t time_ns);

// Samples that had the same key.
struct jit_samples {
	uint64_t address;
	uint64_t first_ns, last_ns;
};

// The strings of `ret` last until the next call on `evidence`.
bool jit_evidence_locate(struct jit_evidence *evidence, const struct jit_samples *samples,
			 struct location *ret);

// How many entries for the address were written after `time_ns`, in the file that has most. It
// counts no further than 2.
unsigned jit_evidence_count_entries(const struct jit_evidence *evidence, uint64_t address,
				    uint64_t time_ns);
