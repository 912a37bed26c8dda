#include "engine/bpf/feed.h"

#include <signal.h>
#include <sys/sysmacros.h>

static struct tasks *tasks_of(const struct feed *feed)
{
	return &feed->setup.recorder->tasks;
}

static struct span rest_of(struct reader *r)
{
	return reader_span(r, r->left);
}

// A stack that came in several records has a segment for each. There are hundreds at most, and the
// unwinder asks once for each that it needs.
static bool fetch_segment(struct stack_copy *stack, uint64_t address)
{
	const struct feed *feed = stack->context;
	vector_for_each(segment, &feed->segments) {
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

static uint8_t *mirror_of(struct feed *feed, uint32_t cpu)
{
	if (cpu >= feed->mirrors.count)
		vector_resize(&feed->mirrors, cpu + 1);
	uint8_t **mirror = &feed->mirrors.items[cpu];
	return *mirror = *mirror ?: xcalloc(1, MIRROR_SIZE);
}

// Returns the whole stack, which lasts until the next from the same CPU.
static struct span apply_changes(struct feed *feed, struct span piece)
{
	struct reader r = reader_at(piece, 0);
	struct stack_changes changes;
	reader_copy(&r, &changes, sizeof(changes));
	if (r.overrun || changes.size > MIRROR_SIZE)
		return (struct span){ 0 };
	uint8_t *mirror = mirror_of(feed, changes.cpu);
	size_t start = MIRROR_SIZE - changes.size;
	for (size_t first = start / MIRROR_BLOCK; first < MIRROR_BLOCKS; first += BLOCKS_PER_MASK) {
		for (uint64_t mask = reader_u64(&r); mask; mask &= mask - 1) {
			size_t block = (first + __builtin_ctzll(mask)) % MIRROR_BLOCKS;
			reader_copy(&r, mirror + block * MIRROR_BLOCK, MIRROR_BLOCK);
		}
	}
	return (struct span){ mirror + start, changes.size };
}

static void read_pieces(struct feed *feed, struct reader *r, struct registers *registers,
			struct raw_stack *stack)
{
	feed->segments.count = 0;
	while (r->left && !r->overrun) {
		struct syscall_copy piece;
		reader_copy(r, &piece, sizeof(piece));
		struct span bytes = reader_span(r, piece.size);
		if (piece.kind == PIECE_STACK_CHANGES)
			bytes = apply_changes(feed, bytes);
		if (piece.kind == PIECE_STACK || piece.kind == PIECE_STACK_CHANGES) {
			vector_push(&feed->segments, (struct segment){ piece.address, bytes });
		} else if (piece.kind == PIECE_KERNEL_FRAMES) {
			stack->kernel_frames = bytes;
		} else if (bytes.size) {
			read_registers(bytes, registers);
			stack->registers = registers;
		}
	}
	stack->copy = (struct stack_copy){ .fetch = fetch_segment, .context = feed };
	if (feed->segments.count)
		fetch_segment(&stack->copy, feed->segments.items[0].address);
}

static void feed_entry(struct feed *feed, struct task_event event, unsigned flags, struct reader *r)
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
	read_pieces(feed, r, &registers, &stack);
	syscalls_enter(feed->setup.syscalls, event, &call, feed->setup.stacks ? &stack : NULL);
}

static void feed_exec(struct feed *feed, struct task_event event, struct reader *r)
{
	struct exec_event exec;
	reader_copy(r, &exec, sizeof(exec));
	tasks_exec(tasks_of(feed), event, exec.comm);
	// No program is hidden from BPF, but without stacks no mapping will say so.
	tasks_thread(tasks_of(feed), event)->process->is_loading = false;
	syscalls_exec(feed->setup.syscalls, event, exec.former_tid);
}

static void feed_mapping(struct feed *feed, struct task_event event, struct reader *r)
{
	struct mapping_event made;
	reader_copy(r, &made, sizeof(made));
	const char *path = reader_string(r);
	struct target_mapping mapping = {
		.start = made.start,
		.size = made.size,
		.file_offset = made.file_offset,
		.path = made.is_vdso ? "[vdso]" : path,
		.executable = true,
		.device = makedev(made.major, made.minor),
		.inode = made.inode,
		.generation = made.generation,
	};
	tasks_map(tasks_of(feed), event, &mapping);
}

static void feed_signal(struct feed *feed, struct task_event event, struct reader *r)
{
	siginfo_t info = { 0 };
	reader_copy(r, &info, EVENT_SIGINFO_SIZE);
	syscalls_signal(feed->setup.syscalls, event, info.si_signo,
			(struct span){ (const uint8_t *)&info, sizeof(info) });
}

static void drop_partial(struct feed *feed, pid_t tid)
{
	struct buffer *partial = partial_map_get(&feed->partials, tid);
	if (partial) {
		buffer_free(partial);
		partial_map_remove(&feed->partials, tid);
	}
}

static void feed_event(struct feed *feed, const struct event *header, struct reader *r)
{
	struct tasks *tasks = tasks_of(feed);
	struct task_event event = { header->time_ns - MIN(header->time_ns, feed->start_ns),
				    header->ids.pid, header->ids.tid };
	switch ((enum event_kind)header->kind) {
	case EVENT_ENTRY:
		feed_entry(feed, event, header->flags, r);
		break;
	case EVENT_EXIT: {
		int64_t result = (int64_t)reader_u64(r);
		syscalls_exit(feed->setup.syscalls, event, result, rest_of(r));
		break;
	}
	case EVENT_SIGNAL:
		feed_signal(feed, event, r);
		break;
	case EVENT_FORK: {
		struct task_ids child;
		reader_copy(r, &child, sizeof(child));
		tasks_fork(tasks, event,
			   (struct task_event){ event.time_ns, child.pid, child.tid });
		break;
	}
	case EVENT_EXEC:
		feed_exec(feed, event, r);
		break;
	case EVENT_RENAME:
		tasks_rename(tasks, event, reader_string(r));
		break;
	case EVENT_MAPPING:
		feed_mapping(feed, event, r);
		break;
	case EVENT_UNSEEN_MAPPING:
		tasks_thread(tasks, event)->process->is_stale = true;
		break;
	case EVENT_DEATH:
		if (!(header->flags & EVENT_IS_UNTRACED))
			syscalls_thread_exit(feed->setup.syscalls, event, (int)reader_u32(r));
		tasks_exit(tasks, event);
		drop_partial(feed, event.tid);
		break;
	case EVENT_GREETING:
	case EVENT_MORE:
		break;
	}
}

// Gathers the records of an entry. If one is dropped, the programs send no more and count a loss.
static void feed_part(struct feed *feed, struct event header, struct span record)
{
	struct buffer *partial = partial_map_put(&feed->partials, header.ids.tid);
	size_t skipped = header.kind == EVENT_MORE ? sizeof(header) : 0;
	if (!skipped)
		partial->size = 0;
	buffer_put(partial, record.data + skipped, record.size - skipped);
	if (header.flags & EVENT_CONTINUES)
		return;
	struct reader r = reader_of(partial->data, partial->size);
	reader_copy(&r, &header, sizeof(header));
	feed_event(feed, &header, &r);
	drop_partial(feed, header.ids.tid);
}

// Two CPUs may read the counter in one order, and reach the ring in the other.
void feed_losses(struct feed *feed, uint64_t time_ns, uint32_t lost_calls, uint16_t lost_changes)
{
	if (unlikely(lost_changes != feed->lost_changes)) {
		feed->lost_changes = lost_changes;
		tasks_distrust(tasks_of(feed));
	}
	int32_t count = (int32_t)(lost_calls - feed->lost_calls);
	if (unlikely(count > 0)) {
		feed->lost_calls = lost_calls;
		syscalls_lost(feed->setup.syscalls, time_ns, count);
	}
}

void feed_record(struct feed *feed, struct span record)
{
	struct reader r = reader_at(record, 0);
	struct event header;
	reader_copy(&r, &header, sizeof(header));
	feed_losses(feed, header.time_ns - MIN(header.time_ns, feed->start_ns), header.lost_calls,
		    header.lost_changes);
	if (header.kind == EVENT_MORE || header.flags & EVENT_CONTINUES)
		feed_part(feed, header, record);
	else
		feed_event(feed, &header, &r);
}

void feed_deinit(struct feed *feed)
{
	map_for_each(slot, &feed->partials)
		buffer_free(&map_value(&feed->partials, slot));
	partial_map_free(&feed->partials);
	vector_for_each(mirror, &feed->mirrors)
		free(*mirror);
	vector_free(&feed->mirrors);
	vector_free(&feed->segments);
}
