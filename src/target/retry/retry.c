#include "target/retry/retry.h"

#include <errno.h>
#include <fcntl.h>
#include <linux/aio_abi.h>
#include <linux/bpf.h>
#include <sys/syscall.h>

#include "base/clock.h"
#include "target/procfs/memory.h"
#include "target/retry/rules.h"

#define MAX_RW_COUNT 0x7ffff000
#define MAX_MESSAGES 1024 // that sendmmsg() takes

// The rest of an iovec array is transferred one buffer at a time, which needs no scratch memory in
// the target. `ret` comes with the call's number and its other arguments.
static bool rest_of_vector(const struct retry *retry, uint64_t vector, size_t count, uint64_t done,
			   struct system_call *ret)
{
	struct iovec buffer;
	for (size_t i = 0; i < count; i++, done -= buffer.iov_len) {
		if (!TARGET_READ(retry->tid, vector + i * sizeof(buffer), &buffer))
			return false;
		if (done < buffer.iov_len) {
			ret->args[1] = (uint64_t)buffer.iov_base + done;
			ret->args[2] = buffer.iov_len - done;
			return true;
		}
	}
	return false;
}

static bool rest_of_message(const struct retry *retry, uint64_t address, uint64_t done,
			    uint64_t flags, struct system_call *ret)
{
	struct msghdr message;
	*ret = (struct system_call){
		retry->rule->timeout == TIMEOUT_SND ? SYS_sendto : SYS_recvfrom,
		{ retry->call.args[0], [3] = flags },
	};
	return TARGET_READ(retry->tid, address, &message) &&
	       rest_of_vector(retry, (uint64_t)message.msg_iov, message.msg_iovlen, done, ret);
}

// On a stream socket, sendmmsg() stops after a partly sent message, and counts that as sent.
static bool rest_of_last_message(struct retry *retry, struct system_call *ret)
{
	uint64_t last = retry->call.args[1] + (retry->result - 1) * sizeof(struct mmsghdr);
	uint64_t length_address = last + offsetof(struct mmsghdr, msg_len);
	uint32_t length;
	if (retry->call.number != SYS_sendmmsg ||
	    !TARGET_READ(retry->tid, length_address, &length) ||
	    !rest_of_message(retry, last, length, retry->call.args[3], ret))
		return false;
	retry->length_address = length_address;
	retry->expected = ret->args[2];
	return true;
}

static void add_to_last_message(const struct retry *retry, uint32_t sent)
{
	uint32_t length = 0;
	target_read(retry->tid, retry->length_address, &length, sizeof(length));
	length += sent;
	target_write(retry->tid, retry->length_address, &length, sizeof(length));
}

