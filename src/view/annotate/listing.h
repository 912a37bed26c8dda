// Some functions of a profile, line by line and instruction by instruction, with their counts. It
// knows nothing of layout. It borrows from the profile and its artifacts, and owns the rest.
// The functions that were asked for are the subjects. A function includes its inlined copies, its
// clones and its cold parts. Code that was inlined into it counts as Self on its own lines, and in
// the Total of the lines that called it.
#pragma once

#include "view/annotate/place_resolver.h"

struct listing_call {
	uint32_t callee; // a function
	struct sum total; // zero where the capture has only branches
	uint64_t calls; // 0 unless they were counted
};

// A source line or an instruction.
struct listing_row {
	uint64_t position; // the line's number, which is 0 if unknown, or the address
	struct sum self, total;
	uint64_t taken, executions; // of its conditional branches, where the capture has them
	VECTOR(struct listing_call) calls; // the heaviest first

	// The rest is for instructions.
	uint32_t place; // the innermost
	const struct source_artifact *source; // of that place; NULL if unknown
	const char *text; // NULL without the binary
	const char *target_name; // where it jumps or calls to; NULL if unknown
	uint64_t target; // of a direct branch, else 0
	uint8_t length; // 0 without the binary
	bool is_conditional;
};

// The lines of one function in one file, or the instructions of one contiguous range of a real
// function.
struct listing_part {
	uint32_t function;
	bool is_subject; // else it is inlined into a subject, or a subject into it
	bool is_script; // such a function has only lines
	bool is_cold; // a range that the compiler split off as rarely run
	struct sum self, total;
	// In order. Lines without code have no row. Without the binary, only code with counts has
	// one.
	VECTOR(struct listing_row) rows;
	uint64_t start; // the line of the function's declaration, or the range's address
	const struct source_artifact *source; // for lines; NULL if their file is unknown
	const struct binary_artifact *binary;
};

struct listing_parts {
	struct listing_part *items; // a VECTOR: the subjects first, then the heaviest first
	size_t count, capacity;
};

struct listing {
	const struct profile *profile;
	struct listing_parts lines, code;
	struct sum self, total; // `self` includes inlined code
	const char *missing_library; // the disassembler, if it could not be loaded
	struct string_set strings;
};

struct listing_request {
	const bool *subjects; // by function; NULL for all
	bool by_file; // a part has all the lines of a file, whatever their functions
	enum syntax syntax;
	// For samples with branch stacks: the same captures, loaded for their branches. Else NULL.
	const struct profile *branch_stacks;
};

// The profile must have been loaded `per_instruction`, and have had place_resolver_spread_runs().
void listing_init(struct listing *listing, struct place_resolver *resolver,
		  const struct listing_request *request);
void listing_deinit(struct listing *listing);

// The function with the most samples of its own, or that made the most system calls. 0 if none.
// A marker such as [garbage collector] has nothing to list, so it is the last resort.
uint32_t listing_hottest(const struct profile *profile);

static inline bool listing_has_text(const struct source_artifact *source)
{
	return source && source->found;
}

// As source_text_put_line(), for a part that has a source. A minified script's line is cut short.
void listing_put_line(struct buffer *out, const struct listing_part *part, uint64_t number);
