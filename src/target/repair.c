#include "target/repair.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/bpf.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "target/memory.h"
#include "target/remedy.h"

#define LARGEST_TRANSFER 0x7ffff000
#define MOST_MESSAGES 1024 // that sendmmsg() takes

// The rest of a vector goes one buffer at a time, which needs no room in the target. `ret` has the
// number of the call to make, and its other arguments.
static bool rest_of_vector(const struct repair *repair, uint64_t vector, size_t count,
			   uint64_t done, struct system_call *ret)
{
	struct iovec buffer;
	for (size_t i = 0; i < count; i++, done -= buffer.iov_len) {
		if (target_read(repair->tid, vector + i * sizeof(buffer), &buffer, sizeof(buffer)) <
		    sizeof(buffer))
			return false;
		if (done < buffer.iov_len) {
			ret->args[1] = (uint64_t)buffer.iov_base + done;
			ret->args[2] = buffer.iov_len - done;
			return true;
		}
	}
	return false;
}

static bool rest_of_message(const struct repair *repair, uint64_t address, uint64_t done,
			    uint64_t flags, struct system_call *ret)
{
	struct msghdr message;
	*ret = (struct system_call){
		repair->remedy->timeout == OF_SENDING ? SYS_sendto : SYS_recvfrom,
		{ repair->call.args[0], [3] = flags },
	};
	return target_read(repair->tid, address, &message, sizeof(message)) == sizeof(message) &&
	       rest_of_vector(repair, (uint64_t)message.msg_iov, message.msg_iovlen, done, ret);
}

// sendmmsg() counts a message of which a stream took only a part, and stops there.
static bool rest_of_last_message(struct repair *repair, struct system_call *ret)
{
	uint64_t last = repair->call.args[1] + (repair->result - 1) * sizeof(struct mmsghdr);
	uint64_t length_address = last + offsetof(struct mmsghdr, msg_len);
	uint32_t length;
	if (repair->call.number != SYS_sendmmsg ||
	    target_read(repair->tid, length_address, &length, sizeof(length)) < sizeof(length) ||
	    !rest_of_message(repair, last, length, repair->call.args[3], ret))
		return false;
	repair->length_address = length_address;
	repair->expected = ret->args[2];
	return true;
}

static void add_to_last_message(const struct repair *repair, uint32_t sent)
{
	uint32_t length = 0;
	target_read(repair->tid, repair->length_address, &length, sizeof(length));
	length += sent;
	target_write(repair->tid, repair->length_address, &length, sizeof(length));
}

// Moves `ret` past what is done. Returns the argument that has how much is left, or NULL.
static uint64_t *skip_what_is_done(const struct repair *repair, struct system_call *ret)
{
	const uint64_t *args = repair->call.args;
	uint64_t done = repair->result, *at = &ret->args[repair->remedy->extent_arg];
	switch (repair->remedy->extent) {
	case BUFFER:
		at[0] += done;
		at[1] -= MIN(done, at[1]);
		return &at[1];
	case COUNT:
		at[0] -= MIN(done, at[0]);
		if (ret->number ==
		    SYS_splice) // it would not have waited for its pipe to fill again
			ret->args[5] |= SPLICE_F_NONBLOCK;
		return &at[0];
	case IOVEC:
		ret->number = repair->remedy->timeout == OF_SENDING ? SYS_write : SYS_read;
		return rest_of_vector(repair, args[1], args[2], done, ret) ? &ret->args[2] : NULL;
	case MESSAGE:
		return rest_of_message(repair, args[1], done, args[2], ret) ? &ret->args[2] : NULL;
	case MESSAGES:
		at[0] += done * sizeof(struct mmsghdr);
		at[1] = ret->number == SYS_sendmmsg ? MIN((uint32_t)at[1], MOST_MESSAGES) :
						      (uint32_t)at[1];
		at[1] -= MIN(done, at[1]);
		return &at[1];
	case EVENTS:
		at[0] -= MIN(done, at[0]);
		at[1] -= done;
		at[2] += done * sizeof(struct io_event);
		return &at[0];
	default:
		return NULL;
	}
}

