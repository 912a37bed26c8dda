// A Perfetto trace with a track for each thread. Samples of time and calling contexts become nested
// slices, other samples instants with a stack, and system calls slices with their arguments.
#pragma once

#include "view/export/format.h"

MUST_USE profile_writer perfetto_write;
