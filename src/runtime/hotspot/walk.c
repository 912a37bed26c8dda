#include "runtime/hotspot/walk.h"

#include "runtime/hotspot/methods.h"
#include "runtime/hotspot/transitions.h"

// What the walk needs from the fixed part of an interpreted frame, which ends at its fp.
struct interpreted_frame {
	uint64_t fp, bcp, pool_cache, method;
	uint64_t last_sp; // 0 unless it is calling a Java method
	uint64_t sender_sp; // the caller's sp, before an adapter or the callee's locals lowered it
};

// The slots of that part that are the same on every CPU, in words below fp.
enum {
	SENDER_SP_SLOT = 1,
	LAST_SP_SLOT,
	METHOD_SLOT
};

// A method has at most 65,535 locals, and as many operands.
#define MAX_FRAME_WORDS (UINT64_C(1) << 18)
// A method's arguments take at most 255 words.
#define CARRIER_REACH KIB(3)
#define HEAP_FRAMES "[frames in the heap]"

static uint64_t fixed_size(const struct jvm *jvm)
{
	return (uint64_t)jvm->cpu->fixed_words * WORD_SIZE;
}

static bool load_slot(struct runtime_stack *stack, uint64_t fp, uint64_t slot, uint64_t *ret)
{
	return runtime_stack_load(stack, fp - slot * WORD_SIZE, ret);
}

static bool caller_at_fp(struct runtime_stack *stack, uint64_t fp, struct jvm_caller *ret)
{
	return jvm_caller_at(stack, fp + 2 * WORD_SIZE, ret);
}

static bool load_interpreted_frame(const struct jvm *jvm, struct runtime_stack *stack, uint64_t sp,
				   uint64_t fp, struct interpreted_frame *ret)
{
	ret->fp = fp;
	if (fp < sp + fixed_size(jvm) || !load_slot(stack, fp, SENDER_SP_SLOT, &ret->sender_sp) ||
	    !load_slot(stack, fp, LAST_SP_SLOT, &ret->last_sp) ||
	    !load_slot(stack, fp, METHOD_SLOT, &ret->method) ||
	    !load_slot(stack, fp, jvm->cpu->pool_cache_slot, &ret->pool_cache) ||
	    !load_slot(stack, fp, jvm->cpu->bcp_slot, &ret->bcp))
		return false;
	// From version 22 it is in words from fp.
	if (ret->last_sp && -ret->last_sp < MAX_FRAME_WORDS)
		ret->last_sp = fp + ret->last_sp * WORD_SIZE;
	return true;
}

static bool holds_bytecode(const struct jvm_method *method, uint64_t bcp)
{
	return bcp - method->code < method->code_size;
}

// NULL unless the frame proves to be that of the method.
static const struct jvm_method *method_of(struct jvm *jvm, const struct interpreted_frame *frame)
{
	const struct jvm_method *method = jvm_method_at(jvm, frame->method);
	if (!method || method->pool_cache != frame->pool_cache)
		return NULL;
	return !method->code_size || holds_bytecode(method, frame->bcp) ? method : NULL;
}

// With a link register, the interpreter saves it in a frame record of its own around the barriers
// of collectors. Such a record links to a frame that is not in a call.
static bool load_frame_behind_record(struct jvm *jvm, struct runtime_stack *stack, uint64_t fp,
				     struct interpreted_frame *ret)
{
	uint64_t outer;
	return arch_has_link_register(jvm->cpu->arch) && stack_load(&stack->copy, fp, &outer) &&
	       outer - fp < MAX_FRAME_WORDS * WORD_SIZE &&
	       load_interpreted_frame(jvm, stack, fp, outer, ret) && !ret->last_sp &&
	       method_of(jvm, ret);
}

// Whether a frame whose method cannot be proven is linked to its caller as an interpreted one is.
static bool is_linked(struct jvm *jvm, struct runtime_stack *stack,
		      const struct interpreted_frame *frame)
{
	struct jvm_caller caller;
	// On aarch64 a frame may overlap the unused operand stack of its caller.
	uint64_t reach = MAX_FRAME_WORDS * WORD_SIZE;
	uint64_t overlap = arch_has_link_register(jvm->cpu->arch) ? reach : 0;
	return caller_at_fp(stack, frame->fp, &caller) &&
	       frame->sender_sp - caller.sp + overlap < reach + overlap &&
	       jvm_is_java_return(jvm, caller.pc);
}

