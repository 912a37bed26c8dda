// Reads a session directory, which has OProfile's layout:
//
//	DIR/lock                 the process id of whatever records into it
//	DIR/samples/NAME/*.data  a session: captures, called slices, that follow each other in time
//
// Recording goes to the session `current`. Reading needs no lock. Safe in any thread.
#pragma once

#include "base/error.h"
#include "base/vector.h"

#define SESSION_CURRENT "current"
#define SESSION_SAMPLES "samples"
#define SESSION_LOCK "lock"
#define SESSION_SLICE_SUFFIX ".data"

// Refuses all but letters, digits and -_:,. so that a name cannot lead out of its directory.
MUST_USE struct error *session_check_name(const char *name);

struct slice {
	char *path; // owned
	uint64_t size;
	uint64_t start_ns, end_ns; // by the real-time clock, from its name and its last write
};

struct slices {
	struct slice *items; // a VECTOR
	size_t count, capacity;
};

// Appends a session's slices, oldest first. ENOENT if there is no such session; it may be empty.
MUST_USE struct error *session_slices(const char *dir, const char *name, struct slices *slices);
// The same, given the session's own folder.
MUST_USE struct error *session_slices_in(const char *folder, struct slices *slices);
void slices_free(struct slices *slices);

// The file name for a slice that starts at this time. The caller frees it.
char *slice_name(uint64_t realtime_ns);

struct session_names {
	char **items; // a VECTOR of owned strings
	size_t count, capacity;
};

// The sessions in a directory, in alphabetical order; none if it does not exist.
MUST_USE struct error *session_list(const char *dir, struct session_names *ret);
void session_names_free(struct session_names *names);

// The process that holds the directory's lock: 0 if none does, and -1 if its id is unknown.
pid_t session_recorder(const char *dir);
