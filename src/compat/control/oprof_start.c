// oprof_start: a control panel in the terminal. Whatever it does, it does by running opcontrol.
#include <fcntl.h>
#include <poll.h>
#include <signal.h>
#include <spawn.h>
#include <sys/wait.h>

#include "base/bundle.h"
#include "base/clock.h"
#include "base/file.h"
#include "cli/options/reading.h"
#include "compat/control/panel.h"
#include "compat/control/profiler.h"
#include "compat/tool.h"
#include "run/signals.h"
#include "view/top/terminal.h"

#define REDRAW_MS 250
#define PAGE_ROWS 10

static const char ask_name[] = "Save the session as";
static const char ask_reset[] = "Delete the current session's samples? Type y";

static pid_t spawn_opcontrol(const struct string_set *words, int output)
{
	posix_spawn_file_actions_t files;
	posix_spawnattr_t attributes;
	sigset_t none;
	sigemptyset(&none);
	posix_spawnattr_init(&attributes);
	posix_spawnattr_setsigmask(&attributes, &none);
	posix_spawnattr_setflags(&attributes, POSIX_SPAWN_SETSIGMASK);
	posix_spawn_file_actions_init(&files);
	posix_spawn_file_actions_adddup2(&files, output, STDOUT_FILENO);
	posix_spawn_file_actions_adddup2(&files, output, STDERR_FILENO);
	AUTO_FREE char **argv = xcalloc(words->strings.count + 1, sizeof(*argv));
	memcpy(argv, words->strings.items, words->strings.count * sizeof(*argv));
	pid_t pid;
	errno = posix_spawn(&pid, bundle_launcher() ?: "/proc/self/exe", &files, &attributes, argv,
			    bundle_caller_environment());
	posix_spawn_file_actions_destroy(&files);
	posix_spawnattr_destroy(&attributes);
	return errno ? -1 : pid;
}

// Runs opcontrol, and returns whether it succeeded. The panel's message becomes opcontrol's last
// line, or `done` if that line says nothing new.
static bool opcontrol(struct panel *panel, const char *action, bool with_rows, const char *done)
{
	AUTO(string_set_free) struct string_set words = { 0 };
	string_set_add(&words, "opcontrol");
	string_set_add(&words, action);
	if (with_rows)
		panel_put_options(panel, &words);
	int ends[2] = { -1, -1 }, status = -1;
	pid_t pid = pipe2(ends, O_CLOEXEC) < 0 ? -1 : spawn_opcontrol(&words, ends[1]);
	AUTO_BUFFER struct buffer said = { 0 };
	if (pid < 0)
		buffer_printf(&said, "cannot run opcontrol: %m");
	fd_cleanup(&ends[1]);
	file_read_fd(ends[0], &said);
	fd_cleanup(&ends[0]);
	if (pid > 0)
		waitpid(pid, &status, 0);

	said.size -= ends_with(buffer_text(&said), "\n");
	const char *newline = strrchr(buffer_text(&said), '\n');
	const char *last = newline ? newline + 1 : said.data;
	bool is_routine = !*last || starts_with(last, "Signalling");
	panel->message.size = 0;
	buffer_puts(&panel->message, !status && is_routine ? done : last);
	panel->is_changed &= status || !with_rows;
	return !status;
}

// The daemon reads its settings only as it starts. The session keeps its samples.
static void start(struct panel *panel)
{
	bool is_changed = panel->is_changed;
	if (is_changed && !opcontrol(panel, "--setup", true, ""))
		return;
	if ((is_changed || op_settings_are_waiting()) && panel->status.count &&
	    !opcontrol(panel, "--shutdown", false, ""))
		return;
	opcontrol(panel, "--start", false, "");
}

static void take_answer(struct panel *panel)
{
	const char *prompt = TAKE(panel->prompt), *answer = buffer_text(&panel->typed);
	AUTO_FREE char *save = xasprintf("--save=%s", answer);
	if (prompt == ask_reset && string_equal(answer, "y"))
		opcontrol(panel, "--reset", false, "The current session is empty.");
	else if (prompt == ask_name && *answer)
		opcontrol(panel, save, false, "Saved.");
	else if (prompt != ask_reset && *answer)
		panel_set_value(panel, answer);
}

static void type(struct panel *panel, int key)
{
	if (key == TERMINAL_ENTER)
		take_answer(panel);
	else if (key == TERMINAL_ESCAPE)
		panel->prompt = NULL;
	else if (key == TERMINAL_BACKSPACE)
		text_drop_last(&panel->typed);
	else if (key >= ' ' && key <= UINT8_MAX)
		buffer_putc(&panel->typed, (char)key);
}

static void move(struct panel *panel, int key)
{
	size_t last = panel->rows.count - 1;
	size_t step = key == TERMINAL_PAGE_UP || key == TERMINAL_PAGE_DOWN ? PAGE_ROWS :
		      key == TERMINAL_HOME || key == TERMINAL_END	   ? last :
									     1;
	if (key == TERMINAL_UP || key == TERMINAL_PAGE_UP || key == TERMINAL_HOME)
		panel->cursor -= MIN(step, panel->cursor);
	else if (key == TERMINAL_DOWN || key == TERMINAL_PAGE_DOWN || key == TERMINAL_END)
		panel->cursor = MIN(panel->cursor + step, last);
}

