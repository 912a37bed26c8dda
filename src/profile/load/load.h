// Reads sources into a profile, each capture in one pass. Memory follows distinct stacks, not
// samples.
#pragma once

#include "base/buffer.h"
#include "profile/filter.h"
#include "profile/load/source.h"

// The readable form of a name, which the caller frees, or NULL if it has no other form.
typedef char *profile_demangler(const char *name);

typedef void profile_call_namer(struct buffer *out, uint32_t abi, uint32_t number);

struct profile_request {
	struct words paths; // TEMP
	struct sources sources; // at least one
	const char *event; // which one to read; NULL for the first, of a session's newest slice
	struct filter filter;
	bool keep_cpus; // keep the samples of different CPUs in different entries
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

// Fails if the captures have different measures, or if the filter leaves no sample. A capture that
// stops early is no error, and is reported in the profile's facts.
MUST_USE struct error *profile_load(const struct profile_request *request, struct profile **ret);

// Gives an empty profile the names of a capture that has been read to its end. Returns the
// innermost place of each of its frames, which the caller frees.
uint32_t *profile_add_names(struct profile *profile, const struct capture *capture,
			    profile_demangler *demangle);
