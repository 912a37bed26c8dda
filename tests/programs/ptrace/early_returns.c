// early_returns [NAME]: makes each call that an interruption can end early, while another thread
// sends it a signal that it ignores. It prints what they returned. waits.c has the commonest calls.
#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/bpf.h>
#include <linux/futex.h>
#include <linux/io_uring.h>
#include <netinet/in.h>
#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <stdbool.h>
#include <stdint.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/sendfile.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <termios.h>
#include <unistd.h>

#include "../../cases/burn.h"

#define MS 1000000L
#define WAIT_MS 20
#define PIECES 4
#define SIZE (4 << 20)
#define COUNT(array) (sizeof(array) / sizeof((array)[0]))

static pthread_t main_thread, peer;
static char block[SIZE];
static struct timespec timeout = { 0, WAIT_MS *MS }, began;
static int ends[2];

static void *send_signals(void *unused)
{
	for (;; usleep(500))
		pthread_kill(main_thread, SIGWINCH);
	return unused;
}

static long or_errno(long result)
{
	return result < 0 ? -errno : result;
}

// The result of a call that should have run into its timeout, or a mark that it did not.
static long in_time(long result)
{
	struct timespec now;
	result = or_errno(result);
	clock_gettime(CLOCK_MONOTONIC, &now);
	long taken = (now.tv_sec - began.tv_sec) * 1000 * MS + now.tv_nsec - began.tv_nsec;
	return taken < WAIT_MS * MS / 2 ? -1000 : result;
}

static void *trickle(void *unused)
{
	for (int i = 0; i < PIECES; i++, usleep(3000))
		CHECK(write(ends[1], "0123456789", 10) == 10);
	return unused;
}

static void *drain(void *unused)
{
	static char bytes[SIZE / 16];
	while (read(ends[1], bytes, sizeof(bytes)) > 0)
		usleep(300);
	return unused;
}

// Returns our end of a pair of sockets, at whose other end `work` runs.
static int connected(int type, void *(*work)(void *))
{
	CHECK(socketpair(AF_UNIX, type, 0, ends) == 0);
	CHECK(!work || pthread_create(&peer, NULL, work, NULL) == 0);
	return ends[0];
}

static int with_timeout(int fd, int option)
{
	struct timeval value = { 0, WAIT_MS * 1000L };
	CHECK(setsockopt(fd, SOL_SOCKET, option, &value, sizeof(value)) == 0);
	return fd;
}

static int filled_file(void)
{
	int fd = memfd_create("block", 0);
	CHECK(pwrite(fd, block, SIZE, 0) == SIZE);
	return fd;
}

static struct iovec halves[] = { { block, SIZE / 2 }, { block + SIZE / 2, SIZE / 2 } };
static struct iovec forty[] = { { block, 15 }, { block + 15, 25 } };

static long recvmsg_waitall(void)
{
	struct msghdr message = { .msg_iov = forty, .msg_iovlen = 2 };
	return recvmsg(connected(SOCK_STREAM, trickle), &message, MSG_WAITALL);
}

static long read_lowat(void)
{
	int fd = connected(SOCK_STREAM, trickle);
	CHECK(setsockopt(fd, SOL_SOCKET, SO_RCVLOWAT, &(int){ 40 }, sizeof(int)) == 0);
	return read(fd, block, 100);
}

// Listens on loopback, and returns a socket that has yet to connect.
static int listen_tcp(struct sockaddr_in *address, int *ret_listener)
{
	*address = (struct sockaddr_in){ AF_INET, 0, { htonl(INADDR_LOOPBACK) } };
	int fd = *ret_listener = socket(AF_INET, SOCK_STREAM, 0);
	CHECK(bind(fd, (void *)address, sizeof(*address)) == 0 && listen(fd, 0) == 0);
	CHECK(getsockname(fd, (void *)address, &(socklen_t){ sizeof(*address) }) == 0);
	return socket(AF_INET, SOCK_STREAM, 0);
}

static long recv_peek(void)
{
	struct sockaddr_in address;
	int listener;
	ends[0] = listen_tcp(&address, &listener);
	CHECK(connect(ends[0], (void *)&address, sizeof(address)) == 0);
	ends[1] = accept(listener, NULL, NULL);
	CHECK(pthread_create(&peer, NULL, trickle, NULL) == 0);
	return recv(ends[0], block, 40, MSG_PEEK | MSG_WAITALL);
}

