#include "engine/exact/feed.h"

#include "target/memory.h"

// Sonde reads the rest of a stack itself, if Yama lets it.
#define STACK_SENT KIB(16)

// Sends what has been gathered, and returns the reply to the last of it; 0 if sonde is gone.
static uint32_t await_reply(struct feed *feed, int fd)
{
	struct message message;
	channel_flush(&feed->channel, fd);
	uint32_t answer = 0;
	for (bool has_reply = false; !has_reply && channel_read(&feed->channel, true);) {
		while (channel_next(&feed->channel, &message)) {
			if (message.kind == COMMAND_REPLY) {
				answer = message.id;
				has_reply = true;
			} else {
				feed->command = message;
				feed->has_command = true;
			}
		}
	}
	return answer;
}

bool feed_next_command(struct feed *feed, struct message *ret)
{
	if (feed->is_readable)
		channel_read(&feed->channel, false);
	feed->is_readable = false;
	if (!feed->has_command)
		return channel_next(&feed->channel, ret);
	feed->has_command = false;
	*ret = feed->command;
	return true;
}

static void put(struct feed *feed, enum report_kind kind, uint32_t id)
{
	channel_add(&feed->channel, kind, id, 0);
}

static void put_with_text(struct feed *feed, enum report_kind kind, uint32_t id, struct span head,
			  const char *text)
{
	size_t size = strlen(text) + 1;
	char *body = channel_add(&feed->channel, kind, id, head.size + size);
	memcpy(mempcpy(body, head.data, head.size), text, size);
}

#define BYTES_OF(object) ((struct span){ (const uint8_t *)&(object), sizeof(object) })

static void put_error(struct feed *feed, struct error *err)
{
	if (err)
		put_with_text(feed, REPORT_ERROR, err->code, BYTES_OF(err->remedy), err->cause);
	error_destroy(err);
}

void feed_failed(struct feed *feed, struct error *err)
{
	put_error(feed, err);
	put(feed, REPORT_FAILED, 0);
}

void feed_done(struct feed *feed, struct error *err, uint32_t result)
{
	put_error(feed, err);
	put(feed, REPORT_DONE, result);
	channel_flush(&feed->channel, -1);
}

void feed_ended(struct feed *feed)
{
	put(feed, REPORT_ENDED, 0);
}

void feed_left_short(struct feed *feed, size_t count)
{
	if (count)
		put(feed, REPORT_LEFT_SHORT, count);
}

static struct task_report report_of(const struct tracee *tracee)
{
	return (struct task_report){ now_ns(), tracee->pid, tracee->tid };
}

void feed_stop(struct feed *feed, const struct stop *stop)
{
	struct task_report task = { stop->time_ns, stop->tracee->pid, stop->tracee->tid };
	if (stop->kind == STOP_BIRTH && stop->birth.parent) {
		task.other_pid = stop->birth.parent->pid;
		task.other_tid = stop->birth.parent->tid;
		channel_put(&feed->channel, REPORT_BIRTH, 0, &task, sizeof(task));
	} else if (stop->kind == STOP_DEATH || stop->kind == STOP_DETACHED) {
		channel_put(&feed->channel, REPORT_EXIT, 0, &task, sizeof(task));
	}
}

void feed_exec(struct feed *feed, const struct stop *stop, bool is_repeated)
{
	struct task_report task = { stop->time_ns, stop->tracee->pid, stop->tracee->tid,
				    .other_tid = stop->former_tid };
	channel_put(&feed->channel, REPORT_EXEC, is_repeated, &task, sizeof(task));
	await_reply(feed, -1);
}

void feed_rename(struct feed *feed, const struct tracee *tracee, const char *comm)
{
	struct task_report task = report_of(tracee);
	put_with_text(feed, REPORT_RENAME, 0, BYTES_OF(task), comm);
}

void feed_mappings(struct feed *feed, const struct tracee *tracee)
{
	struct task_report task = report_of(tracee);
	channel_put(&feed->channel, REPORT_MAPPINGS, 0, &task, sizeof(task));
	await_reply(feed, -1);
}

void feed_gap(struct feed *feed, const struct tracee *tracee, bool is_refusal, const char *why)
{
	struct task_report task = report_of(tracee);
	put_with_text(feed, REPORT_GAP, is_refusal, BYTES_OF(task), why);
	await_reply(feed, -1);
}

