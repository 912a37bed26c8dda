// What differs for the source of a script: it has no binary to vouch for it or to date it, and
// Java records only a path relative to its source root. Private to this folder.
#pragma once

#include "profile/languages.h"
#include "view/annotate/artifacts.h"

// NULL unless the image is a script's.
const struct language *script_language(const struct artifacts *artifacts, uint32_t image);

// As artifacts_search(), but also in the current folder and in source roots such as src.
MUST_USE struct error *script_search(struct artifacts *artifacts, struct source_artifact *source,
				     struct error *missing, candidate_check *check);

// The line on which a function's definition names it: its recorded line, or one close to that. It
// is 0 if there is none.
uint32_t script_definition_line(const struct source_text *text,
				const struct profile_function *function);

// How a text fits the recorded functions of a script. Those that have no name in the source, such
// as <module> and lambdas, do not count.
struct script_fit {
	size_t found; // are defined where they were recorded
	const struct profile_function *moved; // one that is not, if that makes the text stale
};

struct script_fit script_fit_of(const struct profile *profile, const char *path,
				const struct source_text *text);