// Adds the method whose frame is at fp, if that is the frame of the code at the cursor. In the
// interpreter's entries and exits it is not: fp may then belong to a frame further out.
static bool add_interpreted(struct jvm *jvm, struct runtime_stack *stack,
			    const struct jvm_site *site, const struct frame_cursor *cursor,
			    struct interpreted_frame *frame)
{
	const struct registers *registers = &cursor->registers;
	uint64_t sp = registers->value[jvm->cpu->arch->sp], fp, bcp;
	if (site->is_filling_frame || !register_get(registers, jvm->cpu->arch->fp, &fp))
		return false;
	if ((site->java_return || !load_frame_behind_record(jvm, stack, fp, frame)) &&
	    !load_interpreted_frame(jvm, stack, sp, fp, frame))
		return false;
	if (frame->last_sp > sp + WORD_SIZE && !site->java_return)
		return false;

	const struct jvm_method *method = method_of(jvm, frame);
	if (!method) {
		if (!is_linked(jvm, stack, frame))
			return false;
		frame_list_add_script(stack->list, runtime_marker(&jvm->base, SCRIPT_UNKNOWN), 0);
		return true;
	}
	// The frame's copy is brought up to date only before a call.
	if (cursor->is_return || !register_get(registers, jvm->cpu->bcp, &bcp) ||
	    !holds_bytecode(method, bcp))
		bcp = frame->bcp;
	frame_list_add_script(stack->list, method->function,
			      jvm_method_line(method, bcp - method->code));
	return true;
}

// The interpreter has set fp, but has not filled in the fixed part. Where it pushes that word by
// word, the sender's sp comes first.
static bool caller_of_partial_frame(const struct jvm *jvm, struct runtime_stack *stack,
				    const struct jvm_site *site, const struct registers *registers,
				    struct jvm_caller *ret)
{
	const struct jvm_cpu *cpu = jvm->cpu;
	uint64_t sp = registers->value[cpu->arch->sp], fp;
	if (!register_get(registers, cpu->arch->fp, &fp) ||
	    !(cpu->is_filling_frame ? site->is_filling_frame : fp - sp < fixed_size(jvm)) ||
	    !caller_at_fp(stack, fp, ret))
		return false;
	if (fp == sp || site->is_filling_frame)
		return register_get(registers, cpu->sender_sp, &ret->sp);
	return load_slot(stack, fp, SENDER_SP_SLOT, &ret->sp);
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
		bool is_found = caller_at_fp(stack, frame.fp, ret);
		ret->sp = MAX(ret->sp, frame.sender_sp);
		return is_found;
	}
	add_frames(stack, site);
	return !site->java_return &&
	       (caller_of_partial_frame(jvm, stack, site, &cursor->registers, ret) ||
		jvm_caller_of_frameless(jvm, stack, site, &cursor->registers, ret));
}

static bool step_framed(struct jvm *jvm, struct runtime_stack *stack, struct jvm_site *site,
			const struct frame_cursor *cursor, struct jvm_caller *ret)
{
	uint64_t sp = cursor->registers.value[jvm->cpu->arch->sp], original;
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
	uint64_t cfa = sp + site->pushed + site->blob.frame_size;
	// A stub that has a frame size calls only from a complete frame.
	if (site->rule == RULE_FIXED || site->java_return == JAVA_RETURN_DEOPTIMIZED ||
	    (cursor->is_return && site->blob.kind != BLOB_COMPILED))
		return jvm_caller_at(stack, cfa, ret);
	// The wrapper of Continuation.doYield goes on to switch stacks, which cannot be emulated.
	return jvm_caller_of_framed(jvm, stack, site, &cursor->registers, ret) ||
	       (site->java_return && jvm_caller_at(stack, cfa, ret));
}