void fed_runs_init(struct fed_runs *runs, struct feed *feed)
{
	*runs = (struct fed_runs){ feed, ++feed->last_id };
}

void fed_runs_deinit(struct fed_runs *runs)
{
	put(runs->feed, REPORT_RELEASE, runs->id);
	vector_free(&runs->logs_sp);
	id_map_free(&runs->empty);
}

int feed_share(struct fed_runs *runs, int fd, uint64_t size)
{
	channel_put(&runs->feed->channel, REPORT_SHARE, runs->id, &size, sizeof(size));
	return -(int)await_reply(runs->feed, fd);
}

void feed_unshare(struct fed_runs *runs)
{
	put(runs->feed, REPORT_UNSHARE, runs->id);
}

void feed_new_code(struct fed_runs *runs)
{
	id_map_free(&runs->empty);
	put(runs->feed, REPORT_NEW_CODE, runs->id);
}

struct fed_stream feed_open(struct fed_runs *runs, struct tracee *tracee)
{
	struct feed *feed = runs->feed;
	struct fed_stream stream = { runs, ++feed->last_id };
	runs->open_streams++;
	struct {
		struct open_report head;
		uint8_t stack[STACK_SENT];
	} report;
	struct open_report *head = &report.head;
	*head = (struct open_report){ report_of(tracee), runs->id };
	head->has_stack = tracee_registers(tracee, &head->registers, &head->is_foreign);
	head->stack_address = head->registers.value[arch_native()->sp];
	size_t size = target_read(tracee->tid, head->stack_address, report.stack, STACK_SENT);
	channel_put(&feed->channel, REPORT_OPEN, stream.id, &report, sizeof(*head) + size);
	// The sink may add runs of its own for the frames that it finds.
	size_t count = await_reply(feed, -1);
	vector_resize(&runs->logs_sp, MAX(count, runs->logs_sp.count));
	return stream;
}

uint32_t feed_lengths(const struct fed_stream *stream, const uint8_t *lengths, size_t count)
{
	struct fed_runs *runs = stream->runs;
	channel_put(&runs->feed->channel, REPORT_LENGTHS, stream->id, lengths, count);
	runs->lengths_count += count;
	return runs->lengths_count - count;
}

uint32_t feed_run(const struct fed_stream *stream, struct code_run run)
{
	struct fed_runs *runs = stream->runs;
	struct run_report report = { run, runs->logs_sp.count };
	channel_put(&runs->feed->channel, REPORT_RUN, stream->id, &report, sizeof(report));
	vector_push(&runs->logs_sp, runs->feed->wants_sp && run_has_sp(&run));
	return report.id;
}

uint32_t feed_empty_run(const struct fed_stream *stream, uint64_t address,
			enum capture_branch_kind kind)
{
	uint32_t *id = id_map_put(&stream->runs->empty, empty_run_key(address, kind));
	if (!*id)
		*id = 1 + feed_run(stream, empty_run(address, kind));
	return *id - 1;
}

void feed_words(const struct fed_stream *stream, const uint32_t *words, size_t count)
{
	channel_put(&stream->runs->feed->channel, REPORT_WORDS, stream->id, words,
		    count * sizeof(*words));
}

void feed_log(const struct fed_stream *stream, struct log_report log)
{
	struct feed *feed = stream->runs->feed;
	feed->logs_sent++;
	channel_put(&feed->channel, REPORT_LOG, stream->id, &log, sizeof(log));
	channel_flush(&feed->channel, -1);
}

void feed_flush(const struct fed_stream *stream, bool drops)
{
	put(stream->runs->feed, drops ? REPORT_DROP : REPORT_FLUSH, stream->id);
}

static void await_backlog(struct feed *feed, size_t most)
{
	put(feed, REPORT_AWAIT, most);
	await_reply(feed, -1);
}

// The sink may need the process's perf map, so its last thread stays until the sink is done.
void feed_close(struct fed_stream *stream)
{
	struct fed_runs *runs = TAKE(stream->runs);
	put(runs->feed, REPORT_CLOSE, stream->id);
	if (!--runs->open_streams)
		await_backlog(runs->feed, 0);
}

size_t feed_backlog(const struct feed *feed)
{
	return channel_is_open(&feed->channel) ? feed->logs_sent - *feed->logs_delivered : 0;
}

void feed_await_backlog(struct feed *feed, size_t most)
{
	if (feed_backlog(feed) > most)
		await_backlog(feed, most);
}
