// Looks up a name in a FUSE file system of its own, which is slow to answer and gives up when it is
// interrupted. Meanwhile it gets a signal that it ignores. It exits with 77 if it cannot mount.
#include <errno.h>
#include <fcntl.h>
#include <linux/fuse.h>
#include <poll.h>
#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <string.h>
#include <sys/mount.h>
#include <sys/uio.h>
#include <unistd.h>

#include "../../cases/burn.h"

static pthread_t main_thread;
static int device;

static void reply(uint64_t request, int error, void *body, size_t size)
{
	struct fuse_out_header header = { sizeof(header) + size, -error, request };
	CHECK(writev(device, (struct iovec[]){ { &header, sizeof(header) }, { body, size } }, 2) >
	      0);
}

static void *serve(void *unused)
{
	static union {
		struct fuse_in_header header;
		char bytes[1 << 17];
	} in;
	struct fuse_init_out greeting = { FUSE_KERNEL_VERSION, 23 };
	for (int lookups = 0; read(device, &in, sizeof(in)) > 0;) {
		if (in.header.opcode == FUSE_INIT)
			reply(in.header.unique, 0, &greeting, sizeof(greeting));
		if (in.header.opcode != FUSE_LOOKUP)
			continue;
		if (!lookups++)
			pthread_kill(main_thread, SIGWINCH);
		int interrupts = poll(&(struct pollfd){ device, POLLIN }, 1, 50);
		reply(in.header.unique, interrupts ? EINTR : ENOENT, NULL, 0);
	}
	return unused;
}

int main(void)
{
	char options[80];
	pthread_t thread;
	device = open("/dev/fuse", O_RDWR);
	snprintf(options, sizeof(options), "fd=%d,rootmode=40000,user_id=0,group_id=0", device);
	if (unshare(CLONE_NEWNS) || mount(NULL, "/", NULL, MS_REC | MS_PRIVATE, NULL) ||
	    mount("test", "/tmp", "fuse", 0, options))
		return 77;
	main_thread = pthread_self();
	CHECK(pthread_create(&thread, NULL, serve, NULL) == 0);
	puts(open("/tmp/name", O_RDONLY) < 0 ? strerrorname_np(errno) : "found");
}
