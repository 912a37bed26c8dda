// Follows a plan, as syscall/copy.c does in user space. These programs cannot wait for a page, so a
// rule that meets one that is not resident is followed again on exit, when the call has used it.
#pragma once

#include "engine/bpf/kernel/path.h"
#include "syscall/layout.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 2 * PLANS_PER_ABI);
	__type(key, __u32);
	__type(value, struct call_plan);
} plans SEC(".maps");

INLINE const struct call_plan *plan_of(const struct thread *thread)
{
	__u32 key = MIN(thread->number, SYSCALL_NUMBER_LIMIT) + thread->is_32 * PLANS_PER_ABI;
	return bpf_map_lookup_elem(&plans, &key);
}

INLINE bool call_failed(__s64 result)
{
	return result < 0 && result >= -MAX_ERRNO;
}

INLINE __u64 *item(struct work *w, __u32 index)
{
	return &w->items[bounded(index, 2 * SYSCALL_MAX_ITEMS - 1)];
}

// Returns whether it could.
VERIFIED_ONCE int copy_memory(struct work *w, __u64 address, __u64 size, __u32 limit)
{
	size = MIN(size, limit);
	if (!w || !address || !size)
		return false;
	if (!read_user(next_copy(w), bounded(size, SYSCALL_MAX_COPY), address)) {
		w->missed = true;
		return false;
	}
	keep_copy(w, w->copy_kind, address, size);
	return true;
}

// The copy is of `from`, but is filed under `address`.
VERIFIED_ONCE int copy_string(struct work *w, __u64 address, __u64 from, __u32 limit)
{
	if (!w || !from)
		return false;
	// The helper ends what it cuts with a NUL of its own, so it gets room for one.
	long size = bpf_probe_read_user_str(next_copy(w), bounded(limit, SYSCALL_MAX_COPY) + 1,
					    pointer_to(from));
	// Linux 6.1 writes the NUL of an empty string, but does not count it.
	if (size >= 0)
		keep_copy(w, w->copy_kind, address, MIN(size ?: 1, limit));
	else
		w->missed = true;
	return size >= 0;
}

// Appends a pointer to the items, and returns whether the array goes on.
VERIFIED_ONCE int fetch_pointer(struct work *w, __u64 array)
{
	if (!w)
		return false;
	__u64 *pointer = item(w, w->item_count);
	if (!read_user(pointer, sizeof(*pointer), array + w->item_count * sizeof(*pointer))) {
		w->missed = true;
		w->item_count = 0; // a part would pass for the whole
		return false;
	}
	w->item_count++;
	return *pointer != 0;
}

// Leaves the array in the items, with its null pointer.
VERIFIED_ONCE int fetch_pointers(struct work *w, __u64 array)
{
	if (!w)
		return 0;
	w->item_count = 0;
	for (int i = 0; array && i <= SYSCALL_MAX_ITEMS; i++) {
		if (!fetch_pointer(w, array))
			break;
	}
	return 0;
}

// The copy is of the array at `from`, but is filed under `address`.
VERIFIED_ONCE int copy_strings(struct work *w, __u64 address, __u64 from, __u32 limit)
{
	if (!w)
		return 0;
	fetch_pointers(w, from);
	__u64 size = bounded(w->item_count, SYSCALL_MAX_ITEMS + 1) * sizeof(__u64);
	bpf_probe_read_kernel(next_copy(w), size, w->items);
	keep_copy(w, w->copy_kind, address, size);
	for (__u32 i = 0; i < SYSCALL_MAX_ITEMS && i < w->item_count; i++)
		copy_string(w, *item(w, i), *item(w, i), limit);
	return 0;
}

struct count {
	__u64 array;
	__u32 total;
	bool missed;
};

static long count_step(__u32 index, struct count *count)
{
	__u64 pointer;
	count->missed =
		!read_user(&pointer, sizeof(pointer), count->array + index * sizeof(pointer));
	if (!pointer)
		return 1;
	count->total = index + 1;
	return 0;
}

INLINE void keep_count(struct work *w, __u64 address, __u32 total)
{
	*(__u32 *)next_copy(w) = total;
	keep_copy(w, SYSCALL_COPY_COUNT, address, sizeof(total));
}

VERIFIED_ONCE int copy_count(struct work *w, __u64 address)
{
	struct count count = { .array = address };
	if (!w || !address)
		return 0;
	bpf_loop(SYSCALL_MAX_COPY, count_step, &count, 0);
	if (count.missed)
		w->missed = true;
	else
		keep_count(w, address, count.total);
	return 0;
}

VERIFIED_ONCE int copy_buffer(struct work *w, __u64 address, __u64 size, __u32 limit)
{
	if (!w)
		return 0;
	size = MIN(size, w->bytes_left);
	w->bytes_left -= size;
	return copy_memory(w, address, size, limit);
}

