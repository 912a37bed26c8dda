// The capture format of Sysprof. Its viewer would look addresses up in this machine's files, so
// each function is instead a named address in a "jitmap": the file then stands alone, and has
// inlines.
#pragma once

#include "view/export/format.h"

// For samples or system calls, loaded with `keep_timeline`.
MUST_USE profile_writer sysprof_write;