// The first connection fills the listener's queue.
static long connect_timeout(void)
{
	struct sockaddr_in address;
	int listener, first = listen_tcp(&address, &listener);
	CHECK(connect(first, (void *)&address, sizeof(address)) == 0);
	CHECK(poll(&(struct pollfd){ listener, POLLIN }, 1, -1) == 1);
	int fd = with_timeout(socket(AF_INET, SOCK_STREAM, 0), SO_SNDTIMEO);
	return in_time(connect(fd, (void *)&address, sizeof(address)));
}

static long accept_timeout(void)
{
	struct sockaddr_in address;
	int listener;
	listen_tcp(&address, &listener);
	return in_time(accept(with_timeout(listener, SO_RCVTIMEO), NULL, NULL));
}

static long write_timeout(void)
{
	long written = write(with_timeout(connected(SOCK_STREAM, NULL), SO_SNDTIMEO), block, SIZE);
	return in_time(written > 0 && written < SIZE);
}

static long receive_messages(void)
{
	struct mmsghdr messages[PIECES];
	for (int i = 0; i < PIECES; i++)
		messages[i] = (struct mmsghdr){ { .msg_iov = forty, .msg_iovlen = 2 } };
	long count = recvmmsg(connected(SOCK_DGRAM, trickle), messages, PIECES, 0, NULL);
	// An interruption leaves its error in the socket.
	return recv(ends[0], block, 1, MSG_DONTWAIT) < 0 && errno != EAGAIN ? -errno : count;
}

static long send_messages(void)
{
	struct mmsghdr messages[] = { { { .msg_iov = halves, .msg_iovlen = 2 } },
				      { { .msg_iov = halves, .msg_iovlen = 1 } } };
	long count = sendmmsg(connected(SOCK_STREAM, drain), messages, 2, 0);
	return count + messages[0].msg_len + messages[1].msg_len;
}

static long pwritev2_socket(void)
{
	return pwritev2(connected(SOCK_STREAM, drain), halves, 2, -1, 0);
}

static long preadv_random(void)
{
	return preadv(open("/dev/urandom", O_RDONLY), halves, 2, 0);
}

static long preadv2_random(void)
{
	return preadv2(open("/dev/urandom", O_RDONLY), halves, 2, -1, 0);
}

// Returns the end to read.
static int full_pipe(void)
{
	int pipe_ends[2];
	CHECK(pipe(pipe_ends) == 0 && fcntl(pipe_ends[1], F_SETPIPE_SZ, SIZE / 4) == SIZE / 4);
	CHECK(vmsplice(pipe_ends[1], halves, 1, 0) > 0);
	return pipe_ends[0];
}

// These return 1 if they move all that the pipe has, or has room for.
static long splice_to_socket(void)
{
	int from = full_pipe(), size;
	CHECK(ioctl(from, FIONREAD, &size) == 0);
	return splice(from, NULL, connected(SOCK_STREAM, drain), NULL, SIZE, 0) == size;
}

static long tee_to_pipe(void)
{
	CHECK(pipe(ends) == 0);
	return tee(full_pipe(), ends[1], SIZE, 0) > 0;
}

static long sendfile_to_pipe(void)
{
	CHECK(pipe(ends) == 0);
	int file = filled_file(), whole = 0, room = fcntl(ends[0], F_GETPIPE_SZ);
	for (int i = 0; i < 200; i++) {
		whole += sendfile(ends[1], file, &(off_t){ 0 }, SIZE) == room;
		CHECK(read(ends[0], block, SIZE) > 0);
	}
	return whole;
}

static long copy_range(void)
{
	return copy_file_range(filled_file(), NULL, memfd_create("copy", 0), NULL, SIZE, 0);
}

static long copy_own_memory(void)
{
	return process_vm_readv(getpid(), &halves[0], 1, &halves[1], 1, 0);
}

// How often one call gives the whole of a large directory.
static long list_directory(void)
{
	for (int i = 0; i < 500; i++)
		CHECK(dup(1) >= 0);
	int fd = open("/proc/self/fd", O_RDONLY), whole = 0;
	for (int i = 0; i < 20; i++) {
		lseek(fd, 0, SEEK_SET);
		whole += syscall(SYS_getdents64, fd, block, SIZE) > 500L * 24;
	}
	return whole;
}

static int raw_terminal(cc_t least, cc_t tenths)
{
	struct termios modes;
	ends[1] = posix_openpt(O_RDWR | O_NOCTTY);
	CHECK(unlockpt(ends[1]) == 0);
	ends[0] = open(ptsname(ends[1]), O_RDWR | O_NOCTTY);
	CHECK(tcgetattr(ends[0], &modes) == 0);
	cfmakeraw(&modes);
	modes.c_cc[VMIN] = least;
	modes.c_cc[VTIME] = tenths;
	CHECK(tcsetattr(ends[0], TCSANOW, &modes) == 0);
	return ends[0];
}

