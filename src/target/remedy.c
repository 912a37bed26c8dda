#include "target/remedy.h"

#include <linux/major.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "target/memory.h"

#define NS_PER_VTIME (100 * NS_PER_MS)

// /dev/zero, /dev/full, /dev/random and /dev/urandom look for signals after each page.
static uint64_t goal_of_device(struct repair *repair)
{
	struct stat st = descriptor_stat(repair_descriptor(repair, 0));
	unsigned int number = minor(st.st_rdev);
	bool is_endless = S_ISCHR(st.st_mode) && major(st.st_rdev) == MEM_MAJOR &&
			  (number == 5 || (number >= 7 && number <= 9));
	return is_endless ? WHOLE_EXTENT : 0;
}

// A terminal that is not in canonical mode waits for VMIN bytes, and for VTIME after each.
static bool reads_raw_terminal(struct repair *repair, uint64_t *ret_least)
{
	struct termios modes;
	if (!descriptor_terminal_modes(repair_descriptor(repair, 0), &modes) ||
	    modes.c_lflag & ICANON)
		return false;
	repair->patience_ns = modes.c_cc[VTIME] * NS_PER_VTIME;
	*ret_least = modes.c_cc[VMIN];
	return true;
}

static uint64_t goal_of_stream(const struct repair *repair, uint64_t flags)
{
	struct descriptor socket = repair_descriptor(repair, 0);
	int least = 0;
	if (flags & (MSG_DONTWAIT | MSG_OOB | MSG_ERRQUEUE))
		return 0;
	descriptor_socket_option(socket, SO_RCVLOWAT, &least, sizeof(least));
	uint64_t goal = flags & MSG_WAITALL ? WHOLE_EXTENT : (uint64_t)least;
	return goal > 1 && descriptor_is_stream_socket(socket) ? goal : 0;
}

static uint64_t goal_of_read(struct repair *repair)
{
	uint64_t least;
	if (reads_raw_terminal(repair, &least))
		return least;
	return goal_of_device(repair) ?: goal_of_stream(repair, 0);
}

static uint64_t goal_of_recvfrom(struct repair *repair)
{
	repair->peeks = repair->call.args[3] & MSG_PEEK;
	return goal_of_stream(repair, repair->call.args[3]);
}

// The rest would be received without its control messages, and descriptors among them lost.
static uint64_t goal_of_recvmsg(struct repair *repair)
{
	struct msghdr message;
	int domain = AF_UNIX;
	descriptor_socket_option(repair_descriptor(repair, 0), SO_DOMAIN, &domain, sizeof(domain));
	if (target_read(repair->tid, repair->call.args[1], &message, sizeof(message)) <
		    sizeof(message) ||
	    (message.msg_control && domain == AF_UNIX))
		return 0;
	repair->peeks = repair->call.args[2] & MSG_PEEK;
	return goal_of_stream(repair, repair->call.args[2]);
}

// The kernel has stored the time that is left.
static uint64_t goal_of_recvmmsg(struct repair *repair)
{
	struct timespec left = { 1 };
	if (repair->call.args[4])
		target_read(repair->tid, repair->call.args[4], &left, sizeof(left));
	bool is_content = repair->call.args[3] & (MSG_WAITFORONE | MSG_DONTWAIT) ||
			  (!left.tv_sec && !left.tv_nsec);
	return is_content ? 0 : WHOLE_EXTENT;
}

// Only a fatal signal cuts a write to a file short. To try again at a limit would raise SIGXFSZ.
static uint64_t goal_of_write(struct repair *repair)
{
	mode_t mode = descriptor_stat(repair_descriptor(repair, 0)).st_mode;
	return S_ISREG(mode) || S_ISBLK(mode) ? 0 : WHOLE_EXTENT;
}

// With no position and no flags, these two are readv() and writev().
static bool is_plain_vector_call(const struct repair *repair)
{
	return (int64_t)repair->call.args[3] == -1 && !(int)repair->call.args[5];
}

static uint64_t goal_of_preadv2(struct repair *repair)
{
	return is_plain_vector_call(repair) ? goal_of_read(repair) : goal_of_device(repair);
}

static uint64_t goal_of_pwritev2(struct repair *repair)
{
	return is_plain_vector_call(repair) ? goal_of_write(repair) : 0;
}

static bool is_pipe(const struct repair *repair, size_t arg)
{
	return S_ISFIFO(descriptor_stat(repair_descriptor(repair, arg)).st_mode);
}

// Into a pipe, these two move only what it has room for.
static uint64_t goal_of_sendfile(struct repair *repair)
{
	return is_pipe(repair, 0) ? 0 : WHOLE_EXTENT;
}

static uint64_t goal_of_splice(struct repair *repair)
{
	return is_pipe(repair, 2) ? 0 : WHOLE_EXTENT;
}

static uint64_t goal_of_getevents(struct repair *repair)
{
	return repair->call.args[1];
}

