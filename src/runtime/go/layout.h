// Where Go's scheduler keeps what a walk needs. A g is a goroutine and an m is a thread. Each m has
// a g of its own, g0, whose stack is the thread's system stack, and curg is the goroutine that it
// runs. This is compiled for BPF programs too.
#pragma once

#include <linux/types.h>

// The start of a g, which is the same in all versions.
struct go_g {
	__u64 stack_low, stack_high;
	__u64 unused[4];
	__u64 m;
	__u64 saved_sp; // the first member of `sched`, as of the last time that it left its stack
};

// Whether the g can be the m's curg. The scheduler sets and clears the two pointers one at a time.
static inline _Bool go_g_is_current(const struct go_g *g, __u64 m)
{
	return g->m == m || (!g->m && g->saved_sp > g->stack_low && g->saved_sp < g->stack_high);
}

#define GO_G_SAVED_PC 64
#define GO_G_SIZE 104 // up to the saved link register

// Go 1.25 took a word out of `sched`, and an m has such a struct too.
#define GO_G_SAVED_LR 88
#define GO_G_SAVED_LR_BEFORE_1_25 96
#define GO_M_G0 0
#define GO_M_CURG 184
#define GO_M_CURG_BEFORE_1_25 192
#define GO_M_SIZE 200 // up to curg

// C code uses the register for the current g as it likes, so Go also keeps that in thread-local
// storage. Its offset from the thread pointer is either fixed, or in a word that the loader sets.
struct go_request {
	__s64 tls_offset;
	__u64 tls_offset_at;
};