static const char *prompt_for(const struct panel_row *row)
{
	if (row->option)
		return row->label;
	bool is_timer = op_event_find(row->label)->kind == OP_EVENT_TIMER;
	return is_timer ? "Samples a second" : "COUNT[:MASK[:KERNEL[:USER]]]";
}

// Returns false to leave.
static bool press(struct panel *panel, int key)
{
	const struct panel_row *row = &panel->rows.items[panel->cursor];
	panel->message.size = panel->typed.size = 0;
	if (key == 'q')
		return panel->is_changed && !opcontrol(panel, "--setup", true, "");
	if (key == 's')
		start(panel);
	else if (key == 'f')
		opcontrol(panel, "--dump", false, "Flushed: all samples so far can be read.");
	else if (key == 't' || key == 'h')
		opcontrol(panel, key == 't' ? "--stop" : "--shutdown", false, "Stopped.");
	else if (key == 'r' || key == 'w')
		panel->prompt = key == 'r' ? ask_reset : ask_name;
	else if (key == TERMINAL_ENTER && row->has_value)
		panel->prompt = prompt_for(row);
	else if (key == ' ' || key == TERMINAL_ENTER)
		panel_toggle(panel);
	else
		move(panel, key);
	return true;
}

// `base` holds an earlier time and count of samples, so that the rate covers at least a second.
static void refresh(struct panel *panel, uint64_t base[2])
{
	AUTO_FREE char *dir = op_stored_session_dir();
	AUTO(error_cleanup)
	struct error *err = profiler_ask(dir ?: OP_SYSTEM_DIR, "status", &panel->status);
	if (err && !panel->message.size)
		buffer_puts(&panel->message, err->cause);
	uint64_t time_ns = settings_number(&panel->status, DAEMON_RECORDED_NS);
	uint64_t samples = settings_number(&panel->status, DAEMON_SAMPLES);
	if (time_ns - base[0] < NS_PER_S)
		return;
	bool is_same_run = time_ns > base[0] && samples >= base[1];
	panel->samples_per_s =
		is_same_run ? (double)(samples - base[1]) * NS_PER_S / (double)(time_ns - base[0]) :
			      0;
	base[0] = time_ns;
	base[1] = samples;
}

static void draw(struct panel *panel, struct terminal *terminal)
{
	AUTO_BUFFER struct buffer text = { 0 };
	size_t height;
	struct screen screen = terminal_screen(terminal, &height);
	panel_draw(panel, &text, &screen, height);
	terminal_show(terminal, buffer_text(&text));
}

static void interact(struct panel *panel, struct terminal *terminal, struct signals *signals)
{
	uint64_t base[2] = { 0 };
	for (bool stays = true; stays && !signals->quit;) {
		bool has_screen = terminal_enter(terminal);
		refresh(panel, base);
		if (has_screen)
			draw(panel, terminal);
		struct pollfd fds[] = { { signals->fd, POLLIN },
					{ terminal_input(terminal), POLLIN } };
		poll(fds, 1 + has_screen, REDRAW_MS);
		stays = !(fds[1].revents & (POLLHUP | POLLERR));
		signals_read(signals);
		for (int key;
		     stays && has_screen && (key = terminal_key(terminal)) != TERMINAL_NO_KEY;) {
			if (panel->prompt)
				type(panel, key);
			else
				stays = press(panel, key);
		}
		if (signals->suspend) {
			terminal_leave(terminal);
			signals_suspend(signals);
		}
	}
}

static struct error *show_panel(int *ret_signal)
{
	if (!isatty(STDOUT_FILENO))
		return error_create(ENOTTY, "give ssh -t, or use opcontrol instead",
				    "the panel needs a terminal, and standard output is not one");
	AUTO(settings_free) struct settings_file settings = { 0 };
	TRY(op_settings_load(OP_WAITING, &settings));
	AUTO(signals_deinit) struct signals signals = { .fd = -1 };
	TRY(signals_init(&signals, SIGNALS_OF_COMMAND));
	struct terminal *terminal;
	TRY(terminal_create(STDOUT_FILENO, reading_screen(STDOUT_FILENO, NULL), &terminal));
	AUTO(panel_deinit) struct panel panel;
	panel_init(&panel, &settings);
	interact(&panel, terminal, &signals);
	terminal_destroy(terminal);
	if (profiler_is(&panel.status, DAEMON_RECORDING))
		tool_say("The profiler is still running; `opcontrol --shutdown` ends it.");
	*ret_signal = signals.quit;
	return NULL;
}

int command_oprof_start(int argc, char **argv)
{
	static const struct option_set option_set = {
		.doc = "Choose events, rate and call-graph depth, and start, flush, stop, reset and "
		       "save the profile, from a panel in the terminal.\v"
		       "It shares opcontrol's settings. Quitting leaves the profiler running.\n\n"
		       "Example:\n  sudo oprof_start",
	};
	tool_parse(&option_set, argc, argv, NULL);
	int signal_number = 0;
	return cli_finish(show_panel(&signal_number)) ?: signal_number ? 128 + signal_number : 0;
}