// A stub may keep an outer frame's fp. That frame is a Java method's, and so its return address
// tells it from a stub's own. With a link register, stubs also call others that have no frame.
static bool caller_by_frame_pointer(struct jvm *jvm, struct runtime_stack *stack,
				    const struct registers *registers, struct jvm_caller *ret)
{
	uint64_t fp;
	if (arch_has_link_register(jvm->cpu->arch) ||
	    !register_get(registers, jvm->cpu->arch->fp, &fp) ||
	    fp < registers->value[jvm->cpu->arch->sp] || !caller_at_fp(stack, fp, ret))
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
		return register_get(registers, jvm->cpu->arch->fp, &fp) &&
		       caller_at_fp(stack, fp, ret);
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

// Whether `caller` is the JDK's method that runs a virtual thread on its carrier.
static bool runs_continuation(struct jvm *jvm, struct runtime_stack *stack,
			      const struct jvm_caller *caller)
{
	const struct jvm_site *site = jvm_site_at(jvm, caller->pc, true);
	if (!site || site->java_return != JAVA_RETURN_PLAIN)
		return false;
	const struct script_function *function = site->frames[0].function;
	struct interpreted_frame frame;
	if (site->blob.kind == BLOB_INTERPRETER &&
	    load_interpreted_frame(jvm, stack, caller->sp, caller->fp, &frame)) {
		const struct jvm_method *method = method_of(jvm, &frame);
		function = method ? method->function : function;
	}
	return string_equal(function->name, "jdk.internal.vm.Continuation.run");
}

// Goes on from a return barrier to the carrier thread's frames. Only arguments and the frame of
// Continuation.enterSpecial lie between them, but the tables give the size of neither.
static enum step_result step_to_carrier(struct jvm *jvm, struct runtime_stack *stack,
					struct frame_cursor *cursor, uint64_t sp)
{
	runtime_note(&jvm->base,
		     "some stacks of Java's virtual threads lack the frames at " HEAP_FRAMES
		     ": after one has waited, the JVM keeps its outer frames there");
	frame_list_add_script(stack->list, runtime_marker(&jvm->base, HEAP_FRAMES), 0);
	jvm->has_gap = true;
	struct jvm_caller caller;
	for (uint64_t cfa = sp + 2 * WORD_SIZE;
	     cfa - sp < CARRIER_REACH && jvm_caller_at(stack, cfa, &caller); cfa += WORD_SIZE) {
		if (jvm_is_aligned(cfa) && runs_continuation(jvm, stack, &caller)) {
			runtime_return_to(stack, cursor, caller.pc, caller.sp, caller.fp);
			return STEP_TO_CALLER;
		}
	}
	return STEP_TRUNCATED;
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
	if (!site || !register_get(&cursor->registers, jvm->cpu->arch->sp, &sp)) {
		frame_list_add_script(stack->list, runtime_marker(&jvm->base, SCRIPT_UNKNOWN), 0);
		return STEP_TRUNCATED;
	}
	// Only Java code returns to these. So the native frame before had no CFI, and the unwinder
	// followed an outer fp.
	if (site->java_return && site->blob.kind != BLOB_COMPILED && cursor->is_return && depth &&
	    !stack->list->frames.items[depth - 1].function)
		return STEP_TRUNCATED;
	// The call has overwritten the link register.
	if (cursor->is_return)
		cursor->registers.known &= ~REGISTER_BIT(jvm->cpu->arch->ra);
	bool is_found;
	if (site->blob.kind == BLOB_INTERPRETER)
		is_found = step_interpreter(jvm, stack, site, cursor, &caller);
	else if (site->blob.frame_size)
		is_found = step_framed(jvm, stack, site, cursor, &caller);
	else
		is_found = step_stub(jvm, stack, site, &cursor->registers, &caller);
	if (!is_found)
		return STEP_TRUNCATED;

	const struct jvm_site *caller_site = jvm_site_at(jvm, caller.pc, true);
	if (caller_site && is_return_barrier(caller_site))
		return step_to_carrier(jvm, stack, cursor, MAX(caller.sp, sp));
	// These two find their frames by fp. On aarch64 a callee may raise sp above theirs.
	if (caller_site &&
	    (caller_site->is_call_stub || caller_site->blob.kind == BLOB_INTERPRETER))
		caller.sp = MAX(caller.sp, sp);
	if (caller.sp < sp || !can_return_to(site, caller_site))
		return STEP_TRUNCATED;
	// The JVM's own threads call a few stubs. Their stacks are to remain native.
	if (!caller_site && !cursor->is_return) {
		stack->list->frames.count = depth;
		frame_list_add_native(stack->list, runtime_native_frame(stack, cursor));
	}
	runtime_return_to(stack, cursor, caller.pc, caller.sp, caller.fp);
	return STEP_TO_CALLER;
}
