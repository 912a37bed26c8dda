// What exact counts add to a profile's selection and to its rows. Private to profile/.
#pragma once

#include "profile/sum/rows.h"

// Keeps the counts whose code is in a marked image, at a marked place. NULL allows all.
void exact_keep(struct profile *profile, const bool *images, const bool *places);

// Corrects rows of code that were summed from stacks. Those of functions and images must still be
// at the index of their item.
void exact_correct_rows(const struct profile *profile, struct rows *rows);

void exact_add_branch_rows(const struct profile *profile, struct rows *rows);
