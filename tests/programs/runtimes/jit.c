// A small JIT compiler that keeps replacing the code at one address. Each piece of code is called
// from a native function of its own, so a stack shows which name would be right.
//
// Usage: jit FORMAT WHEN [wait | brief]
//   FORMAT  map, dump, or counter for a jitdump file with the CPU's counter as its clock
//   WHEN    the file is flushed: at once, halfway through each run, or at exit
//   wait    it says "ready" once it has compiled some code, and waits for a line
//   brief   each run only calls getppid()
#include "../../cases/burn.h"

#include <stdint.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/wait.h>
#include <unistd.h>

#define CODE_SIZE 96
#define REGION_SIZE 65536
#define RUN_MS 100

// void relay(void (*callback)(void)), with a frame record.
#if defined(__x86_64__)
static const uint8_t relay[] = { 0x55, 0x48, 0x89, 0xe5, 0xff, 0xd7, 0x5d, 0xc3 };
#define CALL_AT 4
#define COUNTER() __builtin_ia32_rdtsc()
#elif defined(__aarch64__)
static const uint32_t relay[] = { 0xa9bf7bfd, 0x910003fd, 0xd63f0000, 0xa8c17bfd, 0xd65f03c0 };
#define CALL_AT 8
#define COUNTER()                                                     \
	({                                                            \
		uint64_t count;                                       \
		__asm__ volatile("mrs %0, cntvct_el0" : "=r"(count)); \
		count;                                                \
	})
#endif

static FILE *file;
static int is_map, uses_counter, is_brief;
static const char *when;

#define PUT(type, ...) fwrite((type[]){ __VA_ARGS__ }, sizeof((type[]){ __VA_ARGS__ }), 1, file)

static void flush_if(const char *moment)
{
	if (strcmp(when, moment) == 0)
		fflush(file);
}

static void put_record(uint32_t kind, size_t size)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	PUT(uint32_t, kind, 16 + size);
	PUT(uint64_t, uses_counter ? COUNTER() : now.tv_sec * 1000000000ULL + now.tv_nsec);
}

static void open_file(void)
{
	char path[64];
	snprintf(path, sizeof(path), is_map ? "/tmp/perf-%d.map" : "jit-%d.dump", getpid());
	CHECK(file = fopen(path, "w+"));
	if (is_map) {
		CHECK(symlink(path, "litter") == 0); // tells the test what to remove
		return;
	}
	CHECK(mmap(NULL, 1, PROT_READ | PROT_EXEC, MAP_PRIVATE, fileno(file), 0) != MAP_FAILED);
	PUT(uint32_t, 0x4a695444, 1, 40, 0, 0, getpid());
	PUT(uint64_t, 0, uses_counter);
}

static void generate(uint8_t *code, int filler)
{
	memset(code, filler, CODE_SIZE);
	memcpy(code, relay, sizeof(relay));
	__builtin___clear_cache((char *)code, (char *)code + CODE_SIZE);
}

// The call is on line 2 of toy.src.
static void announce(const uint8_t *code, const char *name)
{
	uintptr_t start = (uintptr_t)code;
	if (is_map) {
		fprintf(file, "%lx %x %s\n", start, CODE_SIZE, name);
	} else {
		put_record(2, 16 + 2 * (16 + sizeof("toy.src")));
		PUT(uint64_t, start, 2);
		for (int line = 1; line <= 2; line++) {
			PUT(uint64_t, line == 1 ? start : start + CALL_AT, line);
			fwrite("toy.src", sizeof("toy.src"), 1, file);
		}
		put_record(0, 40 + strlen(name) + 1 + CODE_SIZE);
		PUT(uint32_t, getpid(), getpid());
		PUT(uint64_t, start, start, CODE_SIZE, 0);
		fwrite(name, strlen(name) + 1, 1, file);
		fwrite(code, CODE_SIZE, 1, file);
	}
	flush_if("once");
}

static void move(uint8_t *to, const uint8_t *from, const char *name)
{
	generate(to, from[CODE_SIZE - 1]);
	if (is_map)
		return announce(to, name);
	put_record(1, 48);
	PUT(uint32_t, getpid(), getpid());
	PUT(uint64_t, (uintptr_t)to, (uintptr_t)from, (uintptr_t)to, CODE_SIZE, 0);
	flush_if("once");
}

static KEEP void spin(void)
{
	if (is_brief) {
		getppid();
		return;
	}
	BURN_MS(RUN_MS / 2);
	flush_if("halfway");
	BURN_MS(RUN_MS / 2);
}

#define CALLER(name)                                    \
	static KEEP void name(uint8_t *code)            \
	{                                               \
		((void (*)(void (*)(void)))code)(spin); \
		__asm__ volatile("" : : "r"(__func__)); \
	}
CALLER(in_early)
CALLER(in_unnamed)
CALLER(in_first)
CALLER(in_second)
CALLER(in_twin)
CALLER(in_moved)
CALLER(in_child)
CALLER(in_other_region)

int main(int argc, char **argv)
{
	CHECK(argc >= 3);
	is_map = strcmp(argv[1], "map") == 0;
	uses_counter = strcmp(argv[1], "counter") == 0;
	when = argv[2];
	uint8_t *code = mmap(NULL, 3 * REGION_SIZE, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
	uint8_t *early = code + 1024, *moved = code + 2048, *other = code + 2 * REGION_SIZE;
	CHECK(mprotect(code, REGION_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
	CHECK(mprotect(other, REGION_SIZE, PROT_READ | PROT_WRITE | PROT_EXEC) == 0);
	open_file();
	generate(early, 1);
	announce(early, "early");
	is_brief = argc > 3 && strcmp(argv[3], "brief") == 0;
	if (argc > 3 && !is_brief) {
		puts("ready");
		fflush(stdout);
		getchar();
	}
	in_early(early);

	generate(code, 2);
	in_unnamed(code);
	generate(code, 3);
	announce(code, "first");
	in_first(code);
	generate(code, 4);
	announce(code, "second");
	in_second(code);
	announce(code, "twin"); // other code with the same bytes
	in_twin(code);
	move(moved, code, "twin");
	in_moved(moved);

	if (!fork()) {
		when = "never";
		in_child(early);
		_exit(0);
	}
	wait(NULL);
	for (int i = 0; i < 2; i++) {
		generate(other + i * 4096, 5);
		in_other_region(other + i * 4096);
	}
	return 0;
}