// The buffers hold `left` bytes in all.
VERIFIED_ONCE int copy_iovecs(struct work *w, __u64 address, __u64 count, __u64 left, __u32 limit)
{
	__u64 size = bounded(count, SYSCALL_MAX_ITEMS) * sizeof(struct iovec64);
	if (!w || !copy_memory(w, address, size, SYSCALL_MAX_COPY) ||
	    !read_user(w->items, size, address))
		return 0;
	w->bytes_left = left;
	for (__u32 i = 0; i < SYSCALL_MAX_ITEMS && i < count; i++)
		copy_buffer(w, *item(w, 2 * i), *item(w, 2 * i + 1), limit);
	return 0;
}

// What the header at `address` points to.
VERIFIED_ONCE int copy_contents(struct work *w, const struct syscall_rule *rule, __u64 address)
{
	struct msghdr64 header;
	if (!w || !rule || !read_user(&header, sizeof(header), address))
		return 0;
	__u32 left = rule->on_exit ? w->result : ~0U;
	if (rule->on_exit && rule->how == SYSCALL_MMSGHDR)
		read_user(&left, sizeof(left), address + offsetof(struct mmsghdr64, length));
	copy_memory(w, header.name, header.name_length, SOCKADDR_MAX_SIZE);
	copy_memory(w, header.control, header.control_length, SYSCALL_MAX_COPY);
	return copy_iovecs(w, header.iov, header.iov_count, left, rule->limit);
}

// Inline, because Linux 6.1 lets calls nest only 8 deep.
INLINE int copy_messages(struct work *w, const struct syscall_rule *rule, __u64 address,
			 __u32 count)
{
	const __u64 size = sizeof(struct mmsghdr64);
	if (!copy_memory(w, address, count * size, SYSCALL_MAX_ITEMS * size))
		return 0;
	for (__u32 i = 0; i < SYSCALL_MAX_ITEMS && i < count; i++)
		copy_contents(w, rule, address + i * size);
	return 0;
}

// One function for both, since each use of recall_name() costs the verifier time.
VERIFIED_ONCE int copy_path(struct work *w, struct thread *thread, __u32 kind, __u32 key,
			    __u64 path)
{
	if (!w || !thread)
		return 0;
	keep_copy(w, kind, key, recall_name(w, thread, pointer_to(path), next_copy(w)));
	return 0;
}

INLINE int copy_fd_path(struct work *w, struct thread *thread, __u32 kind, int fd)
{
	struct file *file = file_of(fd);
	return file ? copy_path(w, thread, kind, fd, (__u64)path_of(file)) : 0;
}

// A path that cannot be read yet may be relative too.
INLINE int copy_cwd(struct work *w, struct thread *thread, __u64 relative_path)
{
	struct task_struct *task = bpf_get_current_task_btf();
	char first;
	if (read_user(&first, sizeof(first), relative_path) && first == '/')
		return 0;
	__u64 fs = (__u64)BPF_CORE_READ(task, fs);
	return copy_path(w, thread, SYSCALL_COPY_CWD, 0,
			 fs + bpf_core_field_offset(struct fs_struct, pwd));
}

INLINE __u64 argument(const struct work *w, __u32 index)
{
	return w->args[bounded(index, SYSCALL_ARGS - 1)];
}

VERIFIED_ONCE int follow_rule(struct work *w, struct thread *thread,
			      const struct syscall_rule *rule)
{
	if (!w || !rule || (argument(w, rule->if_arg) & rule->if_mask) != rule->if_value)
		return 0;
	__u64 arg = argument(w, rule->arg), count_arg = argument(w, rule->count_arg);
	__u64 left = rule->on_exit ? w->result : ~0ULL;
	__u32 count = count_arg;
	switch ((enum syscall_how)rule->how) {
	case SYSCALL_STRING:
		return copy_string(w, arg, arg, rule->limit);
	case SYSCALL_FIXED:
		return copy_memory(w, arg, rule->limit, rule->limit);
	case SYSCALL_BY_POINTER:
		if (!arg || !copy_memory(w, count_arg, sizeof(count), sizeof(count)) ||
		    !read_user(&count, sizeof(count), count_arg))
			return 0;
		__attribute__((fallthrough));
	case SYSCALL_BY_ARG:
		return copy_memory(w, arg, (__u64)count * rule->item_size, rule->limit);
	case SYSCALL_BY_RESULT:
		return copy_memory(w, arg, (__u64)w->result * rule->item_size, rule->limit);
	case SYSCALL_BITS:
		return copy_memory(w, arg, (count + 7ULL) / 8, rule->limit);
	case SYSCALL_STRINGS:
		return copy_strings(w, arg, arg, rule->limit);
	case SYSCALL_COUNT:
		return copy_count(w, arg);
	case SYSCALL_IOVEC:
		return copy_iovecs(w, arg, count, left, rule->limit);
	case SYSCALL_ONE_IOVEC:
		return copy_iovecs(w, arg, 1, left, rule->limit);
	case SYSCALL_MSGHDR:
		return copy_memory(w, arg, sizeof(struct msghdr64), SYSCALL_MAX_COPY) &&
		       copy_contents(w, rule, arg);
	case SYSCALL_MMSGHDR:
		return copy_messages(w, rule, arg, rule->on_exit ? left : count);
	case SYSCALL_FD:
		return copy_fd_path(w, thread, SYSCALL_COPY_FD, arg);
	case SYSCALL_RESULT_FD:
		return copy_fd_path(w, thread, SYSCALL_COPY_RESULT_FD, w->result);
	case SYSCALL_CWD:
		return copy_cwd(w, thread, arg + rule->count_arg);
	}
	return 0;
}

