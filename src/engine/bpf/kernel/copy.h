// Copies a call's arguments by the rules of its plan, as syscall/copy.c does in user space. A BPF
// program cannot fault a page in. So a rule that meets a page that is not resident is followed
// again on exit, by which time the call has faulted the page in.
#pragma once

#include "engine/bpf/kernel/path_cache.h"
#include "syscall/model/layout.h"

struct {
	__uint(type, BPF_MAP_TYPE_ARRAY);
	__uint(map_flags, BPF_F_MMAPABLE);
	__uint(max_entries, 2 * PLANS_PER_ABI);
	__type(key, __u32);
	__type(value, struct call_plan);
} plans SEC(".maps");

INLINE const struct call_plan *plan_of(const struct call_thread *thread)
{
	__u32 key = MIN(thread->number, SYSCALL_NUMBER_LIMIT) + thread->is_32 * PLANS_PER_ABI;
	return bpf_map_lookup_elem(&plans, &key);
}

INLINE bool call_failed(__s64 result)
{
	return result < 0 && result >= -MAX_ERRNO;
}

INLINE __u64 *item(struct call_scratch *s, __u32 index)
{
	return &s->items[bounded(index, 2 * SYSCALL_MAX_ITEMS - 1)];
}

// Returns whether the memory could be read.
VERIFIED_ONCE int copy_memory(struct call_scratch *s, __u64 address, __u64 size, __u32 limit)
{
	size = MIN(size, limit);
	if (!s || !address || !size)
		return false;
	if (!read_user(next_copy(&s->record), bounded(size, SYSCALL_MAX_COPY), address)) {
		s->missed = true;
		return false;
	}
	commit_copy(&s->record, s->copy_kind, address, size);
	return true;
}

// Reads the string at `from`, but records `address` as its place.
VERIFIED_ONCE int copy_string(struct call_scratch *s, __u64 address, __u64 from, __u32 limit)
{
	if (!s || !from)
		return false;
	// The helper ends a truncated string with a NUL of its own, so it gets one more byte.
	long size = bpf_probe_read_user_str(next_copy(&s->record),
					    bounded(limit, SYSCALL_MAX_COPY) + 1, pointer_to(from));
	// Linux 6.1 writes the NUL of an empty string, but does not count it.
	if (size >= 0)
		commit_copy(&s->record, s->copy_kind, address, MIN(size ?: 1, limit));
	else
		s->missed = true;
	return size >= 0;
}

// Appends a pointer to the items, and returns whether the array goes on.
VERIFIED_ONCE int fetch_pointer(struct call_scratch *s, __u64 array)
{
	if (!s)
		return false;
	__u64 *pointer = item(s, s->item_count);
	if (!read_user(pointer, sizeof(*pointer), array + s->item_count * sizeof(*pointer))) {
		s->missed = true;
		s->item_count = 0; // a partial array would look complete
		return false;
	}
	s->item_count++;
	return *pointer != 0;
}

// Leaves the array in the items, with its null pointer.
VERIFIED_ONCE int fetch_pointers(struct call_scratch *s, __u64 array)
{
	if (!s)
		return 0;
	s->item_count = 0;
	for (int i = 0; array && i <= SYSCALL_MAX_ITEMS; i++) {
		if (!fetch_pointer(s, array))
			break;
	}
	return 0;
}

// Reads the array at `from`, but records `address` as its place.
VERIFIED_ONCE int copy_strings(struct call_scratch *s, __u64 address, __u64 from, __u32 limit)
{
	if (!s)
		return 0;
	fetch_pointers(s, from);
	__u64 size = bounded(s->item_count, SYSCALL_MAX_ITEMS + 1) * sizeof(__u64);
	bpf_probe_read_kernel(next_copy(&s->record), size, s->items);
	commit_copy(&s->record, s->copy_kind, address, size);
	for (__u32 i = 0; i < SYSCALL_MAX_ITEMS && i < s->item_count; i++)
		copy_string(s, *item(s, i), *item(s, i), limit);
	return 0;
}

