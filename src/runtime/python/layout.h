// Where one build of CPython keeps what sonde reads: offsets in bytes, named after the members of
// CPython's structs. It is compiled for BPF programs too.
#pragma once

#include <linux/types.h>

// No object is read further than this from its start.
#define PYTHON_OBJECT_SIZE 256
#define PYTHON_MAX_STRING 4096 // in characters
#define PYTHON_BYTES_DATA 16 // from the length of bytes to their data

// How a chain of frames shows where the interpreter's C function was entered.
enum python_entries {
	ENTRIES_EVERY_FRAME, // up to 3.10: it is called once for each frame
	ENTRIES_IN_CFRAMES, // 3.11: each call has a _PyCFrame, which points to its innermost frame
	ENTRIES_BY_SHIM, // from 3.12 on: each call links in a frame of its own, on the C stack
};

struct python_layout {
	__u16 first_interpreter; // in _PyRuntime
	struct {
		__u16 next, first_thread;
	} interpreter;
	struct {
		__u16 next, thread_id;
		__u16 native_thread_id; // 0 before 3.11
		__u16 frame; // or the pointer to a _PyCFrame
	} thread;
	struct {
		__u8 is_used, current_frame, previous;
	} cframe;
	struct {
		__u8 previous, code, instruction;
		__u8 owner; // from 3.11 on
		__u8 bytecode_copy; // tlbc_index; 0 unless each thread has its own bytecode
		__u8 globals; // 0 unless code objects lack their qualified names
		// Up to 3.10: an int that has the value `running` once the interpreter has taken
		// the frame.
		__u8 stack_state;
		__s8 running;
		__u8 size; // up to the last of these
	} frame;
	struct {
		__u8 first_line, file, name, lines;
		__u8 bytecode; // 0 if it is elsewhere, and a frame's instruction is an index
		__u8 bytecode_copies; // co_tlbc
		__u8 version; // a number that no other code object has; 0 before 3.12
	} code;
	struct {
		__u8 length; // of bytes too; a string's hash and state follow it
		__u8 ascii_data, wide_data;
		__u8 kind_shift; // the lowest bit of the state's `kind`
	} string;
	struct {
		__u8 opcode; // YIELD_VALUE; 0 before 3.11
		__u8 distance; // from that instruction to where a suspended frame points
	} yield;
	__u8 type; // in any object
	__u8 index_unit; // the size in bytes of a step of that index
	__u8 entries; // enum python_entries
};

// One process's interpreter.
struct python_request {
	__u64 runtime; // the address of _PyRuntime
	__u64 code_type; // of PyCode_Type, or 0 if unknown
	struct python_layout layout;
};
