// Where one release of V8 keeps things. Its v8dbg_* symbols give the numbers of types, but only
// some offsets, and their names change. So offsets come from a table with a row for each release.
#pragma once

#include "image/image.h"
#include "runtime/v8/cpu.h"

// The types of heap objects that sonde reads. Several of V8's types may count as one of these.
enum v8_type {
	V8_OTHER,
	V8_ARRAY, // of tagged words
	V8_BYTE_ARRAY,
	V8_BYTECODE,
	V8_CLOSURE, // JSFunction
	V8_CODE,
	V8_DEBUG_INFO,
	V8_FEEDBACK_VECTOR,
	V8_INSTRUCTION_STREAM,
	V8_INTERPRETER_DATA,
	V8_MAP,
	V8_ODDBALL, // such as `undefined`
	V8_SCOPE_INFO,
	V8_SCRIPT,
	V8_SHARED, // SharedFunctionInfo: what the closures of one function have in common
	V8_SHARED_WRAPPER,
	V8_STRING,
};

#define V8_INSTANCE_TYPES 4096

// Offsets are in bytes from the start of an object.
struct v8_release {
	uint8_t major, minor;
	uint8_t closure_shared;
	uint8_t shared_scope, shared_script, shared_literal_id;
	bool scope_starts_with_position; // otherwise it follows the names
	uint8_t bytecode_positions, bytecode_data;
	// If this is 0, the instructions follow the Code object at once.
	// Otherwise they are in an InstructionStream, and both members locate pointers.
	uint8_t code_stream, code_instructions;
	uint8_t code_data, code_positions, code_flags, code_size;
	uint8_t regexp_kind, baseline_kind; // the kinds for Maglev and TurboFan follow the latter
	// Indexes in deoptimisation data. The function and the inlining positions come second and
	// third after the id.
	uint8_t deopt_literals, deopt_id;
	bool safepoints_count_slots; // their table starts with the size of the frame
	bool positions_have_flags; // two bits lie below the code offset, in place of its sign
	bool has_known_translations; // they are as deopt_points.c expects
};

#define V8_RELEASES 6

extern const struct v8_release v8_releases[V8_RELEASES];

struct v8_layout {
	struct v8_release release;
	const struct v8_cpu *cpu;
	uint8_t types[V8_INSTANCE_TYPES]; // enum v8_type, by V8's instance type
	uint32_t wasm_frame, wasm_entry_frame; // frame types
	struct span bytecode_sizes; // borrowed; by operand scale, then by opcode
};

#define V8_REMEDY "; for the names of compiled functions, run node with --perf-prof"

// Whether the file holds V8 at all.
bool v8_is_in(const struct image *image);
// Fills in all but the bytecode sizes. Returns NULL, or a refusal that the caller must free.
char *v8_layout_init(struct v8_layout *layout, const struct image *image);