struct pointer_count {
	__u64 array;
	__u32 total;
	bool missed;
};

static long count_step(__u32 index, struct pointer_count *count)
{
	__u64 pointer;
	count->missed =
		!read_user(&pointer, sizeof(pointer), count->array + index * sizeof(pointer));
	if (!pointer)
		return 1;
	count->total = index + 1;
	return 0;
}

INLINE void commit_count(struct call_scratch *s, __u64 address, __u32 total)
{
	*(__u32 *)next_copy(&s->record) = total;
	commit_copy(&s->record, SYSCALL_COPY_COUNT, address, sizeof(total));
}

VERIFIED_ONCE int copy_count(struct call_scratch *s, __u64 address)
{
	struct pointer_count count = { .array = address };
	if (!s || !address)
		return 0;
	bpf_loop(SYSCALL_MAX_COPY, count_step, &count, 0);
	if (count.missed)
		s->missed = true;
	else
		commit_count(s, address, count.total);
	return 0;
}

VERIFIED_ONCE int copy_buffer(struct call_scratch *s, __u64 address, __u64 size, __u32 limit)
{
	if (!s)
		return 0;
	size = MIN(size, s->bytes_left);
	s->bytes_left -= size;
	return copy_memory(s, address, size, limit);
}

// The buffers hold `left` bytes in all.
VERIFIED_ONCE int copy_iovecs(struct call_scratch *s, __u64 address, __u64 count, __u64 left,
			      __u32 limit)
{
	__u64 size = bounded(count, SYSCALL_MAX_ITEMS) * sizeof(struct iovec64);
	if (!s || !copy_memory(s, address, size, SYSCALL_MAX_COPY) ||
	    !read_user(s->items, size, address))
		return 0;
	s->bytes_left = left;
	for (__u32 i = 0; i < SYSCALL_MAX_ITEMS && i < count; i++)
		copy_buffer(s, *item(s, 2 * i), *item(s, 2 * i + 1), limit);
	return 0;
}

// Copies what the message header at `address` points to.
VERIFIED_ONCE int copy_message_contents(struct call_scratch *s, const struct syscall_rule *rule,
					__u64 address)
{
	struct msghdr64 header;
	if (!s || !rule || !read_user(&header, sizeof(header), address))
		return 0;
	__u32 left = rule->on_exit ? s->result : ~0U;
	if (rule->on_exit && rule->how == SYSCALL_MMSGHDR)
		read_user(&left, sizeof(left), address + offsetof(struct mmsghdr64, length));
	copy_memory(s, header.name, header.name_length, SOCKADDR_MAX_SIZE);
	copy_memory(s, header.control, header.control_length, SYSCALL_MAX_COPY);
	return copy_iovecs(s, header.iov, header.iov_count, left, rule->limit);
}

// Inline, because Linux 6.1 lets calls nest only 8 deep.
INLINE int copy_messages(struct call_scratch *s, const struct syscall_rule *rule, __u64 address,
			 __u32 count)
{
	const __u64 size = sizeof(struct mmsghdr64);
	if (!copy_memory(s, address, count * size, SYSCALL_MAX_ITEMS * size))
		return 0;
	for (__u32 i = 0; i < SYSCALL_MAX_ITEMS && i < count; i++)
		copy_message_contents(s, rule, address + i * size);
	return 0;
}

// Serves descriptors and the working directory: each inlined lookup_path() slows verification.
VERIFIED_ONCE int copy_path(struct call_scratch *s, struct call_thread *thread, __u32 kind,
			    __u32 key, __u64 path)
{
	if (!s || !thread)
		return 0;
	commit_copy(&s->record, kind, key,
		    lookup_path(&s->record, thread, pointer_to(path), next_copy(&s->record)));
	return 0;
}

