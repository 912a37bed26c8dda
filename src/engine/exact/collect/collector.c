#include "engine/exact/collect/collector.h"

#include <sys/mman.h>

#include "engine/exact/protocol.h"
#include "engine/exact/translator/region.h"

struct collected_space {
	struct runs runs; // first, so that a stream's `runs` can be cast to this struct
	uint8_t *view; // our mapping of its shared region, or NULL
	size_t view_size;
};

void collector_init(struct collector *collector, struct exact_channel *channel,
		    const struct scope *scope, struct recorder *recorder, struct run_sink *sink,
		    _Atomic uint64_t *buffers_delivered)
{
	*collector =
		(struct collector){ channel, .watch = { .recorder = recorder, .scope = scope } };
	backlog_init(&collector->backlog, sink, buffers_delivered);
}

void collector_deinit(struct collector *collector)
{
	backlog_deinit(&collector->backlog);
	live_stack_deinit(&collector->watch.stack);
	collected_space_map_free(&collector->spaces);
	stream_map_free(&collector->streams);
	vector_free(&collector->words);
}

static void reply(struct collector *collector, uint32_t answer)
{
	channel_add(collector->channel, COMMAND_REPLY, answer, 0);
	channel_flush(collector->channel, -1);
}

static struct task_time event_of(const struct collector *collector, const struct task_report *task)
{
	return (struct task_time){ task->time_ns - collector->watch.recorder->start_ns, task->pid,
				   task->tid };
}

static void note_gap(struct collector *collector, struct task_time event, bool is_refusal,
		     const char *why)
{
	struct recorder *recorder = collector->watch.recorder;
	if (is_refusal)
		notes_add_file(&recorder->notes, "%s (pid %d) ran on unobserved: %s",
			       tasks_thread(&recorder->tasks, event)->process->comm, event.pid,
			       why);
	else
		watch_note_conflict(&collector->watch, event, why);
	recorder_loss(recorder, (struct capture_loss){ event.time_ns, CAPTURE_LOSS_GAP, 1 });
	collector->has_refused |= is_refusal;
}

// A program that will be run again is marked as having a conflict, so that the capture does not
// claim that it runs without its privilege.
static void follow_exec(struct collector *collector, struct task_report task, bool is_repeated)
{
	struct tracee tracee = { task.pid, task.tid, .conflict = is_repeated ? "" : NULL };
	watch_follow(&collector->watch, &(struct stop){ STOP_EXEC, &tracee, task.time_ns,
							.former_tid = task.other_tid });
}

static void take_task_report(struct collector *collector, struct channel_message *report)
{
	struct recorder *recorder = collector->watch.recorder;
	struct task_report task;
	reader_copy(&report->body, &task, sizeof(task));
	struct task_time event = event_of(collector, &task);
	switch (report->kind) {
	case REPORT_BIRTH:
		return tasks_fork(
			&recorder->tasks,
			(struct task_time){ event.time_ns, task.other_pid, task.other_tid }, event);
	case REPORT_EXIT:
		return tasks_exit(&recorder->tasks, event);
	case REPORT_RENAME:
		return tasks_rename(&recorder->tasks, event, reader_string(&report->body));
	case REPORT_EXEC:
		follow_exec(collector, task, report->id);
		break;
	case REPORT_MAPPINGS:
		tasks_read_mappings(&recorder->tasks, event);
		break;
	default:
		note_gap(collector, event, report->id, reader_string(&report->body));
	}
	reply(collector, 0);
}

static struct collected_space *space_of(struct collector *collector, uint32_t id)
{
	struct collected_space **slot = collected_space_map_put(&collector->spaces, id);
	if (!*slot)
		*slot = xmemdup(
			&(struct collected_space){ .runs.recorder = collector->watch.recorder },
			sizeof(**slot));
	return *slot;
}

static void unmap(struct collected_space *space)
{
	if (space->view)
		munmap(TAKE(space->view), space->view_size);
}

// Returns 0, or an errno value. The kernel drops a descriptor for which we have no room.
static int map(struct collector *collector, struct collected_space *space, size_t size)
{
	AUTO_CLOSE int fd = take_fd(&collector->channel->received_fd);
	if (fd < 0)
		return EMFILE;
	space->view = region_map_view(fd, size);
	space->view_size = size;
	return space->view ? 0 : errno;
}

static void release(struct collector *collector, uint32_t id)
{
	struct collected_space *space = space_of(collector, id);
	collected_space_map_remove(&collector->spaces, id);
	collector->backlog.sink->ops->release(&space->runs);
	runs_deinit(&space->runs);
	unmap(space);
	free(space);
}

