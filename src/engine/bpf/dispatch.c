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

static void dispatch_entry(struct ring_dispatcher *dispatcher, struct task_time event,
			   const struct ring_event *header, struct reader *r)
{
	const struct arch *arch = arch_native();
	struct entry_event entry;
	reader_copy(r, &entry, sizeof(entry));
	struct syscall_call call = {
		.abi = header->flags & EVENT_CALL_IS_32 ? arch->syscall_abi_32 : arch->syscall_abi,
		.number = entry.number,
		.copies = reader_span(r, entry.copies_size),
	};
	memcpy(call.args, entry.args, sizeof(call.args));
	struct raw_stack stack = ring_decoder_snapshot(&dispatcher->decoder, header, r);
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
	// A process's first stack is the slowest to handle, so its limit must be known before that.
	struct recorder *recorder = dispatcher->setup.recorder;
	const struct process *process = tasks_thread(tasks_of(dispatcher), event)->process;
	recorder->max_lag_ns =
		MIN(recorder->max_lag_ns, runtime_set_max_lag_ns(&process->runtimes));
}

static void dispatch_signal(struct ring_dispatcher *dispatcher, struct task_time event,
			    struct reader *r)
{
	siginfo_t info = { 0 };
	reader_copy(r, &info, EVENT_SIGINFO_SIZE);
	syscalls_signal(dispatcher->setup.syscalls, event, info.si_signo,
			(struct span){ (const uint8_t *)&info, sizeof(info) });
}

static void dispatch_event(struct ring_dispatcher *dispatcher, const struct ring_event *header,
			   struct reader *r)
{
	struct tasks *tasks = tasks_of(dispatcher);
	struct task_time event = { header->time_ns - MIN(header->time_ns, dispatcher->start_ns),
				   header->ids.pid, header->ids.tid };
	switch (header->kind) {
	case EVENT_CALL_ENTRY:
		dispatch_entry(dispatcher, event, header, r);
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
		ring_decoder_expire(&dispatcher->decoder, header->time_ns);
		break;
	default:
		break;
	}
}

void dispatch_losses(struct ring_dispatcher *dispatcher, uint64_t time_ns, uint32_t lost_events,
		     uint16_t lost_updates)
{
	if (unlikely(lost_updates != dispatcher->lost_updates)) {
		dispatcher->lost_updates = lost_updates;
		tasks_mark_stale(tasks_of(dispatcher));
	}
	uint32_t count = ring_decoder_new_losses(&dispatcher->decoder, lost_events);
	if (unlikely(count))
		syscalls_lost(dispatcher->setup.syscalls, time_ns, count);
}

void dispatch_record(struct ring_dispatcher *dispatcher, struct span record)
{
	struct ring_event header;
	struct reader body;
	if (!ring_decoder_add(&dispatcher->decoder, record, &header, &body))
		return;
	dispatch_losses(dispatcher, header.time_ns - MIN(header.time_ns, dispatcher->start_ns),
			header.lost_events, header.lost_updates);
	dispatch_event(dispatcher, &header, &body);
}
