#include "view/top/terminal.h"

#define NCURSES_NOMACROS 1
#include <curses.h>
#include <dlfcn.h>
#include <fcntl.h>
#include <langinfo.h>
#include <locale.h>
#include <signal.h>
#include <sys/ioctl.h>
#include <term.h>
#include <wchar.h>

#include "view/top/terminal_restore.h"

#define LIBRARY "libncursesw.so.6"
// How long the rest of a key's escape sequence may take to arrive.
#define ESCAPE_DELAY_MS 50

// clang-format off
#define FUNCTIONS(X) \
	X(cbreak) X(clearok) X(curs_set) X(def_prog_mode) X(del_curterm) X(delscreen) X(endwin) \
	X(has_colors) X(init_pair) X(is_term_resized) X(keypad) X(newterm) X(nodelay) X(noecho) \
	X(reset_prog_mode) X(resize_term) X(set_curterm) X(set_escdelay) X(setupterm) \
	X(start_color) X(tigetstr) X(typeahead) X(use_default_colors) X(waddnstr) X(wattrset) \
	X(werase) X(wgetch) X(wmove) X(wrefresh)
// clang-format on

static struct {
#define MEMBER(name) typeof(name) *(name);
	FUNCTIONS(MEMBER)
	WINDOW **window;
} curses;

enum {
	PAIR_HOT = 1,
	PAIR_WARM
};

struct terminal {
	FILE *in, *out;
	struct screen wanted;
	struct termios modes; // as we found them
	struct buffer reset_sequence; // the escape sequences that leave full-screen mode
	SCREEN *screen; // NULL until it is first entered
	WINDOW *window;
	bool is_entered;
};

static struct error *load(void)
{
	void *handle = dlopen(LIBRARY, RTLD_LAZY);
	bool is_whole = handle && (curses.window = dlsym(handle, "stdscr"));
#define LOAD(name) is_whole = is_whole && (curses.name = dlsym(handle, #name));
	FUNCTIONS(LOAD)
	if (!is_whole)
		return error_create(ENOENT, "install ncurses (libncursesw6 on Debian)",
				    "cannot load " LIBRARY);
	return NULL;
}

// Appends a terminfo string without its padding delays, which only ncurses would understand.
static void put_capability(struct buffer *out, const char *name)
{
	const char *text = curses.tigetstr(name) ?: "";
	const char *delay = strstr(text, "$<");
	buffer_put(out, text, delay ? (size_t)(delay - text) : strlen(text));
}

static struct error *read_terminfo(int fd, struct buffer *reset_sequence)
{
	static const char remedy[] = "set TERM to a type such as xterm, or use `sonde report`";
	static const char *const resets[] = { "sgr0", "rmkx", "cnorm", "rmcup" };
	const char *name = getenv("TERM");
	int status;
	if (!name || !*name)
		return error_create(ENOTTY, remedy, "TERM is not set");
	if (curses.setupterm(name, fd, &status) != OK)
		return error_create(ENOTTY, remedy, "the terminal type %s is unknown here", name);
	bool can_move = curses.tigetstr("cup");
	array_for_each(capability, resets)
		put_capability(reset_sequence, *capability);
	curses.del_curterm(curses.set_curterm(NULL));
	if (!can_move)
		return error_create(ENOTTY, remedy, "a terminal of type %s cannot show a screen",
				    name);
	return NULL;
}

// ssh passes on the name of a locale, which this machine may well lack.
static bool use_utf8(void)
{
	return (setlocale(LC_CTYPE, "") && string_equal(nl_langinfo(CODESET), "UTF-8")) ||
	       setlocale(LC_CTYPE, "C.UTF-8");
}

static FILE *open_copy(int fd, const char *mode)
{
	int copy = fcntl(fd, F_DUPFD_CLOEXEC, STDERR_FILENO + 1);
	return copy < 0 ? NULL : fdopen(copy, mode);
}

DEFINE_CLEANUP(terminal)

