// Walks a thread's chain of Python frames. It is compiled for BPF programs, which walk at the
// instant of an event, and for user space, which walks while a thread is stopped.
//
// The file that includes it defines python_read(), and drives the loops.
#pragma once

#include "runtime/python/walk_state.h"

#define PYTHON_INLINE static inline __attribute__((always_inline))

#ifdef __bpf__ // the verifier checks such a function only once, and learns such a bound
#define PYTHON_FUNCTION __attribute__((noinline))
#define python_at_most(value, most) bounded(value, most)
#else
#define PYTHON_FUNCTION static inline
#define python_at_most(value, most) ((value) < (most) ? (value) : (most))
#endif

#define PYTHON_PAGE_SIZE 4096 // at least
#define PYTHON_MAX_THREADS 32768
#define PYTHON_MAX_ITEMS 8192 // in one walk, which BPF makes with interrupts off
#define PYTHON_OWNED_BY_GENERATOR 1
#define PYTHON_OWNED_BY_INTERPRETER 3 // and any higher owner of a frame
#define PYTHON_THREAD_STRUCT_SIZE 4096 // at most, in any C library

// Reads the target's memory. On failure it zeroes `out`.
PYTHON_INLINE bool python_read(struct python_walk *walk, void *out, __u8 size, __u64 address);

PYTHON_INLINE __u64 python_word(struct python_walk *walk, __u64 address)
{
	python_read(walk, walk->words, sizeof(__u64), address);
	return walk->words[0];
}

PYTHON_INLINE __u64 python_member(const struct python_walk *walk, __u8 offset)
{
	return *(const __u64 *)(walk->object + (offset & -sizeof(__u64)));
}

PYTHON_INLINE __s32 python_int_member(const struct python_walk *walk, __u8 offset)
{
	return *(const __s32 *)(walk->object + (offset & -sizeof(__s32)));
}

// What a thread is known by. Either may be 0.
struct python_thread {
	__u64 pointer; // to its thread-local storage
	__u32 tid; // in its own PID namespace
};

// A pthread_t points to the C library's struct for the thread, which lies at the thread pointer or
// just below. Unlike the native id, it is right at once in a forked child.
PYTHON_INLINE bool python_is_thread(const struct python_thread *thread, __u64 thread_id,
				    __u64 native_id)
{
	return (thread_id && thread->pointer - thread_id < PYTHON_THREAD_STRUCT_SIZE) ||
	       (native_id && native_id == thread->tid);
}

PYTHON_INLINE void python_enter_cframe(struct python_walk *walk, const struct python_layout *layout,
				       __u64 cframe)
{
	__u64 previous = python_word(walk, cframe + layout->cframe.previous);
	walk->cframe = previous ? cframe : 0; // the outermost is part of the thread state
	walk->boundary = python_word(walk, previous + layout->cframe.current_frame);
}

// Starts a walk, if the PyThreadState at `state` is the thread's and is running Python code. A
// thread has one in each interpreter that it uses, and a freed one still looks like its own.
PYTHON_INLINE bool python_walk_start(struct python_walk *walk, const struct python_layout *layout,
				     const struct python_thread *thread, __u64 state)
{
	python_read(walk, walk->words, 2 * sizeof(__u64), state + layout->thread.thread_id);
	if (!python_is_thread(thread, walk->words[0],
			      layout->thread.native_thread_id ? walk->words[1] : 0))
		return false;
	walk->file = walk->cframe = 0;
	walk->owes_entry = false;
	walk->may_be_suspended = layout->entries == ENTRIES_EVERY_FRAME;
	__builtin_memset(walk->recent, 0, sizeof(walk->recent));
	walk->frame = python_word(walk, state + layout->thread.frame);
	if (layout->entries == ENTRIES_IN_CFRAMES)
		python_enter_cframe(walk, layout, walk->frame);
	if (layout->cframe.is_used)
		walk->frame = python_word(walk, walk->frame + layout->cframe.current_frame);
	if (layout->entries == ENTRIES_BY_SHIM) // from 3.15 on, even an idle state has one frame
		return python_word(walk, walk->frame + layout->frame.previous);
	return walk->frame;
}

