// Builds records and sends them through the ring, which all CPUs share so that records have a
// single order.
#pragma once

#include "bpf/kernel/types.h"
#include "bpf/protocol.h"
#include "runtime/python/walk_state.h"

#define PATH_SIZE 4096
#define NAME_SIZE 256
#define RETRIES_IN_NMI 3
// Room after RECORD_LIMIT, so that the verifier need not prove that a copy ends before that.
#define RECORD_SLACK (SYSCALL_MAX_COPY + 64)

const volatile struct program_settings settings SEC(".rodata.settings") = { 0 };
volatile struct program_control control SEC(".data.control") = { 0 };

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

// The record that is being built, and all else that is too large for BPF's stack. An engine keeps
// one for each CPU and program, since one program may preempt another.
struct record_scratch {
	__u32 size; // of the record so far
	__u32 limit; // commit_copy() keeps the size within this
	__u32 last_part; // the offset of the last part, if it is a PART_STACK; else 0
	__u32 stack_budget; // how many more bytes of stack may be copied
	__u32 changed_blocks; // for mirror.h
	bool dropped; // a record of this event did not fit in the ring

	struct python_walk python; // for python.h

	// For path.h.
	__u32 path_start; // the path is built backwards, from PATH_SIZE
	__u64 dentry, mount; // where the walk has got to
	__u64 dentry_copy[32], mount_copy[64], format_args[3];
	char path[PATH_SIZE + NAME_SIZE];

	union {
		struct ring_event event;
		__u8 bytes[RECORD_LIMIT + RECORD_SLACK];
	};
};

INLINE struct ring_event event_of(__u8 kind, struct task_ids ids)
{
	return (struct ring_event){ .time_ns = bpf_ktime_get_ns(), .ids = ids, .kind = kind };
}

// Returns the place for the `size` bytes that follow the header.
INLINE void *begin_record(struct record_scratch *s, struct ring_event event, __u32 size)
{
	s->event = event;
	s->size = sizeof(event) + size;
	s->limit = s->size + SYSCALL_MAX_COPIES;
	s->last_part = 0;
	s->dropped = false;
	return s->bytes + sizeof(event);
}

// Where the bytes of the next copy go.
INLINE void *next_copy(struct record_scratch *s)
{
	return s->bytes + bounded(s->size, RECORD_LIMIT) + sizeof(struct syscall_copy);
}

// Adds the bytes at next_copy() to the record, unless they would exceed its limit.
INLINE void commit_copy(struct record_scratch *s, __u32 kind, __u64 address, __u32 size)
{
	struct syscall_copy *copy = (struct syscall_copy *)next_copy(s) - 1;
	*copy = (struct syscall_copy){ address, size, kind };
	if (size && s->size + sizeof(*copy) + size <= s->limit)
		s->size += sizeof(*copy) + size;
}

// `used` is how many bytes the ring is taken to hold, which decides whether to wake the drainer.
INLINE bool send_at(struct ring_event *event, __u64 size, __u64 used)
{
	__u64 flags = BPF_RB_NO_WAKEUP;
	if (used >= control.wake_at) {
		control.wake_at = NEVER_WAKE;
		flags = BPF_RB_FORCE_WAKEUP;
	}
	event->lost_events = control.lost_events;
	event->lost_updates = control.lost_updates;
	long code = bpf_ringbuf_output(&ring, event, size, flags);
	// In an NMI, kernels before 6.15 give up at once if another CPU holds the ring's lock.
#pragma unroll
	for (int i = 0; i < RETRIES_IN_NMI; i++) {
		if (!settings.runs_in_nmi || !code)
			break;
		code = bpf_ringbuf_output(&ring, event, size, flags);
	}
	return code == 0;
}

INLINE __u64 ring_used(void)
{
	return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
}

INLINE bool send(struct ring_event *event, __u64 size)
{
	return send_at(event, size, ring_used());
}

INLINE bool send_record(struct record_scratch *s, __u64 used)
{
	return send_at(&s->event, bounded(s->size, RECORD_LIMIT), used);
}

#define MAX_WAIT_ROUNDS (1 << 23) // which take some tens of milliseconds

INLINE bool is_nearly_full(__u64 used)
{
	return used > settings.ring_size - settings.ring_size / 8;
}

static long ends_wait(__u32 round UNUSED, void *context UNUSED)
{
	return !control.may_wait_for_room || !is_nearly_full(ring_used());
}

// Sends the record unless the ring is nearly full. The last part of the ring is reserved for
// records whose loss would spoil others: a mapping that later stacks need, or the exit of a call.
INLINE bool send_if_room(struct record_scratch *s)
{
	if (s->dropped)
		return false;
	__u64 used = ring_used();
	// A hypervisor can take the drainer's CPU away for longer than the ring takes to fill.
	if (!settings.runs_in_nmi && is_nearly_full(used) && control.may_wait_for_room) {
		bpf_loop(MAX_WAIT_ROUNDS, ends_wait, NULL, 0);
		used = ring_used();
		if (is_nearly_full(used))
			control.may_wait_for_room = false;
	}
	s->dropped = is_nearly_full(used) || !send_record(s, used);
	return !s->dropped;
}

INLINE void count_lost_event(void)
{
	__sync_fetch_and_add(&control.lost_events, 1);
}

INLINE void count_lost_update(void)
{
	__sync_fetch_and_add(&control.lost_updates, 1);
}

// Sends a change to the tasks or their mappings.
INLINE void send_update(struct ring_event *event, __u64 size)
{
	if (!send(event, size))
		count_lost_update();
}
