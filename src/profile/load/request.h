// What to load into a profile.
#pragma once

#include "base/buffer.h"
#include "profile/filter.h"
#include "profile/load/source.h"

// The readable form of a name, which the caller frees, or NULL if it has no other form.
typedef char *profile_demangler(const char *name);

typedef void profile_call_namer(struct buffer *out, uint32_t abi, uint32_t number);

// Which frames the stacks keep where they have script frames.
enum shown_frames {
	FRAMES_FOLDED, // all but the runtime's own; see capture/folding.h
	FRAMES_ALL,
	// For tools that know only machine code: all but the frames of interpreted scripts. A
	// method that a JIT compiler may have compiled stays, since no native frame stands for its
	// code.
	FRAMES_MACHINE,
};

struct profile_request {
	struct sources sources; // at least one
	const char *event; // which one to read; NULL for the first, of a session's newest slice
	struct filter filter;
	bool keep_cpus; // keep the samples of different CPUs in different entries
	bool keep_wakers; // keep the waits that different wakers ended in different entries
	// Select only waits, and after the filter put each under its waker. It implies
	// `keep_wakers`.
	bool show_wakers;
	// Give each sample only the root of its stack. That is enough for the facts, and much
	// quicker where there are millions of stacks.
	bool only_roots;
	enum shown_frames frames;
	bool keep_mappings;
	bool keep_timeline; // memory then grows with the number of samples
	bool weigh_by_time; // for traces: a call weighs its duration, rather than 1
	// For exact counts: entries are single addresses, with what is inlined there, rather than
	// real functions.
	bool per_instruction;
	bool keep_contexts; // even so, the entries of `sonde calls` stay its calling contexts
	bool prefers_branches; // of samples with branch stacks, read the branches instead
	profile_demangler *demangle;
	profile_call_namer *put_call_name;
};
