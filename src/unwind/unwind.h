// Turns a thread's registers and a copy of its stack into its chain of calls.
//
// Each frame is left by the best means it has: call frame information; analysis of its code; the
// frame pointer. The last two count only if they lead to an address that follows a call. Where
// nothing works the walk ends, and says so: it never skips a frame to find a way on.
#pragma once

#include "unwind/stack.h"
#include "unwind/table.h"

// Executable memory of the process.
struct unwind_mapping {
	uint64_t start, end;
	uint64_t bias; // a run-time address, less the table's address for it
	struct unwind_table *table; // NULL where nothing is known of the code
};

struct unwind_request {
	const struct arch *arch;
	const struct registers *registers;
	struct stack_copy stack;
	// The mapping that holds `address`, or NULL. It must stay put until the frames are read.
	struct unwind_mapping *(*find_mapping)(void *context, uint64_t address);
	void *context;
	uint64_t code_end; // of the highest mapping; 0 if unknown
	// A precise sample has the pc of its event, but the stack of the interrupt, which comes
	// later. If this is set, it is the pc at the interrupt. Unless both are in the same
	// function, with the same layout of its frame, the stack is not the event's, and the walk
	// ends at once.
	uint64_t later_pc;
};

struct unwind_frame {
	uint64_t pc;
	struct unwind_mapping *mapping; // NULL only for an innermost or an interrupted frame
	// As they are at `pc`, or 0 if unknown. On aarch64, `sp` is only a lower bound in a frame
	// that was reached by the frame pointer.
	uint64_t sp, fp;
	bool is_return; // pc follows the call that the frame is in
};

struct unwind_result {
	size_t depth; // at least 1
	bool whole; // the last frame is entry code
	uint64_t missing; // if the walk ended for want of stack bytes: their address; else 0
	uint64_t extent; // how many bytes of stack the frames take; UINT64_MAX if they span several
	bool has_gaps; // only from unwind_check_chain(): a frame may be missing between two others
};

// Fills `frames`, innermost first. Once the tables are warm, it allocates nothing.
struct unwind_result unwind(const struct unwind_request *request, struct unwind_frame *frames,
			    size_t capacity);

// The same from a chain of 64-bit addresses, innermost first, that the kernel found by following
// frame pointers. It ends before the first that no call leads to. One with gaps is never whole.
// The request needs no registers and no stack, and its CPU may be NULL if no mapping has a table.
struct unwind_result unwind_check_chain(const struct unwind_request *request, struct span chain,
					struct unwind_frame *frames, size_t capacity);