INLINE int copy_fd_path(struct call_scratch *s, struct call_thread *thread, __u32 kind, int fd)
{
	struct file *file = file_of(fd);
	return file ? copy_path(s, thread, kind, fd, (__u64)path_of(file)) : 0;
}

// A path that cannot be read yet may be relative too.
INLINE int copy_cwd(struct call_scratch *s, struct call_thread *thread, __u64 relative_path)
{
	struct task_struct *task = bpf_get_current_task_btf();
	char first;
	if (read_user(&first, sizeof(first), relative_path) && first == '/')
		return 0;
	__u64 fs = (__u64)BPF_CORE_READ(task, fs);
	return copy_path(s, thread, SYSCALL_COPY_CWD, 0,
			 fs + bpf_core_field_offset(struct fs_struct, pwd));
}

INLINE __u64 argument(const struct call_scratch *s, __u32 index)
{
	return s->args[bounded(index, SYSCALL_ARGS - 1)];
}

VERIFIED_ONCE int follow_rule(struct call_scratch *s, struct call_thread *thread,
			      const struct syscall_rule *rule)
{
	if (!s || !rule || (argument(s, rule->if_arg) & rule->if_mask) != rule->if_value)
		return 0;
	__u64 arg = argument(s, rule->arg), count_arg = argument(s, rule->count_arg);
	__u64 left = rule->on_exit ? s->result : ~0ULL;
	__u32 count = count_arg;
	switch ((enum syscall_how)rule->how) {
	case SYSCALL_STRING:
		return copy_string(s, arg, arg, rule->limit);
	case SYSCALL_FIXED:
		return copy_memory(s, arg, rule->limit, rule->limit);
	case SYSCALL_BY_POINTER:
		if (!arg || !copy_memory(s, count_arg, sizeof(count), sizeof(count)) ||
		    !read_user(&count, sizeof(count), count_arg))
			return 0;
		__attribute__((fallthrough));
	case SYSCALL_BY_ARG:
		return copy_memory(s, arg, (__u64)count * rule->item_size, rule->limit);
	case SYSCALL_BY_RESULT:
		return copy_memory(s, arg, (__u64)s->result * rule->item_size, rule->limit);
	case SYSCALL_BITS:
		return copy_memory(s, arg, (count + 7ULL) / 8, rule->limit);
	case SYSCALL_STRINGS:
		return copy_strings(s, arg, arg, rule->limit);
	case SYSCALL_COUNT:
		return copy_count(s, arg);
	case SYSCALL_IOVEC:
		return copy_iovecs(s, arg, count, left, rule->limit);
	case SYSCALL_ONE_IOVEC:
		return copy_iovecs(s, arg, 1, left, rule->limit);
	case SYSCALL_MSGHDR:
		return copy_memory(s, arg, sizeof(struct msghdr64), SYSCALL_MAX_COPY) &&
		       copy_message_contents(s, rule, arg);
	case SYSCALL_MMSGHDR:
		return copy_messages(s, rule, arg, rule->on_exit ? left : count);
	case SYSCALL_FD:
		return copy_fd_path(s, thread, SYSCALL_COPY_FD, arg);
	case SYSCALL_RESULT_FD:
		return copy_fd_path(s, thread, SYSCALL_COPY_RESULT_FD, s->result);
	case SYSCALL_CWD:
		return copy_cwd(s, thread, arg + rule->count_arg);
	}
	return 0;
}

// An exec unmaps the memory that could not be read on entry, which is often a string constant that
// a forked child has not touched yet. But the kernel has copied the same strings to the new
// program's stack, and the next functions read them there.

VERIFIED_ONCE int recover_argument(struct call_scratch *s, struct call_thread *thread, __u32 index,
				   __u64 slot, __u32 limit)
{
	__u64 from;
	if (!thread || !read_user(&from, sizeof(from), slot))
		return 0;
	return copy_string(s, thread->exec.argv[bounded(index, SYSCALL_MAX_ITEMS - 1)], from,
			   limit);
}

