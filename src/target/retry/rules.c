#include "target/retry/rules.h"

#include <linux/major.h>
#include <sys/syscall.h>
#include <sys/sysmacros.h>

#include "base/clock.h"
#include "target/procfs/memory.h"

#define NS_PER_VTIME (100 * NS_PER_MS)

// /dev/zero, /dev/full, /dev/random and /dev/urandom check for signals after each page.
static uint64_t goal_of_device(struct retry *retry)
{
	struct stat st = descriptor_stat(retry_descriptor(retry, 0));
	unsigned int number = minor(st.st_rdev);
	bool is_endless = S_ISCHR(st.st_mode) && major(st.st_rdev) == MEM_MAJOR &&
			  (number == 5 || (number >= 7 && number <= 9));
	return is_endless ? WHOLE_EXTENT : 0;
}

// A terminal that is not in canonical mode waits for VMIN bytes, and for VTIME after each.
static bool reads_raw_terminal(struct retry *retry, uint64_t *ret_vmin)
{
	struct termios modes;
	if (!descriptor_terminal_modes(retry_descriptor(retry, 0), &modes) ||
	    modes.c_lflag & ICANON)
		return false;
	retry->vtime_ns = modes.c_cc[VTIME] * NS_PER_VTIME;
	*ret_vmin = modes.c_cc[VMIN];
	return true;
}

static uint64_t goal_of_stream(const struct retry *retry, uint64_t flags)
{
	struct descriptor socket = retry_descriptor(retry, 0);
	int least = 0;
	if (flags & (MSG_DONTWAIT | MSG_OOB | MSG_ERRQUEUE))
		return 0;
	descriptor_socket_option(socket, SO_RCVLOWAT, &least, sizeof(least));
	uint64_t goal = flags & MSG_WAITALL ? WHOLE_EXTENT : (uint64_t)least;
	return goal > 1 && descriptor_is_stream_socket(socket) ? goal : 0;
}

static uint64_t goal_of_read(struct retry *retry)
{
	uint64_t least;
	if (reads_raw_terminal(retry, &least))
		return least;
	return goal_of_device(retry) ?: goal_of_stream(retry, 0);
}

static uint64_t goal_of_recvfrom(struct retry *retry)
{
	retry->peeks = retry->call.args[3] & MSG_PEEK;
	return goal_of_stream(retry, retry->call.args[3]);
}

// The rest of a Unix socket's message would be received without its control messages, which would
// lose any descriptors that they pass.
static uint64_t goal_of_recvmsg(struct retry *retry)
{
	struct msghdr message;
	int domain = AF_UNIX;
	descriptor_socket_option(retry_descriptor(retry, 0), SO_DOMAIN, &domain, sizeof(domain));
	if (!TARGET_READ(retry->tid, retry->call.args[1], &message) ||
	    (message.msg_control && domain == AF_UNIX))
		return 0;
	retry->peeks = retry->call.args[2] & MSG_PEEK;
	return goal_of_stream(retry, retry->call.args[2]);
}

// recvmmsg() writes the time that is left back to its timeout argument.
static uint64_t goal_of_recvmmsg(struct retry *retry)
{
	struct timespec left = { 1 };
	if (retry->call.args[4])
		target_read(retry->tid, retry->call.args[4], &left, sizeof(left));
	bool never_waits = retry->call.args[3] & (MSG_WAITFORONE | MSG_DONTWAIT) ||
			   (!left.tv_sec && !left.tv_nsec);
	return never_waits ? 0 : WHOLE_EXTENT;
}

// Only a fatal signal cuts a file write short. A retry at the size limit would raise SIGXFSZ.
static uint64_t goal_of_write(struct retry *retry)
{
	mode_t mode = descriptor_stat(retry_descriptor(retry, 0)).st_mode;
	return S_ISREG(mode) || S_ISBLK(mode) ? 0 : WHOLE_EXTENT;
}

// With offset -1 and no flags, preadv2() and pwritev2() act as readv() and writev().
static bool is_plain_vector_call(const struct retry *retry)
{
	return (int64_t)retry->call.args[3] == -1 && !(int)retry->call.args[5];
}

static uint64_t goal_of_preadv2(struct retry *retry)
{
	return is_plain_vector_call(retry) ? goal_of_read(retry) : goal_of_device(retry);
}

static uint64_t goal_of_pwritev2(struct retry *retry)
{
	return is_plain_vector_call(retry) ? goal_of_write(retry) : 0;
}

static bool is_pipe(const struct retry *retry, size_t arg)
{
	return S_ISFIFO(descriptor_stat(retry_descriptor(retry, arg)).st_mode);
}

// Into a pipe, sendfile() and splice() move only as much as it has room for.
static uint64_t goal_of_sendfile(struct retry *retry)
{
	return is_pipe(retry, 0) ? 0 : WHOLE_EXTENT;
}

static uint64_t goal_of_splice(struct retry *retry)
{
	return is_pipe(retry, 2) ? 0 : WHOLE_EXTENT;
}

static uint64_t goal_of_getevents(struct retry *retry)
{
	return retry->call.args[1];
}

