// A source is what a profile is read from: a capture file, a daemon's session, or a recording that
// is going on. It gives captures to the loader, which selects, sums and merges them.
//
// A source is a small value that owns nothing. To add a kind, write its operations.
#pragma once

#include "profile/profile.h"

struct loader;
struct profile_request;

struct source {
	const struct source_ops *ops;
	const char *name; // the path of a file or of a session's folder; "-" is standard input
	struct labels labels; // of all its captures
	void *context; // for its operations
};

struct sources {
	struct source *items; // a VECTOR
	size_t count, capacity;
};

struct source_ops {
	// Passes each capture to one of the loader's functions below.
	struct error *(*load)(const struct source *source, const struct profile_request *request,
			      struct loader *loader);
	// For a source whose captures need not all have the same events; NULL for the others. It
	// returns the full name of the event to read, which the caller frees, or NULL if it has
	// none.
	char *(*choose_event)(const struct source *source, const struct profile_request *request);
};

struct source source_of_file(const char *path);
struct source source_of_session(const char *folder);
// Whichever of those two the path is.
struct source source_of_path(const char *path);

// Reads a capture that has just been opened.
MUST_USE struct error *loader_add_capture(struct loader *loader, struct capture *capture);

// The same for one that may lack the event that is being read. It is then left out, with a note.
MUST_USE struct error *loader_add_slice(struct loader *loader, struct capture *capture);

// Reads a capture that is already in memory: its tables, whose totals are those of `samples`.
MUST_USE struct error *loader_add_samples(struct loader *loader, struct capture *tables,
					  const struct capture_sample *samples, size_t count);

// Takes over the reason why a capture cannot be read, for the profile to report as damage.
void loader_add_damage(struct loader *loader, struct error *err);