// Advances `ret` past what was transferred. Returns its argument with the remaining size, or NULL.
static uint64_t *skip_what_is_done(const struct retry *retry, struct system_call *ret)
{
	const uint64_t *args = retry->call.args;
	uint64_t done = retry->result, *at = &ret->args[retry->rule->extent_arg];
	switch (retry->rule->extent) {
	case BUFFER:
		at[0] += done;
		at[1] -= MIN(done, at[1]);
		return &at[1];
	case COUNT:
		at[0] -= MIN(done, at[0]);
		// The original would not have waited for its pipe to fill again.
		if (ret->number == SYS_splice)
			ret->args[5] |= SPLICE_F_NONBLOCK;
		return &at[0];
	case IOVEC:
		ret->number = retry->rule->timeout == TIMEOUT_SND ? SYS_write : SYS_read;
		return rest_of_vector(retry, args[1], args[2], done, ret) ? &ret->args[2] : NULL;
	case MESSAGE:
		return rest_of_message(retry, args[1], done, args[2], ret) ? &ret->args[2] : NULL;
	case MESSAGES:
		at[0] += done * sizeof(struct mmsghdr);
		at[1] = ret->number == SYS_sendmmsg ? MIN((uint32_t)at[1], MAX_MESSAGES) :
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

static bool rest_of_transfer(struct retry *retry, struct system_call *ret)
{
	uint64_t goal = MIN(retry->goal, MAX_RW_COUNT);
	retry->length_address = 0;
	if (rest_of_last_message(retry, ret))
		return true;
	*ret = retry->call;
	uint64_t *left = skip_what_is_done(retry, ret);
	if (!left)
		return false;
	retry->expected = *left = MIN(*left, goal - MIN((uint64_t)retry->result, goal));
	if (retry->peeks) // MSG_PEEK has consumed nothing
		*ret = retry->call;
	return retry->expected;
}

static bool was_interrupted(const struct retry *retry, int64_t result)
{
	return result == -EINTR || (result == -EAGAIN && retry->call.number == SYS_bpf &&
				    (int)retry->call.args[0] == BPF_PROG_LOAD);
}

// A driver can fail with EINTR for reasons of its own, and do so every time.
static enum retry_need need_after_interruption(const struct retry_rule *rule)
{
	return rule->trusts_eintr ? RETRY_NEEDED : RETRY_IF_WOKEN;
}

// An iovec array's total size is in the target's memory, so retry_confirm() checks that case.
static bool may_be_short(const struct retry *retry)
{
	const struct retry_rule *rule = retry->rule;
	if (rule->extent == IO_URING)
		return uring_may_be_early(retry, false);
	if (retry->result <= 0 || rule->extent == NO_EXTENT)
		return false;
	if (rule->extent != BUFFER && rule->extent != COUNT && rule->extent != EVENTS)
		return true;
	return (uint64_t)retry->result <
	       retry->call.args[rule->extent_arg + (rule->extent == BUFFER)];
}

enum retry_need retry_begin(struct retry *retry)
{
	retry->rule = retry_rule_for(retry->call.number);
	retry->goal = retry->vtime_ns = retry->progress_ns = retry->length_address = 0;
	retry->peeks = false;
	if (!retry->rule)
		return RETRY_NONE;
	if (was_interrupted(retry, retry->result))
		return need_after_interruption(retry->rule);
	return may_be_short(retry) ? RETRY_IF_WOKEN : RETRY_NONE;
}

bool retry_confirm(struct retry *retry)
{
	const struct retry_rule *rule = retry->rule;
	struct system_call rest;
	if (retry->result < 0)
		return true;
	if (rule->extent == IO_URING)
		return uring_would_keep_waiting(retry);
	if (!retry->progress_ns) {
		retry->progress_ns = now_ns();
		retry->goal = rule->goal ? rule->goal(retry) : WHOLE_EXTENT;
	}
	return rest_of_transfer(retry, &rest);
}

bool retry_replaces_restart(struct retry *retry)
{
	retry_begin(retry);
	return retry->rule && retry_restart_resets_timeout(retry);
}

bool retry_is_listed(uint64_t number)
{
	const struct retry_rule *rule = retry_rule_for(number);
	return rule && rule->number == number;
}

bool retry_starts_over(const struct retry *retry)
{
	return retry->rule->starts_over;
}

static uint64_t socket_timeout_ns(const struct retry *retry)
{
	struct descriptor first = retry_descriptor(retry, 0);
	if (retry->rule->timeout == TIMEOUT_SND)
		return descriptor_socket_timeout_ns(first, SO_SNDTIMEO);
	uint64_t timeout_ns = descriptor_socket_timeout_ns(first, SO_RCVTIMEO);
	if (timeout_ns || retry->rule->timeout == TIMEOUT_RCV)
		return timeout_ns;
	return descriptor_socket_timeout_ns(retry_descriptor(retry, 2), SO_SNDTIMEO);
}

static int64_t result_of_timeout(const struct retry *retry)
{
	sa_family_t family = AF_UNIX;
	if (retry->result > 0 || retry->vtime_ns)
		return MAX(retry->result, 0);
	if (retry->call.number == SYS_connect)
		target_read(retry->tid, retry->call.args[1], &family, sizeof(family));
	return family == AF_UNIX ? -EAGAIN : -EINPROGRESS;
}

// A step restarts the descriptor's timeout from zero, so the tracer has to interrupt it at the
// original deadline. A different call could take the time that is left as an argument, but if sonde
// died meanwhile, the program would get that call's result for the original's.
static bool descriptor_has_time_left(struct retry *retry)
{
	uint64_t timeout_ns = retry->vtime_ns ?: socket_timeout_ns(retry);
	if (!timeout_ns)
		return true;
	uint64_t deadline_ns = (retry->progress_ns ?: retry->started_ns) + timeout_ns;
	if (deadline_ns > now_ns())
		retry->deadline_ns = deadline_ns;
	else
		retry->result = result_of_timeout(retry);
	return retry->deadline_ns;
}

bool retry_next(struct retry *retry, uint64_t scratch, struct system_call *ret)
{
	const struct retry_rule *rule = retry->rule;
	retry->deadline_ns = 0;
	*ret = retry->call;
	if (rule->extent == IO_URING)
		return uring_next_wait(retry, scratch, ret);
	if (retry->result > 0 && !rest_of_transfer(retry, ret))
		return false;

	uint64_t *arg = &ret->args[rule->timeout_arg];
	if (rule->timeout == TIMEOUT_MS && (int)*arg > 0)
		*arg = (retry_time_left(retry, (int)*arg * NS_PER_MS) + NS_PER_MS - 1) / NS_PER_MS;
	// Other calls check for an expired timeout before they check for signals.
	if (rule->timeout == TIMEOUT_TIMESPEC && !retry_shorten_timespec(retry, scratch, arg) &&
	    rule->extent == EVENTS) {
		retry->result = MAX(retry->result, 0);
		return false;
	}
	return rule->timeout < TIMEOUT_RCV || descriptor_has_time_left(retry);
}

static void add_progress(struct retry *retry, int64_t result)
{
	if (!retry->peeks || result > retry->result)
		retry->progress_ns = now_ns();
	if (retry->length_address)
		add_to_last_message(retry, result);
	else
		retry->result = retry->peeks ? result : retry->result + result;
}

enum retry_need retry_advance(struct retry *retry, int64_t result)
{
	if (result_means_restart(result))
		return RETRY_NEEDED;
	if (was_interrupted(retry, result))
		return need_after_interruption(retry->rule);
	if (retry->result < 0) {
		// The connection that the first call began is still being made.
		bool is_connecting = retry->call.number == SYS_connect && result == -EALREADY;
		retry->result = is_connecting ? -EINPROGRESS : result;
		return retry_begin(retry);
	}
	if (retry->rule->extent == IO_URING)
		return !result && uring_may_be_early(retry, true) ? RETRY_IF_WOKEN : RETRY_NONE;
	// As in the kernel, an error after some progress is left for the next call to report.
	if (result <= 0)
		return RETRY_NONE;
	add_progress(retry, result);
	return (uint64_t)result == retry->expected && !retry->peeks ? RETRY_NEEDED : RETRY_IF_WOKEN;
}
