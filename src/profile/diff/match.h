// Which code of two profiles is the same code, although it may have been rebuilt, moved or renamed.
//
// Functions match by name within matched images. Images match by build id, else by name without a
// library's version, else by the functions that they share. Nameless code matches by address only
// within one build; otherwise all of an image's nameless code is one function. A script's functions
// match by name within matched files, wherever their lines are.
#pragma once

#include "profile/diff/match_names.h"

struct match_image {
	const char *names[SIDES]; // NULL on a side that lacks it
	struct build_id build_id;
	bool is_one_build; // so an address means the same on both sides
	uint32_t nameless; // the function for its nameless code, if that cannot be matched; or 0
};

struct match_function {
	uint32_t image;
	const char *name;
	const char *file; // without its folder; NULL unless others have the same name
	const char *language, *short_file; // as in the second profile, or else in the first
};

// As in a profile, item 0 of each table is none, and function 1 is PROFILE_TRUNCATED. It borrows
// some strings from the profiles.
struct match {
	VECTOR(struct match_image) images;
	VECTOR(struct match_function) functions;
	uint32_t *image_of[SIDES], *function_of[SIDES]; // by the ids in that side's profile
	struct string_set strings;
};

struct match match_profiles(const struct profile *const profiles[SIDES],
			    match_stem_finder *stem_length);
void match_free(struct match *match);

// The image's name in the second profile, or else in the first.
static inline const char *match_image_name(const struct match *match, uint32_t image)
{
	const char *const *names = match->images.items[image].names;
	return names[AFTER] ?: names[BEFORE] ?: "";
}

// As profile_where().
static inline const char *match_where(const struct match *match, uint32_t function)
{
	const struct match_function *matched = &match->functions.items[function];
	return matched->short_file ?: match_image_name(match, matched->image);
}
