#include "target/repair.h"

#include <errno.h>
#include <linux/major.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "target/memory.h"
#include "target/proc.h"

#define LARGEST_TRANSFER 0x7ffff000

enum timeout {
	NO_TIMEOUT,
	IN_MS,
	IN_TIMESPEC,
	// A socket's calls fail with EINTR only if it has a timeout.
	OF_RECEIVING,
	OF_SENDING,
};

// How a call says what to transfer.
enum extent {
	NO_EXTENT,
	BUFFER, // its address in `extent_arg`, and its size in the next
	COUNT, // only a size: the kernel keeps the position
	IOVEC,
	MESSAGE,
};

struct remedy {
	uint32_t number;
	uint8_t timeout, timeout_arg;
	uint8_t extent, extent_arg;
	// If set: whether the call would have gone on to its full extent.
	bool (*is_thorough)(const struct repair *repair);
};

static bool socket_option(const struct repair *repair, int name, void *out, socklen_t size)
{
	AUTO_CLOSE int process = (int)syscall(SYS_pidfd_open, repair->pid, 0);
	AUTO_CLOSE int fd = (int)syscall(SYS_pidfd_getfd, process, (int)repair->call.args[0], 0);
	return getsockopt(fd, SOL_SOCKET, name, out, &size) == 0;
}

// /dev/zero and /dev/urandom look for signals after each page.
static bool reads_memory_device(const struct repair *repair)
{
	AUTO_FREE char *path =
		xasprintf("/proc/%d/fd/%d", proc_number(repair->tid), (int)repair->call.args[0]);
	struct stat st;
	return repair->result % KIB(4) == 0 && stat(path, &st) == 0 && S_ISCHR(st.st_mode) &&
	       major(st.st_rdev) == MEM_MAJOR;
}

static bool waits_for_all(const struct repair *repair)
{
	int type;
	return (repair->call.args[3] & (MSG_WAITALL | MSG_PEEK)) == MSG_WAITALL &&
	       socket_option(repair, SO_TYPE, &type, sizeof(type)) && type == SOCK_STREAM;
}

static const struct remedy remedies[] = {
#ifdef SYS_epoll_wait
	{ SYS_epoll_wait, IN_MS, 3 },
#endif
	{ SYS_epoll_pwait, IN_MS, 3 },
	{ SYS_epoll_pwait2, IN_TIMESPEC, 3 },
	{ SYS_rt_sigtimedwait, IN_TIMESPEC, 2 },
	{ SYS_semtimedop, IN_TIMESPEC, 3 },
	{ SYS_io_getevents, IN_TIMESPEC, 4 },
	{ SYS_semop },
	{ SYS_io_uring_enter },
	{ SYS_connect },
	{ SYS_accept, OF_RECEIVING },
	{ SYS_accept4, OF_RECEIVING },
	{ SYS_recvmsg, OF_RECEIVING },
	{ SYS_recvmmsg, OF_RECEIVING },
	{ SYS_recvfrom, OF_RECEIVING, 0, BUFFER, 1, waits_for_all },
	{ SYS_read, OF_RECEIVING, 0, BUFFER, 1, reads_memory_device },
	{ SYS_readv, OF_RECEIVING, 0, IOVEC, 1, reads_memory_device },
	{ SYS_pread64, NO_TIMEOUT, 0, BUFFER, 1, reads_memory_device },
	{ SYS_getrandom, NO_TIMEOUT, 0, BUFFER, 0 },
	{ SYS_write, OF_SENDING, 0, BUFFER, 1 },
	{ SYS_writev, OF_SENDING, 0, IOVEC, 1 },
	{ SYS_sendto, OF_SENDING, 0, BUFFER, 1 },
	{ SYS_sendmsg, OF_SENDING, 0, MESSAGE, 1 },
	{ SYS_sendmmsg, OF_SENDING },
	{ SYS_sendfile, OF_SENDING, 0, COUNT, 3 },
};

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

// The rest of a vector goes one buffer at a time, which needs no room in the target.
static bool rest_of_vector(const struct repair *repair, struct system_call *ret)
{
	const uint64_t *args = repair->call.args;
	struct msghdr message = { .msg_iovlen = args[2] };
	uint64_t vector = args[1], done = repair->result;
	if (repair->remedy->extent == MESSAGE) {
		if (target_read(repair->tid, args[1], &message, sizeof(message)) < sizeof(message))
			return false;
		vector = (uint64_t)message.msg_iov;
	}
	struct iovec buffer;
	for (size_t i = 0; i < message.msg_iovlen; i++, done -= buffer.iov_len) {
		if (target_read(repair->tid, vector + i * sizeof(buffer), &buffer, sizeof(buffer)) <
		    sizeof(buffer))
			return false;
		if (done >= buffer.iov_len)
			continue;
		*ret = (struct system_call){
			.number = repair->call.number == SYS_readv  ? SYS_read :
				  repair->call.number == SYS_writev ? SYS_write :
								      SYS_sendto,
			.args = { args[0], (uint64_t)buffer.iov_base + done, buffer.iov_len - done,
				  args[2] },
		};
		return true;
	}
	return false;
}