static void take_space_report(struct collector *collector, struct channel_message *report)
{
	struct collected_space *space = space_of(collector, report->id);
	if (report->kind == REPORT_SHARE)
		reply(collector, map(collector, space, reader_u64(&report->body)));
	else if (report->kind == REPORT_UNSHARE)
		unmap(space);
	else if (report->kind == REPORT_NEW_CODE)
		id_map_free(&space->runs.empty);
	else
		release(collector, report->id);
}

static void open_stream(struct collector *collector, struct channel_message *report)
{
	struct run_sink *sink = collector->backlog.sink;
	struct open_report opened;
	reader_copy(&report->body, &opened, sizeof(opened));
	struct runs *runs = &space_of(collector, opened.space)->runs;
	struct raw_stack raw =
		live_stack_at(&collector->watch.stack, opened.task.tid, &opened.registers);
	raw.is_foreign = opened.is_foreign;
	raw.copy.address = opened.stack_address;
	raw.copy.bytes = reader_span(&report->body, report->body.left);
	backlog_await(&collector->backlog, 0);
	struct thread *thread =
		tasks_thread(&runs->recorder->tasks, event_of(collector, &opened.task));
	*stream_map_put(&collector->streams, report->id) = sink->ops->open(
		(struct run_stream){ sink, runs, thread }, opened.has_stack ? &raw : NULL);
	reply(collector, runs->all.count);
}

static void add_lengths(struct runs *runs, struct reader *body)
{
	size_t start = runs->lengths.count;
	vector_resize(&runs->lengths, start + body->left);
	reader_copy(body, runs->lengths.items + start, body->left);
}

static void add_run(struct run_stream *stream, struct reader *body)
{
	struct run_report report;
	reader_copy(body, &report, sizeof(report));
	// If a sink had added a run of its own, ids would disagree and every log would be misread.
	if (runs_add(stream->runs, stream->thread->process, report.run) != report.id)
		abort();
}

static void add_buffer(struct collector *collector, struct run_stream *stream, struct reader *body)
{
	const struct collected_space *space = (struct collected_space *)stream->runs;
	struct buffer_report buffer;
	reader_copy(body, &buffer, sizeof(buffer));
	backlog_add(&collector->backlog,
		    (struct full_buffer){ stream, (uint32_t *)(space->view + buffer.offset),
					  buffer.count });
}

// Copies the words first, since a message's body is not aligned.
static void take_words(struct collector *collector, struct run_stream *stream, struct reader *body)
{
	vector_resize(&collector->words, body->left / sizeof(uint32_t));
	reader_copy(body, collector->words.items, body->left);
	run_stream_take_all(stream, collector->words.items, collector->words.count);
}

static void take_stream_report(struct collector *collector, struct channel_message *report)
{
	struct run_stream *stream = *stream_map_get(&collector->streams, report->id);
	if (report->kind == REPORT_LENGTHS)
		return add_lengths(stream->runs, &report->body);
	if (report->kind == REPORT_RUN)
		return add_run(stream, &report->body);
	if (report->kind == REPORT_BUFFER)
		return add_buffer(collector, stream, &report->body);

	backlog_await(&collector->backlog, 0);
	if (report->kind == REPORT_WORDS)
		return take_words(collector, stream, &report->body);
	if (report->kind != REPORT_CLOSE)
		return stream->sink->ops->flush(stream, report->kind == REPORT_DROP);
	stream_map_remove(&collector->streams, report->id);
	stream->sink->ops->close(stream);
}

void collector_take(struct collector *collector, struct channel_message *report)
{
	switch (report->kind) {
	case REPORT_BIRTH ... REPORT_GAP:
		return take_task_report(collector, report);
	case REPORT_SHARE ... REPORT_RELEASE:
		return take_space_report(collector, report);
	case REPORT_CUT_SHORT:
		return watch_note_short_calls(&collector->watch, report->id);
	case REPORT_OPEN:
		return open_stream(collector, report);
	case REPORT_AWAIT:
		backlog_await(&collector->backlog, report->id);
		return reply(collector, 0);
	default:
		return take_stream_report(collector, report);
	}
}

uint64_t collector_checkpoint(struct collector *collector)
{
	const struct run_sink_ops *ops = collector->backlog.sink->ops;
	if (!ops->checkpoint)
		return 0;
	backlog_await(&collector->backlog, 0);
	uint64_t start_ns = now_ns();
	map_for_each(slot, &collector->streams)
		ops->checkpoint(map_value(&collector->streams, slot));
	return now_ns() - start_ns;
}

void collector_finish(struct collector *collector)
{
	backlog_await(&collector->backlog, 0);
	map_for_each(slot, &collector->streams)
		collector->backlog.sink->ops->close(map_value(&collector->streams, slot));
	stream_map_free(&collector->streams);
	map_for_each(slot, &collector->spaces)
		release(collector, map_key(&collector->spaces, slot));
}
