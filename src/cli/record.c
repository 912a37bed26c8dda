// sonde record: samples a command's stacks into a capture.
#include <inttypes.h>
#include <poll.h>
#include <signal.h>

#include "base/clock.h"
#include "capture/output.h"
#include "cli/options.h"
#include "cli/reading.h"
#include "cli/signals.h"
#include "cli/status.h"
#include "engine/perf/sampler.h"

#define DEFAULT_FREQUENCY_HZ 999
#define STATUS_DELAY_NS (500 * NS_PER_MS)
#define STATUS_PERIOD_NS (250 * NS_PER_MS)
// A signal that was sent to our whole process group has ended most targets by this time.
#define FORWARD_DELAY_NS (100 * NS_PER_MS)
#define QUIT_PATIENCE_NS (2 * NS_PER_S)
#define NAMES_PATIENCE_NS (2 * NS_PER_S)

struct settings {
	const char *output;
	uint32_t frequency_hz;
	bool quiet;
	char **command;
};

struct run {
	const struct settings *settings;
	struct launch launch;
	struct signals signals;
	struct status status;
	struct capture_output output;
	struct capture_writer *writer;
	struct recorder *recorder;
	struct sampler *sampler;
	size_t notes_said;
	bool is_interactive;
};

static const struct argp_option options[] = {
	{ "output", 'o', "FILE", 0,
	  "Write to FILE, or - for standard output (" DEFAULT_CAPTURE ")" },
	{ "freq", 'F', "HZ", 0, "Samples for each second of CPU time (999)" },
	{ "quiet", 'q', NULL, 0, "Print errors only" },
	{ NULL, 'g', NULL, OPTION_HIDDEN }, // perf's habit: we always take stacks
	{ 0 },
};

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct settings *settings = state->input;
	switch (key) {
	case 'o':
		settings->output = arg;
		return 0;
	case 'F':
		settings->frequency_hz = options_number("-F", arg, 1, 100000);
		return 0;
	case 'q':
		settings->quiet = true;
		return 0;
	case 'g':
		return 0;
	case ARGP_KEY_ARG:
		settings->command = &state->argv[state->next - 1];
		state->next = state->argc;
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

static const struct argp argp = {
	.options = options,
	.parser = parse_option,
	.args_doc = "[--] COMMAND [ARG...]",
	.doc = "Run COMMAND and sample the call stacks of its threads and children.\v"
	       "An existing FILE becomes FILE.old. The exit status is COMMAND's.\n\n"
	       "Example:\n"
	       "  sonde record -- xz -k big.tar\n"
	       "  sonde report",
};

static void say_notes(struct run *run)
{
	for (const char *text; (text = notes_get(&run->recorder->notes, run->notes_said));) {
		run->notes_said++;
		if (!run->settings->quiet)
			cli_say("%s", text);
	}
}

static struct error *start(struct run *run)
{
	const struct settings *settings = run->settings;
	TRY(launch_init(&run->launch, settings->command, string_equal(settings->output, "-")));
	TRY(signals_init(&run->signals));
	cli_raise_file_limit();
	TRY(capture_output_init(&run->output, settings->output));
	run->writer = capture_writer_create(run->output.fd, run->output.name);
	run->recorder = recorder_create(run->writer, "perf", settings->command);
	TRY(sampler_create(run->recorder, run->launch.pid, settings->frequency_hz, &run->sampler));
	TRY(capture_writer_flush(run->writer));
	return launch_release(&run->launch);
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

// Until the command ends, or has had its chance to after we were told to quit.
static struct error *follow(struct run *run)
{
	struct signals *signals = &run->signals;
	uint64_t status_due_ns = STATUS_DELAY_NS, quit_ns = 0;
	for (;;) {
		if (sampler_pump(run->sampler, signals->fd)) {
			signals_read(signals);
			if (launch_poll(&run->launch))
				return NULL;
		}
		TRY(recorder_tick(run->recorder));
		if (signals->suspend) {
			status_hide(&run->status);
			signals_suspend(signals);
		}

		uint64_t elapsed_ns = now_ns() - run->recorder->start_ns;
		if (elapsed_ns >= status_due_ns && !run->settings->quiet) {
			show_progress(run, elapsed_ns);
			status_due_ns = elapsed_ns + STATUS_PERIOD_NS;
		}
		if (!signals->quit)
			continue;
		quit_ns = quit_ns ?: elapsed_ns;
		if (!signals->quit_was_shared && elapsed_ns - quit_ns >= FORWARD_DELAY_NS) {
			kill(run->launch.pid, signals->quit);
			signals->quit_was_shared = true;
		}
		if (elapsed_ns - quit_ns >= QUIT_PATIENCE_NS)
			return NULL;
	}
}

// Only a debuginfod server can make this take long.
static void wait_for_names(struct run *run)
{
	unsigned quits = run->signals.quits;
	if (recorder_wait_for_names(run->recorder, NAMES_PATIENCE_NS))
		return;
	if (!run->settings->quiet)
		cli_say("waiting for debug information; Ctrl-C goes on without downloading it");
	while (!recorder_wait_for_names(run->recorder, 50 * NS_PER_MS)) {
		signals_read(&run->signals);
		if (run->signals.quits > quits)
			image_cancel_downloads();
	}
}

static int exit_status(const struct run *run)
{
	return run->launch.ended ? run->launch.exit_status : 128 + run->signals.quit;
}

static struct error *record(struct run *run)
{
	TRY(capture_output_commit(&run->output));
	say_notes(run);
	struct error *err = follow(run);
	status_hide(&run->status);
	if (err)
		return err;

	struct capture_end end = {
		.duration_ns = now_ns() - run->recorder->start_ns,
		.exit_status = exit_status(run),
	};
	sampler_stop(run->sampler, &run->launch, &end);
	wait_for_names(run);
	TRY(recorder_finish(run->recorder, &end));
	say_notes(run);
	if (!run->launch.ended)
		cli_say("recording has stopped, but %s (pid %d) is still running",
			run->launch.program, run->launch.pid);
	if (run->output.path && !run->settings->quiet)
		print_record_summary(run->output.path);
	return NULL;
}

// An editor or a prompt takes Ctrl-C in its stride, and would lose the terminal if we left.
static bool must_leave(struct run *run)
{
	struct signals *signals = &run->signals;
	run->is_interactive |= signals->quit_was_typed && terminal_is_taken(STDIN_FILENO);
	if (signals->quit_was_typed && run->is_interactive)
		signals_forget_quit(signals);
	return signals->quit;
}

// The end of the recording is no reason to end the command, nor to return before it has.
static int see_command_out(struct run *run)
{
	sampler_destroy(TAKE(run->sampler));
	struct pollfd poll_fd = { .fd = run->signals.fd, .events = POLLIN };
	while (!launch_poll(&run->launch) && !must_leave(run)) {
		poll(&poll_fd, 1, -1);
		signals_read(&run->signals);
		if (run->signals.suspend)
			signals_suspend(&run->signals);
	}
	if (!run->launch.ended && !run->signals.quit_was_shared)
		kill(run->launch.pid, run->signals.quit);
	return exit_status(run);
}

static void run_deinit(struct run *run)
{
	sampler_destroy(run->sampler);
	recorder_destroy(run->recorder);
	capture_writer_destroy(run->writer);
	capture_output_deinit(&run->output);
	signals_deinit(&run->signals);
	launch_deinit(&run->launch);
}

int command_record(int argc, char **argv)
{
	struct settings settings = { .output = DEFAULT_CAPTURE,
				     .frequency_hz = DEFAULT_FREQUENCY_HZ };
	options_parse(&argp, argc, argv, &settings);
	if (!settings.command)
		options_fail("record needs a command to run, as in `sonde record -- ls -R`");

	AUTO(run_deinit)
	struct run run = { .settings = &settings, .signals.fd = -1, .output.fd = -1 };
	if (cli_finish(start(&run)))
		return run.launch.ended ? run.launch.exit_status : EXIT_FAILURE;
	if (cli_finish(record(&run)))
		return see_command_out(&run) ?: EXIT_FAILURE;
	return see_command_out(&run);
}
