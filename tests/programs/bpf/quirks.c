// usage: quirks NAME [PROGRAM]. Each NAME does something that is hard to see from the kernel.
#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <pthread.h>
#include <signal.h>
#include <stddef.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/eventfd.h>
#include <sys/mman.h>
#include <sys/prctl.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/wait.h>
#include <unistd.h>

static const char *program;

// A copy of `bytes` on a page that the process has yet to touch.
static void *absent(const void *bytes, size_t size)
{
	int fd = memfd_create("absent", 0);
	if (write(fd, bytes, size) < 0)
		abort();
	return mmap(NULL, size, PROT_READ, MAP_SHARED, fd, 0);
}

static char *absent_text(const char *text)
{
	return absent(text, strlen(text) + 1);
}

static void absent_strings(void)
{
	(void)access(absent_text("first"), F_OK);
	char *argv[] = { "zero", absent_text("one"), "two", NULL };
	execv(absent_text(program), argv);
}

static void absent_arrays(void)
{
	char *argv[] = { "zero", "one", "two", NULL }, *envp[] = { "A=1", "B=2", NULL };
	execve(program, absent(argv, sizeof(argv)), absent(envp, sizeof(envp)));
}

static void *exec_now(void *unused)
{
	execl(program, "successor", NULL);
	return unused;
}

static void exec_from_thread(void)
{
	pthread_t thread;
	pthread_create(&thread, NULL, exec_now, NULL);
	pause();
}

static void rejected(void)
{
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_chdir, 0, 1),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EXDEV),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0);
	prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &(struct sock_fprog){ 4, code });
	char path[] = "/usr";
	exit(chdir(path) == 0);
}

static void signals(void)
{
	int ends[2];
	signal(SIGPIPE, SIG_IGN);
	if (pipe(ends) || close(ends[0]) || write(ends[1], "x", 1) > 0)
		abort();
	raise(SIGWINCH);
	kill(getpid(), SIGTERM);
}

// Prints the path that the kernel gives the descriptor, after a call whose trace shows its path.
static int show(int fd)
{
	char link[32], name[PATH_MAX] = "";
	snprintf(link, sizeof(link), "/proc/self/fd/%d", fd);
	if (fd >= 0 && readlink(link, name, sizeof(name) - 1) > 0) {
		lseek(fd, 0, SEEK_CUR);
		puts(name);
	}
	return fd;
}

static int show_in(int folder, const char *name, int flags)
{
	return show(openat(show(folder), name, flags, 0600));
}

// Paths across mounts, of every length, and while a file or its directory is moved.
static void names_in_folders(void)
{
	int root = open("/", O_RDONLY), dev = show_in(root, "dev", O_RDONLY);
	close(show_in(dev, "null", O_RDONLY));
	close(show_in(dev, "..", O_RDONLY));
	close(show_in(root, "usr", O_RDONLY));
	char name[NAME_MAX + 1] = "", old[16] = "tree", new[16];
	mkdir(old, 0700);
	int tree = open(old, O_RDONLY);
	for (int length = 1; length <= NAME_MAX; length++) {
		name[length - 1] = (char)('a' + length % 26);
		mkdirat(tree, name, 0700);
		int folder = show_in(tree, name, O_RDONLY), file = show_in(folder, "f", O_CREAT);
		if (length % 3 == 0) {
			snprintf(new, sizeof(new), "tree%d", length);
			rename(old, new);
			memcpy(old, new, sizeof(old));
			close(show_in(folder, "g", O_CREAT));
		}
		unlinkat(folder, "f", 0);
		show(folder);
		close(show(file));
		close(folder);
	}
}

// The kernel reuses the memory of a file that was just closed for the next one that is opened.
static void names(void)
{
	int ends[2];
	for (int i = 0; i < 3 && pipe(ends) == 0; i++) {
		close(show(ends[0]));
		close(ends[1]);
		close(show(socket(AF_UNIX, SOCK_STREAM, 0)));
		close(show(eventfd(0, 0)));
		close(show(timerfd_create(CLOCK_MONOTONIC, 0)));
		close(show(memfd_create(i % 2 ? "odd" : "eve", 0)));
	}
	show((int)syscall(SYS_pidfd_open, getpid(), 0));
	const char *paths[] = { "/", "/dev", "/dev/null", "/proc/self/ns/uts", "/proc/self/stat" };
	for (size_t i = 0; i < sizeof(paths) / sizeof(*paths); i++)
		show(open(paths[i], O_RDONLY));
	show(open(".", O_TMPFILE | O_RDWR, 0600));

	names_in_folders();
	mkdir("folder", 0700);
	int fd = show(show(creat("folder/file", 0600)));
	rename("folder/file", "folder/life");
	show(fd);
	rename("folder", "holder");
	show(fd);
	unlink("holder/life");
	show(fd);
	for (int depth = 0; depth < 300 && !mkdir("deeper", 0700) && !chdir("deeper");)
		depth++;
	show(open(".", O_RDONLY));
}

int main(int argc, char **argv)
{
	static const struct {
		const char *name;
		void (*run)(void);
	} quirks[] = {
		{ "absent_strings", absent_strings },
		{ "absent_arrays", absent_arrays },
		{ "exec_from_thread", exec_from_thread },
		{ "rejected", rejected },
		{ "signals", signals },
		{ "names", names },
	};
	program = argv[argc - 1];
	for (size_t i = 0; i < sizeof(quirks) / sizeof(*quirks); i++) {
		if (!strcmp(argv[1], quirks[i].name))
			quirks[i].run();
	}
	return 0;
}
