// The data that is embedded in the page, as page/capture.js reads it. Private to this folder.
//
// It has only what the selected samples use, so whoever gets the page cannot see what a filter left
// out. The profile's ids are therefore renumbered.
#pragma once

#include "base/json.h"
#include "profile/diff/diff.h"
#include "view/annotate/place_resolver.h"
#include "view/facts/origin.h"

// The items of one of the profile's tables that the page has, numbered in their order.
struct subset {
	uint32_t *number; // by the profile's id; 0 for item 0, and for those left out
	VECTOR(uint32_t) ids; // the reverse
};

struct payload {
	// These three are as in page.h.
	struct place_resolver *resolver;
	const struct diff *diff;
	bool leaves_out_source;

	const struct profile *profile;
	struct subset stacks, places, functions;
	uint32_t *thread_of_task;
	VECTOR(uint32_t) threads; // for each, the task with its latest name
	struct string_set files;
};

void payload_put(struct buffer *out, struct place_resolver *resolver, const struct diff *diff,
		 bool leaves_out_source);

// The number of a source file, however its path is spelled. 0 for NULL.
uint32_t payload_file(struct payload *payload, const char *path);

// As json_text(), with the text escaped for display first.
void payload_put_text(struct json *json, const char *key, const char *text);

// The first four members are as in a profile; see profile_where().
struct payload_function {
	const char *name, *qualifier, *where, *language;
	enum origin origin;
	bool is_script;
};

// Adds an item to an open array.
void payload_put_function(struct json *json, const struct payload_function *function);
// Each of these adds a member to an open object.
void payload_put_listings(struct json *json, struct payload *payload);
void payload_put_difference(struct json *json, const struct payload *payload);

// columns.c
void payload_put_columns(struct buffer *out, struct payload *payload);
