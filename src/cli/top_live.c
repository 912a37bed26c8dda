#include "cli/top_live.h"

#include <signal.h>

#include "base/clock.h"
#include "cli/cli.h"
#include "cli/top_session.h"
#include "image/demangle.h"
#include "target/family.h"

#define EXPLAIN_DELAY_NS (500 * NS_PER_MS)

static struct error *start(struct run *run)
{
	struct session *session = (struct session *)run;
	TRY(top_screen_create(session->terminal, session->browser, &session->screen));
	AUTO(error_cleanup) struct error *err = session_begin(session);
	if (!err || !err->remedy || !session->target->is_implied)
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
		live_add(&((struct session *)run)->live, &record->sample);
}

// Like Ctrl-C, quitting reaches all of the command's processes.
static void end_command(struct session *session)
{
	struct run *run = &session->run;
	if (!run->command || launch_poll(&run->launch))
		return;
	AUTO(id_list_free) struct id_list family = family_of(run->launch.pid, true);
	vector_for_each(pid, &family)
		kill(*pid, SIGTERM);
	// A stopped process acts on no signal until it goes on.
	vector_for_each(pid, &family)
		kill(*pid, SIGCONT);
	session->ended_command = run->signals.quit_was_shared = true;
	session->explain_ns = now_ns() + EXPLAIN_DELAY_NS;
}

// The screen is gone and our messages are kept for later, so this would look like a hang.
static void explain_wait(struct session *session)
{
	struct launch *launch = &session->run.launch;
	if (!session->explain_ns || now_ns() < session->explain_ns || launch_poll(launch))
		return;
	session->explain_ns = 0;
	dprintf(top_output_original(&session->output, STDERR_FILENO),
		"sonde: waiting for the command (pid %d) to end after SIGTERM\n", launch->pid);
}

static struct error *tick(struct run *run)
{
	struct session *session = (struct session *)run;
	TRY(top_screen_serve(session->screen));
	if (top_screen_is_done(session->screen) && !run->signals.quit) {
		run->signals.quit = SIGTERM;
		end_command(session);
	}
	explain_wait(session);
	// Nobody will see the names.
	if (run->signals.quit)
		image_cancel_downloads();
	return NULL;
}

static void suspending(struct run *run)
{
	if (((struct session *)run)->screen)
		top_screen_suspend(((struct session *)run)->screen);
}

static void resumed(struct run *run)
{
	if (((struct session *)run)->screen)
		top_screen_resume(((struct session *)run)->screen);
}

static void close_screen(struct run *run)
{
	struct session *session = (struct session *)run;
	top_screen_destroy(session->screen);
	session->screen = NULL; // only now, since its thread uses this
}

// After an error, the screen must not stay up while we wait for the command.
static void failed(struct run *run)
{
	struct session *session = (struct session *)run;
	close_screen(run);
	top_output_restore(&session->output);
}

static void linger(struct run *run)
{
	struct session *session = (struct session *)run;
	session->has_ended = !run->signals.quit;
	cli_finish(top_screen_await(session->screen, &run->signals));
	close_screen(run);
}

int top_live(struct top_target *target, struct terminal *terminal)
{
	static const struct run_ops ops = {
		.start = start,
		.observe = observe,
		.tick = tick,
		.suspending = suspending,
		.resumed = resumed,
		.failed = failed,
		.summarize = linger,
		.release = close_screen,
	};
	struct profile_request request = { .demangle = demangle };
	struct search search = { 0 };
	struct session session = {
		.run = { target->command, target->scope, .quiet = true,
			 .output_remedy = "set TMPDIR to a folder with room" },
		.source = { &session_source_ops, &request, &search, target->save_path },
		.target = target,
		.terminal = terminal,
	};
	target->scope = (struct scope){ 0 }; // the run frees it
	session.browser = browser_create(&session.source, NULL);
	int status = cli_finish(top_output_divert(&session.output)) ?: run_main(&session.run, &ops);
	top_output_restore(&session.output);
	browser_destroy(session.browser);
	live_deinit(&session.live);
	id_list_free(&session.survivors.ids);
	return session.ended_command && status == 128 + SIGTERM ? EXIT_SUCCESS : status;
}
