// What `view` and `export --format html` share: the options of a page, and its making.
#pragma once

#include "cli/options/artifacts.h"

// Start it zeroed.
struct page_options {
	struct artifacts_options artifacts;
	bool leaves_out_source;
};

// Its input is a page_options.
extern const struct option_set page_option_set;

// Loads the request and writes its page, with the difference from `earlier` unless
// that is NULL.
MUST_USE struct error *page_make(struct output *out, struct page_options *options,
				 struct profile_request *request, struct source *earlier);
