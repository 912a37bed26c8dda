// Mounts a FUSE file system on the folder that its argument names, and serves it slowly from a
// child. The parent makes passthrough calls on that folder until it gets a line.
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <poll.h>
#include <signal.h>
#include <sys/mount.h>
#include <sys/stat.h>
#include <sys/uio.h>
#include <unistd.h>

#include "../../cases/burn.h"

static void answer(int device, const struct fuse_in_header *request, void *body, size_t size)
{
	struct fuse_out_header header = { sizeof(header) + size, body ? 0 : -ENOSYS,
					  request->unique };
	(void)!writev(device, (struct iovec[]){ { &header, sizeof(header) }, { body, size } }, 2);
}

static void serve(int device)
{
	static union {
		struct fuse_in_header header;
		char room[1 << 17];
	} request;
	struct fuse_init_out greeting = { .major = 7, .minor = 31, .max_write = 4096 };
	struct fuse_attr_out folder = { .attr = { .ino = 1, .mode = S_IFDIR | 0755 } };
	while (read(device, &request, sizeof(request)) > 0 || errno != ENODEV) {
		if (request.header.opcode == FUSE_INIT) {
			answer(device, &request.header, &greeting, sizeof(greeting));
		} else if (request.header.opcode == FUSE_GETATTR) {
			usleep(5000);
			answer(device, &request.header, &folder, sizeof(folder));
		} else if (request.header.opcode != FUSE_INTERRUPT) {
			answer(device, &request.header, NULL, 0);
		}
	}
}

int main(int argc, char **argv)
{
	char options[64];
	int device = open("/dev/fuse", O_RDWR);
	snprintf(options, sizeof(options), "fd=%d,rootmode=40000,user_id=0,group_id=0", device);
	if (argc < 2 || mount("slow", argv[1], "fuse", 0, options) < 0)
		return 1;
	pid_t server = fork();
	if (server == 0)
		serve(device);
	close(device);
	struct stat st;
	for (int lap = 0; lap % 64 || poll(&(struct pollfd){ STDIN_FILENO, POLLIN, 0 }, 1, 0) <= 0;
	     lap++) {
		CHECK(stat(argv[1], &st) == 0 || errno == EINTR);
		if (lap == 0)
			dprintf(STDOUT_FILENO, "%d\nready\n", getpid());
	}
	kill(server, SIGKILL);
}
