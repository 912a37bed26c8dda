#include "target/ptrace/seccomp_filter.h"

#include <linux/seccomp.h>
#include <sys/syscall.h>

#include "arch/arch.h"
#include "base/vector.h"
#include "target/retry/rules.h"

// Event loops make waits this short many times a second, so these run without a stop. A retry of
// one then times out late, by at most this much.
#define LONGEST_UNTIMED_WAIT_MS 100

#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define RETURN(stops) BPF_STMT(BPF_RET | BPF_K, (stops) ? SECCOMP_RET_TRACE : SECCOMP_RET_ALLOW)
#define IF(test, value, if_true, if_false) \
	BPF_JUMP(BPF_JMP | (test) | BPF_K, value, if_true, if_false)

typedef VECTOR(struct sock_filter) program;

#define EMIT(code, ...)                                            \
	do {                                                       \
		const struct sock_filter all_[] = { __VA_ARGS__ }; \
		array_for_each(one_, all_)                         \
			vector_push(code, *one_);                  \
	} while (0)

bool seccomp_filter_is_possible(void)
{
	uint32_t action = SECCOMP_RET_TRACE;
	return syscall(SYS_seccomp, SECCOMP_GET_ACTION_AVAIL, 0, &action) == 0;
}

static void emit_timed_call(program *code, struct retry_timed_call call)
{
	uint32_t low = offsetof(struct seccomp_data, args) + call.arg * sizeof(uint64_t);
	EMIT(code, IF(BPF_JEQ, call.number, 0, 6), BPF_STMT(BPF_LD | BPF_W | BPF_ABS, low));
	if (call.in_ms)
		EMIT(code, IF(BPF_JGT, INT32_MAX, 3, 0), IF(BPF_JGT, LONGEST_UNTIMED_WAIT_MS, 0, 2),
		     BPF_STMT(BPF_JMP | BPF_JA, 0));
	else
		EMIT(code, IF(BPF_JEQ, 0, 0, 2), BPF_STMT(BPF_LD | BPF_W | BPF_ABS, low + 4),
		     IF(BPF_JEQ, 0, 1, 0));
	EMIT(code, RETURN(true), RETURN(false));
}

// Emits one test for each range of numbers with the same action. The kernel caches which numbers
// are always allowed, so the filter's length costs those calls nothing.
static void emit_numbers(program *code, call_chooser *is_chosen, const void *context, uint32_t abi,
			 uint32_t limit)
{
	for (uint32_t number = 1; number <= limit; number++) {
		bool below = is_chosen(context, abi, number - 1);
		if (below != is_chosen(context, abi, number))
			EMIT(code, IF(BPF_JGE, number, 1, 0), RETURN(below));
	}
	EMIT(code, RETURN(is_chosen(context, abi, limit)));
}

struct sock_fprog seccomp_filter_build(call_chooser *is_chosen, const void *context, uint32_t limit)
{
	const struct arch *arch = arch_native();
	program code = { 0 };
	EMIT(&code, LOAD(arch), IF(BPF_JEQ, arch->syscall_abi, 1, 0),
	     BPF_STMT(BPF_JMP | BPF_JA, 0));
	size_t after_jump = code.count;

	EMIT(&code, LOAD(nr));
	struct retry_timed_call call;
	for (size_t index = 0; retry_timed_call_at(index, &call); index++) {
		if (!is_chosen(context, arch->syscall_abi, call.number))
			emit_timed_call(&code, call);
	}
	emit_numbers(&code, is_chosen, context, arch->syscall_abi, limit);

	code.items[after_jump - 1].k = code.count - after_jump;
	EMIT(&code, LOAD(nr));
	emit_numbers(&code, is_chosen, context, arch->syscall_abi_32, limit);
	return (struct sock_fprog){ code.count, code.items };
}
