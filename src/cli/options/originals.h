// The options that say where to look for binaries and sources.
#pragma once

#include "cli/options/reading.h"
#include "view/annotate/originals.h"

// Start it zeroed. It is the input of originals_argp.
struct originals_options {
	struct search search;
	struct string_set paths;
	bool reads_stdin;
};

extern const struct argp originals_argp;

void originals_options_deinit(struct originals_options *options);

// `path` with a leading ~ expanded, which shells leave alone after = or a comma.
const char *originals_options_path(struct originals_options *options, const char *path);

// Notes which of the captures are archives, and loads them. A pipe is first copied to a nameless
// file, so that after originals_rewind() the request can be read again.
MUST_USE struct error *originals_load(struct originals_options *options,
				      struct profile_request *request, struct profile **ret);
void originals_rewind(const struct originals_options *options);
