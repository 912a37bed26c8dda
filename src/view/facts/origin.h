// What kind of code a function is, by which flame graphs and timelines colour it.
#pragma once

#include "profile/languages.h"
#include "profile/waits.h"

enum origin {
	ORIGIN_PROGRAM,
	ORIGIN_LIBRARY,
	ORIGIN_GENERATED,
	ORIGIN_KERNEL,
	ORIGIN_RUNTIME, // an interpreter or a virtual machine, with its collector and compiler
	ORIGIN_LANGUAGE, // plus an enum language_id
	ORIGIN_NONE = ORIGIN_LANGUAGE + LANGUAGE_OTHER + 1,
};

// A capture does not mark which files are libraries, so this goes by the file's name.
static inline bool names_library(const char *path)
{
	return ends_with(path, ".so") || strstr(base_name(path), ".so.");
}

static inline enum origin origin_of_image(const struct profile_image *image)
{
	if (image->kind == CAPTURE_IMAGE_KERNEL)
		return ORIGIN_KERNEL;
	if (!*image->name || string_equal(image->name, "[unknown]") ||
	    string_equal(image->name, WAITS_PSEUDO_IMAGE))
		return ORIGIN_NONE;
	if (names_library(image->name) || string_equal(image->name, "[vdso]"))
		return ORIGIN_LIBRARY;
	return image->kind == CAPTURE_IMAGE_ANONYMOUS ? ORIGIN_GENERATED : ORIGIN_PROGRAM;
}

static inline bool is_runtime_marker(const struct profile_function *function)
{
	return function->language && (string_equal(function->name, "[garbage collector]") ||
				      string_equal(function->name, "[compiler]"));
}

static inline enum origin origin_of(const struct profile *profile,
				    const struct profile_function *function)
{
	if (function->is_runtime || is_runtime_marker(function))
		return ORIGIN_RUNTIME;
	if (function->language)
		return ORIGIN_LANGUAGE + language_find(function->language)->id;
	return origin_of_image(&profile->images.items[function->image]);
}
