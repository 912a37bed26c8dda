// Recognises a file that holds CPython, and finds the layout of its version.
#pragma once

#include "image/image.h"
#include "runtime/python/layout.h"

// How a code object's table of lines is encoded.
enum line_format {
	LINES_LNOTAB, // up to 3.9
	LINES_RANGES, // 3.10
	LINES_LOCATIONS, // from 3.11 on
};

// Offsets in a function, for the versions whose code objects lack their qualified names.
struct python_function_layout {
	uint8_t code, globals, closure, qualified_name;
};

struct python_build {
	struct python_request request; // with the file's own addresses
	enum line_format line_format;
	struct python_function_layout function;
};

// Returns false if the file does not hold CPython. If its version is not supported, `ret_refusal`
// gets a text that says so, which the caller frees.
bool python_recognise(const struct image *image, struct python_build *ret, char **ret_refusal);
// Its second half, for a version as in PY_VERSION_HEX and the initial bytes of _PyRuntime. Returns
// the refusal, or NULL.
char *python_find_layout(uint64_t version, struct span runtime, struct python_build *build);
