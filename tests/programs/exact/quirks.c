// Does something that is hard for a binary translator, as its argument names, deterministically.
#include <fcntl.h>
#include <setjmp.h>
#include <signal.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "../../cases/burn.h"

static volatile long sum;

static KEEP void leaf(void)
{
	sum++;
}

static KEEP long fibonacci(int n)
{
	return n < 2 ? n : fibonacci(n - 1) + fibonacci(n - 2);
}

static KEEP __attribute__((optimize("optimize-sibling-calls"))) void tail_caller(void)
{
	sum += 2;
	leaf();
}

static KEEP void counts(void)
{
	for (int i = 0; i < 100; i++)
		leaf();
	for (int i = 0; i < 7; i++)
		tail_caller();
	for (int i = 0; i < 5; i++)
		sum += getppid() < 0;
	sum += fibonacci(10);
}

extern char fault_site[], after_fault[];

static KEEP void on_signal(int number, siginfo_t *info, void *context)
{
	greg_t *registers = ((ucontext_t *)context)->uc_mcontext.gregs;
	leaf();
	if (number == SIGUSR1 || number == SIGTRAP)
		return;
	CHECK(registers[REG_R11] == 11 && registers[REG_RCX] == 1 && registers[REG_RDI] == 7);
	CHECK(number != SIGILL || (greg_t)info->si_addr == registers[REG_RIP]);
	CHECK(number != SIGSEGV || registers[REG_RIP] == (greg_t)fault_site);
	registers[REG_RIP] = number == SIGSEGV ? (greg_t)after_fault : registers[REG_RIP] + 2;
}

static KEEP void signals(void)
{
	struct sigaction action = { .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO };
	const int numbers[] = { SIGUSR1, SIGTRAP, SIGILL, SIGSEGV };
	for (int i = 0; i < 4; i++)
		sigaction(numbers[i], &action, NULL);
	raise(SIGUSR1);
	__asm__ volatile("mov $11, %%r11d; mov $1, %%ecx; mov $7, %%edi; int3; ud2\n"
			 "fault_site: movb $0, fault_site(%%rip); after_fault:" ::
				 : "r11", "rcx", "rdi", "memory");
}

static sigjmp_buf escape;

static KEEP void dive(int depth)
{
	if (!depth)
		siglongjmp(escape, 1);
	dive(depth - 1);
	sum++;
}

static KEEP void escape_from_handler(int number)
{
	dive(number % 3);
}

static KEEP void jumps(void)
{
	signal(SIGUSR2, escape_from_handler);
	for (volatile int i = 0; i < 6; i++) {
		if (!sigsetjmp(escape, 1))
			i % 2 ? dive(3) : (void)raise(SIGUSR2);
		leaf();
	}
}

static ucontext_t scheduler, coroutines[2];

static KEEP void yield(int self)
{
	swapcontext(&coroutines[self], &scheduler);
	sum++;
}

static KEEP void coroutine(int self)
{
	for (int i = 0; i < 3; i++) {
		yield(self);
		leaf();
	}
}

static KEEP void switches(void)
{
	static char stacks[2][32768];
	for (int i = 0; i < 2; i++) {
		getcontext(&coroutines[i]);
		coroutines[i].uc_stack = (stack_t){ stacks[i], 0, sizeof(stacks[i]) };
		coroutines[i].uc_link = &scheduler;
		makecontext(&coroutines[i], (void (*)(void))coroutine, 1, i);
	}
	for (int i = 0; i < 8; i++) {
		swapcontext(&scheduler, &coroutines[i % 2]);
		sum += fibonacci(1);
	}
}

static KEEP void run_generated(uint8_t *writable, uint8_t *executable, int flips)
{
	// It stores its argument in the instruction that follows, which returns that plus a
	// constant.
	uint8_t patches_itself[] = { 0x40, 0x88, 0x7e, 0x05, 0xb8, 0, 0,   0,
				     0,	   0x05, 0,    0,    0,	   0, 0xc3 };
	uint8_t spare[8];
	for (int i = 1; i < 5; i++) {
		patches_itself[10] = 16 * i;
		CHECK(!flips || mprotect(writable, 4096, PROT_READ | PROT_WRITE) == 0);
		memcpy(writable, patches_itself, sizeof(patches_itself));
		CHECK(!flips || mprotect(writable, 4096, PROT_READ | PROT_EXEC) == 0);
		for (int j = 1; j < 3; j++)
			CHECK(((int (*)(int, void *))executable)(j, flips ? spare : writable) ==
			      16 * i + (flips ? 0 : j));
	}
}

static KEEP void generates(void)
{
	int all = PROT_READ | PROT_WRITE | PROT_EXEC, fd = memfd_create("code", 0);
	uint8_t *page = mmap((void *)0x10000000, 4096, all, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	run_generated(page, page, 0);
	run_generated(page, page, 1);
	CHECK(munmap(page, 4096) == 0 && ftruncate(fd, 4096) == 0);
	run_generated(mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_SHARED, fd, 0),
		      mmap(page, 4096, PROT_READ | PROT_EXEC, MAP_SHARED, fd, 0), 0);
}

// Generated code that calls and returns with alignment checks on, as the JVM's does at its start.
static KEEP void aligns(void)
{
	// pushf; pushf; or dword [rsp], AC; popf; call 1f; popf; ret; 1: ret
	uint8_t code[] = { 0x9c, 0x9c, 0x81, 0x0c, 0x24, 0, 0,	  4,	0,
			   0x9d, 0xe8, 2,    0,	   0,	 0, 0x9d, 0xc3, 0xc3 };
	uint8_t *page = mmap((void *)0x100000000, 4096, PROT_READ | PROT_WRITE | PROT_EXEC,
			     MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	for (int i = 0; i < 8; i++)
		((void (*)(void))memcpy(page + 33 * i, code, sizeof(code)))();
}

static KEEP void forks(void)
{
	for (int i = 0; i < 2; i++) {
		if (!(i ? vfork() : fork())) { // NOLINT(clang-analyzer-security.insecureAPI.vfork)
			leaf(); // NOLINT(clang-analyzer-unix.Vfork)
			execl("/proc/self/exe", "quirks", "counts", NULL);
			_exit(1);
		}
		wait(NULL);
	}
}

static KEEP void crash(void)
{
	counts();
	*(volatile int *)(sum - sum) = 1; // NOLINT
}

static KEEP void uses_gs(void)
{
	long value = 42;
	__asm__ volatile("mov %%gs:(%1), %0" : "=r"(value) : "r"(&value), "m"(value));
	sum += value;
}

#define MODE(name)                               \
	if (argc > 1 && !strcmp(argv[1], #name)) \
	name()

int main(int argc, char **argv)
{
	MODE(counts);
	MODE(signals);
	MODE(jumps);
	MODE(switches);
	MODE(generates);
	MODE(aligns);
	MODE(forks);
	MODE(crash);
	MODE(uses_gs);
	printf("%ld\n", sum);
}
