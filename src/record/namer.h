// Names frames on a thread of its own while the target still runs, so that loading symbols never
// holds up the events. Call it from the recording thread.
#pragma once

#include "record/binary.h"

struct namer;

// Names go to the capture that `notes` writes to.
struct namer *namer_create(struct notes *notes);
// First names every frame that is still queued.
void namer_destroy(struct namer *namer);

// Queues a frame. `binary` has its id, and outlives the namer.
void namer_add(struct namer *namer, uint32_t frame, const struct binary *binary, uint64_t address);
// Hands the queue to the thread. That costs a wake-up, so let frames gather in between.
void namer_submit(struct namer *namer);
// Names the queue on the calling thread instead. Do not mix it with submitting frames.
void namer_name_now(struct namer *namer);
// Submits, then waits for up to `timeout_ns`. Returns whether every frame is named.
bool namer_wait(struct namer *namer, uint64_t timeout_ns);
