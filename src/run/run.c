#include "run/run.h"

#include <signal.h>

#include "base/resource_limits.h"
#include "base/tty.h"

#define PROGRESS_DELAY_NS (500 * NS_PER_MS)
#define PROGRESS_PERIOD_NS (250 * NS_PER_MS)
// A signal that was sent to our whole process group has had its effect on most targets by then.
#define SIGNAL_DELAY_NS (100 * NS_PER_MS)
#define QUIT_TIMEOUT_NS (2 * NS_PER_S)
#define NAMES_POLL_NS (20 * NS_PER_MS)
// A wait that takes longer than this is explained to the user.
#define SILENT_WAIT_NS NS_PER_S
#define IDLE_MS 20

// Takes the error, which may be NULL. Returns whether there was one.
static bool report_error(const struct run *run, struct error *err)
{
	bool has_failed = err;
	if (err)
		run->reporter->warn(err);
	error_destroy(err);
	return has_failed;
}

static void report_notes(struct run *run)
{
	struct notes *notes = &run->recording.recorder->notes;
	for (const char *text; (text = notes_get(notes, run->notes_reported));) {
		run->notes_reported++;
		// measure() has a line of its own about a command that runs on.
		if (!run->quiet && text != run->command_note)
			run->reporter->say("%s", text);
	}
}

static void show_progress(const struct run *run, const struct recording *recording)
{
	if (run->shows_progress && !run->quiet)
		run->reporter->show_progress(recording);
}

static struct error *advise_on_output(void *owner, struct error *err)
{
	const struct run *run = owner;
	if (err && run->output_remedy && err->code != EMFILE)
		err->remedy = run->output_remedy;
	return err;
}

static bool command_runs(struct run *run)
{
	return run->command && !launch_poll(&run->launch);
}

static bool engine_is_needed(const struct run *run)
{
	const struct engine *engine = run->recording.engine;
	return engine && engine->holds_target && !engine->ended;
}

static void suspend(void *owner)
{
	struct run *run = owner;
	struct engine *engine = run->recording.engine;
	struct signals *signals = &run->loop.signals;
	if (engine && engine->paces_target && run->scope.kind != SCOPE_COMMAND) {
		run->reporter->say(
			"Ctrl-Z would stop the traced processes too; Ctrl-C detaches from them");
		signals->suspend = false;
		if (command_runs(run))
			kill(run->launch.pid, SIGCONT);
		return;
	}
	show_progress(run, NULL);
	// A traced target receives its own SIGTSTP only once the engine has passed it on.
	for (uint64_t since_ns = now_ns(); engine && now_ns() - since_ns < SIGNAL_DELAY_NS;) {
		if (engine->ops->pump(engine, signals->fd))
			signals_read(signals);
	}
	if (!signals->suspend) // a SIGCONT has come meanwhile
		return;
	if (engine && engine->ops->resume_stopped)
		engine->ops->resume_stopped(engine);
	if (run->hooks->suspending)
		run->hooks->suspending(run);
	signals_suspend(signals);
	if (run->hooks->resumed)
		run->hooks->resumed(run);
}

static struct error *start(struct run *run)
{
	struct recording *recording = &run->recording;
	bool to_stdout = run->output && string_equal(run->output, "-");
	if (run->command) {
		TRY(launch_init(&run->launch, run->command, to_stdout));
		run->scope.launch = &run->launch;
	}
	TRY(run_loop_start(&run->loop, SIGNALS_OF_COMMAND));
	if (run->output)
		TRY(advise_on_output(run, capture_output_init(&recording->file, run->output)));
	TRY(limit_check_descriptors());
	run->scope.omissions = &run->coverage.omissions;
	TRY((run->hooks->start ?: run_start_engine)(run));
	coverage_begin(&run->coverage, &run->scope, !run->mode->ops->reports_no_tasks,
		       &recording->recorder->notes);
	TRY(limit_check_descriptors());
	return advise_on_output(run, capture_writer_flush(recording->writer));
}

static struct error *start_command(struct run *run)
{
	launch_release(&run->launch);
	for (;;) {
		TRY(launch_check(&run->launch));
		if (!launch_is_starting(&run->launch) || run->loop.signals.quit)
			return NULL;
		run_loop_wait(&run->loop);
	}
}

// `is_woken` is whether a SIGCHLD may have come.
static bool target_has_ended(struct run *run, bool is_woken)
{
	const struct engine *engine = run->recording.engine;
	if (!run->command)
		return engine ? engine->ended : run->recording.has_no_target;
	if (is_woken)
		launch_poll(&run->launch);
	return run->launch.ended && !engine_is_needed(run);
}

