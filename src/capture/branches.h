// Joins the branches records of a capture, thread by thread. Its memory grows with the threads and
// the largest record, not with the length of the trace. Use it from one thread at a time.
//
//	while (capture_next(capture, &record))
//		if (branch_decoder_feed(&decoder, capture, &record, &batch))
//			for (size_t i = 0; i < batch.count; i++)
//				use(batch.runs[i], batch.runs[i + 1]);
//
// Such a pair is a branch unless the kind of its first run is CAPTURE_BRANCH_NONE, as that of run 0
// is. It goes from the `from` of the first run to the `first` of the second.
#pragma once

#include "base/map.h"
#include "capture/reader.h"

// The memory that a reader charges to capture_charge_memory() for each distinct pair of runs in a
// thread. The writer pads the file on the same assumption.
#define BRANCH_PAIR_BYTES 40

struct branch_batch {
	uint32_t task;
	uint32_t thread; // numbered from 0; it stays the same when the thread is renamed
	// runs[0] is the thread's previous run, or 0 if that is unknown, and `count` new runs
	// follow. All are valid ids. The array lasts until the next call.
	const uint32_t *runs;
	size_t count;
	bool is_break; // the thread had earlier branches, and these do not continue them
	bool is_gap; // branches are missing here, and no earlier batch has said so
	uint64_t skipped; // how many, as far as that is known
};

struct branch_thread {
	uint32_t task, last_run;
	bool in_gap;
};

// A zeroed decoder is ready.
struct branch_decoder {
	struct id_map by_tid; // an index into `threads`, plus one
	VECTOR(struct branch_thread) threads;
	VECTOR(uint32_t) runs;
};

// Takes a record of any kind, and returns whether it gave a batch. A reset record resets the
// decoder. A record with a bad id ends the capture, as damage.
bool branch_decoder_feed(struct branch_decoder *decoder, struct capture *capture,
			 const struct capture_record *record, struct branch_batch *ret);
void branch_decoder_deinit(struct branch_decoder *decoder);

// Where the branch that ends a run was, at run time.
static inline uint64_t branch_source(const struct capture *capture, const struct capture_run *run)
{
	const struct capture_frame *frames = capture->frames.items;
	return run->address + (frames[run->from].address - frames[run->first].address);
}

// What users call each kind: "call", "signal_return".
extern const char *const branch_kind_names[CAPTURE_BRANCH_KINDS];
