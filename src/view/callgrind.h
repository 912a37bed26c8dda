// The callgrind format, which KCachegrind and callgrind_annotate read.
#pragma once

#include "profile/profile.h"
#include "view/output.h"

// For samples, system calls or exact calls. The last must have been loaded `per_instruction`.
void callgrind_write(struct output *out, const struct profile *profile);
