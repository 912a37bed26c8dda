// A profile specification: the words after the options of OProfile's report tools, which say what
// samples to show. Each word is TAG:LIST or a bare LIST of binaries. A sample must satisfy every
// tag, by matching any one value of its list. Nothing here touches a file.
#pragma once

#include "base/error.h"
#include "profile/filter.h"

enum specification_tag {
	TAG_BARE, // a program with its libraries, or a library in any program
	TAG_IMAGE,
	TAG_IMAGE_EXCLUDE,
	TAG_LIB_IMAGE,
	TAG_LIB_IMAGE_EXCLUDE,
	TAG_SESSION,
	TAG_SESSION_EXCLUDE,
	TAG_ARCHIVE,
	TAG_EVENT,
	TAG_COUNT,
	TAG_UNIT_MASK,
	TAG_CPU,
	TAG_TGID,
	TAG_TID,
	TAG_LIMIT,
};

struct term {
	struct term_value {
		char *text; // owned
		uint64_t number; // of a tag that takes numbers, unless `is_all`
		bool is_all;
	} * items; // a VECTOR
	size_t count, capacity;
};

// A zeroed specification selects all of the current session.
struct specification {
	struct term terms[TAG_LIMIT];
};

// COMMON { A } { B } gives two specifications, to be compared. Words without braces give one.
struct specifications {
	struct specification items[2];
	size_t count;
};

// Free `ret`, which starts zeroed, even after a failure.
MUST_USE struct error *specifications_parse(const struct words *words, struct specifications *ret);
void specifications_free(struct specifications *specifications);

// Appends the values of a comma list. A comma stays in its value after a backslash, and also before
// a space, as in the name of a C++ function.
void term_add_list(struct term *term, const char *list);
void term_free(struct term *term);

// An empty term allows any number.
bool term_allows(const struct term *term, uint64_t number);
// Whether a value, as it stands or as a glob, is `path` or its last part.
bool term_matches(const struct term *term, const char *path);
