// Compares frame analysis with a file's call frame information, instruction by instruction.
#pragma once

#include "binary.h"

enum method {
	PROLOGUE, // within the function's bounds
	PROLOGUE_UNBOUNDED, // for a symbol with no size
	EPILOGUE, // with no symbol
	EITHER, // the prologue, and failing that the epilogue
	METHOD_COUNT
};

enum outcome {
	UNANSWERED,
	RIGHT,
	PARTIAL, // right, but it gives up on a register that the CFI finds
	UNCHECKED, // the CFA is based on another register than in the CFI, but nothing else differs
	WRONG,
	OUTCOME_COUNT
};

struct survey {
	unsigned total, counts[METHOD_COUNT][OUTCOME_COUNT];
};

// Checks a seeded sample of one instruction in `stride`. Prints each disagreement and the shares.
struct survey survey_file(const char *path, uint64_t stride);

static inline double survey_percent(const struct survey *survey, enum method method,
				    enum outcome outcome)
{
	return 100.0 * survey->counts[method][outcome] / survey->total;
}