// Not listed, since the kernel restarts them with nothing lost: the poll, select, sleep, futex,
// wait, lock and message queue calls. Nor tee, vmsplice and reads from a pipe, which never wait
// once they have moved something. Nor process_vm_readv and file I/O, which heed only fatal signals.
static const struct remedy remedies[] = {
	// The commonest come first.
	{ SYS_read, OF_RECEIVING, 0, BUFFER, 1, goal_of_read },
	{ SYS_write, OF_SENDING, 0, BUFFER, 1, goal_of_write },
	{ SYS_readv, OF_RECEIVING, 0, IOVEC, 1, goal_of_read },
	{ SYS_writev, OF_SENDING, 0, IOVEC, 1, goal_of_write },
	{ SYS_pread64, NO_TIMEOUT, 0, BUFFER, 1, goal_of_device },
	{ SYS_preadv, NO_TIMEOUT, 0, IOVEC, 1, goal_of_device },
	{ SYS_preadv2, OF_RECEIVING, 0, IOVEC, 1, goal_of_preadv2 },
	{ SYS_pwritev2, OF_SENDING, 0, IOVEC, 1, goal_of_pwritev2 },

	{ SYS_recvfrom, OF_RECEIVING, 0, BUFFER, 1, goal_of_recvfrom, .is_pure_wait = true },
	{ SYS_recvmsg, OF_RECEIVING, 0, MESSAGE, 1, goal_of_recvmsg, .is_pure_wait = true },
	{ SYS_recvmmsg, OF_RECEIVING, 0, MESSAGES, 1, goal_of_recvmmsg, .is_pure_wait = true },
	{ SYS_sendto, OF_SENDING, 0, BUFFER, 1 },
	{ SYS_sendmsg, OF_SENDING, 0, MESSAGE, 1 },
	{ SYS_sendmmsg, OF_SENDING, 0, MESSAGES, 1 },
	{ SYS_accept, OF_RECEIVING, .is_pure_wait = true },
	{ SYS_accept4, OF_RECEIVING, .is_pure_wait = true },
	{ SYS_connect, OF_SENDING },

	{ SYS_sendfile, OF_SENDING, 0, COUNT, 3, goal_of_sendfile },
	{ SYS_splice, OF_SPLICING, 0, COUNT, 4, goal_of_splice },
	{ SYS_copy_file_range, NO_TIMEOUT, 0, COUNT, 4 },
	{ SYS_getrandom, NO_TIMEOUT, 0, BUFFER, 0 },
	{ SYS_getdents64, NO_TIMEOUT, 0, BUFFER, 1 },
#ifdef SYS_getdents
	{ SYS_getdents, NO_TIMEOUT, 0, BUFFER, 1 },
#endif

#ifdef SYS_epoll_wait
	{ SYS_epoll_wait, IN_MS, 3, .is_pure_wait = true },
#endif
	{ SYS_epoll_pwait, IN_MS, 3, .is_pure_wait = true },
	{ SYS_epoll_pwait2, IN_TIMESPEC, 3, .is_pure_wait = true },
	{ SYS_rt_sigtimedwait, IN_TIMESPEC, 2, .is_pure_wait = true },
	{ SYS_semop, .is_pure_wait = true },
	{ SYS_semtimedop, IN_TIMESPEC, 3, .is_pure_wait = true },
	{ SYS_io_getevents, IN_TIMESPEC, 4, EVENTS, 1, goal_of_getevents, .is_pure_wait = true },
	{ SYS_io_pgetevents, IN_TIMESPEC, 4, EVENTS, 1, goal_of_getevents, .is_pure_wait = true },
	{ SYS_io_uring_enter, NO_TIMEOUT, 0, RING, .is_pure_wait = true },

	{ SYS_bpf, .starts_over = true }, // the verifier gives up with EAGAIN
	{ SYS_fallocate, .starts_over = true }, // on tmpfs, in older kernels
};

const struct remedy *remedy_of(uint64_t number)
{
	// A driver or a FUSE server can make any call fail with EINTR.
	static const struct remedy repetition = { UINT32_MAX };
	array_for_each(remedy, remedies) {
		if (remedy->number == number)
			return remedy;
	}
	// The descriptor is gone whatever the result. A return from a handler has another call's.
	return number == SYS_close || number == SYS_rt_sigreturn ? NULL : &repetition;
}

bool remedy_restart_loses_time(struct repair *repair)
{
	uint64_t least;
	if (repair->call.number == SYS_io_pgetevents)
		return repair->call.args[4];
	return repair->remedy->goal == goal_of_read && reads_raw_terminal(repair, &least) &&
	       !least && repair->patience_ns;
}

bool repair_timed_call(size_t index, struct timed_call *ret)
{
	array_for_each(remedy, remedies) {
		if ((remedy->timeout == IN_MS || remedy->timeout == IN_TIMESPEC) && !index--) {
			*ret = (struct timed_call){ remedy->number, remedy->timeout_arg,
						    remedy->timeout == IN_MS };
			return true;
		}
	}
	return false;
}
