// The callgrind format, which KCachegrind and callgrind_annotate read.
#pragma once

#include "view/export/format.h"

// For samples, system calls or exact calls. Exact calls must have been loaded `per_instruction`.
MUST_USE profile_writer callgrind_write;