static long read_vmin(void)
{
	int fd = raw_terminal(40, 0);
	CHECK(pthread_create(&peer, NULL, trickle, NULL) == 0);
	return read(fd, block, 60);
}

static long read_vmin_vtime(void)
{
	int fd = raw_terminal(40, 1);
	CHECK(write(ends[1], "abc", 3) == 3);
	return in_time(read(fd, block, 60));
}

static long read_vtime(void)
{
	return in_time(read(raw_terminal(0, 1), block, 60));
}

static long futex_vector(void)
{
	uint32_t word = 0;
	struct futex_waitv waiter = { .uaddr = (uintptr_t)&word, .flags = FUTEX_32 };
	struct timespec until = { began.tv_sec, began.tv_nsec + WAIT_MS * MS };
	until = (struct timespec){ until.tv_sec + until.tv_nsec / (1000 * MS),
				   until.tv_nsec % (1000 * MS) };
	return in_time(syscall(SYS_futex_waitv, &waiter, 1, 0, &until, CLOCK_MONOTONIC));
}

// A descriptor that becomes readable after that many milliseconds.
static int timer_after(long ms)
{
	int fd = timerfd_create(CLOCK_MONOTONIC, 0);
	CHECK(timerfd_settime(fd, 0, &(struct itimerspec){ .it_value.tv_nsec = ms * MS }, 0) == 0);
	return fd;
}

static long get_events(long number, int submitted, struct timespec *limit)
{
	aio_context_t context = 0;
	struct io_event events[PIECES] = { 0 };
	if (syscall(SYS_io_setup, PIECES, &context) < 0)
		return -errno;
	for (int i = 0; i < submitted; i++) {
		struct iocb request = { .aio_data = 1,
					.aio_lio_opcode = IOCB_CMD_POLL,
					.aio_fildes = timer_after(1 + 3 * i),
					.aio_buf = POLLIN };
		CHECK(syscall(SYS_io_submit, context, 1, &(struct iocb *){ &request }) == 1);
	}
	long count = syscall(number, context, PIECES, PIECES, events, limit, NULL);
	if (limit)
		return in_time(count >= 0);
	return count > 0 && !events[count - 1].data ? -1000 : or_errno(count);
}

static long getevents_min(void)
{
	return get_events(SYS_io_getevents, PIECES, NULL);
}

static long getevents_timeout(void)
{
	return get_events(SYS_io_getevents, 1, &timeout);
}

static long pgetevents_min(void)
{
	return get_events(SYS_io_pgetevents, PIECES, NULL);
}

static long pgetevents_timeout(void)
{
	return get_events(SYS_io_pgetevents, 0, &timeout);
}

struct ring_use {
	int polls; // that complete one after another
	bool has_timeout_request, submits_first, is_registered, has_limit;
	unsigned int wanted, setup_flags;
};

// Returns ten times the call's result, plus the number of completions.
static long enter_ring(struct ring_use use)
{
	struct io_uring_params params = { .flags = use.setup_flags };
	long fd = syscall(SYS_io_uring_setup, 8, &params), flags = IORING_ENTER_GETEVENTS;
	if (fd < 0)
		return -errno;
	int rights = PROT_READ | PROT_WRITE, count = 0;
	char *ring = mmap(NULL, 4096, rights, MAP_SHARED, (int)fd, IORING_OFF_SQ_RING);
	struct io_uring_sqe *entries =
		mmap(NULL, 4096, rights, MAP_SHARED, (int)fd, IORING_OFF_SQES);
	for (; count < use.polls; count++)
		entries[count] = (struct io_uring_sqe){ .opcode = IORING_OP_POLL_ADD,
							.fd = timer_after(2 + 3 * count),
							.poll32_events = POLLIN };
	if (use.has_timeout_request)
		entries[count++] = (struct io_uring_sqe){ .opcode = IORING_OP_TIMEOUT,
							  .addr = (uintptr_t)&timeout,
							  .len = 1 };
	for (int i = 0; i < count; i++)
		((unsigned int *)(ring + params.sq_off.array))[i] = i;
	*(_Atomic unsigned int *)(ring + params.sq_off.tail) = count;

	struct io_uring_rsrc_update slot = { .offset = -1U, .data = fd };
	if (use.is_registered &&
	    syscall(SYS_io_uring_register, fd, IORING_REGISTER_RING_FDS, &slot, 1) == 1) {
		fd = slot.offset;
		flags |= IORING_ENTER_REGISTERED_RING;
	}
	if (use.submits_first)
		count -= (int)syscall(SYS_io_uring_enter, fd, count, 0, 0, NULL, 0);
	struct io_uring_getevents_arg limit = { .ts = use.has_limit ? (uintptr_t)&timeout : 0 };
	long result = syscall(SYS_io_uring_enter, fd, count, use.wanted,
			      flags | IORING_ENTER_EXT_ARG | IORING_ENTER_SQ_WAKEUP, &limit,
			      sizeof(limit));
	result = use.has_limit || use.has_timeout_request ? in_time(result) : or_errno(result);
	if (result >= 0)
		result = 10 * result + *(_Atomic unsigned int *)(ring + params.cq_off.tail);
	close((int)slot.data);
	return result;
}

