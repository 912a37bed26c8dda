#include "runtime/hotspot/walk.h"

#include "runtime/hotspot/emulator.h"
#include "runtime/hotspot/methods.h"
#include "runtime/hotspot/transitions.h"

// The fixed part of an interpreted frame, which ends at its fp. The tables do not describe it.
struct interpreted_frame {
	uint64_t monitors, bcp, locals, pool_cache, method_data, mirror, method;
	uint64_t last_sp; // 0 unless it is calling a Java method
	uint64_t sender_sp; // the caller's sp, before an adapter or the callee's locals lowered it
};

// A method has at most 65,535 locals, and as many operands.
#define MAX_FRAME_WORDS (UINT64_C(1) << 18)

static bool load_interpreted_frame(struct runtime_stack *stack, uint64_t fp,
				   struct interpreted_frame *ret)
{
	uint64_t words[sizeof(*ret) / WORD_SIZE];
	for (size_t i = 0; i < ARRAY_LEN(words); i++) {
		if (!runtime_stack_load(stack, fp - sizeof(*ret) + i * WORD_SIZE, &words[i]))
			return false;
	}
	memcpy(ret, words, sizeof(*ret));
	// From version 22 it is in words from fp.
	if (ret->last_sp && -ret->last_sp < MAX_FRAME_WORDS)
		ret->last_sp = fp + ret->last_sp * WORD_SIZE;
	return true;
}

static bool holds_bytecode(const struct jvm_method *method, uint64_t bcp)
{
	return bcp - method->code < method->code_size;
}

// Whether a frame whose method cannot be proven is linked to its caller as an interpreted one is.
static bool is_linked(struct jvm *jvm, struct runtime_stack *stack, uint64_t fp,
		      const struct interpreted_frame *frame)
{
	struct jvm_caller caller;
	return jvm_caller_at(stack, fp + 2 * WORD_SIZE, &caller) &&
	       frame->sender_sp - caller.sp < MAX_FRAME_WORDS * WORD_SIZE &&
	       jvm_is_java_return(jvm, caller.pc);
}

// Adds the method whose frame is at fp, if that is the frame of the code at the cursor. In the
// interpreter's entries and exits it is not: fp may then belong to a frame further out.
static bool add_interpreted(struct jvm *jvm, struct runtime_stack *stack,
			    const struct jvm_site *site, const struct frame_cursor *cursor,
			    struct interpreted_frame *frame)
{
	const struct registers *registers = &cursor->registers;
	uint64_t sp = registers->value[JVM_SP], fp, bcp;
	if (!register_get(registers, JVM_FP, &fp) || fp < sp + sizeof(*frame) ||
	    !load_interpreted_frame(stack, fp, frame))
		return false;
	if (frame->last_sp > sp + WORD_SIZE && !site->java_return)
		return false;

	const struct jvm_method *method = jvm_method_at(jvm, frame->method);
	if (!method || method->pool_cache != frame->pool_cache ||
	    (method->code_size && !holds_bytecode(method, frame->bcp))) {
		if (!is_linked(jvm, stack, fp, frame))
			return false;
		frame_list_add_script(stack->list, runtime_marker(&jvm->base, SCRIPT_UNKNOWN), 0);
		return true;
	}
	// The frame's copy is brought up to date only before a call.
	if (cursor->is_return || !register_get(registers, JVM_R13, &bcp) ||
	    !holds_bytecode(method, bcp))
		bcp = frame->bcp;
	frame_list_add_script(stack->list, method->function,
			      jvm_method_line(method, bcp - method->code));
	return true;
}

