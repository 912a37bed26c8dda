#include "cli/run.h"

#include <inttypes.h>
#include <poll.h>
#include <signal.h>

#include "base/clock.h"
#include "base/shortage.h"
#include "cli/cli.h"
#include "cli/options/scope.h"
#include "view/text/text.h"

#define STATUS_DELAY_NS (500 * NS_PER_MS)
#define STATUS_PERIOD_NS (250 * NS_PER_MS)
// A signal that was sent to our whole process group has had its effect on most targets by then.
#define SIGNAL_DELAY_NS (100 * NS_PER_MS)
#define QUIT_PATIENCE_NS (2 * NS_PER_S)
#define NAMES_PATIENCE_NS NS_PER_S
#define NAMES_POLL_NS (20 * NS_PER_MS)
#define STRAGGLER_PATIENCE_NS NS_PER_S

static void say_notes(struct run *run)
{
	for (const char *text; (text = notes_get(&run->recorder->notes, run->notes_said));) {
		run->notes_said++;
		// The terminal gets a line of its own about a command that runs on.
		if (!run->quiet && text != run->command_note)
			cli_say("%s", text);
	}
}

static struct error *about_output(const struct run *run, struct error *err)
{
	if (err && run->output_remedy && err->code != EMFILE)
		err->remedy = run->output_remedy;
	return err;
}

void run_begin_capture(struct run *run, const char *engine_name)
{
	omissions_free(&run->coverage.omissions);
	recorder_destroy(run->recorder);
	capture_writer_destroy(run->writer);
	run->writer = capture_writer_create(run->file.fd, run->file.name);
	if (run->ops->observe)
		run->mirror = capture_writer_mirror(run->writer, run->ops->observe, run);
	AUTO(scope_words_free) char **words = scope_words(&run->scope, run->command);
	run->recorder = recorder_create(run->writer, engine_name, words);
	run->recorder->is_shown_live = run->ops->observe;
}

static bool command_runs(struct run *run)
{
	return run->command && !launch_poll(&run->launch);
}

static bool engine_is_needed(const struct run *run)
{
	return run->engine && run->engine->holds_target && !run->engine->ended;
}

static void suspend(struct run *run)
{
	struct engine *engine = run->engine;
	if (engine && engine->paces_target && run->scope.kind != SCOPE_COMMAND) {
		cli_say("Ctrl-Z would stop the traced processes too; Ctrl-C lets them go");
		run->signals.suspend = false;
		if (command_runs(run))
			kill(run->launch.pid, SIGCONT);
		return;
	}
	status_hide(&run->status);
	// A traced target gets its own Ctrl-Z only through us.
	for (uint64_t since_ns = now_ns(); engine && now_ns() - since_ns < SIGNAL_DELAY_NS;) {
		if (engine->ops->pump(engine, run->signals.fd))
			signals_read(&run->signals);
	}
	if (!run->signals.suspend) // a SIGCONT has come meanwhile
		return;
	if (engine && engine->ops->rest)
		engine->ops->rest(engine);
	if (run->ops->suspending)
		run->ops->suspending(run);
	signals_suspend(&run->signals);
	if (run->ops->resumed)
		run->ops->resumed(run);
}

// Waits for a moment, and does what has to be done whether or not we are measuring.
static bool pump(struct run *run)
{
	struct pollfd wake = { .fd = run->signals.fd, .events = POLLIN };
	if (!(run->engine ? run->engine->ops->pump(run->engine, wake.fd) : poll(&wake, 1, -1) > 0))
		return false;
	signals_read(&run->signals);
	if (run->signals.suspend)
		suspend(run);
	return true;
}

static struct error *start(struct run *run)
{
	bool to_stdout = run->output && string_equal(run->output, "-");
	if (run->command) {
		TRY(launch_init(&run->launch, run->command, to_stdout));
		run->scope.launch = &run->launch;
	}
	TRY(signals_init(&run->signals));
	cli_raise_file_limit();
	if (run->output)
		TRY(about_output(run, capture_output_init(&run->file, run->output)));
	TRY(shortage_check_descriptors());
	run->scope.omissions = &run->coverage.omissions;
	TRY(run->ops->start(run));
	coverage_begin(&run->coverage, &run->scope, !run->only_counts, &run->recorder->notes);
	TRY(shortage_check_descriptors());
	return about_output(run, capture_writer_flush(run->writer));
}

static struct error *start_command(struct run *run)
{
	launch_release(&run->launch);
	for (;;) {
		TRY(launch_check(&run->launch));
		if (!launch_is_starting(&run->launch) || run->signals.quit)
			return NULL;
		pump(run);
	}
}

