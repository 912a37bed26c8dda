// Copies a thread's registers and the part of its stack that is in use. The top of a stack is found
// by heuristics. If they err, the unwinder lacks bytes and marks the stack as truncated.
#pragma once

#include "bpf/kernel/go_thread.h"
#include "bpf/kernel/mirror.h"

#define MAIN_STACK_GAP MIB(128) // the kernel maps nothing else this close to the main stack
#define TOP_SLACK 64 // a thread's first function may read above the initial stack pointer
#define INJECTED_CALL_SIZE 16 // what Go's signal handlers may push on the interrupted stack
#define MAX_KERNEL_STACK KIB(1)

INLINE void add_part(struct record_scratch *s, enum snapshot_part_kind kind, __u64 address,
		     __u32 size)
{
	s->limit = RECORD_LIMIT;
	commit_copy(s, kind, address, size);
}

// Sends the record, and starts another of the same event. Returns whether it could.
VERIFIED_ONCE int continue_record(struct record_scratch *s)
{
	if (!s)
		return false;
	s->event.flags |= EVENT_CONTINUES;
	if (!send_if_room(s))
		return false;
	begin_record(s,
		     (struct ring_event){ s->event.time_ns, s->event.ids,
					  .kind = EVENT_CONTINUATION,
					  .flags = s->event.flags & EVENT_IS_NESTED },
		     0);
	return true;
}

// For a part of `size` bytes.
INLINE bool make_room(struct record_scratch *s, __u64 size)
{
	return s->size + sizeof(struct syscall_copy) + size <= RECORD_LIMIT || continue_record(s);
}

// Copies from `address` to the end of its page or to `end`, and returns whether to go on. A page
// that is not resident, such as the middle of a large buffer, is left out.
VERIFIED_ONCE int copy_stack_page(struct record_scratch *s, __u64 address, __u64 end)
{
	if (!s || address >= end || s->stack_budget < MIN_PAGE_SIZE)
		return false;
	__u64 size = MIN(end - address, MIN_PAGE_SIZE - address % MIN_PAGE_SIZE);
	if (!make_room(s, size))
		return false;
	struct syscall_copy *last = (void *)s->bytes + bounded(s->last_part, RECORD_LIMIT);
	bool extends = s->last_part && last->address + last->size == address;
	void *out = next_copy(s) - (extends ? sizeof(*last) : 0);
	if (!read_user(out, bounded(size, MIN_PAGE_SIZE), address)) {
		s->last_part = 0;
		add_part(s, PART_UNREADABLE, address, sizeof(__u64));
		return true;
	}
	s->stack_budget -= size;
	if (extends) {
		last->size += size;
		s->size += size;
	} else {
		s->last_part = s->size;
		add_part(s, PART_STACK, address, size);
	}
	return true;
}

struct stack_walk {
	struct record_scratch *s;
	__u64 start, end;
};

static long stack_step(__u32 index, const struct stack_walk *walk)
{
	__u64 page = (walk->start & -(__u64)MIN_PAGE_SIZE) + (__u64)index * MIN_PAGE_SIZE;
	return copy_stack_page(walk->s, MAX(page, walk->start), walk->end) ? 0 : 1;
}

VERIFIED_ONCE int copy_stack_range(struct record_scratch *s, __u64 start, __u64 end)
{
	struct stack_walk walk = { s, start, end };
	return s ? bpf_loop(MAX_STACK_SPAN / MIN_PAGE_SIZE, stack_step, &walk, 0) : 0;
}

static long get_vma_bounds(struct task_struct *task UNUSED, struct vm_area_struct *vma,
			   struct stack_range *ret)
{
	*ret = (struct stack_range){ vma->vm_start, vma->vm_end };
	return 0;
}

// Returns how many bytes from `sp` on may be in use, on any stack but the main one and Go's.
VERIFIED_ONCE int other_stack_in_use(struct followed_thread *thread, __u64 sp, bool may_lock)
{
	struct task_struct *task = bpf_get_current_task_btf();
	if (!thread)
		return 0;
	if (range_holds(&thread->own_stack, sp))
		return thread->own_stack.high - sp;

	// For a thread that started before the trace, the best clue is where the C library keeps
	// its id: just above the stack. If the mappings are locked, only the distance is checked.
	__u64 top = (thread->stack_top ?: (__u64)BPF_CORE_READ(task, clear_child_tid)) + TOP_SLACK;
	struct stack_range mapping = { sp, ~0ULL };
	bool has_mapping = may_lock && bpf_find_vma(task, sp, get_vma_bounds, &mapping, 0) == 0;
	thread->is_on_unknown_stack = top - sp > MAX_STACK_SPAN || top - TOP_SLACK > mapping.high;
	if (thread->is_on_unknown_stack)
		return MIN(mapping.high - sp, UNKNOWN_STACK_SPAN);
	top = MIN(top, mapping.high);
	// A stack in the heap shares its mapping with others, so cache only the range near `sp`.
	if (has_mapping)
		thread->own_stack =
			(struct stack_range){ sp - MIN(sp - mapping.low, UNKNOWN_STACK_SPAN), top };
	return top - sp;
}

