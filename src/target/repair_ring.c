// Repairs io_uring_enter(). It returns how many entries it submitted however its wait ended, and 0
// rather than EINTR if any completion is ready. So its result does not show an interruption, and
// the remedy is to wait again with nothing to submit. That returns at once if the wait was over.
#include <dirent.h>
#include <errno.h>

#include "base/clock.h"
#include "base/file.h"
#include "target/memory.h"
#include "target/proc.h"
#include "target/remedy.h"

// The end of a timeout request also ends a wait for several completions, but not one that begins
// after it. So we look for it this often.
#define LOOK_PERIOD_NS (20 * NS_PER_MS)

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

static uint32_t completions_wanted(const struct repair *repair)
{
	return repair->call.args[3] & ENTER_GETEVENTS ? (uint32_t)repair->call.args[2] : 0;
}

bool ring_may_be_early(const struct repair *repair, bool has_waited_again)
{
	uint32_t to_submit = repair->call.args[1];
	if (repair->result != to_submit) // then it did not wait
		return false;
	// A wait for one completion that has no count to return does fail with EINTR.
	return repair->call.args[3] & ENTER_SQ_WAIT ||
	       completions_wanted(repair) > (!to_submit || has_waited_again);
}

// What /proc shows of completions that are ready.
struct completions {
	bool are_known, include_timeout;
	uint64_t count; // the least, if there are several rings
};

static void add_completions(pid_t tid, int fd, struct completions *sum)
{
	AUTO_BUFFER struct buffer info = { 0 };
	AUTO_FREE char *timeout = xasprintf(" res:%d,", -ETIME);
	file_read(&info, "/proc/%d/fdinfo/%d", proc_number(tid), fd);
	const char *list = strstr(buffer_text(&info), "\nCQEs:");
	if (!list)
		return;
	uint64_t count = strtoull(list + strlen("\nCQEs:"), NULL, 10);
	sum->count = sum->are_known ? MIN(sum->count, count) : count;
	sum->include_timeout |= strstr(list, timeout) != NULL;
	sum->are_known = true;
}

// Nothing says which descriptor a registered ring has.
static void add_every_ring(pid_t tid, struct completions *sum)
{
	AUTO_FREE char *path = xasprintf("/proc/%d/fd", proc_number(tid));
	DIR *dir = opendir(path);
	for (const struct dirent *entry; dir && (entry = readdir(dir));) {
		char name[32] = "";
		if (readlinkat(dirfd(dir), entry->d_name, name, sizeof(name) - 1) > 0 &&
		    string_equal(name, "anon_inode:[io_uring]"))
			add_completions(tid, (int)strtol(entry->d_name, NULL, 10), sum);
	}
	if (dir)
		closedir(dir);
}

// If in doubt we let it return: a program copes better with few completions than with no return.
bool ring_would_wait_on(const struct repair *repair)
{
	struct completions ready = { 0 };
	if (completions_wanted(repair) <= 1)
		return true;
	if (repair->call.args[3] & ENTER_REGISTERED_RING)
		add_every_ring(repair->tid, &ready);
	else
		add_completions(repair->tid, (int)repair->call.args[0], &ready);
	return ready.are_known && !ready.include_timeout &&
	       ready.count < completions_wanted(repair);
}

// Returns whether any time is left.
static bool shorten_timeouts(const struct repair *repair, uint64_t scratch, uint64_t *address)
{
	struct wait_arguments wait;
	if (!*address || target_read(repair->tid, *address, &wait, sizeof(wait)) < sizeof(wait))
		return true;
	if (!(repair->call.args[3] & ENTER_ABS_TIMER) &&
	    !repair_shorten_timespec(repair, scratch + sizeof(wait), &wait.timeout))
		return false;
	if (wait.min_wait_us) // 0 would turn it off
		wait.min_wait_us =
			repair_time_left(repair, wait.min_wait_us * NS_PER_US) / NS_PER_US + 1;
	if (target_write(repair->tid, scratch, &wait, sizeof(wait)))
		*address = scratch;
	return true;
}

bool ring_next_wait(struct repair *repair, uint64_t scratch, struct system_call *ret)
{
	uint64_t flags = repair->call.args[3];
	if (repair->result >= 0)
		ret->args[1] = 0;
	if ((flags & (ENTER_EXT_ARG | ENTER_EXT_ARG_REG)) == ENTER_EXT_ARG &&
	    !shorten_timeouts(repair, scratch, &ret->args[4])) {
		repair->result = repair->result < 0 ? -ETIME : repair->result;
		return false;
	}
	// Arguments in a registered region are out of our reach: each look would renew their
	// timeout.
	if (completions_wanted(repair) > 1 && !(flags & ENTER_EXT_ARG_REG))
		repair->deadline_ns = now_ns() + LOOK_PERIOD_NS;
	return true;
}