// After a signal to quit, the command gets that signal too, and some time to end in its own way.
static bool quit_is_due(struct run *run, uint64_t time_ns)
{
	struct signals *signals = &run->loop.signals;
	run->quit_ns = run->quit_ns ?: time_ns;
	uint64_t waited_ns = time_ns - run->quit_ns;
	if (signals->quit_ends_only_measuring)
		return true;
	if (!command_runs(run))
		return !run->command || waited_ns >= SIGNAL_DELAY_NS;
	if (!signals->target_got_quit && waited_ns >= SIGNAL_DELAY_NS) {
		kill(run->launch.pid, signals->quit);
		signals->target_got_quit = true;
	}
	return waited_ns >= QUIT_TIMEOUT_NS;
}

static void explain_stragglers(struct run *run, uint64_t time_ns)
{
	run->stragglers_due_ns = run->stragglers_due_ns ?: time_ns + SILENT_WAIT_NS;
	if (time_ns < run->stragglers_due_ns)
		return;
	run->stragglers_due_ns = UINT64_MAX;
	run->reporter->say(
		"%s has ended, but left processes that cannot run without sonde; Ctrl-C kills them",
		run->launch.program);
}

static struct error *tick(void *owner, bool is_woken)
{
	struct run *run = owner;
	struct run_loop *loop = &run->loop;
	if (run->mode->ops->tick)
		loop->is_done |= run->mode->ops->tick(run->mode);
	if (run->hooks->tick)
		TRY(run->hooks->tick(run));

	uint64_t time_ns = recorder_now_ns(run->recording.recorder);
	if (time_ns >= run->progress_due_ns) {
		show_progress(run, &run->recording);
		run->progress_due_ns = time_ns + PROGRESS_PERIOD_NS;
	}
	if (run->launch.ended && engine_is_needed(run))
		explain_stragglers(run, time_ns);
	if (loop->signals.quit)
		loop->is_done |= quit_is_due(run, time_ns);
	loop->is_done |= run->duration_ns && time_ns >= run->end_ns;
	loop->is_done |= target_has_ended(run, is_woken);
	return NULL;
}

static struct error *follow_target(struct run *run)
{
	run->progress_due_ns = PROGRESS_DELAY_NS;
	// Attaching to a thousand processes takes a while, which is no part of the duration.
	run->end_ns = run->duration_ns;
	if (run->scope.kind == SCOPE_PROCESSES)
		run->end_ns += recorder_now_ns(run->recording.recorder);
	run->loop.is_done |= target_has_ended(run, true);
	return run_loop_run(&run->loop);
}

static void wait_for_names(struct run *run)
{
	struct recorder *recorder = run->recording.recorder;
	struct signals *signals = &run->loop.signals;
	unsigned quits = signals->quits;
	bool has_explained = run->quiet;
	for (uint64_t start_ns = now_ns(); !recorder_wait_for_names(recorder, NAMES_POLL_NS);) {
		uint64_t waited_ns = now_ns() - start_ns;
		signals_read(signals);
		if (signals->quits > quits || waited_ns >= recorder->download_wait_ns) {
			recorder_skip_downloads(recorder);
		} else if (!has_explained && waited_ns >= SILENT_WAIT_NS &&
			   recorder_is_downloading(recorder)) {
			run->reporter->awaiting_downloads(recorder->download_wait_ns);
			has_explained = true;
		}
	}
}

static int command_status(const struct run *run)
{
	if (run->launch.ended)
		return run->launch.exit_status;
	return run->command && run->loop.signals.quit ? 128 + run->loop.signals.quit : 0;
}

static enum capture_ending ending(const struct run *run)
{
	if (run->scope.kind != SCOPE_COMMAND)
		return CAPTURE_ENDING_NO_COMMAND;
	if (run->loop.signals.quit)
		return CAPTURE_ENDING_INTERRUPTED;
	if (!run->launch.ended)
		return CAPTURE_ENDING_OUTLIVED;
	return run->launch.was_killed ? CAPTURE_ENDING_KILLED : CAPTURE_ENDING_EXITED;
}

static struct capture_end stop_engine(struct run *run)
{
	struct recorder *recorder = run->recording.recorder;
	struct capture_end end = {
		.duration_ns = recorder_now_ns(recorder),
		.exit_status = command_status(run),
		.ending = ending(run),
	};
	bool covers_whole_processes = run->scope.kind < SCOPE_THREADS;
	if (covers_whole_processes)
		coverage_add_tasks(&run->coverage, &recorder->tasks);
	recording_stop_engine(&run->recording, &end);
	if (covers_whole_processes)
		coverage_add_tasks(&run->coverage, &recorder->tasks);
	if (run->mode->ops->stopped)
		run->mode->ops->stopped(run->mode, &run->recording);
	return end;
}

