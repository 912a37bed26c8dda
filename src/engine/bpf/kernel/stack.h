// Copies a thread's registers and the part of its stack that is in use. Each function that looks
// for a stack's top may err: the unwinder then lacks bytes, and says that the stack is truncated.
#pragma once

#include "engine/bpf/kernel/mirror.h"
#include "engine/bpf/kernel/threads.h"

#define STEP 4096 // no page is smaller
#define MAX_STACK_SPAN MIB(8)
#define MAX_STACK_BYTES MIB(2)
#define UNKNOWN_STACK_SPAN KIB(64) // for one that the program made itself, such as a coroutine's
#define MAIN_STACK_GAP MIB(128) // the kernel maps nothing else this close to the main stack
#define TOP_SLACK 64 // a thread's first function may look above where its stack pointer began
#define SMALLEST_GO_STACK 2048
#define OWN_FRAMES 2 // on the kernel's stack: the program, and what runs it

INLINE bool range_holds(const struct stack_range *range, __u64 address)
{
	return address >= range->low && address < range->high;
}

INLINE void add_piece(struct work *w, enum piece_kind kind, __u64 address, __u32 size)
{
	w->limit = RECORD_LIMIT;
	keep_copy(w, kind, address, size);
}

// Copies from `address` to the end of its page or to `end`, and returns whether to go on. A page
// that is not resident, such as the middle of a large buffer, is left out.
VERIFIED_ONCE int copy_stack_page(struct work *w, __u64 address, __u64 end)
{
	if (!w || address >= end || w->stack_budget < STEP)
		return false;
	__u64 size = MIN(end - address, STEP - address % STEP);
	if (w->size + sizeof(struct syscall_copy) + size > RECORD_LIMIT) {
		w->event.flags |= EVENT_CONTINUES;
		if (!send_entry(w))
			return false;
		begin_record(
			w, (struct event){ w->event.time_ns, w->event.ids, .kind = EVENT_MORE }, 0);
	}
	struct syscall_copy *last = (void *)w->bytes + bounded(w->last_piece, RECORD_LIMIT);
	bool extends = w->last_piece && last->address + last->size == address;
	void *out = next_copy(w) - (extends ? sizeof(*last) : 0);
	if (!read_user(out, bounded(size, STEP), address))
		return true;
	w->stack_budget -= size;
	if (extends) {
		last->size += size;
		w->size += size;
	} else {
		w->last_piece = w->size;
		add_piece(w, PIECE_STACK, address, size);
	}
	return true;
}

struct stack_walk {
	struct work *w;
	__u64 start, end;
};

static long stack_step(__u32 index, const struct stack_walk *walk)
{
	__u64 page = (walk->start & -(__u64)STEP) + (__u64)index * STEP;
	return copy_stack_page(walk->w, MAX(page, walk->start), walk->end) ? 0 : 1;
}

VERIFIED_ONCE int copy_stack_range(struct work *w, __u64 start, __u64 end)
{
	struct stack_walk walk = { w, start, end };
	return w ? bpf_loop(MAX_STACK_SPAN / STEP, stack_step, &walk, 0) : 0;
}

// Go keeps its goroutine in a register, and that starts with the bounds of its stack.
INLINE __u64 goroutine_top(struct task_struct *task, __u64 sp)
{
	struct stack_range stack;
	if (!read_user(&stack, sizeof(stack), arch_goroutine(user_registers(task))))
		return 0;
	__u64 size = stack.high - stack.low;
	bool is_go = !(size & (size - 1)) && !((stack.low | size) % SMALLEST_GO_STACK);
	return is_go && range_holds(&stack, sp) ? stack.high : 0;
}

static long note_bounds(struct task_struct *task UNUSED, struct vm_area_struct *vma,
			struct stack_range *ret)
{
	*ret = (struct stack_range){ vma->vm_start, vma->vm_end };
	return 0;
}