// Not listed, since the kernel restarts them with nothing lost: the poll, select, sleep, futex,
// wait, lock and message queue calls. Nor tee, vmsplice and reads from a pipe, which never wait
// once they have moved something. Nor process_vm_readv and file I/O, which heed only fatal signals.
static const struct retry_rule rules[] = {
	// The commonest come first.
	{ SYS_read, TIMEOUT_RCV, 0, BUFFER, 1, goal_of_read },
	{ SYS_write, TIMEOUT_SND, 0, BUFFER, 1, goal_of_write },
	{ SYS_readv, TIMEOUT_RCV, 0, IOVEC, 1, goal_of_read },
	{ SYS_writev, TIMEOUT_SND, 0, IOVEC, 1, goal_of_write },
	{ SYS_pread64, NO_TIMEOUT, 0, BUFFER, 1, goal_of_device },
	{ SYS_preadv, NO_TIMEOUT, 0, IOVEC, 1, goal_of_device },
	{ SYS_preadv2, TIMEOUT_RCV, 0, IOVEC, 1, goal_of_preadv2 },
	{ SYS_pwritev2, TIMEOUT_SND, 0, IOVEC, 1, goal_of_pwritev2 },

	{ SYS_recvfrom, TIMEOUT_RCV, 0, BUFFER, 1, goal_of_recvfrom, .trusts_eintr = true },
	{ SYS_recvmsg, TIMEOUT_RCV, 0, MESSAGE, 1, goal_of_recvmsg, .trusts_eintr = true },
	{ SYS_recvmmsg, TIMEOUT_RCV, 0, MESSAGES, 1, goal_of_recvmmsg, .trusts_eintr = true },
	{ SYS_sendto, TIMEOUT_SND, 0, BUFFER, 1 },
	{ SYS_sendmsg, TIMEOUT_SND, 0, MESSAGE, 1 },
	{ SYS_sendmmsg, TIMEOUT_SND, 0, MESSAGES, 1 },
	{ SYS_accept, TIMEOUT_RCV, .trusts_eintr = true },
	{ SYS_accept4, TIMEOUT_RCV, .trusts_eintr = true },
	{ SYS_connect, TIMEOUT_SND },

	{ SYS_sendfile, TIMEOUT_SND, 0, COUNT, 3, goal_of_sendfile },
	{ SYS_splice, TIMEOUT_SPLICE, 0, COUNT, 4, goal_of_splice },
	{ SYS_copy_file_range, NO_TIMEOUT, 0, COUNT, 4 },
	{ SYS_getrandom, NO_TIMEOUT, 0, BUFFER, 0 },
	{ SYS_getdents64, NO_TIMEOUT, 0, BUFFER, 1 },
#ifdef SYS_getdents
	{ SYS_getdents, NO_TIMEOUT, 0, BUFFER, 1 },
#endif

#ifdef SYS_epoll_wait
	{ SYS_epoll_wait, TIMEOUT_MS, 3, .trusts_eintr = true },
#endif
	{ SYS_epoll_pwait, TIMEOUT_MS, 3, .trusts_eintr = true },
	{ SYS_epoll_pwait2, TIMEOUT_TIMESPEC, 3, .trusts_eintr = true },
	{ SYS_rt_sigtimedwait, TIMEOUT_TIMESPEC, 2, .trusts_eintr = true },
	{ SYS_semop, .trusts_eintr = true },
	{ SYS_semtimedop, TIMEOUT_TIMESPEC, 3, .trusts_eintr = true },
	{ SYS_io_getevents, TIMEOUT_TIMESPEC, 4, EVENTS, 1, goal_of_getevents,
	  .trusts_eintr = true },
	{ SYS_io_pgetevents, TIMEOUT_TIMESPEC, 4, EVENTS, 1, goal_of_getevents,
	  .trusts_eintr = true },
	{ SYS_io_uring_enter, NO_TIMEOUT, 0, IO_URING, .trusts_eintr = true },

	{ SYS_bpf, .starts_over = true }, // the verifier gives up with EAGAIN
	{ SYS_fallocate, .starts_over = true }, // on tmpfs, in older kernels
};

const struct retry_rule *retry_rule_for(uint64_t number)
{
	// A driver or a FUSE server can make any call fail with EINTR.
	static const struct retry_rule repeat_unchanged = { UINT32_MAX };
	array_for_each(rule, rules) {
		if (rule->number == number)
			return rule;
	}
	// close() frees the descriptor even if it fails. rt_sigreturn has another call's result.
	return number == SYS_close || number == SYS_rt_sigreturn ? NULL : &repeat_unchanged;
}

bool retry_restart_resets_timeout(struct retry *retry)
{
	uint64_t least;
	if (retry->call.number == SYS_io_pgetevents)
		return retry->call.args[4];
	return retry->rule->goal == goal_of_read && reads_raw_terminal(retry, &least) && !least &&
	       retry->vtime_ns;
}

bool retry_timed_call_at(size_t index, struct retry_timed_call *ret)
{
	array_for_each(rule, rules) {
		if ((rule->timeout == TIMEOUT_MS || rule->timeout == TIMEOUT_TIMESPEC) &&
		    !index--) {
			*ret = (struct retry_timed_call){ rule->number, rule->timeout_arg,
							  rule->timeout == TIMEOUT_MS };
			return true;
		}
	}
	return false;
}

uint64_t retry_time_left(const struct retry *retry, uint64_t whole_ns)
{
	return whole_ns - MIN(now_ns() - retry->started_ns, whole_ns);
}

bool retry_shorten_timespec(const struct retry *retry, uint64_t scratch, uint64_t *address)
{
	struct timespec timeout;
	if (!*address || !TARGET_READ(retry->tid, *address, &timeout) ||
	    timeout.tv_sec >= INT32_MAX)
		return true;
	timeout = timespec_of(retry_time_left(retry, timespec_ns(timeout)));
	if (target_write(retry->tid, scratch, &timeout, sizeof(timeout)))
		*address = scratch;
	return timeout.tv_sec || timeout.tv_nsec;
}