// Between setting fp and the end of the fixed part, the interpreter first pushes the sender's sp.
static bool caller_of_partial_frame(struct runtime_stack *stack, const struct registers *registers,
				    struct jvm_caller *ret)
{
	uint64_t sp = registers->value[JVM_SP], fp;
	if (!register_get(registers, JVM_FP, &fp) || fp - sp >= sizeof(struct interpreted_frame) ||
	    !jvm_caller_at(stack, fp + 2 * WORD_SIZE, ret))
		return false;
	return fp == sp ? register_get(registers, JVM_R13, &ret->sp) :
			  runtime_stack_load(stack, fp - WORD_SIZE, &ret->sp);
}

static void add_frames(struct runtime_stack *stack, const struct jvm_site *site)
{
	for (size_t i = 0; i < site->frame_count; i++)
		frame_list_add_script(stack->list, site->frames[i].function, site->frames[i].line);
}

static bool step_interpreter(struct jvm *jvm, struct runtime_stack *stack,
			     const struct jvm_site *site, const struct frame_cursor *cursor,
			     struct jvm_caller *ret)
{
	struct interpreted_frame frame;
	if (add_interpreted(jvm, stack, site, cursor, &frame)) {
		bool is_found =
			jvm_caller_at(stack, cursor->registers.value[JVM_FP] + 2 * WORD_SIZE, ret);
		ret->sp = frame.sender_sp;
		return is_found;
	}
	add_frames(stack, site);
	return !site->java_return &&
	       (caller_of_partial_frame(stack, &cursor->registers, ret) ||
		jvm_caller_of_frameless(jvm, stack, site, &cursor->registers, ret));
}

static bool step_framed(struct jvm *jvm, struct runtime_stack *stack, struct jvm_site *site,
			const struct frame_cursor *cursor, struct jvm_caller *ret)
{
	uint64_t sp = cursor->registers.value[JVM_SP], original;
	if (site->java_return && !jvm_is_aligned(sp))
		return false;
	if (site->java_return == JAVA_RETURN_DEOPTIMIZED) {
		const struct jvm_site *deoptimized = NULL;
		if (runtime_stack_load(stack, sp + site->orig_pc_at, &original))
			deoptimized = jvm_site_at(jvm, original, true);
		// Without the original address, the inlined callers are unknown.
		if (!deoptimized || deoptimized->blob.start != site->blob.start ||
		    deoptimized->java_return != JAVA_RETURN_PLAIN)
			return false;
		add_frames(stack, deoptimized);
	} else {
		add_frames(stack, site);
	}
	// A stub that has a frame size calls only from a complete frame.
	if (site->rule == FRAME_FIXED || site->java_return == JAVA_RETURN_DEOPTIMIZED ||
	    (cursor->is_return && site->blob.kind != BLOB_COMPILED))
		return jvm_caller_at(stack, sp + site->blob.frame_size, ret);
	// The wrapper of Continuation.doYield goes on to switch stacks, which cannot be emulated.
	return jvm_caller_of_framed(jvm, stack, site, &cursor->registers, ret) ||
	       (site->java_return && jvm_caller_at(stack, sp + site->blob.frame_size, ret));
}

// A stub may keep an outer frame's fp. That frame is a Java method's, and so its return address
// tells it from a stub's own.
static bool caller_by_frame_pointer(struct jvm *jvm, struct runtime_stack *stack,
				    const struct registers *registers, struct jvm_caller *ret)
{
	uint64_t fp;
	if (!register_get(registers, JVM_FP, &fp) || fp < registers->value[JVM_SP] ||
	    !jvm_caller_at(stack, fp + 2 * WORD_SIZE, ret))
		return false;
	const struct jvm_site *caller = jvm_site_at(jvm, ret->pc, true);
	return caller && !caller->java_return;
}

