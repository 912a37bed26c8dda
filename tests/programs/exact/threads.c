// Four threads under a storm of signals or in restartable sequences, or a relay of them.
#include <pthread.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/rseq.h>
#include <sys/time.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "../../cases/burn.h"

#define THREADS 4

extern char __executable_start[], etext[]; // NOLINT(bugprone-reserved-identifier)
static _Atomic long taken, foreign, wrong;
static long wanted;

static KEEP void on_tick(int number, siginfo_t *info, void *context)
{
	char *pc = (char *)((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP]; // NOLINT
	foreign += number != info->si_signo || pc < __executable_start || pc >= etext;
	taken++;
}

static KEEP uint64_t mix(uint64_t value)
{
	return value % 3 ? value * 0x9e3779b97f4a7c15 + 1 : value >> 1;
}

static KEEP uint64_t churn(void)
{
	uint64_t (*volatile step)(uint64_t) = mix, value = 1;
	for (int i = 0; i < 300; i++)
		value = i % 2 ? step(value) : mix(value);
	return value;
}

static KEEP void *weather(void *expected)
{
	sigset_t tick;
	sigemptyset(&tick);
	sigaddset(&tick, SIGALRM);
	pthread_sigmask(SIG_UNBLOCK, &tick, NULL);
	while (taken < wanted)
		wrong += churn() != *(uint64_t *)expected;
	pthread_sigmask(SIG_BLOCK, &tick, NULL);
	return NULL;
}

static struct {
	_Alignas(64) long count;
} per_cpu[1024];

// A load and a store that are atomic only because the kernel restarts them.
static KEEP int add_on_this_cpu(struct rseq *area)
{
	uint32_t cpu = *(volatile uint32_t *)&area->cpu_id_start;
	__asm__ goto(
		".pushsection .data; .balign 32; 3: .long 0, 0; .quad 1f, 2f - 1f, 4f; .popsection\n"
		"lea 3b(%%rip), %%rax; mov %%rax, %[descriptor]\n"
		"1: cmp %[cpu], %[current]; jne %l[aborted]\n"
		"mov %[count], %%rax; mov $20, %%ecx; 5: dec %%ecx; jnz 5b\n"
		"inc %%rax; mov %%rax, %[count]; 2:\n"
		".pushsection .text.unlikely; .long 0x53053053; 4: jmp %l[aborted]; .popsection"
		:
		: [descriptor] "m"(area->rseq_cs), [cpu] "r"(cpu), [current] "m"(area->cpu_id),
		  [count] "m"(per_cpu[cpu % 1024].count)
		: "rax", "rcx", "memory", "cc"
		: aborted);
	return 1;
aborted:
	return 0;
}

static KEEP void *count(void *unused)
{
	struct rseq *area = (struct rseq *)((char *)__builtin_thread_pointer() + __rseq_offset);
	CHECK(__rseq_size);
	for (long done = 0; done < wanted;)
		done += add_on_this_cpu(area);
	return unused;
}

static KEEP void *run_leg(void *expected)
{
	for (long done = 0; done < wanted; done++)
		CHECK(churn() == *(uint64_t *)expected);
	return NULL;
}

// Each thread starts, and each child ends, while others are at work.
static void relay(uint64_t expected)
{
	pthread_t threads[THREADS];
	for (int i = 0; i < THREADS; i++) {
		CHECK(pthread_create(&threads[i], NULL, run_leg, &expected) == 0);
		pid_t child = fork();
		if (!child)
			_exit(run_leg(&expected) != NULL);
		int status;
		CHECK(waitpid(child, &status, 0) == child && !status);
	}
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
}

int main(int argc, char **argv)
{
	CHECK(argc == 3);
	int is_storm = !strcmp(argv[1], "storm");
	uint64_t expected = churn();
	pthread_t threads[THREADS];
	sigset_t all;
	wanted = strtol(argv[2], NULL, 10);
	if (!strcmp(argv[1], "relay")) {
		relay(expected);
		return 0;
	}
	sigfillset(&all);
	sigprocmask(SIG_BLOCK, &all, NULL);
	sigaction(SIGALRM, &(struct sigaction){ .sa_sigaction = on_tick, .sa_flags = SA_SIGINFO },
		  NULL);
	setitimer(ITIMER_REAL, &(struct itimerval){ { 0, 40 }, { 0, 40 } }, NULL);
	for (int i = 0; i < THREADS; i++)
		CHECK(pthread_create(&threads[i], NULL, is_storm ? weather : count, &expected) ==
		      0);
	for (int i = 0; i < THREADS; i++)
		pthread_join(threads[i], NULL);
	long total = 0;
	for (int i = 0; i < 1024; i++)
		total += per_cpu[i].count;
	printf("foreign %ld, wrong %ld, counted %ld\n", foreign, wrong, total);
	fprintf(stderr, "taken %ld\n", taken);
}
