#include "engine/bpf/dispatch.h"

#include <signal.h>
#include <sys/sysmacros.h>

static struct tasks *tasks_of(const struct ring_dispatcher *dispatcher)
{
	return &dispatcher->setup.recorder->tasks;
}

static struct span rest_of(struct reader *r)
{
	return reader_span(r, r->left);
}

// A stack that came in several records has a segment for each. A linear search is enough: there are
// hundreds at most, and the unwinder asks only once for each.
static bool fetch_segment(struct stack_copy *stack, uint64_t address)
{
	const struct ring_dispatcher *dispatcher = stack->context;
	vector_for_each(segment, &dispatcher->segments) {
		if (address - segment->address < segment->bytes.size) {
			stack->address = segment->address;
			stack->bytes = segment->bytes;
			return true;
		}
	}
	return false;
}

static void read_registers(struct span bytes, struct registers *ret)
{
	const struct arch *arch = arch_native();
	struct thread_state state;
	struct reader r = reader_at(bytes, 0);
	reader_copy(&r, &state, MIN(bytes.size, sizeof(state)));
	arch_registers_of(arch, &state, ret);
}

static uint8_t *mirror_of(struct ring_dispatcher *dispatcher, uint32_t cpu)
{
	uint8_t **mirror = vector_slot(&dispatcher->mirrors, cpu);
	return *mirror = *mirror ?: xcalloc(1, MIRROR_SIZE);
}

// Returns the whole stack, which stays valid until the next delta from the same CPU.
static struct span apply_delta(struct ring_dispatcher *dispatcher, struct span part)
{
	struct reader r = reader_at(part, 0);
	struct stack_delta delta;
	reader_copy(&r, &delta, sizeof(delta));
	if (r.overrun || delta.size > MIRROR_SIZE)
		return (struct span){ 0 };
	uint8_t *mirror = mirror_of(dispatcher, delta.cpu);
	size_t start = MIRROR_SIZE - delta.size;
	for (size_t first = start / MIRROR_BLOCK; first < MIRROR_BLOCKS; first += BLOCKS_PER_MASK) {
		for (uint64_t mask = reader_u64(&r); mask; mask &= mask - 1) {
			size_t block = (first + __builtin_ctzll(mask)) % MIRROR_BLOCKS;
			reader_copy(&r, mirror + block * MIRROR_BLOCK, MIRROR_BLOCK);
		}
	}
	return (struct span){ mirror + start, delta.size };
}

static void read_snapshot(struct ring_dispatcher *dispatcher, struct reader *r,
			  struct registers *registers, struct raw_stack *stack)
{
	dispatcher->segments.count = 0;
	while (r->left && !r->overrun) {
		struct syscall_copy part;
		reader_copy(r, &part, sizeof(part));
		struct span bytes = reader_span(r, part.size);
		if (part.kind == PART_STACK_DELTA)
			bytes = apply_delta(dispatcher, bytes);
		if (part.kind == PART_STACK || part.kind == PART_STACK_DELTA) {
			vector_push(&dispatcher->segments,
				    (struct dispatch_segment){ part.address, bytes });
		} else if (part.kind == PART_KERNEL_FRAMES) {
			stack->kernel_frames = bytes;
		} else if (bytes.size) {
			read_registers(bytes, registers);
			stack->registers = registers;
		}
	}
	stack->copy = (struct stack_copy){ .fetch = fetch_segment, .context = dispatcher };
	if (dispatcher->segments.count)
		fetch_segment(&stack->copy, dispatcher->segments.items[0].address);
}

static void dispatch_entry(struct ring_dispatcher *dispatcher, struct task_time event,
			   unsigned flags, struct reader *r)
{
	const struct arch *arch = arch_native();
	struct entry_event entry;
	reader_copy(r, &entry, sizeof(entry));
	struct syscall_call call = {
		.abi = flags & EVENT_CALL_IS_32 ? arch->syscall_abi_32 : arch->syscall_abi,
		.number = entry.number,
		.copies = reader_span(r, entry.copies_size),
	};
	memcpy(call.args, entry.args, sizeof(call.args));
	struct registers registers;
	struct raw_stack stack = { .is_foreign = flags & EVENT_CODE_IS_32 };
	read_snapshot(dispatcher, r, &registers, &stack);
	syscalls_enter(dispatcher->setup.syscalls, event, &call,
		       dispatcher->setup.stacks ? &stack : NULL);
}

static void dispatch_exec(struct ring_dispatcher *dispatcher, struct task_time event,
			  struct reader *r)
{
	struct exec_event exec;
	reader_copy(r, &exec, sizeof(exec));
	tasks_exec(tasks_of(dispatcher), event, exec.comm);
	// The kernel hides no executable from BPF. The first mapping event would clear this flag,
	// but there are none without stacks.
	tasks_thread(tasks_of(dispatcher), event)->process->is_loading = false;
	syscalls_exec(dispatcher->setup.syscalls, event, exec.former_tid);
}

