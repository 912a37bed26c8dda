// gmon.out, which gprof reads beside one ELF file: a histogram of that file's addresses, and the
// calls between them.
#pragma once

#include "view/export/format.h"

// For samples or exact counts. The latter must have been loaded `per_instruction`.
MUST_USE profile_writer gmon_write;
