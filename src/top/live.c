#include "top/live.h"

#include <signal.h>
#include <stdio.h>

#include "image/demangle.h"
#include "target/procfs/family.h"

#define EXPLAIN_DELAY_NS (500 * NS_PER_MS)

static struct error *start(struct run *run)
{
	struct top_live *top = (struct top_live *)run;
	TRY(top_screen_create(top->terminal, top->browser, &top->screen));
	live_init(&top->live);
	top->first_event = 1;
	// The capture goes to a nameless file, so that all of it is there if the user saves it.
	run->recording.file.name = "the recording";
	AUTO(error_cleanup)
	struct error *err = temp_scratch(top_output_folder(), &run->recording.file.fd, NULL);
	err = err ?: run_start_engine(run);
	if (!err || !err->remedy || !top->has_default_target)
		return TAKE(err);
	AUTO_FREE char *text = error_text(err);
	return error_create(err->code,
			    "or name a target: `sonde top -- COMMAND`, `sonde top -p PID` or "
			    "`sonde top FILE`",
			    "%s", text);
}

static void observe(void *run, UNUSED const struct capture *capture,
		    const struct capture_record *record)
{
	if (record->kind == CAPTURE_SAMPLE)
		live_add(&((struct top_live *)run)->live, &record->sample);
}

// Like Ctrl-C, quitting reaches all of the command's processes.
static void end_command(struct top_live *top)
{
	struct run *run = &top->run;
	if (!run->command || launch_poll(&run->launch))
		return;
	AUTO(id_list_free) struct id_list family = family_of(run->launch.pid, true);
	vector_for_each(pid, &family)
		kill(*pid, SIGTERM);
	// A stopped process acts on SIGTERM only once it is continued.
	vector_for_each(pid, &family)
		kill(*pid, SIGCONT);
	top->ended_command = run->loop.signals.target_got_quit = true;
	top->explain_ns = now_ns() + EXPLAIN_DELAY_NS;
}

// The screen is gone and sonde's messages are still diverted, so the wait would look like a hang.
static void explain_wait(struct top_live *top)
{
	struct launch *launch = &top->run.launch;
	if (!top->explain_ns || now_ns() < top->explain_ns || launch_poll(launch))
		return;
	top->explain_ns = 0;
	dprintf(top_output_original(&top->output, STDERR_FILENO),
		"sonde: waiting for the command (pid %d) to end after SIGTERM\n", launch->pid);
}

static struct error *tick(struct run *run)
{
	struct top_live *top = (struct top_live *)run;
	TRY(top_screen_serve(top->screen));
	if (top_screen_is_done(top->screen) && !run->loop.signals.quit) {
		run->loop.signals.quit = SIGTERM;
		end_command(top);
	}
	explain_wait(top);
	// Nobody will see the names.
	if (run->loop.signals.quit)
		image_cancel_downloads();
	return NULL;
}

static void suspending(struct run *run)
{
	if (((struct top_live *)run)->screen)
		top_screen_suspend(((struct top_live *)run)->screen);
}

static void resumed(struct run *run)
{
	if (((struct top_live *)run)->screen)
		top_screen_resume(((struct top_live *)run)->screen);
}

static void close_screen(struct run *run)
{
	struct top_live *top = (struct top_live *)run;
	top_screen_destroy(top->screen);
	top->screen = NULL; // only now, since the screen's thread uses this pointer
}

// After an error, the screen must not stay up while we wait for the command.
static void failed(struct run *run)
{
	struct top_live *top = (struct top_live *)run;
	close_screen(run);
	top_output_restore(&top->output, run->reporter->say);
}

// The screen stays up after the target has ended, until the user quits.
static void keep_showing(struct run *run)
{
	struct top_live *top = (struct top_live *)run;
	top->has_ended = !run->loop.signals.quit;
	AUTO(error_cleanup) struct error *err = top_screen_await(top->screen, &run->loop.signals);
	if (err)
		run->reporter->warn(err);
	close_screen(run);
}

struct error *top_live_run(struct top_live *top, const struct run_reporter *reporter,
			   struct run_outcome *ret)
{
	static const struct run_hooks hooks = {
		.start = start,
		.observe = observe,
		.tick = tick,
		.suspending = suspending,
		.resumed = resumed,
		.summarize = keep_showing,
		.failed = failed,
		.release = close_screen,
	};
	TRY(top_output_divert(&top->output));
	struct profile_request request = { .frames = top->frames, .demangle = demangle };
	struct artifact_search search = { 0 };
	top->source = (struct top_source){ &top_live_source_ops, &request, &search,
					   top->source.save_path };
	top->browser = browser_create(&top->source, NULL);
	top->run.mode = &top->sampling.mode;
	top->run.quiet = true;
	top->run.output_remedy = "set TMPDIR to a folder with room";
	*ret = run_execute(&top->run, &hooks, reporter);
	if (top->ended_command && ret->command_status == 128 + SIGTERM)
		*ret = (struct run_outcome){ 0 };
	top_output_restore(&top->output, reporter->say);
	browser_destroy(top->browser);
	live_deinit(&top->live);
	id_list_free(&top->survivors.ids);
	return NULL;
}
