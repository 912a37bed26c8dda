// What all the threads of a Firefox profile share: categories, libraries, strings, functions and
// stacks. A frame of the lanes has the same index as a function, as a frame and as the string of
// its name.
#pragma once

#include "view/export/lanes.h"
#include "view/text/output.h"

enum firefox_category {
	FIREFOX_OTHER,
	FIREFOX_PROGRAM,
	FIREFOX_LIBRARY,
	FIREFOX_GENERATED,
	FIREFOX_KERNEL,
	FIREFOX_WAITING,
};

// Each appends members to an object that has some already: the first to `meta`, and the second to
// the profile.
void firefox_put_categories(struct output *out);
void firefox_put_tables(struct output *out, const struct lanes *lanes);
