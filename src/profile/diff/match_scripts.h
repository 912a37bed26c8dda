// Which script files of two profiles are the same file, although the checkout may be elsewhere.
// Files match by their whole path, or else by the longest end of it that only they have.
#pragma once

#include "profile/diff/side.h"
#include "profile/profile.h"

// Gives each side an array, which the caller frees. It has by function a number that stands for its
// script's file on both sides, or 0 if it is in no such file.
void match_find_scripts(const struct profile *const profiles[SIDES], uint32_t *ret[SIDES]);
