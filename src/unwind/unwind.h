// Turns a thread's registers and a copy of its stack into its call chain.
//
// To find a frame's caller it uses, in order of preference: call frame information (CFI), analysis
// of the code, and the frame pointer. The last two count only if they lead to an address that
// follows a call. Where nothing works the walk ends, and says so: it never skips a frame to find a
// way on.
#pragma once

#include "unwind/stack.h"
#include "unwind/table.h"

// Executable memory of the process.
struct unwind_mapping {
	uint64_t start, end;
	uint64_t bias; // a run-time address minus the table's address for the same code
	struct unwind_table *table; // NULL where nothing is known of the code
	bool is_generated; // no file holds the code
};

// Ends a walk at the first caller whose code a language runtime claims, which only that runtime can
// unwind. That frame is then the last one.
struct unwind_handover {
	bool (*claims)(void *context, uint64_t address, const struct unwind_mapping *mapping);
	void *context;
	// The walk sets the rest. `claims` must not read the stack, which a fetch may have moved.
	struct stack_copy *stack; // as the walk's last fetch left it
	bool is_reached;
	struct registers registers; // of that frame
};

struct unwind_request {
	const struct arch *arch;
	const struct registers *registers;
	struct stack_copy stack;
	// Returns the mapping that holds `address`, or NULL. The frames will point to it.
	struct unwind_mapping *(*find_mapping)(void *context, uint64_t address);
	void *context;
	uint64_t code_end; // of the highest mapping; 0 if unknown
	// A precise sample has the pc of its event, but the stack of the interrupt, which comes
	// later. If set, this is the pc at the interrupt. Unless both pcs are in one function and
	// have the same frame layout, the stack is not the event's, and the walk ends at once.
	uint64_t later_pc;
	struct unwind_cache *cache; // the calling thread's; without one, each frame takes a lock
	// The registers are those of a caller. If their pc follows no call, the depth is 0.
	bool starts_at_return;
	struct unwind_handover *handover; // may be NULL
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
	size_t depth;
	bool whole; // the last frame is entry code
	uint64_t missing; // if the walk needed a word that the copy lacks: its address; else 0
	uint64_t extent; // the bytes that the frames take; UINT64_MAX if on several stacks
	bool has_gaps; // only from unwind_check_chain(): a frame may be missing between two others
};

// Fills `frames`, innermost first. It allocates only for an address that is not cached yet.
struct unwind_result unwind(const struct unwind_request *request, struct unwind_frame *frames,
			    size_t capacity);

// The bits of a return address that pointer authentication may use in this process.
uint64_t unwind_signature_bits(const struct unwind_request *request);

// Fills `frames` from a callchain: 64-bit addresses, innermost first, that the kernel found by
// following frame pointers. It stops before the first address that does not follow a call. A chain
// with gaps is never whole. The request needs no registers and no stack, and its `arch` may be NULL
// if no mapping has a table.
struct unwind_result unwind_check_chain(const struct unwind_request *request, struct span chain,
					struct unwind_frame *frames, size_t capacity);