PYTHON_INLINE __u64 python_mix(__u64 hash, __u64 word)
{
	hash = (hash ^ word) * 0x9e3779b97f4a7c15;
	return hash ^ hash >> 32;
}

PYTHON_INLINE __u64 python_code_key(const struct python_item *frame)
{
	return python_mix(frame->address, 0) ^
	       ((__u64)frame->members_hash << 32 | frame->contents_hash);
}

// For a string or bytes: `address` is that of its length, and its data starts `header` bytes later.
// Most names have been hashed by Python. Returns 0 if the object cannot be read, or else an odd
// number.
//
// Each read takes longer than all the rest, so the first takes what may follow on the same page.
PYTHON_FUNCTION int python_text_hash(struct python_walk *walk, __u64 address, __u8 header)
{
	if (!walk)
		return 0;
	__u8 *bytes = (__u8 *)walk->words;
	__u64 on_page = PYTHON_PAGE_SIZE - address % PYTHON_PAGE_SIZE;
	header &= PYTHON_TEXT_HEADER * 2 - sizeof(__u64);
	__u8 size = header + PYTHON_HASHED_SIZE;
	size = on_page < header ? header : on_page < size ? on_page : size;
	if (!python_read(walk, bytes, size, address))
		return 0;
	__u64 length = walk->words[0], hash = walk->words[1];
	if (hash != ~0ULL)
		return (int)python_mix(hash, length) | 1;
	__u64 used = python_at_most(length, PYTHON_HASHED_SIZE);
	if (header + used > size && !python_read(walk, bytes + header, used, address + header))
		return 0;
	__builtin_memset(bytes + header + used, 0, sizeof(__u64));
	const __u64 *data = (const __u64 *)(bytes + header);
	for (__u32 i = 0; i < PYTHON_HASHED_SIZE / sizeof(*data) && i * sizeof(*data) < used; i++)
		length = python_mix(length, data[i]);
	return (int)length | 1;
}

PYTHON_INLINE __u32 python_hash_member(struct python_walk *walk, const struct python_layout *layout,
				       __u8 member, __u8 header)
{
	return python_text_hash(walk, python_member(walk, member) + layout->string.length, header);
}

// For the code object in `object`.
PYTHON_INLINE __u32 python_contents_hash(struct python_walk *walk,
					 const struct python_layout *layout)
{
	__u32 version = python_int_member(walk, layout->code.version);
	if (layout->code.version && version)
		return version;
	__u64 file = python_member(walk, layout->code.file);
	__u8 header = layout->string.ascii_data - layout->string.length;
	if (file != walk->file)
		walk->file_hash = python_hash_member(walk, layout, layout->code.file, header);
	walk->file = file;
	__u64 name = python_hash_member(walk, layout, layout->code.name, header);
	__u64 lines = python_hash_member(walk, layout, layout->code.lines, PYTHON_BYTES_DATA);
	if (!(walk->file_hash & name & lines))
		return 0;
	return python_mix(python_mix(name << 32, lines), walk->file_hash) | 1;
}

// Sets the hashes of the item from its code object, which it leaves in `object`. Returns false if
// there is none at that address.
PYTHON_INLINE bool python_identify(struct python_walk *walk, const struct python_request *python)
{
	const struct python_layout *layout = &python->layout;
	struct python_item *item = &walk->item;
	if (!python_read(walk, walk->object, layout->code.lines + sizeof(__u64), item->address) ||
	    (python->code_type && python_member(walk, layout->type) != python->code_type))
		return false;
	// The word after the header is the bytecode's length, or else has the numbers of arguments.
	__u64 hash = python_member(walk, layout->type + sizeof(__u64));
	hash = python_mix(hash, python_member(walk, layout->code.name));
	hash = python_mix(hash, python_member(walk, layout->code.file));
	hash = python_mix(hash, python_member(walk, layout->code.lines));
	item->members_hash = python_mix(hash, python_int_member(walk, layout->code.first_line));
	item->contents_hash = python_contents_hash(walk, layout);
	return true;
}

