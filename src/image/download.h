// Debug files from the debuginfod servers in $DEBUGINFOD_URLS. Safe in any thread.
#pragma once

#include "image/elf_file.h"

// Blocks until the file is in debuginfod's cache. The caller owns the result. NULL if no server is
// named, none has the file, or what came has another build id.
struct elf_file *download_debug_file(const struct build_id *id);
