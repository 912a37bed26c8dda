// confined MODE [wait]: confines, limits or patches itself while a second thread works, and says
// "ok" if all went as it does natively. It calls leaf() 100 times before and after. With "wait", it
// waits for a line once it is confined.
#include <errno.h>
#include <fcntl.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <stddef.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

#include "../../cases/burn.h"

#define MIB (1L << 20)

static volatile long sum, rounds, is_done;

static KEEP void leaf(void)
{
	sum++;
}

static KEEP void call_leaves(void)
{
	for (int i = 0; i < 100; i++)
		leaf();
}

static void *work(void *unused)
{
	while (!is_done)
		rounds++;
	return unused;
}

static void install_filter(unsigned number, unsigned action)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, number, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, action),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	CHECK(prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0);
	CHECK(syscall(SYS_seccomp, SECCOMP_SET_MODE_FILTER, SECCOMP_FILTER_FLAG_TSYNC,
		      &(struct sock_fprog){ 4, code }) == 0);
}

static long locked_kib(void)
{
	FILE *status = fopen("/proc/self/status", "r");
	char line[256];
	CHECK(status);
	while (fgets(line, sizeof(line), status) && strncmp(line, "VmLck:", 6) != 0)
		continue;
	fclose(status);
	return strtol(line + 6, NULL, 10);
}

// The code cache would take most of the limit.
static void use_address_space(void)
{
	CHECK(setrlimit(RLIMIT_AS, &(struct rlimit){ 4096 * MIB, 4096 * MIB }) == 0);
	CHECK(mmap(NULL, 3000 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) != MAP_FAILED);
	CHECK(mmap(NULL, 3000 * MIB, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0) == MAP_FAILED);
	CHECK(errno == ENOMEM);
}

static KEEP int answer(void)
{
	__asm__ volatile("");
	return 1;
}

static void patch_code(void)
{
	static const char return_two[] = "\xb8\2\0\0\0\xc3";
	int (*volatile function)(void) = answer;
	CHECK(function() == 1);
	int fd = open("/proc/self/mem", O_RDWR);
	CHECK(function() == 1 && pwrite(fd, return_two, 6, (off_t)function) == 6);
	CHECK(function() == 2);
}

static void confine(const char *mode)
{
	static char selector = SYSCALL_DISPATCH_FILTER_ALLOW;
	if (!strcmp(mode, "kills-getpid"))
		install_filter(SYS_getpid, SECCOMP_RET_KILL_PROCESS);
	else if (!strcmp(mode, "traps-munmap"))
		install_filter(SYS_munmap, SECCOMP_RET_TRAP);
	else if (!strcmp(mode, "kills-memfd"))
		install_filter(SYS_memfd_create, SECCOMP_RET_KILL_PROCESS);
	else if (!strcmp(mode, "kills-reboot"))
		install_filter(SYS_reboot, SECCOMP_RET_KILL_PROCESS);
	else if (!strcmp(mode, "fails-getpid"))
		install_filter(SYS_getpid, SECCOMP_RET_ERRNO | EPERM);
	else if (!strcmp(mode, "dispatches"))
		CHECK(prctl(PR_SET_SYSCALL_USER_DISPATCH, PR_SYS_DISPATCH_ON, 0, 0, &selector) ==
		      0);
	else if (!strcmp(mode, "locks"))
		CHECK(mlockall(MCL_CURRENT | MCL_FUTURE) == 0 && locked_kib() < 8 << 10);
	else if (!strcmp(mode, "limits"))
		use_address_space();
	else if (!strcmp(mode, "patches"))
		patch_code();
}

int main(int argc, char **argv)
{
	pthread_t thread;
	pthread_attr_t small;
	int status;
	char byte;
	if (argc > 2 && strcmp(argv[2], "wait") != 0) { // the rest is a command
		confine(argv[1]);
		return execvp(argv[2], argv + 2);
	}
	pthread_attr_init(&small);
	pthread_attr_setstacksize(&small, 1 << 17);
	CHECK(argc > 1 && pthread_create(&thread, &small, work, NULL) == 0);
	call_leaves();
	confine(argv[1]);
	if (argc > 2)
		CHECK(write(1, "ready\n", 6) == 6 && read(0, &byte, 1) == 1);
	call_leaves();
	pid_t child = fork();
	if (!child)
		_exit(0);
	CHECK(waitpid(child, &status, 0) == child && !status);
	is_done = 1;
	pthread_join(thread, NULL);
	return write(1, "ok\n", 3) != 3;
}
