// Sonde's side of the engine: it sends commands to the tracer process, and receives its reports.
#include "engine/exact/engine.h"

#include <poll.h>
#include <sys/wait.h>

#include "engine/exact/collect/collector.h"
#include "engine/exact/protocol.h"
#include "engine/exact/tracer/process.h"

#define PUMP_MS 20
#define CHECKPOINT_PERIOD_NS (500 * NS_PER_MS)
#define RUN_TIME_PER_CHECKPOINT_TIME 30

struct exact {
	struct engine engine;
	const struct scope *scope;
	struct tracer_process process;
	struct collector collector;
	struct run_sink *sink; // NULL until started; we hold its lock, except while we wait
	uint64_t checkpoint_due_ns; // in the recorder's time
	bool is_on, has_stopped;
	// The outcome of the last command.
	bool is_done;
	uint32_t result;
	struct error *error;
};

static void take_error(struct exact *exact, struct channel_message *report)
{
	const char *remedy;
	reader_copy(&report->body, &remedy, sizeof(remedy));
	exact->error = error_create((int)report->id, remedy, "%s", reader_string(&report->body));
}

// Takes ownership of `err`.
static void note_failure(struct exact *exact, struct error *err)
{
	struct recorder *recorder = exact->collector.watch.recorder;
	AUTO_FREE char *text = error_text(err);
	error_destroy(err);
	notes_add(&recorder->notes, "the recording is incomplete: %s", text);
	recorder_loss(recorder,
		      (struct capture_loss){ recorder_now_ns(recorder), CAPTURE_LOSS_GAP, 1 });
	exact->collector.has_refused = true;
	exact->is_on = false;
}

static void take_report(struct exact *exact, struct channel_message *report)
{
	if (report->kind == REPORT_ERROR) {
		take_error(exact, report);
	} else if (report->kind == REPORT_DONE) {
		exact->is_done = true;
		exact->result = report->id;
	} else if (report->kind == REPORT_FAILED) {
		note_failure(exact, TAKE(exact->error));
	} else if (report->kind == REPORT_ENDED) {
		exact->engine.ended = true;
	} else {
		collector_take(&exact->collector, report);
	}
}

static struct error *explain_tracer_exit(int status, bool was_on)
{
	if (!status)
		return error_create(
			EINTR, "to end a recording, signal sonde itself",
			"sonde's tracer process got SIGTERM, so it detached and the target runs on");
	return error_create(ECHILD, "to end a recording, signal sonde itself",
			    "sonde's tracer process ended (%s)%s",
			    WIFSIGNALED(status) ? strsignal(WTERMSIG(status)) : "with an error",
			    was_on ? ", and the kernel killed the processes that it traced" : "");
}

// The tracer process has exited without being told to.
static void note_tracer_exit(struct exact *exact)
{
	note_failure(exact,
		     explain_tracer_exit(tracer_process_wait(&exact->process), exact->is_on));
	collector_finish(&exact->collector);
	exact->engine.ended = exact->has_stopped = true;
}

// Waits for reports or for `wake_fd`, and returns whether that is readable.
static bool take_reports(struct exact *exact, int wake_fd)
{
	struct exact_channel *channel = &exact->process.channel;
	struct pollfd fds[] = { { wake_fd, POLLIN }, { channel->fd, POLLIN } };
	run_sink_unlock(exact->sink);
	poll(fds, ARRAY_LEN(fds), PUMP_MS);
	run_sink_lock(exact->sink);
	if (fds[1].revents)
		channel_read(channel, false);
	for (struct channel_message report; channel_next(channel, &report);)
		take_report(exact, &report);
	if (!channel_is_open(channel) && !exact->has_stopped)
		note_tracer_exit(exact);
	return fds[0].revents;
}

static struct error *command(struct exact *exact, enum command_kind kind, uint32_t argument)
{
	struct exact_channel *channel = &exact->process.channel;
	exact->is_done = false;
	exact->result = 0;
	channel_add(channel, kind, argument, 0);
	channel_flush(channel, -1);
	while (!exact->is_done && !exact->has_stopped)
		take_reports(exact, -1);
	return TAKE(exact->error);
}

