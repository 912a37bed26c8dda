#include "../burn.h"
#include <fcntl.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

/* int thunk(int (*f)(void)): set up a standard frame, call f, return. */
#if defined(__x86_64__)
static const unsigned char thunk[] = {
	0x55, /* push %rbp      */
	0x48, 0x89, 0xe5, /* mov %rsp, %rbp */
	0xff, 0xd7, /* call *%rdi     */
	0x5d, /* pop %rbp       */
	0xc3, /* ret            */
};
#elif defined(__aarch64__)
static const unsigned thunk[] = {
	0xa9bf7bfd, /* stp x29, x30, [sp, #-16]! */
	0x910003fd, /* mov x29, sp               */
	0xd63f0000, /* blr x0                    */
	0xa8c17bfd, /* ldp x29, x30, [sp], #16   */
	0xd65f03c0, /* ret                       */
};
#endif

static KEEP int native_spin(void)
{
	BURN_MS(400);
	return 42;
}

static KEEP int enter_generated(void *code)
{
	return ((int (*)(int (*)(void)))code)(native_spin);
}

int main(void)
{
	char path[64];
	char *code = mmap(NULL, 4096, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	CHECK(code != MAP_FAILED);
	memcpy(code, thunk, sizeof thunk);
	CHECK(mprotect(code, 4096, PROT_READ | PROT_EXEC) == 0);
	__builtin___clear_cache(code, code + sizeof thunk);

	/* The perf map convention fixes this name; the file is left for the profiler. */
	snprintf(path, sizeof path, "/tmp/perf-%d.map", (int)getpid());
	int map = open(path, O_WRONLY | O_CREAT | O_TRUNC | O_NOFOLLOW, 0644);
	CHECK(map >= 0);
	dprintf(map, "%lx %zx generated_thunk\n", (unsigned long)code, sizeof thunk);
	close(map);
	unlink("litter");
	CHECK(symlink(path, "litter") == 0); /* tells the test what to remove */

	printf("returned %d\n", enter_generated(code));
	return 0;
}
