#include "engine/exact/tracer/reporter.h"

#include "base/clock.h"

#include "target/procfs/memory.h"

// Sonde reads the rest of a stack itself, if Yama lets it.
#define STACK_SENT KIB(16)

// Sends the buffered reports, and returns the reply to the last one, or 0 if sonde is gone.
static uint32_t await_reply(struct reporter *reporter, int fd)
{
	struct channel_message message;
	channel_flush(&reporter->channel, fd);
	uint32_t answer = 0;
	for (bool has_reply = false; !has_reply && channel_read(&reporter->channel, true);) {
		while (channel_next(&reporter->channel, &message)) {
			if (message.kind == COMMAND_REPLY) {
				answer = message.id;
				has_reply = true;
			} else {
				reporter->command = message;
				reporter->has_command = true;
			}
		}
	}
	return answer;
}

bool reporter_next_command(struct reporter *reporter, struct channel_message *ret)
{
	if (reporter->is_readable)
		channel_read(&reporter->channel, false);
	reporter->is_readable = false;
	if (!reporter->has_command)
		return channel_next(&reporter->channel, ret);
	reporter->has_command = false;
	*ret = reporter->command;
	return true;
}

static void put_with_text(struct reporter *reporter, enum report_kind kind, uint32_t id,
			  struct span head, const char *text)
{
	size_t size = strlen(text) + 1;
	char *body = channel_add(&reporter->channel, kind, id, head.size + size);
	memcpy(mempcpy(body, head.data, head.size), text, size);
}

#define BYTES_OF(object) ((struct span){ (const uint8_t *)&(object), sizeof(object) })

static void put_error(struct reporter *reporter, struct error *err)
{
	if (err)
		put_with_text(reporter, REPORT_ERROR, err->code, BYTES_OF(err->remedy), err->cause);
	error_destroy(err);
}

void reporter_failed(struct reporter *reporter, struct error *err)
{
	put_error(reporter, err);
	reporter_put(reporter, REPORT_FAILED, 0);
}

void reporter_done(struct reporter *reporter, struct error *err, uint32_t result)
{
	put_error(reporter, err);
	reporter_put(reporter, REPORT_DONE, result);
	channel_flush(&reporter->channel, -1);
}

static struct task_report report_of(const struct tracee *tracee)
{
	return (struct task_report){ now_ns(), tracee->pid, tracee->tid };
}

void reporter_stop(struct reporter *reporter, const struct stop *stop)
{
	struct task_report task = { stop->time_ns, stop->tracee->pid, stop->tracee->tid };
	if (stop->kind == STOP_BIRTH && stop->birth.parent) {
		task.other_pid = stop->birth.parent->pid;
		task.other_tid = stop->birth.parent->tid;
		channel_put(&reporter->channel, REPORT_BIRTH, 0, &task, sizeof(task));
	} else if (stop->kind == STOP_DEATH || stop->kind == STOP_DETACHED) {
		channel_put(&reporter->channel, REPORT_EXIT, 0, &task, sizeof(task));
	}
}

void reporter_exec(struct reporter *reporter, const struct stop *stop, bool is_repeated)
{
	struct task_report task = { stop->time_ns, stop->tracee->pid, stop->tracee->tid,
				    .other_tid = stop->former_tid };
	channel_put(&reporter->channel, REPORT_EXEC, is_repeated, &task, sizeof(task));
	await_reply(reporter, -1);
}

void reporter_rename(struct reporter *reporter, const struct tracee *tracee, const char *comm)
{
	struct task_report task = report_of(tracee);
	put_with_text(reporter, REPORT_RENAME, 0, BYTES_OF(task), comm);
}

void reporter_mappings(struct reporter *reporter, const struct tracee *tracee)
{
	struct task_report task = report_of(tracee);
	channel_put(&reporter->channel, REPORT_MAPPINGS, 0, &task, sizeof(task));
	await_reply(reporter, -1);
}

void reporter_gap(struct reporter *reporter, const struct tracee *tracee, bool is_refusal,
		  const char *why)
{
	struct task_report task = report_of(tracee);
	put_with_text(reporter, REPORT_GAP, is_refusal, BYTES_OF(task), why);
	await_reply(reporter, -1);
}

