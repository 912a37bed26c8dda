// large_stacks SHAPE: works on a stack that only a copy of its live part can capture.
#include <fcntl.h>
#include <pthread.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <ucontext.h>
#include <unistd.h>

#include "../../cases/burn.h"

#define OTHER_STACK (2 << 20)

static KEEP void spin(void)
{
	BURN_MS(400);
}

static KEEP void doze(void)
{
	for (int i = 0; i < 20; i++)
		usleep(10000);
}

static KEEP void descend(int depth, void (*work)(void))
{
	volatile char room[1000];
	room[0] = 0;
	if (depth)
		descend(depth - 1, work);
	else
		work();
	room[1] = room[0];
}

static KEEP void read_loop(void)
{
	static char buffer[1 << 20];
	int fd = open("/dev/zero", O_RDONLY);
	for (clock_t end = clock() + CLOCKS_PER_SEC * 2 / 5; clock() < end;)
		CHECK(read(fd, buffer, sizeof(buffer)) > 0);
}

static KEEP void large_frame(void)
{
	volatile char room[300000];
	for (size_t i = 0; i < sizeof(room); i += 512)
		room[i] = 0;
	read_loop();
	room[1] = room[0];
}

static KEEP void huge_frames(int count)
{
	volatile char room[3 << 20];
	for (size_t i = 0; i < sizeof(room); i += 4096)
		room[i] = 0;
	if (count > 1)
		huge_frames(count - 1);
	else
		spin();
	room[1] = room[0];
}

static KEEP void three_huge_frames(void)
{
	huge_frames(3);
}

static KEEP void coroutine(void)
{
	descend(500, spin);
}

static char *map_stack(void)
{
	char *stack =
		mmap(NULL, OTHER_STACK, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(stack != MAP_FAILED);
	return stack;
}

static KEEP void start_coroutine(void)
{
	static ucontext_t caller, callee;
	getcontext(&callee);
	callee.uc_stack = (stack_t){ map_stack(), .ss_size = OTHER_STACK };
	callee.uc_link = &caller;
	makecontext(&callee, coroutine, 0);
	swapcontext(&caller, &callee);
}

// Calls `work` on the stack that ends at `top`, with call frame information that leads back.
void call_on_stack(void (*work)(void), char *top);
__asm__(".text\n.globl call_on_stack\n.type call_on_stack, %function\ncall_on_stack:\n"
	".cfi_startproc\n"
#ifdef __x86_64__
	"push %rbp\n.cfi_def_cfa_offset 16\n.cfi_offset rbp, -16\n"
	"mov %rsp, %rbp\n.cfi_def_cfa_register rbp\n"
	"mov %rsi, %rsp\ncall *%rdi\nleave\n.cfi_def_cfa rsp, 8\n"
#else
	"stp x29, x30, [sp, -16]!\n.cfi_def_cfa_offset 16\n.cfi_offset 29, -16\n.cfi_offset 30, -8\n"
	"mov x29, sp\n.cfi_def_cfa_register 29\n"
	"mov sp, x1\nblr x0\nmov sp, x29\nldp x29, x30, [sp], 16\n.cfi_def_cfa sp, 0\n"
#endif
	"ret\n.cfi_endproc\n.size call_on_stack, . - call_on_stack");

static KEEP void switch_stacks(void)
{
	call_on_stack(spin, map_stack() + OTHER_STACK);
}

// Shared memory keeps its contents when its pages are unmapped, as swapped memory does.
static KEEP void spin_below_unmapped_pages(void)
{
	char *frame = __builtin_frame_address(0);
	char *above = frame + 4096 - (unsigned long)frame % 4096;
	CHECK(madvise(above, 2 * 4096, MADV_DONTNEED) == 0);
	spin();
	__asm__ volatile("");
}

static KEEP void *on_shared_stack(void *unused)
{
	descend(20, spin_below_unmapped_pages);
	return unused;
}

static void swapped_out(void)
{
	char *stack =
		mmap(NULL, OTHER_STACK, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_ANONYMOUS, -1, 0);
	pthread_attr_t attributes;
	pthread_t thread;
	pthread_attr_init(&attributes);
	pthread_attr_setstack(&attributes, stack, OTHER_STACK);
	CHECK(pthread_create(&thread, &attributes, on_shared_stack, NULL) == 0);
	pthread_join(thread, NULL);
}

static KEEP void spin_in_child(void)
{
	if (fork() == 0) {
		spin();
		_exit(0);
	}
	wait(NULL);
}

static void wait_for_word(void)
{
	char line[16];
	puts("ready");
	fflush(stdout);
	(void)!fgets(line, sizeof(line), stdin);
}

static KEEP void major(void)
{
	BURN_MS(900);
}

static KEEP void minor(void)
{
	BURN_MS(300);
}

static KEEP void long_doze(void)
{
	usleep(150000);
}

static KEEP void doze_restlessly(void)
{
	for (int turn = 0; turn < 5; turn++) {
		for (int i = 0; i < 300; i++)
			usleep(10);
		long_doze();
	}
}

static unsigned long wander(unsigned long seed, int depth);

static KEEP unsigned long turn_left(unsigned long seed, int depth)
{
	return wander(seed, depth) + 1;
}

static KEEP unsigned long turn_right(unsigned long seed, int depth)
{
	return wander(seed, depth) + 2;
}

// Nearly every call of this takes a new path.
static KEEP unsigned long wander(unsigned long seed, int depth)
{
	seed = seed * 6364136223846793005UL + 1442695040888963407UL;
	for (volatile int i = 0; !depth && i < 50000; i++)
		continue;
	return depth ? (seed >> 63 ? turn_left : turn_right)(seed, depth - 1) : seed;
}

// Each phase is long, so that even the lowest rate finds its share to within one sample.
static KEEP void run_phases(void)
{
	major();
	minor();
	__asm__ volatile("");
}

static KEEP void fault_often(void)
{
	volatile char *page = map_stack();
	for (int fault = 0; fault < 300000; fault++) {
		*page = 1;
		madvise((char *)page, 1, MADV_DONTNEED);
	}
}

// These stacks are just too small to count as deep.
static void on_demand(void (*work)(void))
{
	wait_for_word();
	descend(55, work);
	wait_for_word();
}

int main(int argc, char **argv)
{
	CHECK(argc == 2);
	if (strcmp(argv[1], "large_frame") == 0)
		large_frame();
	if (strcmp(argv[1], "huge_frames") == 0) {
		CHECK(setrlimit(RLIMIT_STACK, &(struct rlimit){ 64 << 20, 64 << 20 }) == 0);
		descend(3, three_huge_frames);
	}
	if (strcmp(argv[1], "coroutine") == 0)
		start_coroutine();
	if (strcmp(argv[1], "switch_stacks") == 0)
		descend(200, switch_stacks);
	if (strcmp(argv[1], "swapped_out") == 0)
		swapped_out();
	if (strcmp(argv[1], "child") == 0)
		descend(8, spin_in_child);
	if (strcmp(argv[1], "megabytes") == 0) {
		descend(2500, spin);
		descend(0, spin);
	}
	if (strcmp(argv[1], "doze") == 0)
		descend(300, doze);
	if (strcmp(argv[1], "restless") == 0)
		descend(300, doze_restlessly);
	if (strcmp(argv[1], "wander") == 0) {
		unsigned long seed = 0;
		FOR_CPU_MS(1000, seed = wander(seed, 500));
	}
	if (strcmp(argv[1], "phases") == 0)
		on_demand(run_phases);
	if (strcmp(argv[1], "faults") == 0)
		on_demand(fault_often);
	return 0;
}
