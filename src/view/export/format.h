// The formats of `sonde export`. Each has a file of its own, and a row in the table.
#pragma once

#include "view/export/writer.h"

// How the profile must be loaded for a format, and what its output is like.
enum {
	FORMAT_PER_INSTRUCTION = 1 << 0, // see struct profile_request
	FORMAT_MAPPINGS = 1 << 1,
	FORMAT_TIMELINE = 1 << 2,
	FORMAT_BINARY = 1 << 3, // it is not for a terminal
	// The page of `sonde view`, which needs more than a profile and so has no writer here.
	FORMAT_PAGE = 1 << 4,
	FORMAT_WAKERS = 1 << 5, // it has room for the waker of each wait
	FORMAT_MACHINE_CODE = 1 << 6, // its reader looks addresses up in a binary
};

struct export_format {
	const char *name;
	const char *summary;
	const char *file_names[4]; // globs for the names that can mean only this format
	unsigned flags;
	profile_writer *write;
	branch_writer *write_branches; // replaces `write` in formats that are made from branches
	replay_writer *write_in_order; // if set, it replaces `write` for a trace of branches
};

// The first is the default.
extern const struct export_format export_formats[];
extern const size_t export_format_count;

// The format that the name of a file calls for, or NULL.
const struct export_format *export_format_of_path(const char *path);
