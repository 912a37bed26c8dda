// Copies a thread's Python frames. A code object may be freed before user space could read it, as
// that of a module is once it has been imported. So each is copied too, when it is first seen.
#pragma once

#include "bpf/kernel/stack.h"
#include "runtime/python/walk.h"

#define SENT_CODE_BITS 15
#define SENT_CODE_SHIFT 33 // a record can be lost, so code is sent again after about 9 s
#define MAX_LINE_TABLE KIB(256)
// A new thread state is at the front of its list, so a thread that had none searches only that far.
#define QUICK_SEARCH_STEPS 32
#define FULL_SEARCH_PERIOD_NS 100000000
#define BYTES_PER_NS 2 // at which a stack is taken to be copied

// Hashes of the code objects that were sent. Programs may race, which at worst sends one twice, or
// lets user space look for one in the process.
struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(max_entries, 1 << SENT_CODE_BITS);
	__type(key, __u32);
	__type(value, __u64);
} sent_python_code SEC(".maps");

PYTHON_INLINE bool python_read(struct python_walk *walk UNUSED, void *out, __u8 size, __u64 address)
{
	return read_user(out, __builtin_constant_p(size) ? size : bounded(size, PYTHON_OBJECT_SIZE),
			 address);
}

VERIFIED_ONCE int python_start(struct python_walk *walk, const struct python_request *python,
			       const struct python_thread *thread, __u64 state)
{
	return walk && python && thread && python_walk_start(walk, &python->layout, thread, state);
}

struct python_search {
	struct python_walk *walk;
	const struct python_request *python;
	struct python_thread thread;
	__u64 interpreter, state;
	bool is_found;
};

static long python_search_step(__u32 index UNUSED, struct python_search *search)
{
	struct python_walk *walk = search->walk;
	const struct python_layout *layout = &search->python->layout;
	__u64 state = search->state, interpreter = search->interpreter;
	if (state) {
		search->state = python_word(walk, state + layout->thread.next);
	} else {
		search->state = python_word(walk, interpreter + layout->interpreter.first_thread);
		search->interpreter = python_word(walk, interpreter + layout->interpreter.next);
	}
	search->is_found = python_start(walk, search->python, &search->thread, search->state);
	return search->is_found || (!search->state && !search->interpreter);
}

VERIFIED_ONCE int python_find_thread(struct record_scratch *s, struct followed_thread *thread,
				     const struct python_request *python)
{
	struct task_struct *task = bpf_get_current_task_btf();
	if (!s || !thread || !python)
		return false;
	struct pid *pid = BPF_CORE_READ(task, thread_pid);
	__u64 namespace;
	struct python_search search = {
		&s->python,
		python,
		{ arch_thread_pointer(task),
		  pid_at_level((__u64)pid, BPF_CORE_READ(pid, level), &namespace) },
	};
	if (python_start(search.walk, python, &search.thread, thread->python.state))
		return true;
	__u32 steps = QUICK_SEARCH_STEPS;
	if (s->event.time_ns - thread->python.searched_ns > FULL_SEARCH_PERIOD_NS) {
		thread->python.searched_ns = s->event.time_ns;
		steps = PYTHON_MAX_THREADS;
	}
	search.interpreter =
		python_word(search.walk, python->runtime + python->layout.first_interpreter);
	bpf_loop(steps, python_search_step, &search, 0);
	if (search.is_found)
		thread->python.state = search.state;
	return search.is_found;
}

// How much to copy of a string or of bytes: at least all that its hash reads. A string that is not
// ASCII has a longer header, and wider characters.
VERIFIED_ONCE int python_text_size(struct python_walk *walk, const struct python_layout *layout,
				   __u64 address, bool is_string)
{
	if (!walk || !layout)
		return 0;
	__u64 *words = walk->words;
	read_user(words, 3 * sizeof(*words), address + layout->string.length);
	__u64 size = layout->string.length + PYTHON_BYTES_DATA + MIN(words[0], MAX_LINE_TABLE);
	if (is_string)
		size = layout->string.wide_data +
		       MIN(words[0], PYTHON_MAX_STRING) *
			       (words[2] >> layout->string.kind_shift & 7);
	return (int)MAX(size, layout->string.length + PYTHON_TEXT_HEADER + PYTHON_HASHED_SIZE);
}

INLINE void python_copy_text(struct record_scratch *s, const struct python_layout *layout,
			     __u64 address, bool is_string)
{
	copy_stack_range(s, address,
			 address + (__u32)python_text_size(&s->python, layout, address, is_string));
}

// For the frame that the walk has just given.
INLINE void python_copy_code(struct record_scratch *s, const struct python_layout *layout)
{
	struct python_walk *walk = &s->python;
	__u64 hash = python_mix(python_code_key(&walk->item), s->event.ids.pid);
	__u64 *sent =
		bpf_map_lookup_elem(&sent_python_code, &(__u32){ hash >> (64 - SENT_CODE_BITS) });
	hash += (s->event.time_ns + (hash & ((1ULL << SENT_CODE_SHIFT) - 1))) >> SENT_CODE_SHIFT;
	if (!sent || *sent == hash)
		return;
	copy_stack_range(s, walk->item.address,
			 walk->item.address + layout->code.lines + sizeof(__u64));
	python_copy_text(s, layout, python_member(walk, layout->code.name), true);
	python_copy_text(s, layout, python_member(walk, layout->code.file), true);
	python_copy_text(s, layout, python_member(walk, layout->code.lines), false);
	if (!s->dropped)
		*sent = hash;
}

VERIFIED_ONCE int python_next(struct python_walk *walk, const struct python_request *python)
{
	if (walk && python)
		python_walk_next(walk, python);
	return 0;
}

// Returns whether the walk goes on.
VERIFIED_ONCE int python_copy_item(struct record_scratch *s, const struct python_request *python)
{
	if (!s || !python)
		return false;
	const struct python_item *item = &s->python.item;
	python_next(&s->python, python);
	if (!make_room(s, sizeof(*item)))
		return false;
	*(struct python_item *)next_copy(s) = *item;
	s->last_part = 0;
	add_part(s, PART_PAYLOAD, 0, sizeof(*item));
	if (item->kind == ITEM_FRAME && !s->python.is_repeat)
		python_copy_code(s, &python->layout);
	return item->kind != ITEM_END;
}

struct python_copy {
	struct record_scratch *s;
	const struct python_request *python;
};

static long python_copy_step(__u32 index UNUSED, const struct python_copy *copy)
{
	return python_copy_item(copy->s, copy->python) ? 0 : 1;
}

// For the current task. Older verifiers allow a depth of only 8 calls, of which this takes 7.
INLINE void copy_python_frames(struct record_scratch *s, struct followed_thread *thread,
			       const struct python_request *python)
{
	struct python_copy copy = { s, python };
	if (!python->runtime)
		return;
	__u64 start_ns = bpf_ktime_get_ns();
	if (python_find_thread(s, thread, python))
		bpf_loop(PYTHON_MAX_ITEMS, python_copy_step, &copy, 0);
	// One walk may have been interrupted, or have had new code to copy.
	__u32 cost_ns = MIN(bpf_ktime_get_ns() - start_ns, MAX_STACK_SPAN);
	thread->python.usual_ns = MIN(cost_ns, thread->python.last_ns);
	thread->python.last_ns = cost_ns;
}

// The size of a stack that would take as long to copy as the thread's recent walks did.
INLINE __u32 python_frames_size(const struct followed_thread *thread,
				const struct python_request *python)
{
	return python->runtime ? 1 + thread->python.usual_ns * BYTES_PER_NS : 0;
}