static bool step_stub(struct jvm *jvm, struct runtime_stack *stack, struct jvm_site *site,
		      const struct registers *registers, struct jvm_caller *ret)
{
	uint64_t fp;
	add_frames(stack, site);
	if (site->is_call_stub)
		return register_get(registers, JVM_FP, &fp) &&
		       jvm_caller_at(stack, fp + 2 * WORD_SIZE, ret);
	if (site->blob.kind == BLOB_ROUTINES)
		return jvm_caller_of_routine(jvm, stack, site, registers, ret) ||
		       jvm_caller_of_frameless(jvm, stack, site, registers, ret) ||
		       caller_by_frame_pointer(jvm, stack, registers, ret);
	return jvm_caller_of_frameless(jvm, stack, site, registers, ret) ||
	       (site->blob.kind == BLOB_STUB &&
		jvm_caller_of_routine(jvm, stack, site, registers, ret));
}

// A virtual thread that resumes gets only its innermost frames back from the heap. The outermost of
// those returns to a stub that fetches more.
static bool is_return_barrier(const struct jvm_site *site)
{
	const char *name = site->frames[0].function->name;
	return site->blob.kind == BLOB_ROUTINES &&
	       (strstr(name, "return barrier") || strstr(name, "returnBarrier"));
}

// Native code calls Java through one if it uses the foreign function interface.
static bool is_upcall_stub(const struct jvm_site *site)
{
	return starts_with(site->frames[0].function->name, "[upcall_stub");
}

// Whether code at `site` can return to `caller`, which is NULL if it is outside the code cache.
static bool can_return_to(const struct jvm_site *site, const struct jvm_site *caller)
{
	switch (site->blob.kind) {
	case BLOB_COMPILED:
	case BLOB_INTERPRETER:
	case BLOB_ADAPTER:
		return caller && (caller->java_return || is_upcall_stub(caller));
	case BLOB_DEOPTIMIZER:
		// Interpreted frames beneath it have not been filled in yet.
		return caller && caller->java_return && caller->blob.kind == BLOB_COMPILED;
	default:
		// A stub with a frame size is one through which Java code calls the JVM.
		return caller ? !site->is_call_stub : !site->blob.frame_size;
	}
}

enum step_result jvm_step(struct jvm *jvm, struct runtime_stack *stack, struct frame_cursor *cursor)
{
	size_t depth = stack->list->frames.count;
	struct jvm_site *site = jvm_site_at(jvm, cursor->registers.pc, cursor->is_return);
	struct jvm_caller caller;
	uint64_t sp;
	if (!site || !register_get(&cursor->registers, JVM_SP, &sp)) {
		frame_list_add_script(stack->list, runtime_marker(&jvm->base, SCRIPT_UNKNOWN), 0);
		return STEP_TRUNCATED;
	}
	// Native code never returns there. So it had no CFI, and the unwinder took an outer fp.
	if (site->java_return && site->blob.kind != BLOB_COMPILED && cursor->is_return && depth &&
	    !stack->list->frames.items[depth - 1].function)
		return STEP_TRUNCATED;
	bool is_found;
	if (site->blob.kind == BLOB_INTERPRETER)
		is_found = step_interpreter(jvm, stack, site, cursor, &caller);
	else if (site->blob.frame_size)
		is_found = step_framed(jvm, stack, site, cursor, &caller);
	else
		is_found = step_stub(jvm, stack, site, &cursor->registers, &caller);
	if (!is_found || caller.sp < sp)
		return STEP_TRUNCATED;

	const struct jvm_site *caller_site = jvm_site_at(jvm, caller.pc, true);
	if (caller_site && is_return_barrier(caller_site)) {
		runtime_note(&jvm->base,
			     "some stacks of Java's virtual threads are truncated: after one has "
			     "waited, the JVM keeps its outer frames in the heap");
		return STEP_TRUNCATED;
	}
	if (!can_return_to(site, caller_site))
		return STEP_TRUNCATED;
	// The JVM's own threads call a few stubs. Their stacks are to remain native.
	if (!caller_site && !cursor->is_return) {
		stack->list->frames.count = depth;
		frame_list_add_native(stack->list, runtime_native_frame(stack, cursor));
	}
	runtime_return_to(stack, cursor, caller.pc, caller.sp, caller.fp);
	return STEP_TO_CALLER;
}
