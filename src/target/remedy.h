// The table of the system calls that an interruption can end early, with what a repair has to know
// of each. Private to the code of repairs.
#pragma once

#include "target/descriptor.h"
#include "target/repair.h"

#define WHOLE_EXTENT UINT64_MAX

// Where a call has its timeout.
enum timeout {
	NO_TIMEOUT,
	IN_MS,
	IN_TIMESPEC,
	// In the socket that is the first argument. Its calls fail with EINTR only if it has one.
	OF_RECEIVING,
	OF_SENDING,
	OF_SPLICING, // of receiving from the first argument, or of sending to the third
};

// How a call says what to transfer, and so what its result counts.
enum extent {
	NO_EXTENT,
	BUFFER, // its address in `extent_arg`, and its size in the next
	COUNT, // only a size: the kernel keeps the position
	IOVEC,
	MESSAGE,
	MESSAGES, // an array of struct mmsghdr
	EVENTS, // at least so many, and at most so many, of struct io_event
	RING, // io_uring_enter() counts what it submitted, and says nothing of its wait
};

struct remedy {
	uint32_t number;
	uint8_t timeout, timeout_arg;
	uint8_t extent, extent_arg;
	// How much the call would have waited for, or 0 if it is free to return less. NULL stands
	// for WHOLE_EXTENT.
	uint64_t (*goal)(struct repair *repair);
	bool is_pure_wait; // it fails with EINTR for no reason but a signal
	bool starts_over; // an interruption undoes its work
};

// For a call that is not in the table, one that repeats it as it was. NULL if that would be wrong.
const struct remedy *remedy_of(uint64_t number);

static inline struct descriptor repair_descriptor(const struct repair *repair, size_t arg)
{
	return (struct descriptor){ repair->pid, repair->tid, (int)repair->call.args[arg] };
}

// Whether the kernel's own restart of the call would start a timeout afresh.
bool remedy_restart_loses_time(struct repair *repair);

// repair.c: what is left of a timeout that began with the call.
uint64_t repair_time_left(const struct repair *repair, uint64_t whole_ns);
// Makes `*address` that of a struct timespec in `scratch`, with the time that is left. False if
// none is.
bool repair_shorten_timespec(const struct repair *repair, uint64_t scratch, uint64_t *address);

// repair_ring.c: whether the result could hide a wait that ended early, by the numbers alone.
bool ring_may_be_early(const struct repair *repair, bool has_waited_again);
bool ring_would_wait_on(const struct repair *repair);
// False if its time is up.
bool ring_next_wait(struct repair *repair, uint64_t scratch, struct system_call *ret);