static bool rest_of_transfer(struct repair *repair, struct system_call *ret)
{
	const struct remedy *remedy = repair->remedy;
	uint64_t done = repair->result, *size = &ret->args[2];
	*ret = repair->call;
	if (remedy->extent == IOVEC || remedy->extent == MESSAGE) {
		if (!rest_of_vector(repair, ret))
			return false;
	} else {
		size = &ret->args[remedy->extent_arg + (remedy->extent == BUFFER)];
		*size -= MIN(done, *size);
		if (remedy->extent == BUFFER)
			ret->args[remedy->extent_arg] += done;
	}
	repair->expected = *size = MIN(*size, LARGEST_TRANSFER - MIN(done, LARGEST_TRANSFER));
	return *size;
}

static enum repair_need need_after_eintr(const struct remedy *remedy)
{
	// A driver can fail with EINTR for reasons of its own, and do so every time.
	bool is_pure_wait = remedy->timeout == IN_MS || remedy->timeout == IN_TIMESPEC;
	return is_pure_wait ? REPAIR_NEEDED : REPAIR_IF_DISTURBED;
}

enum repair_need repair_begin(struct repair *repair)
{
	repair->remedy = NULL;
	if (repair->result != -EINTR && repair->result <= 0)
		return REPAIR_NONE;
	array_for_each(remedy, remedies) {
		if (remedy->number == repair->call.number)
			repair->remedy = remedy;
	}
	const struct remedy *remedy = repair->remedy;
	if (!remedy)
		return REPAIR_NONE;
	if (repair->result == -EINTR)
		return need_after_eintr(remedy);
	struct system_call rest;
	bool is_short = remedy->extent && rest_of_transfer(repair, &rest) &&
			(!remedy->is_thorough || remedy->is_thorough(repair));
	return is_short ? REPAIR_IF_DISTURBED : REPAIR_NONE;
}

static uint64_t time_left(const struct repair *repair, struct timespec timeout)
{
	uint64_t whole_ns = timeout.tv_sec < INT32_MAX ? timespec_ns(timeout) : INT64_MAX;
	return whole_ns - MIN(now_ns() - repair->started_ns, whole_ns);
}

// The repeated call starts the socket's timeout afresh, so it has to be ended from outside. Another
// call in its place could keep the time, but if we died its result would pass for the original's.
static bool socket_has_time_left(struct repair *repair)
{
	int option = repair->remedy->timeout == OF_SENDING ? SO_SNDTIMEO : SO_RCVTIMEO;
	struct timeval timeout;
	if (!socket_option(repair, option, &timeout, sizeof(timeout)) ||
	    (!timeout.tv_sec && !timeout.tv_usec))
		return true;
	uint64_t left_ns =
		time_left(repair, (struct timespec){ timeout.tv_sec, timeout.tv_usec * 1000 });
	if (left_ns)
		repair->deadline_ns = now_ns() + left_ns;
	else
		repair->result = -EAGAIN;
	return left_ns;
}

bool repair_next(struct repair *repair, uint64_t scratch, struct system_call *ret)
{
	repair->deadline_ns = 0;
	if (repair->result > 0)
		return rest_of_transfer(repair, ret);

	*ret = repair->call;
	uint64_t *arg = &ret->args[repair->remedy->timeout_arg];
	struct timespec timeout;
	switch (repair->remedy->timeout) {
	case IN_MS:
		if ((int)*arg > 0) {
			timeout = timespec_of((int)*arg * NS_PER_MS);
			*arg = (time_left(repair, timeout) + NS_PER_MS - 1) / NS_PER_MS;
		}
		break;
	case IN_TIMESPEC:
		if (*arg &&
		    target_read(repair->tid, *arg, &timeout, sizeof(timeout)) == sizeof(timeout)) {
			timeout = timespec_of(time_left(repair, timeout));
			if (target_write(repair->tid, scratch, &timeout, sizeof(timeout)))
				*arg = scratch;
		}
		break;
	case OF_RECEIVING:
	case OF_SENDING:
		return socket_has_time_left(repair);
	default:
		break;
	}
	return true;
}

enum repair_need repair_advance(struct repair *repair, int64_t result)
{
	if (result_means_restart(result))
		return REPAIR_NEEDED;
	if (result == -EINTR)
		return need_after_eintr(repair->remedy);
	if (repair->result < 0) {
		repair->result = result;
		return repair_begin(repair);
	}
	// As in the kernel, an error after some progress is left for the next call to find.
	if (result <= 0)
		return REPAIR_NONE;
	repair->result += result;
	return (uint64_t)result == repair->expected ? REPAIR_NEEDED : REPAIR_IF_DISTURBED;
}
