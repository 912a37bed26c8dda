// Finds the caller of code whose frame is incomplete, unusual or absent: prologues and epilogues,
// adapters, the interpreter's entries and exits, and stubs.
#pragma once

#include "runtime/hotspot/sites.h"

// The registers after a return. `fp` is 0 if unknown.
struct jvm_caller {
	uint64_t pc, sp, fp;
};

// For a blob with a frame size. If the frame turns out to be complete, the site remembers that.
bool jvm_caller_of_framed(struct jvm *jvm, struct runtime_stack *stack, struct jvm_site *site,
			  const struct registers *registers, struct jvm_caller *ret);
// For code that soon returns or passes the call on.
bool jvm_caller_of_frameless(struct jvm *jvm, struct runtime_stack *stack,
			     const struct jvm_site *site, const struct registers *registers,
			     struct jvm_caller *ret);
// For a stub that is an ordinary function. The site remembers the analysis.
bool jvm_caller_of_routine(struct jvm *jvm, struct runtime_stack *stack, struct jvm_site *site,
			   const struct registers *registers, struct jvm_caller *ret);

// Generated code makes its calls with an aligned sp. So sp is aligned in a complete frame, and is
// not when a call has pushed only the return address.
static inline bool jvm_is_aligned(uint64_t sp)
{
	return sp % (2 * WORD_SIZE) == 0;
}

// For a frame that ends at `cfa` with the saved fp and the return address.
static inline bool jvm_caller_at(struct runtime_stack *stack, uint64_t cfa, struct jvm_caller *ret)
{
	ret->sp = cfa;
	return runtime_stack_load(stack, cfa - 2 * WORD_SIZE, &ret->fp) &&
	       runtime_stack_load(stack, cfa - WORD_SIZE, &ret->pc);
}
