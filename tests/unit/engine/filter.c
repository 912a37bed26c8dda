#include "engine/exact/seccomp/filter.h"

#include <linux/seccomp.h>
#include <sys/prctl.h>
#include <sys/syscall.h>
#include <sys/wait.h>

#include "../unit.h"
#include "arch/arch.h"

#define LENGTH 12
#define LOAD(member) BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, member))
#define RETURN(action) BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_##action)

static bool tolerates(const struct sock_filter *code, size_t count, uint32_t number)
{
	return filter_tolerates(code, count, arch_native()->syscall_abi, number);
}

TEST(an_allow_list_tolerates_what_it_names)
{
	const struct sock_filter code[] = {
		LOAD(arch),
		BPF_JUMP(BPF_JMP | BPF_JEQ, arch_native()->syscall_abi, 0, 6),
		LOAD(nr),
		BPF_JUMP(BPF_JMP | BPF_JEQ, 1, 3, 0),
		BPF_JUMP(BPF_JMP | BPF_JEQ, 2, 0, 3),
		LOAD(args[0]),
		BPF_JUMP(BPF_JMP | BPF_JEQ, 0, 0, 1),
		RETURN(ALLOW),
		RETURN(KILL_PROCESS),
	};
	assert_true(tolerates(code, ARRAY_LEN(code), 1));
	assert_false(tolerates(code, ARRAY_LEN(code), 2)); // for some arguments only
	assert_false(tolerates(code, ARRAY_LEN(code), 3));
}

TEST(any_bytes_get_an_answer)
{
	uint64_t seed = 1, words[LENGTH];
	struct sock_filter code[LENGTH];
	assert_false(tolerates(code, 0, 0));
	for (int round = 0; round < 100000; round++) {
		for (size_t i = 0; i < LENGTH; i++)
			words[i] = random_next(&seed) & ~UINT64_C(0xf8f8ff00);
		memcpy(code, words, sizeof(code));
		for (size_t i = 0; i < LENGTH; i++)
			code[i].code ^= BPF_CLASS(code[i].code) == BPF_RET;
		assert_false(tolerates(code, LENGTH, round)); // no way leads to a verdict
	}
}

static struct sock_filter random_instruction(uint64_t *seed, size_t left)
{
	static const uint16_t tests[] = { BPF_JEQ, BPF_JGT, BPF_JGE, BPF_JSET };
	uint32_t k = random_below(seed, 2) ? SYS_getppid - 1 + random_below(seed, 3) : 1;
	const struct sock_filter choices[] = {
		LOAD(nr),
		LOAD(args[0]),
		BPF_STMT(BPF_ALU | BPF_AND, k),
		BPF_STMT(BPF_ALU | BPF_ADD, 1),
		BPF_STMT(BPF_MISC | BPF_TAX, 0),
		BPF_STMT(BPF_MISC | BPF_TXA, 0),
		BPF_STMT(BPF_JMP | BPF_JA, random_below(seed, left)),
	};
	if (random_below(seed, 2))
		return choices[random_below(seed, ARRAY_LEN(choices))];
	return (struct sock_filter)BPF_JUMP(BPF_JMP | tests[random_below(seed, 4)], k,
					    random_below(seed, left), random_below(seed, left));
}

enum fate {
	SURVIVES,
	CANNOT_FILTER,
	DIES,
};

static enum fate fate_under(struct sock_filter *code, size_t count)
{
	int status;
	pid_t child = fork();
	if (!child) {
		prctl(PR_SET_DUMPABLE, 0, 0, 0, 0);
		prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
		if (prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ count, code }))
			_exit(CANNOT_FILTER);
		for (long argument = 0; argument < 256; argument++)
			syscall(SYS_getppid, argument);
		syscall(SYS_exit_group, SURVIVES);
	}
	assert_int_equal(waitpid(child, &status, 0), child);
	return WIFEXITED(status) ? WEXITSTATUS(status) : DIES;
}

TEST(the_kernel_kills_for_no_call_that_is_said_to_be_tolerated)
{
	uint64_t seed = 2;
	struct sock_filter code[LENGTH] = {
		LOAD(nr),
		BPF_JUMP(BPF_JMP | BPF_JEQ, SYS_getppid, 0, LENGTH - 3),
		[LENGTH - 2] = RETURN(KILL_PROCESS),
		RETURN(ALLOW),
	};
	unsigned tolerated = 0;
	for (int round = 0; round < 1000; round++) {
		for (size_t i = 2; i < LENGTH - 2; i++)
			code[i] = random_instruction(&seed, LENGTH - 1 - i);
		if (!tolerates(code, LENGTH, SYS_getppid))
			continue;
		enum fate fate = fate_under(code, LENGTH);
		if (fate == CANNOT_FILTER)
			skip();
		assert_int_equal(fate, SURVIVES);
		tolerated++;
	}
	assert_in_range(tolerated, 50, 950);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_allow_list_tolerates_what_it_names),
		cmocka_unit_test(any_bytes_get_an_answer),
		cmocka_unit_test(the_kernel_kills_for_no_call_that_is_said_to_be_tolerated),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
