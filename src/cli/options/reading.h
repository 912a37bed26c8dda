// The options of the commands that read captures: the files, and the filters.
#pragma once

#include "cli/options/options.h"
#include "cli/reading.h"

// Options for a command to have as its children. Each child takes a zeroed profile_request as its
// input: FILE... and -i fill in the sources, and the rest the filter.
extern const struct option_set reading_files_option_set, reading_filter_option_set;

#define READING_FILES_HELP         \
	"FILE is " DEFAULT_CAPTURE \
	" by default, or - for standard input. Several are summed. A perf.data will do too."
