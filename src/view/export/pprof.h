// The format of pprof: a gzipped protocol buffer, with a sample for each stack and thread.
#pragma once

#include "view/export/format.h"

// For any profile. It should have been loaded with `keep_mappings`.
MUST_USE profile_writer pprof_write;