// Writes out the data so far, in case sonde is killed. No thread is interrupted for this, since a
// running thread soon fills its trace buffer anyway. The period grows with the elapsed time, which
// keeps the capture's growth logarithmic, and with the cost of the last checkpoint.
static void checkpoint(struct exact *exact)
{
	error_destroy(command(exact, COMMAND_SEND_BUFFERS, 0));
	uint64_t cost_ns = collector_checkpoint(&exact->collector);
	uint64_t end_ns = recorder_now_ns(exact->collector.watch.recorder);
	uint64_t period_ns = MAX(CHECKPOINT_PERIOD_NS, end_ns / 8);
	exact->checkpoint_due_ns = end_ns + MAX(period_ns, RUN_TIME_PER_CHECKPOINT_TIME * cost_ns);
}

static bool pump(struct engine *engine, int wake_fd)
{
	struct exact *exact = (struct exact *)engine;
	if (recorder_now_ns(exact->collector.watch.recorder) >= exact->checkpoint_due_ns)
		checkpoint(exact);
	return take_reports(exact, wake_fd);
}

void exact_switch(struct engine *engine, bool on)
{
	struct exact *exact = (struct exact *)engine;
	error_destroy(command(exact, COMMAND_SWITCH, on));
	exact->is_on = on && !exact->has_stopped;
}

void exact_flush(struct engine *engine, bool drops)
{
	struct exact *exact = (struct exact *)engine;
	error_destroy(command(exact, COMMAND_FLUSH, drops));
}

struct exact_status exact_status(const struct engine *engine)
{
	const struct exact *exact = (const struct exact *)engine;
	return (struct exact_status){ exact->is_on, exact->collector.has_refused };
}

static void stop(struct engine *engine, struct capture_end *end UNUSED)
{
	struct exact *exact = (struct exact *)engine;
	if (exact->has_stopped)
		return;
	error_destroy(command(exact, COMMAND_STOP, 0));
	collector_finish(&exact->collector);
	exact->has_stopped = true;
	exact->is_on = false;
	if (exact->result)
		tracer_process_abandon(&exact->process);
}

static void destroy(struct engine *engine)
{
	struct exact *exact = (struct exact *)engine;
	if (exact->sink) {
		stop(engine, NULL);
		collector_deinit(&exact->collector);
		run_sink_unlock(exact->sink);
	}
	tracer_process_deinit(&exact->process);
	free(exact);
}

// Tracing sonde itself would deadlock, since sonde and the tracer process wait for each other.
static struct error *refuse_ourselves(const struct scope *scope)
{
	vector_for_each(id, &scope->ids) {
		if (proc_process_of(*id) == getpid())
			return error_create(EPERM, "name another process",
					    "process %d is sonde itself", *id);
	}
	return NULL;
}

struct error *exact_create(const struct exact_setup *setup, struct engine **ret)
{
	static const struct engine_ops ops = { pump, stop, destroy };
	TRY(refuse_ourselves(setup->scope));
	struct exact *exact = xmalloc(sizeof(*exact));
	*exact = (struct exact){ { &ops, .paces_target = true },
				 setup->scope,
				 .is_on = !setup->starts_off };
	AUTO(engine_cleanup) struct engine *engine = &exact->engine;
	TRY(tracer_process_init(&exact->process, setup));
	*ret = TAKE(engine);
	return NULL;
}

struct error *exact_start(struct engine *engine, struct recorder *recorder, struct run_sink *sink)
{
	struct exact *exact = (struct exact *)engine;
	exact->checkpoint_due_ns = CHECKPOINT_PERIOD_NS;
	recorder->flush_period_ns = CHECKPOINT_PERIOD_NS / 2;
	run_sink_lock(exact->sink = sink);
	collector_init(&exact->collector, &exact->process.channel, exact->scope, recorder, sink,
		       exact->process.buffers_delivered);
	TRY(command(exact, COMMAND_START, sink->wants_sp));
	return exact->is_done ? NULL :
				error_create(ECHILD, "try again",
					     "sonde's tracer process ended before it had attached");
}
