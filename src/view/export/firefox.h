// The Firefox Profiler's "processed" JSON: each thread's samples in time, and system calls as
// markers. Unlike the Gecko format, it gives samples a weight and lets threads share their stacks.
// The viewer upgrades either from an old version.
#pragma once

#include "view/export/format.h"

MUST_USE profile_writer firefox_write;