VERIFIED_ONCE int recover_arguments(struct call_scratch *s, struct call_thread *thread,
				    __u64 address, __u32 limit)
{
	struct task_struct *task = bpf_get_current_task_btf();
	__u64 argc, argv = task->mm->start_stack + sizeof(argc);
	if (!thread || arch_call_is_32(task) ||
	    !read_user(&argc, sizeof(argc), argv - sizeof(argc)))
		return 0;
	if (!thread->exec.argc)
		return thread->exec.has_interpreter ? 0 : copy_strings(s, address, argv, limit);
	// For a script, the kernel replaces argv[0] with the interpreter's arguments.
	if (thread->exec.has_interpreter) {
		if (thread->exec.argc > SYSCALL_MAX_ITEMS)
			return 0;
		argv += (argc - thread->exec.argc) * sizeof(argc);
	}
	for (__u32 i = 0; i < SYSCALL_MAX_ITEMS && i < thread->exec.argc; i++) {
		if (i || !thread->exec.has_interpreter)
			recover_argument(s, thread, i, argv + i * sizeof(argc), limit);
	}
	return 0;
}

INLINE void recover_after_exec(struct call_scratch *s, struct call_thread *thread,
			       const struct syscall_rule *rule)
{
	__u64 arg = argument(s, rule->arg);
	if (rule->how == SYSCALL_STRING && thread->exec.has_plain_name)
		copy_string(s, arg, bpf_get_current_task_btf()->mm->env_end, rule->limit);
	else if (rule->how == SYSCALL_STRINGS)
		recover_arguments(s, thread, arg, rule->limit);
	else if (rule->how == SYSCALL_COUNT)
		commit_count(s, arg, MIN(thread->exec.envc, SYSCALL_MAX_COPY));
}

VERIFIED_ONCE int save_missed_rule(struct call_scratch *s, struct call_thread *thread, __u32 index,
				   __u32 how)
{
	if (!s || !thread)
		return 0;
	s->missed = false;
	thread->missed_rules |= 1 << index;
	if (how == SYSCALL_STRINGS) {
		bpf_probe_read_kernel(thread->exec.argv, sizeof(thread->exec.argv), s->items);
		thread->exec.argc = s->item_count - (s->item_count && !*item(s, s->item_count - 1));
	}
	return 0;
}

VERIFIED_ONCE int follow_missed_rule(struct call_scratch *s, struct call_thread *thread,
				     const struct syscall_rule *rule, __u32 index)
{
	if (!s || !thread || !rule || !(thread->missed_rules >> index & 1))
		return 0;
	if (thread->exec.succeeded)
		recover_after_exec(s, thread, rule);
	else
		follow_rule(s, thread, rule);
	return 0;
}

#define for_each_rule(i, plan) for (__u32 i = 0; i < SYSCALL_MAX_RULES && i < (plan)->count; i++)

INLINE void follow_on_entry(struct call_scratch *s, struct call_thread *thread,
			    const struct syscall_plan *plan)
{
	__builtin_memcpy(s->args, thread->args, sizeof(s->args));
	s->copy_kind = SYSCALL_COPY_ON_ENTRY;
	s->missed = false;
	for_each_rule(i, plan) {
		if (!plan->rules[i].on_exit)
			follow_rule(s, thread, &plan->rules[i]);
		if (s->missed)
			save_missed_rule(s, thread, i, plan->rules[i].how);
	}
}

INLINE void follow_on_exit(struct call_scratch *s, struct call_thread *thread,
			   const struct syscall_plan *plan)
{
	__builtin_memcpy(s->args, thread->args, sizeof(s->args));
	s->copy_kind = SYSCALL_COPY_ON_EXIT;
	for_each_rule(i, plan) {
		if (plan->rules[i].on_exit && !call_failed(s->result))
			follow_rule(s, thread, &plan->rules[i]);
		else if (thread->missed_rules)
			follow_missed_rule(s, thread, &plan->rules[i], i);
	}
}