static bool rest_of_transfer(struct repair *repair, struct system_call *ret)
{
	uint64_t goal = MIN(repair->goal, LARGEST_TRANSFER);
	repair->length_address = 0;
	if (rest_of_last_message(repair, ret))
		return true;
	*ret = repair->call;
	uint64_t *left = skip_what_is_done(repair, ret);
	if (!left)
		return false;
	repair->expected = *left = MIN(*left, goal - MIN((uint64_t)repair->result, goal));
	if (repair->peeks) // what it has seen is still there
		*ret = repair->call;
	return repair->expected;
}

static bool was_interrupted(const struct repair *repair, int64_t result)
{
	return result == -EINTR || (result == -EAGAIN && repair->call.number == SYS_bpf &&
				    (int)repair->call.args[0] == BPF_PROG_LOAD);
}

// A driver can fail with EINTR for reasons of its own, and do so every time.
static enum repair_need need_after_interruption(const struct remedy *remedy)
{
	return remedy->is_pure_wait ? REPAIR_NEEDED : REPAIR_IF_DISTURBED;
}

// A vector's size is in the target's memory, so that is left to repair_confirm().
static bool may_be_short(const struct repair *repair)
{
	const struct remedy *remedy = repair->remedy;
	if (remedy->extent == RING)
		return ring_may_be_early(repair, false);
	if (repair->result <= 0 || remedy->extent == NO_EXTENT)
		return false;
	if (remedy->extent != BUFFER && remedy->extent != COUNT && remedy->extent != EVENTS)
		return true;
	return (uint64_t)repair->result <
	       repair->call.args[remedy->extent_arg + (remedy->extent == BUFFER)];
}

enum repair_need repair_begin(struct repair *repair)
{
	repair->remedy = remedy_of(repair->call.number);
	repair->goal = repair->patience_ns = repair->progress_ns = repair->length_address = 0;
	repair->peeks = false;
	if (!repair->remedy)
		return REPAIR_NONE;
	if (was_interrupted(repair, repair->result))
		return need_after_interruption(repair->remedy);
	return may_be_short(repair) ? REPAIR_IF_DISTURBED : REPAIR_NONE;
}

bool repair_confirm(struct repair *repair)
{
	const struct remedy *remedy = repair->remedy;
	struct system_call rest;
	if (repair->result < 0)
		return true;
	if (remedy->extent == RING)
		return ring_would_wait_on(repair);
	if (!repair->progress_ns) {
		repair->progress_ns = now_ns();
		repair->goal = remedy->goal ? remedy->goal(repair) : WHOLE_EXTENT;
	}
	return rest_of_transfer(repair, &rest);
}

bool repair_replaces_restart(struct repair *repair)
{
	repair_begin(repair);
	return repair->remedy && remedy_restart_loses_time(repair);
}

bool repair_is_listed(uint64_t number)
{
	const struct remedy *remedy = remedy_of(number);
	return remedy && remedy->number == number;
}

bool repair_starts_over(const struct repair *repair)
{
	return repair->remedy->starts_over;
}

uint64_t repair_time_left(const struct repair *repair, uint64_t whole_ns)
{
	return whole_ns - MIN(now_ns() - repair->started_ns, whole_ns);
}

bool repair_shorten_timespec(const struct repair *repair, uint64_t scratch, uint64_t *address)
{
	struct timespec timeout;
	if (!*address ||
	    target_read(repair->tid, *address, &timeout, sizeof(timeout)) < sizeof(timeout) ||
	    timeout.tv_sec >= INT32_MAX)
		return true;
	timeout = timespec_of(repair_time_left(repair, timespec_ns(timeout)));
	if (target_write(repair->tid, scratch, &timeout, sizeof(timeout)))
		*address = scratch;
	return timeout.tv_sec || timeout.tv_nsec;
}

