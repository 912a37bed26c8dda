// Steps over one of V8's frames. All its code keeps a frame pointer, but the innermost functions
// may have no frame of their own.
#include "arch/instruction.h"
#include "runtime/v8/frame.h"

// Prologues and epilogues are short, so this much of generated code is enough to find one.
#define LOOKAHEAD_SIZE 192

// The types of the frames through which C++ calls a function or a constructor.
#define ENTRY_FRAME 1
#define CONSTRUCT_ENTRY_FRAME 2

// Whether the prologue has made room for the slots, which still hold those of an earlier frame.
static bool has_stale_slots(const struct v8_frame *frame)
{
	const struct v8_pattern *push = &v8_cpu_of(frame)->late_push;
	return !frame->native.is_return &&
	       frame->native.fp - frame->native.sp == 8 * SLOT_BYTECODE &&
	       v8_follows(frame, frame->native.pc + push->size, push);
}

static void load_slots(struct v8_frame *frame)
{
	if (has_stale_slots(frame))
		return;
	for (uint64_t slot = SLOT_CONTEXT, address = frame->native.fp - 8;
	     slot < SLOTS && address >= frame->native.sp; slot++, address -= 8) {
		if (!stack_load(&frame->stack->copy, address, &frame->slots[slot]))
			return;
	}
}

static const struct v8_code *find_code(struct v8_frame *frame)
{
	struct v8_process *v8 = frame->v8;
	if (frame->builtin || v8_frame_is_wasm(frame))
		return NULL;
	const struct v8_code *code = v8_codes_find(
		&v8->codes, frame->native.pc - frame->native.is_return, frame->slots[SLOT_CLOSURE]);
	if (!code)
		frame->builtin = v8_builtin_in_new_copy(&v8->copies, v8->file->builtins,
							frame->stack->memory, frame->native.pc);
	return code;
}

static struct v8_return_site site_in_builtin(const struct v8_frame *frame)
{
	struct v8_process *v8 = frame->v8;
	__auto_type known = &v8->sites[hash_u64(frame->builtin) % V8_RETURN_SITES];
	if (known->builtin != frame->builtin &&
	    !v8_find_return_site(v8_cpu_of(frame), v8->file->builtins, frame->builtin,
				 &known->site))
		known->site = (struct v8_return_site){ RETURN_LOST, .is_guess = true };
	known->builtin = frame->builtin;
	// Of callers, only that of a write barrier has no frame. It has saved its link register.
	bool is_in_link_register = known->site.kind == RETURN_IN_REGISTER &&
				   known->site.reg == v8_cpu_of(frame)->arch->ra;
	if (frame->native.is_return && known->site.kind != RETURN_IN_FRAME &&
	    (known->site.is_guess || is_in_link_register ||
	     !v8_is_return_address(frame, frame->native.pc)))
		return (struct v8_return_site){ RETURN_IN_FRAME };
	return known->site;
}

// Returns false if the code cannot be read.
static bool find_return_site(const struct v8_frame *frame, const struct v8_code *code,
			     struct v8_return_site *ret)
{
	uint64_t pc = frame->native.pc;
	*ret = frame->builtin ? site_in_builtin(frame) : (struct v8_return_site){ RETURN_IN_FRAME };
	if (frame->builtin || frame->native.is_return)
		return true;
	// Sparkplug's code leaves it to builtins to remove its frame, and on x86-64 to build it.
	if (code && code->kind == V8_CODE_BASELINE && pc - code->start >= code->prologue_size)
		return true;
	const struct v8_cpu *cpu = v8_cpu_of(frame);
	bool has_link_register = arch_has_link_register(cpu->arch);
	*ret = has_link_register ?
		       (struct v8_return_site){ RETURN_IN_REGISTER, .reg = cpu->arch->ra } :
		       (struct v8_return_site){ RETURN_ON_STACK };
	// A regular expression starts with a jump to its prologue, which is far ahead.
	if (code && (pc == code->start || (code->prologue_size && !has_link_register)))
		return true;
	uint8_t bytes[LOOKAHEAD_SIZE];
	uint64_t end = code ? code->start + code->size : frame->native.mapping->end;
	struct code ahead = { { bytes, MIN(sizeof(bytes), end - pc) }, pc };
	if (!memory_read(frame->stack->memory, pc, bytes, ahead.bytes.size))
		return false;
	if (!v8_find_return_site(cpu, ahead, pc, ret) || ret->is_guess)
		*ret = (struct v8_return_site){ RETURN_IN_FRAME };
	return true;
}

// On x86-64, Sparkplug's code first calls a builtin that builds its frame. Until that has begun,
// the stack has two return addresses.
static void add_baseline_being_entered(const struct v8_frame *frame)
{
	struct v8_frame entered = { frame->v8, frame->stack, { .is_return = true } };
	const struct unwind_request *request = frame->stack->request;
	if (!stack_load(&frame->stack->copy, frame->native.sp, &entered.native.pc))
		return;
	const struct unwind_mapping *mapping =
		request->find_mapping(request->context, entered.native.pc);
	if (!mapping || !mapping->is_generated ||
	    v8_builtin_at(frame->v8, mapping, entered.native.pc))
		return;
	const struct v8_code *code = v8_codes_find(&frame->v8->codes, entered.native.pc, 0);
	if (code && code->kind == V8_CODE_BASELINE &&
	    entered.native.pc == code->start + code->prologue_size)
		v8_add_baseline(&entered, code);
}