// An exec takes away the memory that could not be read on entry, often a child's first use of a
// string constant. But the kernel has put the same on the new program's stack.

VERIFIED_ONCE int recover_argument(struct work *w, struct thread *thread, __u32 index, __u64 slot,
				   __u32 limit)
{
	__u64 from;
	if (!thread || !read_user(&from, sizeof(from), slot))
		return 0;
	return copy_string(w, thread->exec.argv[bounded(index, SYSCALL_MAX_ITEMS - 1)], from,
			   limit);
}

VERIFIED_ONCE int recover_arguments(struct work *w, struct thread *thread, __u64 address,
				    __u32 limit)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 argc, argv = task->mm->start_stack + sizeof(argc);
	if (!thread || arch_call_is_32(&task->thread_info) ||
	    !read_user(&argc, sizeof(argc), argv - sizeof(argc)))
		return 0;
	if (!thread->exec.argc)
		return thread->exec.has_interpreter ? 0 : copy_strings(w, address, argv, limit);
	// An interpreter gets words of its own in place of the first.
	if (thread->exec.has_interpreter) {
		if (thread->exec.argc > SYSCALL_MAX_ITEMS)
			return 0;
		argv += (argc - thread->exec.argc) * sizeof(argc);
	}
	for (__u32 i = 0; i < SYSCALL_MAX_ITEMS && i < thread->exec.argc; i++) {
		if (i || !thread->exec.has_interpreter)
			recover_argument(w, thread, i, argv + i * sizeof(argc), limit);
	}
	return 0;
}

INLINE void recover_after_exec(struct work *w, struct thread *thread,
			       const struct syscall_rule *rule)
{
	__u64 arg = argument(w, rule->arg);
	if (rule->how == SYSCALL_STRING && thread->exec.has_plain_name)
		copy_string(w, arg, bpf_get_current_task_btf()->mm->env_end, rule->limit);
	else if (rule->how == SYSCALL_STRINGS)
		recover_arguments(w, thread, arg, rule->limit);
	else if (rule->how == SYSCALL_COUNT)
		keep_count(w, arg, MIN(thread->exec.envc, SYSCALL_MAX_COPY));
}

VERIFIED_ONCE int note_missed_rule(struct work *w, struct thread *thread, __u32 index, __u32 how)
{
	if (!w || !thread)
		return 0;
	w->missed = false;
	thread->missed_rules |= 1 << index;
	if (how == SYSCALL_STRINGS) {
		bpf_probe_read_kernel(thread->exec.argv, sizeof(thread->exec.argv), w->items);
		thread->exec.argc = w->item_count - (w->item_count && !*item(w, w->item_count - 1));
	}
	return 0;
}

VERIFIED_ONCE int follow_missed_rule(struct work *w, struct thread *thread,
				     const struct syscall_rule *rule, __u32 index)
{
	if (!w || !thread || !rule || !(thread->missed_rules >> index & 1))
		return 0;
	if (thread->exec.succeeded)
		recover_after_exec(w, thread, rule);
	else
		follow_rule(w, thread, rule);
	return 0;
}

#define for_each_rule(i, plan) for (__u32 i = 0; i < SYSCALL_MAX_RULES && i < (plan)->count; i++)

INLINE void follow_on_entry(struct work *w, struct thread *thread, const struct syscall_plan *plan)
{
	__builtin_memcpy(w->args, thread->args, sizeof(w->args));
	w->copy_kind = SYSCALL_COPY_ON_ENTRY;
	w->missed = false;
	for_each_rule(i, plan) {
		if (!plan->rules[i].on_exit)
			follow_rule(w, thread, &plan->rules[i]);
		if (w->missed)
			note_missed_rule(w, thread, i, plan->rules[i].how);
	}
}

INLINE void follow_on_exit(struct work *w, struct thread *thread, const struct syscall_plan *plan)
{
	__builtin_memcpy(w->args, thread->args, sizeof(w->args));
	w->copy_kind = SYSCALL_COPY_ON_EXIT;
	for_each_rule(i, plan) {
		if (plan->rules[i].on_exit && !call_failed(w->result))
			follow_rule(w, thread, &plan->rules[i]);
		else if (thread->missed_rules)
			follow_missed_rule(w, thread, &plan->rules[i], i);
	}
}
