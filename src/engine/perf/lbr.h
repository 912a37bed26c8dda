// The lbr engine: traces user space's branches with the CPU's last branch record (LBR), a small
// ring of recent branches. It takes a snapshot about each time the ring fills, or at a longer
// period. It is never lossless: each gap is marked, and a note gives the share that was kept. Use
// it from the recording thread.
#pragma once

#include "record/engine.h"
#include "record/recorder.h"

struct lbr_setup {
	struct recorder *recorder; // both are borrowed
	const struct scope *scope;
	uint64_t sample_period; // if not 0: keep one snapshot for so many branches, and join none
};

// If it fails, the capture may hold notes, but nothing else.
MUST_USE struct error *lbr_create(struct lbr_setup setup, struct engine **ret);
