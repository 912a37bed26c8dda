// The calls that an interruption can end early, and how to retry each. Private to target/.
#pragma once

#include "target/procfs/descriptor.h"
#include "target/retry/state.h"

#define WHOLE_EXTENT UINT64_MAX

// Where a call's timeout is kept.
enum retry_timeout {
	NO_TIMEOUT,
	TIMEOUT_MS,
	TIMEOUT_TIMESPEC,
	// A socket option of the first argument. Such calls fail with EINTR only if it is set.
	TIMEOUT_RCV,
	TIMEOUT_SND,
	TIMEOUT_SPLICE, // SO_RCVTIMEO of the first argument, or SO_SNDTIMEO of the third
};

// How a call's arguments describe what to transfer, and so what its result counts.
enum retry_extent {
	NO_EXTENT,
	BUFFER, // its address in `extent_arg`, and its size in the next
	COUNT, // only a size: the kernel keeps the position
	IOVEC,
	MESSAGE,
	MESSAGES, // an array of struct mmsghdr
	EVENTS, // a minimum count, a maximum count, and an array of struct io_event
	IO_URING, // io_uring_enter() counts what it submitted, and says nothing of its wait
};

struct retry_rule {
	uint32_t number;
	uint8_t timeout, timeout_arg;
	uint8_t extent, extent_arg;
	// Returns how much the call would have waited to transfer, or 0 if a short result is normal
	// for it. NULL stands for WHOLE_EXTENT.
	uint64_t (*goal)(struct retry *retry);
	bool trusts_eintr; // nothing but a signal makes it fail with EINTR
	bool starts_over; // an interruption undoes its work
};

// An unlisted call gets a rule that repeats it unchanged. NULL for one that must not be repeated.
const struct retry_rule *retry_rule_for(uint64_t number);

static inline struct descriptor retry_descriptor(const struct retry *retry, size_t arg)
{
	return (struct descriptor){ retry->pid, retry->tid, (int)retry->call.args[arg] };
}

// Whether the kernel's own restart of the call would start a timeout afresh.
bool retry_restart_resets_timeout(struct retry *retry);

// A call that fails with EINTR, and whose argument `arg` is a timeout in ms or points to one.
struct retry_timed_call {
	uint32_t number;
	uint8_t arg;
	bool in_ms;
};

// Gives the `index`th such call, or returns false after the last.
bool retry_timed_call_at(size_t index, struct retry_timed_call *ret);

// What is left of a timeout of `whole_ns` that began with the original call.
uint64_t retry_time_left(const struct retry *retry, uint64_t whole_ns);
// Writes the time that is left of the struct timespec at `*address` to `scratch`, and points
// `*address` there. Returns false if the timeout has expired.
bool retry_shorten_timespec(const struct retry *retry, uint64_t scratch, uint64_t *address);

// io_uring.c: whether the arguments and the result allow that the wait ended early.
bool uring_may_be_early(const struct retry *retry, bool has_waited_again);
bool uring_would_keep_waiting(const struct retry *retry);
// Prepares the next wait. Returns false if the timeout has expired.
bool uring_next_wait(struct retry *retry, uint64_t scratch, struct system_call *ret);