// Whether a return address is in C++, whose unwinding needs the exact sp.
static bool is_in_native_code(const struct v8_frame *frame, uint64_t pc)
{
	const struct unwind_request *request = frame->stack->request;
	const struct unwind_mapping *mapping = request->find_mapping(request->context, pc - 1);
	return mapping && !mapping->is_generated && !v8_builtin_at(frame->v8, mapping, pc - 1);
}

// Returns false, with the cursor unchanged, if the site has no return address that can be trusted.
static bool step_frameless(struct v8_frame *frame, const struct v8_code *code,
			   struct v8_return_site site, struct frame_cursor *cursor)
{
	uint64_t pc = 0, sp = frame->native.sp;
	if (site.kind == RETURN_IN_REGISTER) {
		register_get(&cursor->registers, site.reg, &pc);
	} else {
		runtime_stack_load(frame->stack, sp + site.offset, &pc);
		sp += site.offset + 8;
	}
	bool has_link_register = arch_has_link_register(v8_cpu_of(frame)->arch);
	if (has_link_register) {
		pc &= ~unwind_signature_bits(frame->stack->request);
		sp = frame->native.sp + site.pushed_size;
		if (site.kind == RETURN_LOST || is_in_native_code(frame, pc))
			return false;
	}
	if ((site.is_guess || has_link_register) && !v8_is_return_address(frame, pc))
		return false;
	// The slots are the caller's. Only WebAssembly's own frames and its wrappers call it.
	const struct v8_layout *layout = &frame->v8->file->layout;
	bool is_in_wasm = v8_frame_type(frame) == layout->wasm_frame ||
			  v8_frame_type(frame) == layout->wasm_entry_frame;
	memset(frame->slots, 0, sizeof(frame->slots));
	frame->slots[SLOT_CONTEXT] = is_in_wasm ? 2 * layout->wasm_frame : 0;
	v8_add_frames(frame, code);
	if (frame->builtin && !has_link_register && site.kind == RETURN_ON_STACK &&
	    site.offset == 8)
		add_baseline_being_entered(frame);
	runtime_return_to(frame->stack, cursor, pc, sp, frame->native.fp);
	return true;
}

// Adds to `sp` what lies above the record of a frame that returns to `pc`. Returns false if that is
// not known.
static bool skip_saved_registers(const struct v8_frame *frame, const struct v8_code *code,
				 uint64_t pc, uint64_t *sp)
{
	const struct v8_cpu *cpu = v8_cpu_of(frame);
	if (!cpu->entry_saved_size ||
	    !is_in_native_code(frame, pc & ~unwind_signature_bits(frame->stack->request)))
		return true;
	if (code && code->kind == V8_CODE_REGEXP) {
		*sp += cpu->regexp_saved_size;
		return true;
	}
	*sp += cpu->entry_saved_size;
	uint32_t type = v8_frame_type(frame);
	return frame->builtin && (type == ENTRY_FRAME || type == CONSTRUCT_ENTRY_FRAME);
}

static enum step_result result_at(const struct runtime_stack *stack,
				  const struct frame_cursor *cursor)
{
	return runtime_native_frame(stack, cursor).mapping ? STEP_TO_CALLER : STEP_TRUNCATED;
}

enum step_result v8_step(struct runtime *runtime, struct runtime_stack *stack,
			 struct frame_cursor *cursor)
{
	struct v8_process *v8 = (struct v8_process *)runtime;
	struct v8_frame frame = { v8, stack, runtime_native_frame(stack, cursor) };
	uint64_t fp = frame.native.fp, caller_sp = fp + 16, caller_fp, pc;
	v8->heap.memory = stack->memory;
	frame.builtin = v8_builtin_at(v8, frame.native.mapping, frame.native.pc);
	load_slots(&frame);
	const struct v8_code *code = find_code(&frame);

	struct v8_return_site site;
	bool is_known = find_return_site(&frame, code, &site);
	if (is_known && site.kind != RETURN_IN_FRAME) {
		if (step_frameless(&frame, code, site, cursor))
			return result_at(stack, cursor);
		// What looked like a tail call was a switch, in a builtin that has its frame.
		is_known = site.kind == RETURN_ON_STACK && site.is_guess;
	}
	if (!is_known || fp < frame.native.sp) {
		memset(frame.slots, 0, sizeof(frame.slots));
		v8_add_frames(&frame, code);
		return STEP_TRUNCATED;
	}
	if (!runtime_stack_load(stack, fp, &caller_fp) || !runtime_stack_load(stack, fp + 8, &pc) ||
	    !v8_add_frames(&frame, code) || !skip_saved_registers(&frame, code, pc, &caller_sp))
		return STEP_TRUNCATED;
	runtime_return_to(stack, cursor, pc, caller_sp, caller_fp);
	return result_at(stack, cursor);
}