static struct error *finish_capture(struct run *run, const struct capture_end *end)
{
	struct recorder *recorder = run->recording.recorder;
	bool has_ended = run->scope.kind == SCOPE_COMMAND ? !command_runs(run) :
							    scope_has_ended(&run->scope);
	run->command_note = coverage_end(&run->coverage, &run->scope, has_ended, &recorder->notes);
	wait_for_names(run);
	if (run->mode->ops->finish)
		run->mode->ops->finish(run->mode);
	if (run->hooks->finish)
		TRY(run->hooks->finish(run));
	TRY(advise_on_output(run, recorder_finish(recorder, end)));
	return advise_on_output(run, capture_output_ensure_saved(&run->recording.file));
}

static struct error *measure(struct run *run)
{
	struct error *err = run->hooks->started ? run->hooks->started(run) : NULL;
	err = err ?: advise_on_output(run, capture_output_commit(&run->recording.file));
	report_notes(run);
	err = err ?: follow_target(run);
	show_progress(run, NULL);
	struct capture_end end = stop_engine(run);
	TRY(err ?: finish_capture(run, &end));
	report_notes(run);
	if (command_runs(run))
		run->reporter->say(
			"no more is collected, but %s (pid %d) is still running%s",
			run->launch.program, run->launch.pid,
			engine_is_needed(run) ? ", and needs sonde to stay; Ctrl-C kills it" : "");
	// The command has had the signal, and may only be slow to end. Our exit would kill it.
	if (command_runs(run) && engine_is_needed(run) && run->loop.signals.target_got_quit)
		signals_clear_quit(&run->loop.signals);
	if (run->hooks->summarize)
		run->hooks->summarize(run);
	return NULL;
}

// An editor or a prompt survives Ctrl-C, and would lose the terminal if sonde exited.
static bool must_exit(struct run *run)
{
	struct signals *signals = &run->loop.signals;
	run->is_interactive |= signals->quit_was_typed && tty_is_raw(STDIN_FILENO);
	if (signals->quit_was_typed && run->is_interactive && command_runs(run))
		signals_clear_quit(signals);
	return signals->quit;
}

// The end of the recording is no reason to end the command, nor to return before it has ended.
static int wait_for_command(struct run *run)
{
	const struct signals *signals = &run->loop.signals;
	if (!engine_is_needed(run))
		engine_destroy(TAKE(run->recording.engine));
	run->loop.idle_ms = -1;
	while ((command_runs(run) || engine_is_needed(run)) && !must_exit(run))
		run_loop_wait(&run->loop);
	if (command_runs(run) && !signals->target_got_quit && !signals->quit_ends_only_measuring)
		kill(run->launch.pid, signals->quit);
	return command_status(run);
}

static struct run_outcome fail_to_start(struct run *run, struct error *err)
{
	if (err->code != ESRCH || run->scope.kind != SCOPE_COMMAND)
		return (struct run_outcome){ .has_failed = report_error(run, err) };
	error_destroy(err);
	engine_destroy(TAKE(run->recording.engine));
	launch_deinit(&run->launch);
	run->reporter->say("%s was killed before it could start", run->launch.program);
	return (struct run_outcome){ command_status(run) };
}

static struct run_outcome execute(struct run *run)
{
	struct error *err = start(run);
	if (err)
		return fail_to_start(run, err);
	// If the exec fails, the command's status says so.
	if (run->command && report_error(run, start_command(run))) {
		recording_stop_engine(&run->recording, &(struct capture_end){ 0 });
		return (struct run_outcome){ wait_for_command(run) };
	}
	bool has_failed = report_error(run, measure(run));
	if (has_failed && run->hooks->failed)
		run->hooks->failed(run);
	return (struct run_outcome){ wait_for_command(run), has_failed };
}

struct run_outcome run_execute(struct run *run, const struct run_hooks *hooks,
			       const struct run_reporter *reporter)
{
	static const struct run_loop_ops loop_ops = { tick, advise_on_output, suspend };
	run->hooks = hooks;
	run->reporter = reporter;
	run->launch.channel = -1;
	run->recording =
		(struct recording){ &run->scope, scope_words(&run->scope, run->command),
				    .file.fd = -1, .observe = hooks->observe, .observer = run };
	run->loop = RUN_LOOP_INIT(&loop_ops, run);
	run->loop.recording = &run->recording;
	run->loop.idle_ms = IDLE_MS;
	struct run_outcome outcome = execute(run);

	engine_destroy(TAKE(run->recording.engine));
	if (hooks->release)
		hooks->release(run);
	if (run->mode->ops->release)
		run->mode->ops->release(run->mode);
	recording_deinit(&run->recording);
	run_loop_deinit(&run->loop);
	launch_deinit(&run->launch);
	coverage_deinit(&run->coverage);
	id_list_free(&run->scope.ids);
	id_list_free(&run->scope.cpus);
	return outcome;
}
