// Builds records and sends them through the ring, which all CPUs share so that there is one order.
#pragma once

#include "engine/bpf/kernel/types.h"
#include "engine/bpf/protocol.h"

#define PATH_SIZE 4096
#define NAME_SIZE 256
// It spares the verifier from proving that a record ends before RECORD_LIMIT.
#define RECORD_SLACK (SYSCALL_MAX_COPY + 64)

const volatile struct settings settings SEC(".rodata.settings") = { 0 };
volatile struct control control SEC(".data.control") = { 0 };

struct {
	__uint(type, BPF_MAP_TYPE_RINGBUF);
} ring SEC(".maps");

// A record in the making, and all else that is too large for BPF's stack.
struct work {
	__u32 size; // of the record so far
	__u32 limit; // for its copies
	__u32 last_piece; // its offset, if it is of the stack; else 0
	__u32 stack_budget;
	__u8 copy_kind; // for memory
	bool missed; // some memory could not be read
	bool dropped;
	__u64 args[SYSCALL_ARGS];
	__s64 result;
	__u64 items[2 * SYSCALL_MAX_ITEMS]; // an argv or an iovec
	__u64 bytes_left; // in that iovec
	__u32 item_count;

	__u32 path_start; // the path is built backwards, from PATH_SIZE
	__u64 dentry, mount; // where the walk has got to
	__u64 dentry_copy[32], mount_copy[64], name_words[3];
	char path[PATH_SIZE + NAME_SIZE];

	union {
		struct event event;
		__u8 bytes[RECORD_LIMIT + RECORD_SLACK];
	};
};

// The kernel never runs a program twice at once on a CPU, but one may preempt another.
enum work_owner {
	WORK_OF_ENTRY,
	WORK_OF_EXIT,
	WORK_OWNERS
};

struct {
	__uint(type, BPF_MAP_TYPE_PERCPU_ARRAY);
	__uint(max_entries, WORK_OWNERS);
	__type(key, __u32);
	__type(value, struct work);
} works SEC(".maps");

INLINE struct work *work_of(__u32 owner)
{
	return bpf_map_lookup_elem(&works, &owner);
}

INLINE struct event event_of(enum event_kind kind, struct task_ids ids)
{
	return (struct event){ .time_ns = bpf_ktime_get_ns(), .ids = ids, .kind = kind };
}

// Returns where the `size` bytes after the header are.
INLINE void *begin_record(struct work *w, struct event event, __u32 size)
{
	w->event = event;
	w->size = sizeof(event) + size;
	w->limit = w->size + SYSCALL_MAX_COPIES;
	w->last_piece = 0;
	w->dropped = false;
	return w->bytes + sizeof(event);
}

// Where the bytes of the next copy go.
INLINE void *next_copy(struct work *w)
{
	return w->bytes + bounded(w->size, RECORD_LIMIT) + sizeof(struct syscall_copy);
}

// Keeps what was put at next_copy(), unless it passes the limit.
INLINE void keep_copy(struct work *w, __u32 kind, __u64 address, __u32 size)
{
	struct syscall_copy *copy = (struct syscall_copy *)next_copy(w) - 1;
	*copy = (struct syscall_copy){ address, size, kind };
	if (size && w->size + sizeof(*copy) + size <= w->limit)
		w->size += sizeof(*copy) + size;
}

// Wakes the drainer if it has asked to hear of a ring that holds `filled` bytes.
INLINE bool send_at(struct event *event, __u64 size, __u64 filled)
{
	__u64 flags = BPF_RB_NO_WAKEUP;
	if (filled >= control.wake_at) {
		control.wake_at = NEVER_WAKE;
		flags = BPF_RB_FORCE_WAKEUP;
	}
	event->lost_calls = control.lost_calls;
	event->lost_changes = control.lost_changes;
	return bpf_ringbuf_output(&ring, event, size, flags) == 0;
}

INLINE __u64 ring_filled(void)
{
	return bpf_ringbuf_query(&ring, BPF_RB_AVAIL_DATA);
}

INLINE bool send(struct event *event, __u64 size)
{
	return send_at(event, size, ring_filled());
}

INLINE bool send_record(struct work *w, __u64 filled)
{
	return send_at(&w->event, bounded(w->size, RECORD_LIMIT), filled);
}

#define LONGEST_WAIT (1 << 23) // rounds, which take some tens of milliseconds

INLINE bool is_crowded(__u64 filled)
{
	return filled > settings.ring_size - settings.ring_size / 8;
}

static long ends_wait(__u32 round UNUSED, void *context UNUSED)
{
	return !control.is_keeping_up || !is_crowded(ring_filled());
}

// Entries leave the last part of the ring to the rest: an exit completes a call that was kept, and
// the loss of a mapping would spoil later stacks.
INLINE bool send_entry(struct work *w)
{
	if (w->dropped)
		return false;
	__u64 filled = ring_filled();
	// A hypervisor can take the drainer's CPU away for longer than the ring lasts.
	if (is_crowded(filled) && control.is_keeping_up) {
		bpf_loop(LONGEST_WAIT, ends_wait, NULL, 0);
		filled = ring_filled();
		if (is_crowded(filled))
			control.is_keeping_up = false;
	}
	w->dropped = is_crowded(filled) || !send_record(w, filled);
	return !w->dropped;
}

INLINE void lose_call(void)
{
	__sync_fetch_and_add(&control.lost_calls, 1);
}

INLINE void lose_change(void)
{
	__sync_fetch_and_add(&control.lost_changes, 1);
}