static void show_progress(struct run *run, uint64_t elapsed_ns)
{
	const struct recorder *recorder = run->recorder;
	status_show(&run->status,
		    "sonde: %.1f s, %" PRIu64 " samples, %" PRIu64 " truncated, %" PRIu64
		    " lost, %" PRIu64 " KiB; Ctrl-C stops",
		    (double)elapsed_ns / NS_PER_S, recorder->samples, recorder->truncated,
		    recorder->lost, capture_writer_size(run->writer) >> 10);
}

static bool target_has_ended(struct run *run, bool woken)
{
	if (!run->command)
		return run->engine->ended;
	if (woken)
		launch_poll(&run->launch);
	return run->launch.ended && !engine_is_needed(run);
}

// After we were told to quit at `quit_ns`, the command gets its chance to end as it sees fit.
static bool patience_has_ended(struct run *run, uint64_t quit_ns)
{
	struct signals *signals = &run->signals;
	uint64_t waited_ns = now_ns() - quit_ns;
	if (signals->quit_is_ours)
		return true;
	if (!command_runs(run))
		return !run->command || waited_ns >= SIGNAL_DELAY_NS;
	if (!signals->quit_was_shared && waited_ns >= SIGNAL_DELAY_NS) {
		kill(run->launch.pid, signals->quit);
		signals->quit_was_shared = true;
	}
	return waited_ns >= QUIT_PATIENCE_NS;
}

static void explain_wait(struct run *run, uint64_t *since_ns)
{
	*since_ns = *since_ns ?: now_ns();
	if (*since_ns == UINT64_MAX || now_ns() - *since_ns < STRAGGLER_PATIENCE_NS)
		return;
	*since_ns = UINT64_MAX;
	cli_say("%s has ended, but left processes that cannot run without sonde; Ctrl-C kills them",
		run->launch.program);
}

static struct error *follow(struct run *run)
{
	uint64_t status_due_ns = STATUS_DELAY_NS, quit_ns = 0, stragglers_ns = 0;
	// To attach to a thousand processes takes a while, which is no part of the duration.
	uint64_t end_ns = run->duration_ns;
	if (run->scope.kind == SCOPE_PROCESSES)
		end_ns += recorder_now_ns(run->recorder);
	for (bool woken = true; !target_has_ended(run, woken) && !run->is_done;) {
		woken = pump(run);
		TRY(about_output(run, recorder_tick(run->recorder)));
		if (run->ops->tick)
			TRY(run->ops->tick(run));

		uint64_t elapsed_ns = recorder_now_ns(run->recorder);
		if (run->shows_status && !run->quiet && elapsed_ns >= status_due_ns) {
			show_progress(run, elapsed_ns);
			status_due_ns = elapsed_ns + STATUS_PERIOD_NS;
		}
		if (run->launch.ended && engine_is_needed(run))
			explain_wait(run, &stragglers_ns);
		if (run->signals.quit)
			run->is_done |= patience_has_ended(run, quit_ns = quit_ns ?: now_ns());
		run->is_done |= run->duration_ns && elapsed_ns >= end_ns;
	}
	return NULL;
}

static void wait_for_names(struct run *run)
{
	struct recorder *recorder = run->recorder;
	unsigned quits = run->signals.quits;
	bool has_explained = run->quiet;
	for (uint64_t start_ns = now_ns(); !recorder_wait_for_names(recorder, NAMES_POLL_NS);) {
		uint64_t waited_ns = now_ns() - start_ns;
		signals_read(&run->signals);
		if (run->signals.quits > quits || waited_ns >= recorder->download_wait_ns) {
			recorder_skip_downloads(recorder);
		} else if (!has_explained && waited_ns >= NAMES_PATIENCE_NS &&
			   recorder_is_downloading(recorder)) {
			cli_say("waiting up to %s for debug information; Ctrl-C goes on without it",
				phrase_duration(recorder->download_wait_ns).text);
			has_explained = true;
		}
	}
}

static int exit_status(const struct run *run)
{
	if (run->launch.ended)
		return run->launch.exit_status;
	return run->command && run->signals.quit ? 128 + run->signals.quit : EXIT_SUCCESS;
}

static void stop_engine(struct run *run, struct capture_end *end)
{
	bool follows_tasks = run->scope.kind < SCOPE_THREADS;
	if (follows_tasks)
		coverage_add_tasks(&run->coverage, &run->recorder->tasks);
	run->engine->ops->stop(run->engine, end);
	if (follows_tasks)
		coverage_add_tasks(&run->coverage, &run->recorder->tasks);
}