// Some verifiers, such as that of Linux 6.12, search all of the kernel's types whenever one of
// their paths reads a pointer from a task. That takes milliseconds each time.
VERIFIED_ONCE __u64 main_stack_start(void)
{
	return bpf_get_current_task_btf()->mm->start_stack;
}

// Returns how many bytes from `sp` on may be in use, on a stack that is not for signals.
VERIFIED_ONCE int thread_stack_in_use(struct followed_thread *thread, __u64 sp, bool may_lock)
{
	__u64 size = main_stack_start() + TOP_SLACK - sp;
	if (!thread || size < MAIN_STACK_GAP)
		return size;
	if (!thread->go.m && (thread->go.runs_go || !range_holds(&thread->own_stack, sp)))
		read_go_thread_by_register(thread);
	__u64 top = thread->go.m ? go_stack_top(thread, sp) : 0;
	return top ? MIN(top - sp, MAX_STACK_SPAN) : other_stack_in_use(thread, sp, may_lock);
}

// The parts of a thread's stacks that are in use.
struct stacks_in_use {
	struct stack_range ordinary;
	struct stack_range signal; // empty unless the thread is on its alternate signal stack
};

// For the current task, whose user stack pointer is `sp`.
//
// `may_lock` must be false in an NMI that has come while interrupts were disabled. It may have
// interrupted another call of bpf_find_vma(). Many kernels then release the lock on the mappings
// only once for the two calls, and the process hangs at its next mmap().
INLINE struct stacks_in_use find_stacks(struct followed_thread *thread, __u64 sp, bool may_lock)
{
	struct stacks_in_use stacks = { { sp } };
	if (range_holds(&thread->signal_stack, sp)) {
		stacks.signal = (struct stack_range){ sp, thread->signal_stack.high };
		sp = thread->interrupted_sp;
		stacks.ordinary.low = sp - MAX(ARCH_RED_ZONE, INJECTED_CALL_SIZE);
	}
	thread->is_on_unknown_stack = false;
	thread->go.sp = sp;
	thread->go.m = 0;
	thread->go.is_complete = false;
	stacks.ordinary.high = sp + (__u32)thread_stack_in_use(thread, sp, may_lock);
	return stacks;
}

// `mirror` may be NULL.
INLINE void copy_stacks(struct record_scratch *s, const struct stacks_in_use *stacks,
			struct stack_mirror *mirror)
{
	const struct stack_range *range = &stacks->ordinary;
	s->stack_budget = settings.max_stack_bytes;
	if (stacks->signal.high)
		copy_stack_range(s, stacks->signal.low, stacks->signal.high);
	if (!mirror || !copy_stack_delta(s, mirror, range->low, range->high - range->low))
		copy_stack_range(s, range->low, range->high);
}

// Returns whether user space can unwind a thread with these registers.
INLINE bool copy_registers(struct record_scratch *s, struct task_struct *task,
			   const struct pt_regs *regs)
{
	__u64 *words = next_copy(s);
#pragma unroll
	for (int i = 0; i < ARCH_STATE_WORDS; i++)
		words[i] = ((const __u64 *)regs)[i];
	add_part(s, PART_REGISTERS, arch_thread_pointer(task), ARCH_STATE_WORDS * sizeof(*words));
	if (arch_code_is_32(words))
		s->event.flags |= EVENT_CODE_IS_32;
	return !(s->event.flags & EVENT_CODE_IS_32);
}

// `skipped` is the number of innermost frames to leave out.
INLINE void copy_kernel_frames(struct record_scratch *s, void *context, __u32 skipped)
{
	long size = bpf_get_stack(context, next_copy(s), MAX_KERNEL_STACK, skipped);
	if (size > 0)
		add_part(s, PART_KERNEL_FRAMES, 0, size);
}

// Call it when a signal is delivered. Later would be too late: the handler may disarm the alternate
// stack, and the interrupted stack pointer is then only in the signal frame, which varies by CPU.
INLINE void save_signal_stack(struct task_struct *task, struct followed_thread *thread)
{
	__u64 sp = user_registers(task)->sp;
	if (range_holds(&thread->signal_stack, sp))
		return;
	thread->signal_stack.low = task->sas_ss_sp;
	thread->signal_stack.high = task->sas_ss_sp + task->sas_ss_size;
	thread->interrupted_sp = sp;
}

INLINE void reset_stack_bounds(struct followed_thread *thread)
{
	thread->own_stack = thread->signal_stack = (struct stack_range){ 0 };
	thread->stack_top = 0;
	thread->go.runs_go = false;
	thread->go.searches = 0;
}

INLINE void inherit_stack_bounds(struct followed_thread *child, __u64 child_sp,
				 const struct followed_thread *parent, __u64 parent_sp)
{
	child->stack_top = child_sp;
	if (child_sp != parent_sp)
		return;
	child->stack_top = parent->stack_top;
	child->signal_stack = parent->signal_stack;
	child->interrupted_sp = parent->interrupted_sp;
}
