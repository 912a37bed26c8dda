// Where a browser's profiles come from: some files, or a recording that is going on. An
// implementation's struct starts with a struct top_source. The browser's thread makes all calls.
#pragma once

#include "profile/load/load.h"
#include "view/annotate/artifacts.h"

struct top_source {
	const struct top_source_ops *ops;
	const struct profile_request *request; // what the user asked for; all three are borrowed
	struct artifact_search *search;
	const char *save_path; // the default in the prompt
};

// Only a recording has more than `load`.
struct top_source_ops {
	struct error *(*load)(struct top_source *source, const struct profile_request *request,
			      struct profile **ret);
	// Takes in what was recorded since the last call. Returns whether more can come.
	bool (*advance)(struct top_source *source);
	// Appends why no more can come, and returns true; or returns false.
	bool (*put_ending)(struct top_source *source, struct buffer *out);
	// Appends the last `most` bytes of what the command has printed.
	void (*put_output)(struct top_source *source, struct buffer *out, size_t most);
	void (*reset)(struct top_source *source);
	// Continues with other events or at another rate; one of the two is NULL. Appends to
	// `shown` the name of the event to show now, if that changes, and to `message` any text for
	// the user.
	struct error *(*reconfigure)(struct top_source *source, const char *events,
				     const char *rate, struct buffer *shown,
				     struct buffer *message);
	// Appends to `message` how to read the file.
	struct error *(*save)(struct top_source *source, const char *path, struct buffer *message);
};