struct error *terminal_create(int fd, struct screen wanted, struct terminal **ret)
{
	AUTO(terminal_cleanup) struct terminal *terminal = xcalloc(1, sizeof(*terminal));
	TRY(load());
	TRY(read_terminfo(fd, &terminal->reset_sequence));
	terminal->out = open_copy(fd, "w");
	terminal->in = isatty(STDIN_FILENO)    ? open_copy(STDIN_FILENO, "r") :
		       fopen("/dev/tty", "re") ?:
						 open_copy(fd, "r");
	if (!terminal->in || !terminal->out)
		return error_create(errno, "raise the limit on open files with `ulimit -n`",
				    "cannot open the terminal: %m");
	terminal->wanted = wanted;
	terminal->wanted.unicode = wanted.unicode && use_utf8();
	terminal_restore_install();
	*ret = TAKE(terminal);
	return NULL;
}

void terminal_destroy(struct terminal *terminal)
{
	if (!terminal)
		return;
	terminal_leave(terminal);
	if (terminal->screen)
		curses.delscreen(terminal->screen);
	if (terminal->in)
		fclose(terminal->in);
	if (terminal->out)
		fclose(terminal->out);
	buffer_free(&terminal->reset_sequence);
	free(terminal);
}

// ncurses puts in handlers of its own, but our caller takes these signals as events.
static SCREEN *create_screen(struct terminal *terminal)
{
	static const int numbers[] = { SIGINT, SIGTERM, SIGTSTP, SIGWINCH };
	struct sigaction actions[ARRAY_LEN(numbers)];
	for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
		sigaction(numbers[i], NULL, &actions[i]);
	SCREEN *screen = must_allocate(curses.newterm(NULL, terminal->out, terminal->in));
	for (size_t i = 0; i < ARRAY_LEN(numbers); i++)
		sigaction(numbers[i], &actions[i], NULL);
	return screen;
}

static void set_up(struct terminal *terminal)
{
	terminal->screen = create_screen(terminal);
	terminal->window = *curses.window;
	curses.cbreak();
	curses.noecho();
	curses.nodelay(terminal->window, true);
	curses.set_escdelay(ESCAPE_DELAY_MS);
	curses.typeahead(-1);
	curses.def_prog_mode();
	// Until endwin() has been called once, ncurses writes a screen in pieces, one for each
	// move.
	curses.endwin();
	terminal->wanted.colour = terminal->wanted.colour && curses.has_colors() &&
				  curses.start_color() == OK && curses.use_default_colors() == OK;
	if (terminal->wanted.colour) {
		curses.init_pair(PAIR_HOT, COLOR_RED, -1);
		curses.init_pair(PAIR_WARM, COLOR_YELLOW, -1);
	}
}

bool terminal_enter(struct terminal *terminal)
{
	int fd = fileno(terminal->out);
	pid_t foreground = tcgetpgrp(fd);
	if (terminal->is_entered || (foreground > 0 && foreground != getpgrp()))
		return terminal->is_entered;
	tcgetattr(fd, &terminal->modes);
	terminal_restore_arm(fd, &terminal->modes, buffer_text(&terminal->reset_sequence));
	if (terminal->screen)
		curses.reset_prog_mode();
	else
		set_up(terminal);
	curses.wrefresh(terminal->window);
	curses.keypad(terminal->window, true);
	curses.curs_set(0);
	return terminal->is_entered = true;
}

void terminal_leave(struct terminal *terminal)
{
	if (!terminal->is_entered)
		return;
	// After Ctrl-Z, a script that runs us stops at once, and its shell takes the terminal.
	sigset_t set, before;
	sigemptyset(&set);
	sigaddset(&set, SIGTTOU);
	pthread_sigmask(SIG_BLOCK, &set, &before);
	curses.endwin();
	tcsetattr(fileno(terminal->out), TCSANOW, &terminal->modes);
	pthread_sigmask(SIG_SETMASK, &before, NULL);
	terminal_restore_disarm();
	terminal->is_entered = false;
}

struct screen terminal_screen(const struct terminal *terminal, size_t *ret_height)
{
	struct winsize size = { 0 };
	ioctl(fileno(terminal->out), TIOCGWINSZ, &size);
	*ret_height = size.ws_row ?: 24;
	// Without colour, the other styles remain.
	return (struct screen){ size.ws_col ?: 80, true, terminal->wanted.unicode };
}

