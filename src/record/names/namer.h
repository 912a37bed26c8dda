// Names (symbolizes) frames on a thread of its own while the target still runs, so that loading
// symbols never delays events. The frames of a binary whose debug files are being downloaded are
// deferred, and delay no others. Call it from the recording thread.
#pragma once

#include "record/tasks/binary.h"

// The environment variable that says for how many seconds to wait for downloads.
#define DOWNLOAD_WAIT_VARIABLE "SONDE_DOWNLOAD_WAIT"

struct namer;

// Names go to the capture that `notes` writes to.
struct namer *namer_create(struct notes *notes);
// First names every frame that is still queued. It waits for no download.
void namer_destroy(struct namer *namer);

// Queues a frame, whose id is above all earlier ones. `binary` has its id, and outlives the namer.
void namer_add(struct namer *namer, uint32_t frame, const struct binary *binary, uint64_t address);
// Hands the queue to the thread. That costs a wake-up, so let frames gather in between.
void namer_submit(struct namer *namer);
// Submits, then waits for up to `timeout_ns`. Returns whether every frame is named.
bool namer_wait(struct namer *namer, uint64_t timeout_ns);

// The id of the last frame that was queued, or 0.
uint32_t namer_last_frame(const struct namer *namer);
// Whether `frame` and all before it are named.
bool namer_has_named(const struct namer *namer, uint32_t frame);
// An upper bound on the number of frames that have yet to be named.
uint32_t namer_max_unnamed(const struct namer *namer);
// For how long the oldest deferred frame has waited for its download; 0 if there is none.
uint64_t namer_download_wait_ns(const struct namer *namer);
// Stops waiting for downloads, for the frames queued so far and for later frames of their binaries.
// A note lists those binaries.
void namer_skip_downloads(struct namer *namer);
