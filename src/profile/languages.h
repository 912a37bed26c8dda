// What readers know of each language that a runtime gives frames in. A capture may name any other
// language, which gets no special treatment. The table is constant, so any thread may use it.
#pragma once

#include <stdbool.h>

enum language_id {
	LANGUAGE_PYTHON,
	LANGUAGE_JAVA,
	LANGUAGE_JAVASCRIPT,
	LANGUAGE_GO,
	LANGUAGE_OTHER,
};

// Each list is NULL, or ends with NULL.
struct language {
	const char *key; // as in a capture
	enum language_id id;
	// Its frames stand beside the native ones that run them, and never replace machine code.
	bool is_interpreted;
	const char *const *library_names; // how those of the standard library's functions start
	const char *library_folder; // a part of the standard library's paths, or NULL

	const char *const *extensions; // of its source files
	const char *interpreter; // a word in the #! line of a source without an extension, or NULL
	// By how many lines a function's name may precede its recorded line. 0 means that the
	// runtime records the very line of the definition, or of its first decorator.
	unsigned name_distance;
};

// The row for LANGUAGE_OTHER if `key` is unknown or NULL.
const struct language *language_find(const char *key);

// Whether a function is part of the language's standard library. `file` may be NULL.
bool language_is_library(const struct language *language, const char *name, const char *file);

// Whether a script's file is a name such as node:fs or <string>, rather than a path.
bool script_is_built_in(const char *file);
