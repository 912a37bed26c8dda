// A capture has places only for the addresses that it saw. This adds places for other addresses to
// a profile, from their binaries, along with the inlined functions that they need. Use it from one
// thread.
#pragma once

#include "profile/functions.h"
#include "view/annotate/artifacts.h"

// Start it zeroed but for the first member, which it borrows.
struct place_resolver {
	struct artifacts *artifacts;
	struct key_map places; // by real function and address
	struct function_index functions;
};

void place_resolver_deinit(struct place_resolver *resolver);

// The innermost place at `address`, which is in the real function `function`. Its binary must have
// been found. The profile's tables may move.
uint32_t place_resolver_at(struct place_resolver *resolver, uint32_t function, uint64_t address);

// A capture of branches counts a run's instructions at its start. This gives each instruction its
// own count, if the binary is available to decode the run.
void place_resolver_spread_runs(struct place_resolver *resolver);
