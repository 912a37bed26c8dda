// A thread of a Go program can be on its system stack on behalf of a goroutine, or on a goroutine's
// stack on behalf of C code. This copies the other stack, and the structs that lead to it.
#pragma once

#include "bpf/kernel/stack.h"

// Until user space has described a process, any thread may run Go. Looking costs a page fault or
// two, so a thread that shows no sign of it is given up on.
#define GO_BLIND_SEARCHES 16
// The frames that start a thread take less of its system stack than this, and a call from C more.
#define GO_IDLE_SYSTEM_STACK 160
#define GO_VDSO_FRAME_WORDS 32

INLINE __u64 go_tls_slot(const struct go_request *request)
{
	__u64 offset = request && request->tls_offset ? request->tls_offset : ARCH_FIRST_TLS_WORD;
	if (request && request->tls_offset_at)
		read_user(&offset, sizeof(offset), request->tls_offset_at);
	return arch_thread_pointer(bpf_get_current_task_btf()) + offset;
}

// The range is kept in the thread's storage, where the verifier does not track it through the loop.
INLINE void extend_other_stack(struct followed_thread *thread, __u64 sp)
{
	if (sp >= thread->go.goroutine.range.low && sp < thread->go.other_stack.low)
		thread->go.other_stack.low = sp;
}

static long try_pushed_word(__u32 index, struct followed_thread *const *thread)
{
	__u64 word;
	read_user(&word, sizeof(word), (*thread)->go.system.saved_sp - (index + 1) * sizeof(word));
	extend_other_stack(*thread, word);
	return 0;
}

// For a thread on its system stack. A call to the vDSO leaves the goroutine's sp in a register
// instead of the g, and the vDSO may have pushed that register. The lowest candidate is safe.
INLINE void find_goroutine_stack(struct followed_thread *thread)
{
	__u64 top = thread->go.goroutine.range.high;
	__u64 words = (thread->go.system.saved_sp - thread->go.sp) / sizeof(__u64);
	thread->go.other_stack = (struct stack_range){ top, top };
	extend_other_stack(thread, thread->go.goroutine.saved_sp);
	extend_other_stack(thread, arch_go_vdso_sp(user_registers(bpf_get_current_task_btf())));
	bpf_loop(MIN(words, GO_VDSO_FRAME_WORDS), try_pushed_word, &thread, 0);
}

// For the current task, after find_stacks(). It sets `go.other_stack`, once for each event.
// `request` may be NULL.
VERIFIED_ONCE int find_other_go_stack(struct followed_thread *thread,
				      const struct go_request *request)
{
	if (!thread)
		return 0;
	thread->go.is_complete = true;
	thread->go.other_stack = (struct stack_range){ 0 };
	thread->go.tls_slot = go_tls_slot(request);
	if (!thread->go.m && !read_go_thread_by_register(thread)) {
		__u64 g;
		thread->go.searches++;
		if (!read_user(&g, sizeof(g), thread->go.tls_slot) || !read_go_thread(thread, g))
			return 0;
	}
	const struct go_stack *goroutine = &thread->go.goroutine, *system = &thread->go.system;
	__u64 sp = system->saved_sp;
	if (!goroutine->g)
		return 0;
	if (!range_holds(&goroutine->range, thread->go.sp))
		find_goroutine_stack(thread);
	else if (system->range.high - sp > GO_IDLE_SYSTEM_STACK)
		thread->go.other_stack =
			(struct stack_range){ sp,
					      sp + (__u32)thread_stack_in_use(thread, sp, false) };
	return 0;
}

// Returns 0 for a thread in the scheduler, whose frames nearly always show that it has no
// goroutine.
INLINE __u32 go_state_size(struct followed_thread *thread, const struct go_request *request)
{
	bool is_described = request && (request->tls_offset || request->tls_offset_at);
	if (!is_described && !thread->go.runs_go && thread->go.searches >= GO_BLIND_SEARCHES)
		return 0;
	if (!thread->go.is_complete)
		find_other_go_stack(thread, request);
	return MIN(thread->go.other_stack.high - thread->go.other_stack.low, MAX_STACK_SPAN);
}

VERIFIED_ONCE int copy_go_structs(struct record_scratch *s, const struct followed_thread *thread)
{
	if (!thread)
		return 0;
	__u64 g = thread->go.g, g0 = thread->go.system.g, curg = thread->go.goroutine.g;
	copy_stack_range(s, thread->go.m, thread->go.m + GO_M_SIZE);
	copy_stack_range(s, g0, g0 + sizeof(struct go_g));
	if (curg)
		copy_stack_range(s, curg, curg + GO_G_SIZE);
	if (g != g0 && g != curg) // that of a signal handler
		copy_stack_range(s, g, g + sizeof(struct go_g));
	if (thread->go.tls_slot >= MIN_PAGE_SIZE)
		copy_stack_range(s, thread->go.tls_slot, thread->go.tls_slot + sizeof(__u64));
	return copy_stack_range(s, thread->go.other_stack.low, thread->go.other_stack.high);
}

// It adds nothing in the usual case: a goroutine on its own stack, which C code has not called.
INLINE void copy_go_state(struct record_scratch *s, struct followed_thread *thread,
			  const struct go_request *request)
{
	if (go_state_size(thread, request) || (thread->go.m && !thread->go.goroutine.g))
		copy_go_structs(s, thread);
}
