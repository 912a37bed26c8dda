// Abstract interpretation: runs an abstract CPU along every path from some starting points, merging
// where paths meet, until nothing changes or the budget is spent. Private to this layer; one thread
// at a time.
//
// Nothing in the code says that a call never returns, and what follows such a call may be anything.
// So calls are crossed last, and a call is assumed not to return if a jump reaches the code after
// it with a different frame.
#pragma once

#include "arch/machine.h"
#include "base/map.h"
#include "base/vector.h"

// A point where paths meet or part. Every instruction that leaves the function has one.
struct flow_block {
	uint64_t address;
	struct abstract_cpu machine; // the state just before that address
	// If the first instruction returns, or jumps where we cannot follow: its flow.
	enum flow exit;
	bool queued;
	bool after_call, after_jump; // how it is reached
};

struct flow_trace {
	// Set these, and zero the rest.
	const struct frame_decoder *decoder;
	struct code code;
	uint64_t pc;

	VECTOR(struct flow_block) starts;
	VECTOR(struct flow_block) blocks; // in the order found
	bool reached_pc;
	struct abstract_cpu at_pc;
	size_t steps;
	bool exhausted; // the budget ran out, so the machines may claim too much

	// Private.
	struct id_map block_ids; // by address: the index plus 1
	struct id_map dead_ends; // the addresses to which a call does not return
	VECTOR(uint32_t) queue, queue_after_calls;
	struct id_map gaps; // the addresses, up to pc, that follow a call, jump or return
	bool must_restart;
};

void trace_deinit(struct flow_trace *trace);
void trace_add_start(struct flow_trace *trace, uint64_t address,
		     const struct abstract_cpu *machine);
// Follows all paths as far as their next call. False once there is nothing more to follow.
bool trace_advance(struct flow_trace *trace);
// The lowest address from `from` to `pc` where code begins that no path has reached.
bool trace_find_gap(struct flow_trace *trace, uint64_t from, uint64_t *ret);