// Returns how many bytes from `sp` on may be in use, on any stack but the main one.
VERIFIED_ONCE int other_stack_in_use(struct thread *thread, __u64 sp)
{
	struct task_struct *task = bpf_get_current_task_btf();
	if (!thread)
		return 0;
	__u64 top;
	bool is_own = range_holds(&thread->own_stack, sp);
	if ((thread->runs_go || !is_own) && (top = goroutine_top(task, sp))) {
		thread->runs_go = true;
		return MIN(top - sp, MAX_STACK_SPAN);
	}
	if (is_own)
		return thread->own_stack.high - sp;

	// Of a thread that is older than we are, we know where its C library keeps its id: just
	// above the stack. The mappings may be locked, and then the distance alone has to decide.
	top = (thread->stack_top ?: (__u64)BPF_CORE_READ(task, clear_child_tid)) + TOP_SLACK;
	struct stack_range mapping = { sp, ~0ULL };
	bool is_sure = bpf_find_vma(task, sp, note_bounds, &mapping, 0) == 0;
	if (top - sp > MAX_STACK_SPAN || top - TOP_SLACK > mapping.high)
		return MIN(mapping.high - sp, UNKNOWN_STACK_SPAN);
	top = MIN(top, mapping.high);
	// A stack in the heap has neighbours in the same mapping, so we trust only what is near.
	if (is_sure)
		thread->own_stack =
			(struct stack_range){ sp - MIN(sp - mapping.low, UNKNOWN_STACK_SPAN), top };
	return top - sp;
}

// `mirror` may be NULL.
INLINE void copy_user_state(struct work *w, struct task_struct *task, struct thread *thread,
			    const struct pt_regs *regs, struct mirror *mirror)
{
	__u64 sp = regs->sp, *words = next_copy(w);
#pragma unroll
	for (int i = 0; i < ARCH_STATE_WORDS; i++)
		words[i] = ((const __u64 *)regs)[i];
	add_piece(w, PIECE_REGISTERS, 0, ARCH_STATE_WORDS * sizeof(*words));
	if (arch_code_is_32(words)) {
		w->event.flags |= EVENT_CODE_IS_32;
		return;
	}
	w->stack_budget = MAX_STACK_BYTES;
	__u64 below = 0;
	if (range_holds(&thread->signal_stack, sp)) {
		copy_stack_range(w, sp, thread->signal_stack.high);
		sp = thread->interrupted_sp;
		below = ARCH_RED_ZONE;
	}
	__u64 size = task->mm->start_stack + TOP_SLACK - sp;
	if (size >= MAIN_STACK_GAP)
		size = (__u32)other_stack_in_use(thread, sp);
	if (!mirror || !copy_stack_changes(w, mirror, sp - below, below + size))
		copy_stack_range(w, sp - below, sp + size);
}

INLINE void copy_kernel_frames(struct work *w, void *context)
{
	long size = bpf_get_stack(context, next_copy(w), KIB(1), OWN_FRAMES);
	if (size > 0)
		add_piece(w, PIECE_KERNEL_FRAMES, 0, size);
}

// Call it when a signal is delivered. The handler may disarm the alternate stack, and only the
// signal frame, whose place is up to the CPU, says which stack the thread left for it.
INLINE void note_signal_stack(struct task_struct *task, struct thread *thread)
{
	__u64 sp = user_registers(task)->sp;
	if (range_holds(&thread->signal_stack, sp))
		return;
	thread->signal_stack.low = task->sas_ss_sp;
	thread->signal_stack.high = task->sas_ss_sp + task->sas_ss_size;
	thread->interrupted_sp = sp;
}

INLINE void forget_stacks(struct thread *thread)
{
	thread->own_stack = thread->signal_stack = (struct stack_range){ 0 };
	thread->stack_top = 0;
	thread->runs_go = false;
}

INLINE void inherit_stacks(struct thread *child, __u64 childs_sp, const struct thread *parent,
			   __u64 parents_sp)
{
	child->stack_top = childs_sp;
	if (childs_sp != parents_sp)
		return;
	child->stack_top = parent->stack_top;
	child->signal_stack = parent->signal_stack;
	child->interrupted_sp = parent->interrupted_sp;
}