// The same, but it reads nothing for recursive code.
PYTHON_INLINE bool python_identify_once(struct python_walk *walk,
					const struct python_request *python)
{
	struct python_item *item = &walk->item;
	struct python_identity *recent =
		&walk->recent[item->address * 0x9e3779b97f4a7c15 >> (64 - PYTHON_RECENT_BITS)];
	walk->is_repeat = item->address && recent->address == item->address;
	if (walk->is_repeat) {
		item->members_hash = recent->members_hash;
		item->contents_hash = recent->contents_hash;
		return true;
	}
	if (!python_identify(walk, python))
		return false;
	*recent =
		(struct python_identity){ item->address, item->members_hash, item->contents_hash };
	return true;
}

// For the frame in `object`. An `await` or a `yield from` is followed by a RESUME whose argument
// has bit 1 set.
PYTHON_INLINE bool python_is_suspended(struct python_walk *walk, const struct python_layout *layout)
{
	if (!layout->yield.opcode)
		return python_int_member(walk, layout->frame.stack_state) != layout->frame.running;
	if (walk->object[layout->frame.owner] != PYTHON_OWNED_BY_GENERATOR)
		return false;
	__u8 *code = (__u8 *)walk->words;
	python_read(walk, code, 4,
		    python_member(walk, layout->frame.instruction) - layout->yield.distance);
	return code[0] == layout->yield.opcode && code[3] & 2;
}

// For the frame in `object`.
PYTHON_INLINE __s32 python_offset(struct python_walk *walk, const struct python_layout *layout)
{
	if (!layout->code.bytecode)
		return python_int_member(walk, layout->frame.instruction) * layout->index_unit;
	__u64 code = walk->item.address, start = code + layout->code.bytecode;
	__u32 copy = layout->frame.bytecode_copy ?
			     python_int_member(walk, layout->frame.bytecode_copy) :
			     0;
	if (copy) // the array starts with its length
		start = python_word(walk, python_word(walk, code + layout->code.bytecode_copies) +
						  (copy + 1ULL) * sizeof(__u64));
	return (__s32)(python_member(walk, layout->frame.instruction) - start);
}

// 3.11 frees a frame before it unlinks it, but its next entry is known.
PYTHON_INLINE enum python_item_kind python_lose_frames(struct python_walk *walk)
{
	walk->frame = walk->cframe ? walk->boundary : 0;
	return ITEM_UNKNOWN;
}

PYTHON_INLINE enum python_item_kind python_step(struct python_walk *walk,
						const struct python_request *python)
{
	const struct python_layout *layout = &python->layout;
	struct python_item *item = &walk->item;
	item->address = walk->cframe;
	if (walk->owes_entry || (walk->cframe && walk->frame == walk->boundary)) {
		if (walk->cframe)
			python_enter_cframe(
				walk, layout,
				python_word(walk, walk->cframe + layout->cframe.previous));
		walk->owes_entry = false;
		return ITEM_ENTRY;
	}
	item->address = python->runtime;
	if (!walk->frame && !walk->cframe)
		return ITEM_END;
	item->address = walk->frame;
	if (!python_read(walk, walk->object, layout->frame.size, walk->frame))
		return python_lose_frames(walk);
	walk->frame = python_member(walk, layout->frame.previous);
	if (layout->entries == ENTRIES_BY_SHIM &&
	    walk->object[layout->frame.owner] >= PYTHON_OWNED_BY_INTERPRETER)
		return ITEM_ENTRY;
	item->address = python_member(walk, layout->frame.code) & -sizeof(__u64); // 3.14 tags it
	item->globals = python_member(walk, layout->frame.globals);
	item->offset = python_offset(walk, layout);
	walk->owes_entry = layout->entries == ENTRIES_EVERY_FRAME;
	item->is_suspended = walk->may_be_suspended && python_is_suspended(walk, layout);
	return python_identify_once(walk, python) ? ITEM_FRAME : ITEM_UNKNOWN;
}

// Puts the next item in `item`.
PYTHON_INLINE void python_walk_next(struct python_walk *walk, const struct python_request *python)
{
	walk->item.is_suspended = false;
	walk->item.kind = python_step(walk, python);
	walk->may_be_suspended = walk->item.kind == ITEM_ENTRY || walk->item.is_suspended;
}