static void dispatch_mapping(struct ring_dispatcher *dispatcher, struct task_time event,
			     struct reader *r)
{
	struct mapping_event mapped;
	reader_copy(r, &mapped, sizeof(mapped));
	const char *path = reader_string(r);
	struct target_mapping mapping = {
		.start = mapped.start,
		.size = mapped.size,
		.file_offset = mapped.file_offset,
		.path = mapped.is_vdso ? "[vdso]" : path,
		.executable = true,
		.device = makedev(mapped.major, mapped.minor),
		.inode = mapped.inode,
		.generation = mapped.generation,
	};
	tasks_map(tasks_of(dispatcher), event, &mapping);
}

static void dispatch_signal(struct ring_dispatcher *dispatcher, struct task_time event,
			    struct reader *r)
{
	siginfo_t info = { 0 };
	reader_copy(r, &info, EVENT_SIGINFO_SIZE);
	syscalls_signal(dispatcher->setup.syscalls, event, info.si_signo,
			(struct span){ (const uint8_t *)&info, sizeof(info) });
}

static void drop_partial(struct ring_dispatcher *dispatcher, pid_t tid)
{
	struct buffer *partial = partial_map_get(&dispatcher->partials, tid);
	if (partial) {
		buffer_free(partial);
		partial_map_remove(&dispatcher->partials, tid);
	}
}

static void dispatch_event(struct ring_dispatcher *dispatcher, const struct ring_event *header,
			   struct reader *r)
{
	struct tasks *tasks = tasks_of(dispatcher);
	struct task_time event = { header->time_ns - MIN(header->time_ns, dispatcher->start_ns),
				   header->ids.pid, header->ids.tid };
	switch (header->kind) {
	case EVENT_CALL_ENTRY:
		dispatch_entry(dispatcher, event, header->flags, r);
		break;
	case EVENT_CALL_EXIT: {
		int64_t result = (int64_t)reader_u64(r);
		syscalls_exit(dispatcher->setup.syscalls, event, result, rest_of(r));
		break;
	}
	case EVENT_SIGNAL:
		dispatch_signal(dispatcher, event, r);
		break;
	case EVENT_FORK: {
		struct task_ids child;
		reader_copy(r, &child, sizeof(child));
		tasks_fork(tasks, event, (struct task_time){ event.time_ns, child.pid, child.tid });
		break;
	}
	case EVENT_EXEC:
		dispatch_exec(dispatcher, event, r);
		break;
	case EVENT_RENAME:
		tasks_rename(tasks, event, reader_string(r));
		break;
	case EVENT_MAPPING:
		dispatch_mapping(dispatcher, event, r);
		break;
	case EVENT_MISSED_MAPPING:
		tasks_thread(tasks, event)->process->is_stale = true;
		break;
	case EVENT_THREAD_EXIT:
		if (!(header->flags & EVENT_IS_UNTRACED))
			syscalls_thread_exit(dispatcher->setup.syscalls, event, (int)reader_u32(r));
		tasks_exit(tasks, event);
		drop_partial(dispatcher, event.tid);
		break;
	default:
		break;
	}
}

// Joins the records of one event. If the programs drop a record, they send no more of that event
// and count it as lost.
static void join_record(struct ring_dispatcher *dispatcher, struct ring_event header,
			struct span record)
{
	struct buffer *partial = partial_map_put(&dispatcher->partials, header.ids.tid);
	size_t skipped = header.kind == EVENT_CONTINUATION ? sizeof(header) : 0;
	if (!skipped)
		partial->size = 0;
	buffer_put(partial, record.data + skipped, record.size - skipped);
	if (header.flags & EVENT_CONTINUES)
		return;
	struct reader r = reader_of(partial->data, partial->size);
	reader_copy(&r, &header, sizeof(header));
	dispatch_event(dispatcher, &header, &r);
	drop_partial(dispatcher, header.ids.tid);
}

// A counter can seem to go back: two CPUs may read it in one order, and reach the ring in another.
void dispatch_losses(struct ring_dispatcher *dispatcher, uint64_t time_ns, uint32_t lost_events,
		     uint16_t lost_updates)
{
	if (unlikely(lost_updates != dispatcher->lost_updates)) {
		dispatcher->lost_updates = lost_updates;
		tasks_mark_stale(tasks_of(dispatcher));
	}
	int32_t count = (int32_t)(lost_events - dispatcher->lost_events);
	if (unlikely(count > 0)) {
		dispatcher->lost_events = lost_events;
		syscalls_lost(dispatcher->setup.syscalls, time_ns, count);
	}
}

void dispatch_record(struct ring_dispatcher *dispatcher, struct span record)
{
	struct reader r = reader_at(record, 0);
	struct ring_event header;
	reader_copy(&r, &header, sizeof(header));
	dispatch_losses(dispatcher, header.time_ns - MIN(header.time_ns, dispatcher->start_ns),
			header.lost_events, header.lost_updates);
	if (header.kind == EVENT_CONTINUATION || header.flags & EVENT_CONTINUES)
		join_record(dispatcher, header, record);
	else
		dispatch_event(dispatcher, &header, &r);
}

void dispatcher_deinit(struct ring_dispatcher *dispatcher)
{
	map_for_each(slot, &dispatcher->partials)
		buffer_free(&map_value(&dispatcher->partials, slot));
	partial_map_free(&dispatcher->partials);
	vector_for_each(mirror, &dispatcher->mirrors)
		free(*mirror);
	vector_free(&dispatcher->mirrors);
	vector_free(&dispatcher->segments);
}
