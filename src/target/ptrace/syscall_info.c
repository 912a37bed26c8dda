// Asks the kernel which system call a stopped thread is in. Linux before 5.3 and gVisor lack
// PTRACE_GET_SYSCALL_INFO, and there the answer comes from the registers.
#include "target/procfs/memory.h"
#include "target/ptrace/traced.h"

static bool ask_kernel(const struct traced *t, struct __ptrace_syscall_info *ret)
{
	struct tracer *tracer = t->tracer;
	if (tracer->lacks_syscall_info)
		return false;
	long size = traced_try(t, PTRACE_GET_SYSCALL_INFO, sizeof(*ret), (uintptr_t)ret);
	tracer->lacks_syscall_info = size < 0 && errno != ESRCH;
	return size > 0;
}

bool traced_read_entry(struct traced *t, uint32_t *ret_abi, struct system_call *ret)
{
	const struct arch *arch = arch_native();
	struct __ptrace_syscall_info info;
	if (ask_kernel(t, &info)) {
		*ret_abi = info.arch;
		ret->number = (uint32_t)info.entry.nr;
		memcpy(ret->args, info.entry.args, sizeof(ret->args));
		return true;
	}
	const struct thread_state *state = tracee_state(&t->tracee);
	if (!t->state_size)
		return false;
	uint8_t bytes[4];
	struct span instruction = { bytes };
	if (state)
		instruction.size = target_read(t->tracee.tid,
					       state->words[arch->state.pc] - arch->syscall_size,
					       bytes, arch->syscall_size);
	struct syscall_registers call =
		arch_syscall_registers(arch, &t->state, t->state_size, instruction);
	*ret_abi = call.abi;
	ret->number = (uint32_t)call.number;
	memcpy(ret->args, call.args, sizeof(ret->args));
	return true;
}

bool traced_read_result(struct traced *t, int64_t *ret)
{
	struct __ptrace_syscall_info info;
	if (ask_kernel(t, &info)) {
		*ret = info.exit.rval;
		return true;
	}
	tracee_state(&t->tracee);
	if (!t->state_size)
		return false;
	*ret = traced_syscall_registers(t).result;
	return true;
}

// PTRACE_GET_SYSCALL_INFO gives the original first argument at a seccomp stop, which the kernel
// recognises only by its siginfo, so we fake that. /proc would show the argument only after the
// call's number was set again, and on some kernels setting the number overwrites it.
bool traced_recover_first_argument(const struct traced *t, struct system_call *call)
{
	siginfo_t real, seccomp_stop = { .si_signo = SIGTRAP,
					 .si_code = SIGTRAP | PTRACE_EVENT_SECCOMP << 8 };
	struct __ptrace_syscall_info info = { 0 };
	if (traced_request(t, PTRACE_GETSIGINFO, 0, (uintptr_t)&real) < 0)
		return false;
	traced_request(t, PTRACE_SETSIGINFO, 0, (uintptr_t)&seccomp_stop);
	ask_kernel(t, &info);
	traced_request(t, PTRACE_SETSIGINFO, 0, (uintptr_t)&real);
	call->args[0] = info.seccomp.args[0];
	return info.op == PTRACE_SYSCALL_INFO_SECCOMP;
}
