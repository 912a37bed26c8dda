// Waits and transfers while another thread sends it a steady stream of a signal that it ignores.
// Untraced, it notices nothing. A timeout that is restarted in full would never expire.
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <string.h>
#include <sys/epoll.h>
#include <sys/mman.h>
#include <sys/random.h>
#include <sys/sem.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/uio.h>
#include <unistd.h>

#include "../../cases/burn.h"

#define WAIT_MS 40
#ifndef SIZE
#define SIZE (3 << 20)
#endif

static pthread_t main_thread;
static _Atomic int real_signal;
static unsigned char block[SIZE], received[SIZE];

static void *send_signals(void *unused)
{
	for (int round = 1;; round++) {
		usleep(1500);
		pthread_kill(main_thread, round % 8 || !real_signal ? SIGWINCH : SIGUSR1);
	}
	return unused;
}

static double now_ms(void)
{
	struct timespec now;
	clock_gettime(CLOCK_MONOTONIC, &now);
	return (double)now.tv_sec * 1e3 + (double)now.tv_nsec / 1e6;
}

// A socket's timeout is counted in ticks, of which the first may be nearly over.
#define WAIT(name, call)                                                              \
	do {                                                                          \
		double start = now_ms();                                              \
		long result = (call);                                                 \
		printf("%s: %s%s\n", name, result < 0 ? strerrorname_np(errno) : "0", \
		       now_ms() - start < WAIT_MS - 10 ? " early" : "");              \
	} while (0)

static void wait_in_every_way(void)
{
	struct timespec timeout = { 0, WAIT_MS * 1000000L };
	struct timeval socket_timeout = { 0, WAIT_MS * 1000L };
	struct epoll_event event;
	sigset_t none;
	int poller = epoll_create1(0), ends[2], set = semget(IPC_PRIVATE, 1, 0600);
	sigemptyset(&none);
	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	setsockopt(ends[0], SOL_SOCKET, SO_RCVTIMEO, &socket_timeout, sizeof(socket_timeout));

	WAIT("epoll_wait", epoll_wait(poller, &event, 1, WAIT_MS));
	WAIT("epoll_pwait2", epoll_pwait2(poller, &event, 1, &timeout, &none));
	WAIT("sigtimedwait", sigtimedwait(&none, NULL, &timeout));
	WAIT("semtimedop", semtimedop(set, &(struct sembuf){ .sem_op = -1 }, 1, &timeout));
	WAIT("recv", recv(ends[0], received, 1, 0));
	WAIT("poll", poll(NULL, 0, WAIT_MS));
	WAIT("nanosleep", nanosleep(&timeout, NULL));
	semctl(set, 0, IPC_RMID);
}

static void *receive(void *fd)
{
	for (size_t done = 0; done < SIZE; usleep(200)) {
		ssize_t got = read(*(int *)fd, received + done, 100000);
		CHECK(got > 0);
		done += got;
	}
	return NULL;
}

static void *send_slowly(void *fd)
{
	for (size_t done = 0; done < SIZE; done += SIZE / 32, usleep(500))
		CHECK(write(*(int *)fd, block + done, SIZE / 32) == SIZE / 32);
	return NULL;
}

#define TRANSFER(name, peer, call)                                                           \
	do {                                                                                 \
		pthread_t thread;                                                            \
		memset(received, 0, SIZE);                                                   \
		CHECK(pthread_create(&thread, NULL, peer, &ends[1]) == 0);                   \
		CHECK((call) == SIZE);                                                       \
		pthread_join(thread, NULL);                                                  \
		printf("%s: %s\n", name, memcmp(block, received, SIZE) ? "wrong" : "right"); \
	} while (0)

static void transfer_in_every_way(void)
{
	struct iovec parts[] = { { block, 700001 },
				 { NULL, 0 },
				 { block + 700001, SIZE - 700001 } };
	int ends[2], file = memfd_create("block", 0);
	CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, ends) == 0);
	CHECK(getrandom(block, SIZE, 0) == SIZE && write(file, block, SIZE) == SIZE);

	TRANSFER("write", receive, write(ends[0], block, SIZE));
	TRANSFER("writev", receive, writev(ends[0], parts, 3));
	TRANSFER("sendmsg", receive,
		 sendmsg(ends[0], &(struct msghdr){ .msg_iov = parts, .msg_iovlen = 3 }, 0));
	TRANSFER("sendfile", receive, sendfile(ends[0], file, &(off_t){ 0 }, SIZE));
	TRANSFER("recv", send_slowly, recv(ends[0], received, SIZE, MSG_WAITALL));
	CHECK(read(open("/dev/urandom", O_RDONLY), received, SIZE) == SIZE);
}

static void on_signal(int number)
{
	(void)number;
}

static void be_interrupted(void)
{
	struct epoll_event event;
	int ends[2];
	CHECK(pipe(ends) == 0 &&
	      sigaction(SIGUSR1, &(struct sigaction){ .sa_handler = on_signal }, NULL) == 0);
	int room = fcntl(ends[1], F_GETPIPE_SZ);
	real_signal = 1;
	CHECK(epoll_wait(epoll_create1(0), &event, 1, -1) == -1 && errno == EINTR);
	ssize_t written;
	while ((written = write(ends[1], block, SIZE)) < 0)
		continue;
	real_signal = 0;
	printf("a handled signal: %s\n", written <= room ? "interrupts" : "wrong");
}

int main(void)
{
	pthread_t thread;
	main_thread = pthread_self();
	CHECK(pthread_create(&thread, NULL, send_signals, NULL) == 0);
	wait_in_every_way();
	transfer_in_every_way();
	be_interrupted();
}
