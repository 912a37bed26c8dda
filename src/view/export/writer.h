// The functions that write each export format. The table in format.c says how the profile must be
// loaded for each.
#pragma once

#include "profile/exact/branch_walk.h"
#include "view/text/output.h"

// Every writer appends to `notes` what the user should know about the result, and writes nothing
// if the input does not suit its format.
typedef struct error *profile_writer(struct output *out, const struct profile *profile,
				     struct buffer *notes);
typedef struct error *branch_writer(struct output *out, struct branch_walk *walk,
				    struct buffer *notes);
// This kind reads the captures of `request` again, after `profile` was loaded from them.
typedef struct error *replay_writer(struct output *out, const struct profile *profile,
				    const struct profile_request *request, struct buffer *notes);

MUST_USE profile_writer callgrind_write, firefox_write, folded_write, perf_script_write;
MUST_USE profile_writer perfetto_write, pprof_write, speedscope_write, sqlite_write;
MUST_USE profile_writer svg_write, sysprof_write;
MUST_USE branch_writer bolt_write, brstack_write;
MUST_USE replay_writer perfetto_write_calls;