#define RING(name, ...)                                              \
	static long name(void)                                       \
	{                                                            \
		return enter_ring((struct ring_use){ __VA_ARGS__ }); \
	}
RING(ring_one, .polls = 1, .wanted = 1)
RING(ring_several, .polls = 3, .wanted = 3)
RING(ring_wait_only, .polls = 3, .wanted = 3, .submits_first = true)
RING(ring_registered, .polls = 3, .wanted = 3, .is_registered = true)
RING(ring_polled, .polls = 3, .wanted = 3, .setup_flags = IORING_SETUP_SQPOLL)
RING(ring_deferred, .polls = 3, .wanted = 3,
     .setup_flags = IORING_SETUP_SINGLE_ISSUER | IORING_SETUP_DEFER_TASKRUN)
RING(ring_limit, .wanted = 1, .has_limit = true)
RING(ring_partly_in_limit, .polls = 1, .wanted = 2, .has_limit = true)
RING(ring_timeout_request, .has_timeout_request = true, .wanted = 2)

// Older verifiers give up when a signal is pending. Without privilege, it fails at once.
static long load_program(void)
{
	static struct bpf_insn code[20000];
	for (size_t i = 0; i < COUNT(code); i++)
		code[i] = (struct bpf_insn){ BPF_ALU64 | BPF_MOV | BPF_K };
	code[COUNT(code) - 1] = (struct bpf_insn){ BPF_JMP | BPF_EXIT };
	union bpf_attr program = { .prog_type = BPF_PROG_TYPE_SOCKET_FILTER,
				   .insn_cnt = COUNT(code),
				   .insns = (uintptr_t)code,
				   .license = (uintptr_t) "MIT" };
	for (int i = 0; i < 3; i++) {
		if (syscall(SYS_bpf, BPF_PROG_LOAD, &program, sizeof(program)) < 0)
			return -errno;
	}
	return 0;
}

#define ROW(name)           \
	{                   \
#name, name \
	}
static const struct row {
	const char *name;
	long (*call)(void);
} rows[] = {
	ROW(recvmsg_waitall),
	ROW(read_lowat),
	ROW(recv_peek),
	ROW(connect_timeout),
	ROW(accept_timeout),
	ROW(write_timeout),
	ROW(receive_messages),
	ROW(send_messages),
	ROW(pwritev2_socket),
	ROW(preadv_random),
	ROW(preadv2_random),
	ROW(splice_to_socket),
	ROW(tee_to_pipe),
	ROW(sendfile_to_pipe),
	ROW(copy_range),
	ROW(copy_own_memory),
	ROW(read_vmin),
	ROW(read_vmin_vtime),
	ROW(read_vtime),
	ROW(futex_vector),
	ROW(getevents_min),
	ROW(getevents_timeout),
	ROW(pgetevents_min),
	ROW(pgetevents_timeout),
	ROW(ring_one),
	ROW(ring_several),
	ROW(ring_wait_only),
	ROW(ring_registered),
	ROW(ring_polled),
	ROW(ring_deferred),
	ROW(ring_limit),
	ROW(ring_partly_in_limit),
	ROW(ring_timeout_request),
	ROW(list_directory),
};

int main(int argc, char **argv)
{
	pthread_t thread;
	main_thread = pthread_self();
	setvbuf(stdout, NULL, _IOLBF, 0);
	// Each try starts over, so it could never end under a steady stream of signals.
	if (argc > 1 && !strcmp(argv[1], "load_program"))
		return printf("%ld\n", load_program()) < 0;
	CHECK(pthread_create(&thread, NULL, send_signals, NULL) == 0);
	for (const struct row *row = rows; row < rows + COUNT(rows); row++) {
		if (argc > 1 && strcmp(argv[1], row->name) != 0)
			continue;
		clock_gettime(CLOCK_MONOTONIC, &began);
		printf("%s: %ld\n", row->name, row->call());
		if (peer) {
			shutdown(ends[0], SHUT_WR);
			pthread_join(peer, NULL);
			peer = 0;
		}
	}
}
