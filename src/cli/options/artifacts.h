// The options that say where to look for binaries and sources.
#pragma once

#include "cli/options/reading.h"
#include "view/annotate/artifacts.h"

// Start it zeroed. It is the input of artifacts_option_set.
struct artifacts_options {
	struct artifact_search search;
	struct string_set paths;
	bool reads_stdin;
};

extern const struct option_set artifacts_option_set;

void artifacts_options_deinit(struct artifacts_options *options);

// The value of --output-dir, with a leading ~ expanded. It exits on bad usage.
const char *artifacts_output_dir(struct artifacts_options *options, const char *path);

// Notes which of the captures are archives, and loads them. A pipe is first copied to a nameless
// file, so that after artifacts_rewind() the request can be read again.
MUST_USE struct error *artifacts_load(struct artifacts_options *options,
				      struct profile_request *request, struct profile **ret);
void artifacts_rewind(const struct artifacts_options *options);
