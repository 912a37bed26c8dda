// The options that say where to look for binaries and sources.
#pragma once

#include "cli/options/reading.h"
#include "view/annotate/artifacts.h"

// Start it zeroed. It is the input of artifacts_argp.
struct artifacts_options {
	struct artifact_search search;
	struct string_set paths;
	bool reads_stdin;
};

extern const struct argp artifacts_argp;

void artifacts_options_deinit(struct artifacts_options *options);

// `path` with a leading ~ expanded, which shells leave alone after = or a comma.
const char *artifacts_options_path(struct artifacts_options *options, const char *path);

// Notes which of the captures are archives, and loads them. A pipe is first copied to a nameless
// file, so that after artifacts_rewind() the request can be read again.
MUST_USE struct error *artifacts_load(struct artifacts_options *options,
				      struct profile_request *request, struct profile **ret);
void artifacts_rewind(const struct artifacts_options *options);
