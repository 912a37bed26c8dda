// Does only what lets the translator run it without system call stops: passthrough calls, and
// changes to its own code, each of which traps to the tracer.
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <poll.h>
#include <signal.h>
#include <stddef.h>
#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <ucontext.h>
#include <unistd.h>

#include "../../cases/burn.h"

extern char __executable_start[], etext[]; // NOLINT(bugprone-reserved-identifier)

static uint8_t *page;
static uid_t uid;
static volatile int signals;

static KEEP void call_getuid(void)
{
	long result = SYS_getuid, after, rcx;
	__asm__ volatile("syscall; 1: lea 1b(%%rip), %1"
			 : "+a"(result), "=d"(after), "=c"(rcx)::"r11");
	CHECK(rcx == after && result == uid);
}

static KEEP void trap(int iteration)
{
	page[0] = 0xb8; // mov eax, iteration
	memcpy(page + 1, &iteration, sizeof(iteration));
	page[5] = 0xc3; // ret
	CHECK(((int (*)(void))page)() == iteration);
}

static void on_signal(int number __attribute__((unused)), siginfo_t *info __attribute__((unused)),
		      void *context)
{
	uintptr_t pc = ((ucontext_t *)context)->uc_mcontext.gregs[REG_RIP];
	CHECK((pc >= (uintptr_t)__executable_start && pc < (uintptr_t)etext) ||
	      pc - (uintptr_t)page < 6);
	signals++;
}

static void handle(int number)
{
	sigaction(number, &(struct sigaction){ .sa_sigaction = on_signal, .sa_flags = SA_SIGINFO },
		  NULL);
}

// Prints how often it was stopped.
static void count_stops(void (*work)(int))
{
	struct rusage before, after;
	getrusage(RUSAGE_SELF, &before);
	for (int iteration = 0; iteration < 1000; iteration++)
		work(iteration);
	getrusage(RUSAGE_SELF, &after);
	printf("%ld\n", after.ru_nvcsw - before.ru_nvcsw);
}

static void make_passthrough_call(int iteration __attribute__((unused)))
{
	call_getuid();
}

static void make_other_call(int iteration __attribute__((unused)))
{
	close(-1);
}

// It is in passthrough mode before it changes what SIGTRAP does, and would be again afterwards.
static void keep_sigtrap(const char *how)
{
	sigset_t only, mask;
	struct sigaction action;
	sigemptyset(&only);
	sigaddset(&only, SIGTRAP);
	handle(SIGTRAP);
	for (int iteration = 0; iteration < 100; iteration++) {
		trap(iteration);
		if (iteration == 50 && !strcmp(how, "blocks"))
			sigprocmask(SIG_BLOCK, &only, NULL);
		if (iteration == 50 && !strcmp(how, "ignores"))
			signal(SIGTRAP, SIG_IGN);
		if (iteration == 50 && !strcmp(how, "handles"))
			__asm__ volatile("int3");
	}
	sigprocmask(SIG_BLOCK, NULL, &mask);
	sigaction(SIGTRAP, NULL, &action);
	printf("blocked %d, ignored %d, handled %d, taken %d\n", sigismember(&mask, SIGTRAP),
	       action.sa_handler == SIG_IGN, action.sa_sigaction == on_signal, signals);
}

// The filter allows getuid() only from the program's own code, at a low address, and kills it for
// getppid().
static KEEP void obey_filter(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getppid, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_KILL_PROCESS),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_getuid, 0, 3),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS,
			 offsetof(struct seccomp_data, instruction_pointer) + 4),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, 0, 1, 0),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof(code) / sizeof(*code), code };
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	      prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0);
	for (int iteration = 0; iteration < 100; iteration++)
		call_getuid();
	getppid();
}

// Until it gets a line, it counts its iterations in the file "iterations". Then it prints their
// number, and how many of its reads were short.
static void loop_until_input(void)
{
	static char zeroes[256 << 10];
	int zero = open("/dev/zero", O_RDONLY), file = open("iterations", O_WRONLY | O_CREAT, 0644);
	int iteration = 0, short_reads = 0;
	handle(SIGUSR1);
	printf("%d\nready\n", getpid());
	fflush(stdout);
	for (; iteration % 100 || poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 0) <= 0;
	     iteration++) {
		trap(iteration);
		call_getuid();
		short_reads += pread(zero, zeroes, sizeof(zeroes), 0) != sizeof(zeroes);
		CHECK(pwrite(file, &iteration, sizeof(iteration), 0) == sizeof(iteration));
	}
	printf("%d %d\n", iteration, short_reads);
}

int main(int argc, char **argv)
{
	page = mmap(NULL, 4096, PROT_READ | PROT_WRITE | PROT_EXEC, MAP_PRIVATE | MAP_ANONYMOUS, -1,
		    0);
	uid = getuid();
	if (argc < 2) {
		loop_until_input();
	} else if (!strcmp(argv[1], "stops")) {
		count_stops(make_passthrough_call);
		count_stops(trap);
		count_stops(make_other_call);
	} else if (!strcmp(argv[1], "filters")) {
		obey_filter();
	} else {
		keep_sigtrap(argv[1]);
	}
}
