// Retries io_uring_enter(). That call returns the number of entries submitted however its wait
// ended, and 0 rather than EINTR if any completion is ready. Its result cannot show an
// interruption, so the retry waits again with nothing to submit, which returns at once if the wait
// was over.
#include <errno.h>

#include "base/clock.h"
#include "base/file.h"
#include "target/procfs/memory.h"
#include "target/procfs/proc.h"
#include "target/retry/rules.h"

// An expiring IORING_OP_TIMEOUT ends a wait for several completions, but not a wait that begins
// later. So a retry is interrupted this often to check for one.
#define CHECK_PERIOD_NS (20 * NS_PER_MS)

// As <linux/io_uring.h> has them since Linux 6.13.
enum {
	ENTER_GETEVENTS = 1 << 0,
	ENTER_SQ_WAIT = 1 << 2,
	ENTER_EXT_ARG = 1 << 3,
	ENTER_REGISTERED_RING = 1 << 4,
	ENTER_ABS_TIMER = 1 << 5,
	ENTER_EXT_ARG_REG = 1 << 6,
};

struct wait_arguments {
	uint64_t sigmask;
	uint32_t sigmask_size, min_wait_us;
	uint64_t timeout;
};

static uint32_t completions_wanted(const struct retry *retry)
{
	return retry->call.args[3] & ENTER_GETEVENTS ? (uint32_t)retry->call.args[2] : 0;
}

bool uring_may_be_early(const struct retry *retry, bool has_waited_again)
{
	uint32_t to_submit = retry->call.args[1];
	if (retry->result != to_submit) // then it did not wait
		return false;
	// A wait for a single completion, with nothing submitted, does fail with EINTR.
	return retry->call.args[3] & ENTER_SQ_WAIT ||
	       completions_wanted(retry) > (!to_submit || has_waited_again);
}

// What /proc shows of completions that are ready.
struct completions {
	bool are_known, include_timeout;
	uint64_t count; // the least, if there are several rings
};

// Returns false, so that descriptor_find() goes on.
static bool add_completions(void *context, pid_t tid, int fd)
{
	struct completions *sum = context;
	AUTO_FREE char *timeout = xasprintf(" res:%d,", -ETIME);
	AUTO_FREE char *info = file_text("/proc/%d/fdinfo/%d", proc_number(tid), fd);
	const char *list = strstr(info, "\nCQEs:");
	if (!list)
		return false;
	uint64_t count = strtoull(list + strlen("\nCQEs:"), NULL, 10);
	sum->count = sum->are_known ? MIN(sum->count, count) : count;
	sum->include_timeout |= strstr(list, timeout) != NULL;
	sum->are_known = true;
	return false;
}

// If in doubt the call returns: too few completions do less harm than a wait that never ends.
bool uring_would_keep_waiting(const struct retry *retry)
{
	struct completions ready = { 0 };
	if (completions_wanted(retry) <= 1)
		return true;
	// The kernel does not show which descriptor a registered ring has, so all are checked.
	if (retry->call.args[3] & ENTER_REGISTERED_RING)
		descriptor_find(retry->tid, "anon_inode:[io_uring]", add_completions, &ready);
	else
		add_completions(&ready, retry->tid, (int)retry->call.args[0]);
	return ready.are_known && !ready.include_timeout && ready.count < completions_wanted(retry);
}

// Returns whether any time is left.
static bool shorten_timeouts(const struct retry *retry, uint64_t scratch, uint64_t *address)
{
	struct wait_arguments wait;
	if (!*address || !TARGET_READ(retry->tid, *address, &wait))
		return true;
	if (!(retry->call.args[3] & ENTER_ABS_TIMER) &&
	    !retry_shorten_timespec(retry, scratch + sizeof(wait), &wait.timeout))
		return false;
	if (wait.min_wait_us) // 0 would turn it off
		wait.min_wait_us =
			retry_time_left(retry, wait.min_wait_us * NS_PER_US) / NS_PER_US + 1;
	if (target_write(retry->tid, scratch, &wait, sizeof(wait)))
		*address = scratch;
	return true;
}

bool uring_next_wait(struct retry *retry, uint64_t scratch, struct system_call *ret)
{
	uint64_t flags = retry->call.args[3];
	if (retry->result >= 0)
		ret->args[1] = 0;
	if ((flags & (ENTER_EXT_ARG | ENTER_EXT_ARG_REG)) == ENTER_EXT_ARG &&
	    !shorten_timeouts(retry, scratch, &ret->args[4])) {
		retry->result = retry->result < 0 ? -ETIME : retry->result;
		return false;
	}
	// Registered arguments cannot be changed, so each check would reset their timeout.
	if (completions_wanted(retry) > 1 && !(flags & ENTER_EXT_ARG_REG))
		retry->deadline_ns = now_ns() + CHECK_PERIOD_NS;
	return true;
}