static uint64_t socket_timeout_ns(const struct repair *repair)
{
	struct descriptor first = repair_descriptor(repair, 0);
	if (repair->remedy->timeout == OF_SENDING)
		return descriptor_socket_timeout_ns(first, SO_SNDTIMEO);
	uint64_t timeout_ns = descriptor_socket_timeout_ns(first, SO_RCVTIMEO);
	if (timeout_ns || repair->remedy->timeout == OF_RECEIVING)
		return timeout_ns;
	return descriptor_socket_timeout_ns(repair_descriptor(repair, 2), SO_SNDTIMEO);
}

static int64_t result_of_timeout(const struct repair *repair)
{
	sa_family_t family = AF_UNIX;
	if (repair->result > 0 || repair->patience_ns)
		return MAX(repair->result, 0);
	if (repair->call.number == SYS_connect)
		target_read(repair->tid, repair->call.args[1], &family, sizeof(family));
	return family == AF_UNIX ? -EAGAIN : -EINPROGRESS;
}

// The next step starts the descriptor's timeout afresh, so it has to be ended from outside. Another
// call in its place could keep the time, but if we died its result would pass for the original's.
static bool descriptor_has_time_left(struct repair *repair)
{
	uint64_t timeout_ns = repair->patience_ns ?: socket_timeout_ns(repair);
	if (!timeout_ns)
		return true;
	uint64_t deadline_ns = (repair->progress_ns ?: repair->started_ns) + timeout_ns;
	if (deadline_ns > now_ns())
		repair->deadline_ns = deadline_ns;
	else
		repair->result = result_of_timeout(repair);
	return repair->deadline_ns;
}

bool repair_next(struct repair *repair, uint64_t scratch, struct system_call *ret)
{
	const struct remedy *remedy = repair->remedy;
	repair->deadline_ns = 0;
	*ret = repair->call;
	if (remedy->extent == RING)
		return ring_next_wait(repair, scratch, ret);
	if (repair->result > 0 && !rest_of_transfer(repair, ret))
		return false;

	uint64_t *arg = &ret->args[remedy->timeout_arg];
	if (remedy->timeout == IN_MS && (int)*arg > 0)
		*arg = (repair_time_left(repair, (int)*arg * NS_PER_MS) + NS_PER_MS - 1) /
		       NS_PER_MS;
	// Other calls find that their time is up before they look for signals.
	if (remedy->timeout == IN_TIMESPEC && !repair_shorten_timespec(repair, scratch, arg) &&
	    remedy->extent == EVENTS) {
		repair->result = MAX(repair->result, 0);
		return false;
	}
	return remedy->timeout < OF_RECEIVING || descriptor_has_time_left(repair);
}

static void add_progress(struct repair *repair, int64_t result)
{
	if (!repair->peeks || result > repair->result)
		repair->progress_ns = now_ns();
	if (repair->length_address)
		add_to_last_message(repair, result);
	else
		repair->result = repair->peeks ? result : repair->result + result;
}

enum repair_need repair_advance(struct repair *repair, int64_t result)
{
	if (result_means_restart(result))
		return REPAIR_NEEDED;
	if (was_interrupted(repair, result))
		return need_after_interruption(repair->remedy);
	if (repair->result < 0) {
		// The connection that the first call began is still being made.
		bool is_connecting = repair->call.number == SYS_connect && result == -EALREADY;
		repair->result = is_connecting ? -EINPROGRESS : result;
		return repair_begin(repair);
	}
	if (repair->remedy->extent == RING)
		return !result && ring_may_be_early(repair, true) ? REPAIR_IF_DISTURBED :
								    REPAIR_NONE;
	// As in the kernel, an error after some progress is left for the next call to find.
	if (result <= 0)
		return REPAIR_NONE;
	add_progress(repair, result);
	return (uint64_t)result == repair->expected && !repair->peeks ? REPAIR_NEEDED :
									REPAIR_IF_DISTURBED;
}
