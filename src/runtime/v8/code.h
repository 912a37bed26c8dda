// One piece of the machine code that V8 has generated. The set in codes.h owns it.
#pragma once

#include "runtime/v8/functions.h"

enum v8_code_kind {
	V8_CODE_OTHER, // such as a wrapper around WebAssembly
	V8_CODE_REGEXP,
	V8_CODE_BASELINE, // from Sparkplug
	V8_CODE_OPTIMIZED, // from Maglev or TurboFan
};

struct v8_inlined_call {
	const struct script_function *function; // NULL if unknown
	uint32_t line; // of the call
	int32_t inlining; // the call that the caller is in, which comes earlier; or -1
};

struct v8_code {
	uint64_t start;
	uint32_t size;
	enum v8_code_kind kind;
	// Their sources are offsets in bytecode for baseline code, and lines for optimised code.
	struct v8_positions positions;
	struct v8_lease lease;

	// Baseline code.
	uint64_t bytecode;
	uint32_t prologue_size; // up to the end of the call that builds its frame

	// Optimised code.
	bool is_maglev;
	uint64_t shared;
	const struct script_function *function; // NULL if unknown
	VECTOR(struct v8_inlined_call) calls;
	struct v8_positions call_sites; // by return address; they override the positions
	struct v8_positions trampolines;
	bool is_approximate; // only the positions of calls are exact

	// Private to that set.
	uint64_t header, object, optimization_id;
};