void reported_runs_init(struct reported_runs *runs, struct reporter *reporter)
{
	*runs = (struct reported_runs){ reporter, ++reporter->last_id };
}

void reported_runs_deinit(struct reported_runs *runs)
{
	reporter_put(runs->reporter, REPORT_RELEASE, runs->id);
	vector_free(&runs->logs_sp);
	id_map_free(&runs->empty);
}

int reporter_share(struct reported_runs *runs, int fd, uint64_t size)
{
	channel_put(&runs->reporter->channel, REPORT_SHARE, runs->id, &size, sizeof(size));
	return -(int)await_reply(runs->reporter, fd);
}

void reporter_unshare(struct reported_runs *runs)
{
	reporter_put(runs->reporter, REPORT_UNSHARE, runs->id);
}

void reporter_new_code(struct reported_runs *runs)
{
	id_map_free(&runs->empty);
	reporter_put(runs->reporter, REPORT_NEW_CODE, runs->id);
}

struct reported_stream reporter_open(struct reported_runs *runs, struct tracee *tracee)
{
	struct reporter *reporter = runs->reporter;
	struct reported_stream stream = { runs, ++reporter->last_id };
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
	channel_put(&reporter->channel, REPORT_OPEN, stream.id, &report, sizeof(*head) + size);
	// The sink may add runs of its own for the frames that it finds.
	size_t count = await_reply(reporter, -1);
	vector_resize(&runs->logs_sp, MAX(count, runs->logs_sp.count));
	return stream;
}

uint32_t reporter_lengths(const struct reported_stream *stream, const uint8_t *lengths,
			  size_t count)
{
	struct reported_runs *runs = stream->runs;
	channel_put(&runs->reporter->channel, REPORT_LENGTHS, stream->id, lengths, count);
	runs->lengths_count += count;
	return runs->lengths_count - count;
}

uint32_t reporter_run(const struct reported_stream *stream, struct code_run run)
{
	struct reported_runs *runs = stream->runs;
	run.time_ns = now_ns();
	struct run_report report = { run, runs->logs_sp.count };
	channel_put(&runs->reporter->channel, REPORT_RUN, stream->id, &report, sizeof(report));
	vector_push(&runs->logs_sp, runs->reporter->wants_sp && run_has_sp(&run));
	return report.id;
}

uint32_t reporter_empty_run(const struct reported_stream *stream, uint64_t address,
			    enum capture_branch_kind kind)
{
	uint32_t *id = id_map_put(&stream->runs->empty, empty_run_key(address, kind));
	if (!*id)
		*id = 1 + reporter_run(stream, empty_run(address, kind));
	return *id - 1;
}

void reporter_words(const struct reported_stream *stream, const uint32_t *words, size_t count)
{
	channel_put(&stream->runs->reporter->channel, REPORT_WORDS, stream->id, words,
		    count * sizeof(*words));
}

void reporter_buffer(const struct reported_stream *stream, struct buffer_report log)
{
	struct reporter *reporter = stream->runs->reporter;
	reporter->buffers_sent++;
	channel_put(&reporter->channel, REPORT_BUFFER, stream->id, &log, sizeof(log));
	channel_flush(&reporter->channel, -1);
}

void reporter_flush(const struct reported_stream *stream, bool drops)
{
	reporter_put(stream->runs->reporter, drops ? REPORT_DROP : REPORT_FLUSH, stream->id);
}

static void await_backlog(struct reporter *reporter, size_t most)
{
	reporter_put(reporter, REPORT_AWAIT, most);
	await_reply(reporter, -1);
}

// The sink may need the process's perf map, so the last thread waits until the sink is done.
void reporter_close(struct reported_stream *stream)
{
	struct reported_runs *runs = TAKE(stream->runs);
	reporter_put(runs->reporter, REPORT_CLOSE, stream->id);
	if (!--runs->open_streams)
		await_backlog(runs->reporter, 0);
}

size_t reporter_backlog(const struct reporter *reporter)
{
	return channel_is_open(&reporter->channel) ?
		       reporter->buffers_sent - *reporter->buffers_delivered :
		       0;
}

void reporter_await_backlog(struct reporter *reporter, size_t most)
{
	if (reporter_backlog(reporter) > most)
		await_backlog(reporter, most);
}