static void note_running_processes(struct run *run)
{
	bool has_ended = run->scope.kind == SCOPE_COMMAND ? !command_runs(run) :
							    scope_has_ended(&run->scope);
	run->command_note =
		coverage_end(&run->coverage, &run->scope, has_ended, &run->recorder->notes);
}

static enum capture_ending ending(const struct run *run)
{
	if (run->scope.kind != SCOPE_COMMAND)
		return CAPTURE_ENDING_NO_COMMAND;
	if (run->signals.quit)
		return CAPTURE_ENDING_INTERRUPTED;
	if (!run->launch.ended)
		return CAPTURE_ENDING_OUTLIVED;
	return run->launch.was_killed ? CAPTURE_ENDING_KILLED : CAPTURE_ENDING_EXITED;
}

static struct error *measure(struct run *run)
{
	struct error *err = run->ops->started ? run->ops->started(run) : NULL;
	err = err ?: about_output(run, capture_output_commit(&run->file));
	say_notes(run);
	err = err ?: follow(run);
	status_hide(&run->status);
	struct capture_end end = {
		.duration_ns = recorder_now_ns(run->recorder),
		.exit_status = exit_status(run),
		.ending = ending(run),
	};
	if (run->engine)
		stop_engine(run, &end);
	if (run->ops->stopped)
		run->ops->stopped(run);
	TRY(err);
	note_running_processes(run);
	wait_for_names(run);
	if (run->ops->finish)
		TRY(run->ops->finish(run));
	TRY(about_output(run, recorder_finish(run->recorder, &end)));
	TRY(about_output(run, capture_output_confirm(&run->file)));
	say_notes(run);
	if (command_runs(run))
		cli_say("no more is collected, but %s (pid %d) is still running%s",
			run->launch.program, run->launch.pid,
			engine_is_needed(run) ? ", and needs sonde to stay; Ctrl-C kills it" : "");
	// It has had the signal, and may only be slow to end. Leaving would kill it.
	if (command_runs(run) && engine_is_needed(run) && run->signals.quit_was_shared)
		signals_forget_quit(&run->signals);
	if (run->ops->summarize)
		run->ops->summarize(run);
	return NULL;
}

// An editor or a prompt takes Ctrl-C in its stride, and would lose the terminal if we left.
static bool must_leave(struct run *run)
{
	struct signals *signals = &run->signals;
	run->is_interactive |= signals->quit_was_typed && terminal_is_taken(STDIN_FILENO);
	if (signals->quit_was_typed && run->is_interactive && command_runs(run))
		signals_forget_quit(signals);
	return signals->quit;
}

// The end of the recording is no reason to end the command, nor to return before it has.
static int see_command_out(struct run *run)
{
	if (!engine_is_needed(run))
		engine_destroy(TAKE(run->engine));
	while ((command_runs(run) || engine_is_needed(run)) && !must_leave(run))
		pump(run);
	if (command_runs(run) && !run->signals.quit_was_shared && !run->signals.quit_is_ours)
		kill(run->launch.pid, run->signals.quit);
	return exit_status(run);
}

static int fail_to_start(struct run *run, struct error *err)
{
	if (err->code != ESRCH || run->scope.kind != SCOPE_COMMAND)
		return cli_finish(err);
	error_destroy(err);
	engine_destroy(TAKE(run->engine));
	launch_deinit(&run->launch);
	cli_say("%s was killed before it could start", run->launch.program);
	return exit_status(run);
}

static int run_through(struct run *run)
{
	struct error *err = start(run);
	if (err)
		return fail_to_start(run, err);
	if (run->command && cli_finish(start_command(run))) {
		run->engine->ops->stop(run->engine, &(struct capture_end){ 0 });
		return see_command_out(run);
	}
	if (!cli_finish(measure(run)))
		return see_command_out(run);
	if (run->ops->failed)
		run->ops->failed(run);
	return see_command_out(run) ?: EXIT_FAILURE;
}

int run_main(struct run *run, const struct run_ops *ops)
{
	run->ops = ops;
	run->file.fd = run->signals.fd = run->launch.channel = -1;
	int status = run_through(run);
	engine_destroy(TAKE(run->engine));
	if (ops->release)
		ops->release(run);
	recorder_destroy(run->recorder);
	capture_writer_destroy(run->writer);
	capture_output_deinit(&run->file);
	signals_deinit(&run->signals);
	launch_deinit(&run->launch);
	coverage_deinit(&run->coverage);
	id_list_free(&run->scope.ids);
	id_list_free(&run->scope.cpus);
	return status;
}
