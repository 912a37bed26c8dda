// What a BPF program has to know about the CPU that its kernel runs on: where a thread's user
// registers are, and how they pass a system call. Only BPF programs include it.
//
// struct pt_regs starts with the words of a struct thread_state, in the same order.
#pragma once

#include <linux/types.h>
#include <stdbool.h>

#pragma clang attribute push(__attribute__((preserve_access_index)), apply_to = record)

#if defined(__TARGET_ARCH_x86_64)

#define ARCH_STATE_WORDS 21 // the rest of struct thread_state is not in pt_regs
#define ARCH_PC_WORD 16
#define ARCH_RED_ZONE 128
#define ARCH_FIRST_TLS_WORD (-8) // from the thread pointer, in a program with one such variable
#define ARCH_SIGNAL_SP_AT 160 // in a ucontext_t
#define ARCH_TRACEPOINT_FRAMES 2 // the least that a BPF program adds to the kernel's stack

struct pt_regs {
	unsigned long r14, r12, bp, bx, r10, r9, r8, cx, dx, si, di, orig_ax, ip, sp;
};

struct thread_info {
	__u32 status, cpu;
};

struct thread_struct {
	unsigned long fsbase;
};

#define arch_thread_pointer(task) ((task)->thread.fsbase)
#define arch_pc(regs) ((regs)->ip)
#define arch_goroutine(regs) ((regs)->r14)
#define arch_go_vdso_sp(regs) ((regs)->r12) // where Go keeps its sp while it calls the vDSO
#define arch_returning_call(regs) ((regs)->orig_ax)

// Whether a task's current call uses the 32-bit ABI, which 64-bit code can do too.
#define TS_COMPAT 2
#define arch_call_is_32(task) (((task)->thread_info.status & TS_COMPAT) != 0)

static inline bool arch_code_is_32(const __u64 *state_words)
{
	const int cs = 17, user32_cs = 0x23;
	return (__u16)state_words[cs] == user32_cs;
}

// An NMI can interrupt the kernel's entry code before that has saved the user registers at `saved`.
// The interrupted stack pointer is then still the user's, on the entry stack, or among those words.
static inline bool arch_has_saved_registers(const __u64 *kernel_words, __u64 saved)
{
	const __u64 sp = kernel_words[19], entry_area = 0xfffffe;
	// To the verifier of Linux 6.1 `saved` is a pointer, which cannot be subtracted.
	return (__s64)sp < 0 && sp >> 40 != entry_area &&
	       (sp <= saved || sp > saved + ARCH_STATE_WORDS * sizeof(sp));
}

// Whether the kernel's interrupted code is known to have had interrupts enabled.
static inline bool arch_allowed_interrupts(const __u64 *kernel_words)
{
	const int flags = 18, interrupt_flag = 0x200;
	return kernel_words[flags] & interrupt_flag;
}

// The argument registers are still intact when the call returns.
static inline void arch_call_args(const struct pt_regs *regs, bool is_32, __u64 *args)
{
	const __u64 wide[] = { regs->di, regs->si, regs->dx, regs->r10, regs->r8, regs->r9 };
	const __u32 narrow[] = { regs->bx, regs->cx, regs->dx, regs->si, regs->di, regs->bp };
#pragma unroll
	for (int i = 0; i < 6; i++)
		args[i] = is_32 ? narrow[i] : wide[i];
}

#elif defined(__TARGET_ARCH_aarch64)

#define ARCH_STATE_WORDS 34
#define ARCH_PC_WORD 32
#define ARCH_RED_ZONE 0
#define ARCH_FIRST_TLS_WORD 16
#define ARCH_SIGNAL_SP_AT 432
#define ARCH_TRACEPOINT_FRAMES 4

struct pt_regs {
	__u64 regs[31], sp, pc, orig_x0;
	__s32 syscallno;
};

struct thread_info {
	unsigned long flags;
	__u32 cpu;
};

struct thread_struct {
	struct {
		unsigned long tp_value;
	} uw;
};

// As of the thread's creation or its last context switch, since it sets the register itself.
#define arch_thread_pointer(task) ((task)->thread.uw.tp_value)
#define arch_pc(r) ((r)->pc)
#define arch_goroutine(r) ((r)->regs[28])
#define arch_go_vdso_sp(r) ((r)->regs[20])
#define arch_returning_call(r) ((r)->syscallno)

#define TIF_32BIT 22
#define arch_call_is_32(task) ((task)->thread_info.flags >> TIF_32BIT & 1)

static inline bool arch_code_is_32(const __u64 *state_words)
{
	const int pstate = 33, mode_32 = 0x10;
	return state_words[pstate] & mode_32;
}

// The kernel's entry code masks even pseudo-NMIs until it has saved the user registers.
#define arch_has_saved_registers(kernel_words, saved) true

// With pseudo-NMIs the kernel masks interrupts by their priority, which is not among these words.
#define arch_allowed_interrupts(kernel_words) false

// The result overwrites the first argument, but the kernel keeps a copy in orig_x0.
static inline void arch_call_args(const struct pt_regs *r, bool is_32, __u64 *args)
{
	const __u64 all[] = {
		r->orig_x0, r->regs[1], r->regs[2], r->regs[3], r->regs[4], r->regs[5],
	};
#pragma unroll
	for (int i = 0; i < 6; i++)
		args[i] = is_32 ? (__u32)all[i] : all[i];
}

#else
#error "sonde does not support this CPU"
#endif

#pragma clang attribute pop
