// Uses CPU time in the way that its argument names, as many times as a second one says.
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../cases/burn.h"

static KEEP void major(void)
{
	BURN_MS(300);
}

static KEEP void minor(void)
{
	BURN_MS(100);
}

static KEEP void split(void)
{
	major();
	minor();
}

static KEEP void read_zeroes(void)
{
	static char block[1 << 20];
	int fd = open("/dev/zero", O_RDONLY);
	FOR_CPU_MS(100, CHECK(read(fd, block, sizeof(block)) > 0));
}

static KEEP void half_in_kernel(void)
{
	read_zeroes();
	minor();
}

static KEEP void *worker(void *name)
{
	BURN_MS(50);
	prctl(PR_SET_NAME, name);
	minor();
	return NULL;
}

// The first thread leaves before the others.
static KEEP void threads(void)
{
	static char names[][8] = { "left", "right" };
	pthread_t thread;
	for (int i = 0; i < 2; i++)
		CHECK(pthread_create(&thread, NULL, worker, names[i]) == 0);
	pthread_exit(NULL);
}

static void say(const char *line)
{
	puts(line);
	fflush(stdout);
}

// Works for each line of its input up to "quit", and says when it is waiting for one.
static KEEP void on_demand(void)
{
	char line[16];
	for (say("ready"); fgets(line, sizeof(line), stdin) && line[0] != 'q'; say("ready"))
		major();
	say("done");
}

static void on_signal(int number)
{
	if (write(STDOUT_FILENO, "caught\n", 7) != 7)
		_exit(number);
}

static KEEP void stubborn(void)
{
	signal(SIGINT, on_signal);
	signal(SIGTERM, on_signal);
	on_demand();
}

static void move_to_next_cpu(const cpu_set_t *allowed)
{
	int cpu = sched_getcpu();
	do
		cpu = (cpu + 1) % CPU_SETSIZE;
	while (!CPU_ISSET(cpu, allowed));
	cpu_set_t one = { 0 };
	CPU_SET(cpu, &one);
	CHECK(sched_setaffinity(0, sizeof(one), &one) == 0);
}

// Each plugin is loaded on one CPU, at the other plugin's old address, and runs on another CPU.
static KEEP void run_plugin(const cpu_set_t *allowed, const char *path)
{
	void *library = dlopen(path, RTLD_NOW);
	CHECK(library);
	move_to_next_cpu(allowed);
	((void (*)(int))dlsym(library, "entry"))(2);
	dlclose(library);
}

static KEEP void call_first(const cpu_set_t *allowed)
{
	run_plugin(allowed, "./first.so");
}

static KEEP void call_second(const cpu_set_t *allowed)
{
	run_plugin(allowed, "./second.so");
}

static KEEP void storm(void)
{
	cpu_set_t allowed;
	CHECK(sched_getaffinity(0, sizeof(allowed), &allowed) == 0);
	for (int round = 0; round < 30; round++) {
		call_first(&allowed);
		call_second(&allowed);
		if (fork() == 0) {
			move_to_next_cpu(&allowed);
			execl("./successor", "successor", (char *)NULL);
			_exit(1);
		}
	}
	while (wait(NULL) > 0)
		continue;
	CHECK(sched_setaffinity(0, sizeof(allowed), &allowed) == 0);
}

static KEEP void storms_on_demand(void)
{
	char line[16];
	for (say("ready"); fgets(line, sizeof(line), stdin); say("ready"))
		storm();
}

static const struct mode {
	const char *name;
	void (*run)(void);
} modes[] = {
	{ "split", split },
	{ "half_in_kernel", half_in_kernel },
	{ "threads", threads },
	{ "on_demand", on_demand },
	{ "stubborn", stubborn },
	{ "storm", storm },
	{ "storms_on_demand", storms_on_demand },
};

int main(int argc, char **argv)
{
	for (size_t i = 0; i < sizeof(modes) / sizeof(*modes); i++) {
		if (argc < 2 || strcmp(argv[1], modes[i].name) != 0)
			continue;
		for (long rounds = argc > 2 ? strtol(argv[2], NULL, 10) : 1; rounds > 0; rounds--)
			modes[i].run();
	}
	return 0;
}
