// Fallible functions return NULL, or an error that the caller then owns. Only commands print one.
#pragma once

#include <errno.h>

#include "base/alloc.h"

struct error {
	int code; // errno value, for callers that can fall back
	char *cause; // owned: what we tried, on what, and what happened
	const char *remedy; // static: what the user can do; NULL rather than a guess
};

// How to raise the resource limit that the errno value `code` stands for; NULL if it stands for
// none.
const char *limit_remedy(int code);

// In `format`, %m stands for the text of `code`. If that code means that sonde has hit a resource
// limit, advice to raise the limit replaces `remedy`.
ALLOCATES PRINTF(3) struct error *error_create(int code, const char *remedy, const char *format,
					       ...);
// "cannot write PATH: REASON", with no remedy of its own.
ALLOCATES struct error *error_cannot_write(int code, const char *path);
// Accepts NULL, like every destroy function.
void error_destroy(struct error *err);
DEFINE_CLEANUP(error)

// Gives `err` this remedy unless it has one, and returns it. Accepts NULL.
struct error *error_advise(struct error *err, const char *remedy);

// The cause and the remedy as one line, which the caller frees.
char *error_text(const struct error *err);

// Returns from the calling function if `call` fails.
#define TRY(call)                               \
	do {                                    \
		struct error *failed_ = (call); \
		if (failed_)                    \
			return failed_;         \
	} while (0)