int terminal_input(const struct terminal *terminal)
{
	return fileno(terminal->in);
}

static attr_t with_style(const struct terminal *terminal, attr_t before, const char *style)
{
	bool colour = terminal->wanted.colour;
	if (before & A_REVERSE)
		return before;
	if (starts_with(style, STYLE_BAR "m"))
		return A_REVERSE;
	if (starts_with(style, STYLE_BOLD "m"))
		return before | A_BOLD;
	if (starts_with(style, STYLE_FAINT "m"))
		return before | A_DIM;
	if (starts_with(style, STYLE_HOT "m"))
		return before | (colour ? (attr_t)PAIR_HOT << NCURSES_ATTR_SHIFT : A_BOLD);
	if (starts_with(style, STYLE_WARM "m"))
		return before | (colour ? (attr_t)PAIR_WARM << NCURSES_ATTR_SHIFT : 0);
	return A_NORMAL;
}

// Returns the columns that it took, or would have. What the terminal cannot show becomes "?".
static size_t put_character(struct terminal *terminal, const char *text, size_t size, size_t room)
{
	wchar_t code = 0;
	if (size == 1 || terminal->wanted.unicode)
		mbrtowc(&code, text, size, &(mbstate_t){ 0 });
	int width = code ? wcwidth(code) : -1;
	if (width < 0)
		curses.waddnstr(terminal->window, "?", 1);
	else if ((size_t)width <= room)
		curses.waddnstr(terminal->window, text, (int)size);
	return abs(width);
}

static void put_line(struct terminal *terminal, const char *text, const char *end, size_t width)
{
	attr_t style = A_NORMAL;
	size_t used = 0;
	curses.wattrset(terminal->window, A_NORMAL);
	for (size_t size; text < end && used < width; text += size) {
		if (starts_with(text, "\033[")) {
			style = with_style(terminal, style, text + 2);
			curses.wattrset(terminal->window, (int)style);
			size = strcspn(text, "m") + 1;
			continue;
		}
		for (size = 1; (text[size] & 0xc0) == 0x80;)
			size++;
		used += put_character(terminal, text, size, width - used);
	}
	for (; (style & A_REVERSE) && used < width; used++)
		curses.waddnstr(terminal->window, " ", 1);
}

void terminal_show(struct terminal *terminal, const char *text)
{
	size_t height, width = terminal_screen(terminal, &height).width;
	if (curses.is_term_resized((int)height, (int)width)) {
		curses.resize_term((int)height, (int)width);
		terminal_invalidate(terminal);
	}
	curses.werase(terminal->window);
	for (size_t row = 0; row < height && *text; row++) {
		const char *end = strchrnul(text, '\n');
		curses.wmove(terminal->window, (int)row, 0);
		put_line(terminal, text, end, width);
		text = end + (*end == '\n');
	}
	curses.wrefresh(terminal->window);
}

void terminal_invalidate(struct terminal *terminal)
{
	curses.clearok(terminal->window, true);
}

int terminal_key(struct terminal *terminal)
{
	static const struct {
		int code, key;
	} keys[] = {
		{ KEY_UP, TERMINAL_UP },
		{ KEY_DOWN, TERMINAL_DOWN },
		{ KEY_LEFT, TERMINAL_LEFT },
		{ KEY_RIGHT, TERMINAL_RIGHT },
		{ KEY_PPAGE, TERMINAL_PAGE_UP },
		{ KEY_NPAGE, TERMINAL_PAGE_DOWN },
		{ KEY_HOME, TERMINAL_HOME },
		{ KEY_END, TERMINAL_END },
		{ KEY_BACKSPACE, TERMINAL_BACKSPACE },
		{ '\b', TERMINAL_BACKSPACE },
		{ 0x7f, TERMINAL_BACKSPACE },
		{ KEY_ENTER, TERMINAL_ENTER },
		{ '\r', TERMINAL_ENTER },
	};
	for (int code; (code = curses.wgetch(terminal->window)) != ERR;) {
		array_for_each(known, keys) {
			if (known->code == code)
				return known->key;
		}
		if (code <= UINT8_MAX)
			return code;
	}
	return TERMINAL_NO_KEY;
}
