// The state and the results of walk.h. It is compiled for BPF programs too.
#pragma once

#include <stdbool.h>

#include "runtime/python/layout.h"

#define PYTHON_TEXT_HEADER 32 // the most bytes from a string's length to its characters
#define PYTHON_HASHED_SIZE 128 // of those characters
#define PYTHON_RECENT_BITS 4

// A walk gives a series of items, from the innermost frame outwards.
enum python_item_kind {
	ITEM_FRAME,
	ITEM_UNKNOWN, // one or more frames that could not be read
	// The frames since the last entry are run by one call of the interpreter's C function. The
	// address lies in that call's frame on the C stack, or is 0.
	ITEM_ENTRY,
	ITEM_END, // the chain has ended. The address is that of _PyRuntime.
};

struct python_item {
	__u64 address; // of a frame: its code object
	// Of a frame. The allocator reuses addresses within microseconds, so a code object is
	// identified by hashes too: of its members, and of its contents. The second is 0 if those
	// were not resident.
	__u32 members_hash, contents_hash;
	__u64 globals;
	__s32 offset; // of the current instruction, in bytes
	__u16 kind;
	// No call of the interpreter seems to run the frame. throw() links in those of the
	// generators that are waiting for the one that it resumes.
	__u16 is_suspended;
};

struct python_walk {
	__u64 frame; // the next one
	__u64 cframe,
		boundary; // with ENTRIES_IN_CFRAMES: this entry's, and the frame after its last
	__u64 file, file_hash; // of the last code object
	bool owes_entry;
	bool may_be_suspended; // the next frame; only an entry or a suspended frame can precede one
	bool is_repeat; // the latest frame has a code object that the walk has met before
	struct python_identity {
		__u64 address;
		__u32 members_hash, contents_hash;
	} recent[1 << PYTHON_RECENT_BITS];
	struct python_item item; // the latest
	// The last object that was read, and anything else. Both have slack for the verifier.
	__u8 object[PYTHON_OBJECT_SIZE + sizeof(__u64)];
	__u64 words[(2 * PYTHON_TEXT_HEADER + PYTHON_OBJECT_SIZE) / sizeof(__u64)];
};
