// Finds the stacks of a thread that runs Go: that of its goroutine, and its system stack. It needs
// no help from user space, so it works from a program's first instant.
#pragma once

#include "bpf/kernel/threads.h"
#include "runtime/go/layout.h"

#define SMALLEST_GO_STACK 2048

INLINE bool read_g(struct go_g *g, __u64 address)
{
	return address && read_user(g, sizeof(*g), address);
}

INLINE void keep_go_stack(struct go_stack *stack, __u64 address, const struct go_g *g)
{
	*stack = (struct go_stack){ address, { g->stack_low, g->stack_high }, g->saved_sp };
}

// Fills in the thread's `go` if `address` is one of its g's. A thread that C code has started may
// still have another's in that register, so `go.sp` must be on one of the two stacks.
VERIFIED_ONCE int read_go_thread(struct followed_thread *thread, __u64 address)
{
	struct go_g g;
	__u64 g0, candidates[2];
	if (!thread || !read_g(&g, address))
		return false;
	__u64 m = g.m;
	if (!m || !read_user(&g0, sizeof(g0), m + GO_M_G0) || !read_g(&g, g0) || g.m != m ||
	    !read_user(candidates, sizeof(candidates), m + GO_M_CURG))
		return false;
	keep_go_stack(&thread->go.system, g0, &g);

	// The version is not known, but only the real curg points back to the m.
	__u64 curg = candidates[0];
	if (!read_g(&g, curg) || !go_g_is_current(&g, m)) {
		curg = candidates[1];
		if (!read_g(&g, curg) || !go_g_is_current(&g, m))
			curg = g.stack_high = 0;
	}
	keep_go_stack(&thread->go.goroutine, curg, &g);
	if (!range_holds(&thread->go.goroutine.range, thread->go.sp) &&
	    thread->go.system.range.high - thread->go.sp > MAX_STACK_SPAN)
		return false;
	thread->go.g = address;
	thread->go.m = m;
	thread->go.runs_go = true;
	return true;
}

INLINE bool read_go_thread_by_register(struct followed_thread *thread)
{
	return read_go_thread(thread, arch_goroutine(user_registers(bpf_get_current_task_btf())));
}

// The top of the stack that holds `sp`, if Go has allocated that stack; or 0. With cgo, the C
// library allocates system stacks, and Go only estimates their bounds.
INLINE __u64 go_stack_top(const struct followed_thread *thread, __u64 sp)
{
	const struct stack_range *system = &thread->go.system.range;
	if (range_holds(&thread->go.goroutine.range, sp))
		return thread->go.goroutine.range.high;
	bool is_from_go = !((system->low | system->high) % SMALLEST_GO_STACK);
	return is_from_go && range_holds(system, sp) ? system->high : 0;
}
