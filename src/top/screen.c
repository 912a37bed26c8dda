#include "top/screen.h"

#include <poll.h>
#include <pthread.h>
#include <signal.h>
#include <sys/eventfd.h>
#include <sys/signalfd.h>

#include "base/clock.h"
#include "base/lock.h"

// The first refreshes come sooner.
#define FIRST_PERIOD_NS (125 * NS_PER_MS)
#define PERIOD_NS NS_PER_S
// Refreshing takes no more than one part in this many of a CPU.
#define CPU_SHARE_DIVISOR 10

struct top_screen {
	struct terminal *terminal;
	struct browser *browser;
	pthread_t thread;
	bool has_thread;
	int resized, to_screen, to_main; // owned; a signalfd and two eventfds
	_Atomic bool is_done, is_closing, is_suspending;
	pthread_mutex_t terminal_lock;

	pthread_mutex_t call_lock;
	pthread_cond_t call_ended;
	top_callback *_Atomic callback;
	void *context;
	struct error *result;
};

struct error *top_screen_create(struct terminal *terminal, struct browser *browser,
				struct top_screen **ret)
{
	sigset_t set;
	sigemptyset(&set);
	sigaddset(&set, SIGWINCH);
	sigprocmask(SIG_BLOCK, &set, NULL);
	struct top_screen *screen = xmalloc(sizeof(*screen));
	*screen = (struct top_screen){
		.terminal = terminal,
		.browser = browser,
		.resized = signalfd(-1, &set, SFD_CLOEXEC | SFD_NONBLOCK),
		.to_screen = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.to_main = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.terminal_lock = PTHREAD_MUTEX_INITIALIZER,
		.call_lock = PTHREAD_MUTEX_INITIALIZER,
		.call_ended = PTHREAD_COND_INITIALIZER,
	};
	if (screen->resized < 0 || screen->to_screen < 0 || screen->to_main < 0) {
		top_screen_destroy(screen);
		return error_create(EMFILE, "raise the limit on open files with `ulimit -n`",
				    "cannot watch the terminal: %m");
	}
	*ret = screen;
	return NULL;
}

void top_screen_destroy(struct top_screen *screen)
{
	if (!screen)
		return;
	pthread_mutex_lock(&screen->call_lock);
	screen->is_closing = true;
	pthread_cond_signal(&screen->call_ended);
	pthread_mutex_unlock(&screen->call_lock);
	eventfd_write(screen->to_screen, 1);
	if (screen->has_thread)
		pthread_join(screen->thread, NULL);
	fd_cleanup(&screen->resized);
	fd_cleanup(&screen->to_screen);
	fd_cleanup(&screen->to_main);
	free(screen);
}

// Reads a pending signal or wake-up from `fd`. Returns whether there was one.
static bool consume(int fd)
{
	struct signalfd_siginfo event;
	return read(fd, &event, sizeof(event)) > 0;
}

// If it returns true, the caller unlocks the terminal.
static bool take_terminal(struct top_screen *screen)
{
	pthread_mutex_lock(&screen->terminal_lock);
	if (!screen->is_suspending && terminal_enter(screen->terminal))
		return true;
	pthread_mutex_unlock(&screen->terminal_lock);
	return false;
}

// Returns false if sonde is in the background or being suspended, and so has drawn nothing.
static bool draw(struct top_screen *screen)
{
	AUTO_BUFFER struct buffer text = { 0 };
	size_t height;
	struct screen size = terminal_screen(screen->terminal, &height);
	browser_draw(screen->browser, &text, size, height);
	if (!take_terminal(screen))
		return false;
	terminal_show(screen->terminal, buffer_text(&text));
	pthread_mutex_unlock(&screen->terminal_lock);
	return true;
}

// Returns false if the user wants to leave.
static bool take_keys(struct top_screen *screen)
{
	while (!screen->is_closing && take_terminal(screen)) {
		int key = terminal_key(screen->terminal);
		if (key == TERMINAL_CONTROL('l'))
			terminal_invalidate(screen->terminal);
		pthread_mutex_unlock(&screen->terminal_lock);
		if (key == TERMINAL_NO_KEY)
			break;
		if (!browser_press(screen->browser, key))
			return false;
	}
	return true;
}

static void interact(struct top_screen *screen)
{
	uint64_t due_ns = 0, period_ns = FIRST_PERIOD_NS;
	while (!screen->is_closing) {
		uint64_t cpu_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID);
		bool is_due = consume(screen->to_screen) || now_ns() >= due_ns;
		if (is_due)
			browser_advance(screen->browser);
		bool is_shown = draw(screen);
		if (is_due) {
			uint64_t cost_ns = clock_ns(CLOCK_THREAD_CPUTIME_ID) - cpu_ns;
			due_ns = now_ns() + MAX(period_ns, (CPU_SHARE_DIVISOR - 1) * cost_ns);
			period_ns = MIN(2 * period_ns, PERIOD_NS);
		}
		struct pollfd fds[] = {
			{ is_shown ? terminal_input(screen->terminal) : -1, POLLIN },
			{ screen->resized, POLLIN },
			{ screen->to_screen, POLLIN },
		};
		// `fg` sends no signal to a job that is running, so a hidden screen has to poll.
		uint64_t time_ns = now_ns();
		struct timespec timeout =
			timespec_of(is_shown ? due_ns - MIN(time_ns, due_ns) : 2 * FIRST_PERIOD_NS);
		if (!screen->is_closing)
			ppoll(fds, ARRAY_LEN(fds), &timeout, NULL);
		consume(screen->resized);
		if ((fds[0].revents & ~POLLIN) || (fds[0].revents && !take_keys(screen)))
			return;
	}
}

static void *show(void *context)
{
	struct top_screen *screen = context;
	interact(screen);
	pthread_mutex_lock(&screen->terminal_lock);
	terminal_leave(screen->terminal);
	pthread_mutex_unlock(&screen->terminal_lock);
	screen->is_done = true;
	eventfd_write(screen->to_main, 1);
	return NULL;
}

struct error *top_screen_call(struct top_screen *screen, top_callback *callback, void *context)
{
	SCOPED_LOCK(&screen->call_lock);
	screen->context = context;
	screen->callback = callback;
	eventfd_write(screen->to_main, 1);
	while (screen->callback && !screen->is_closing)
		pthread_cond_wait(&screen->call_ended, &screen->call_lock);
	return screen->callback ? error_create(EINTR, NULL, "sonde is ending") :
				  TAKE(screen->result);
}

struct error *top_screen_serve(struct top_screen *screen)
{
	int code = screen->has_thread ? 0 : pthread_create(&screen->thread, NULL, show, screen);
	if (code)
		return error_create(code, "raise the limit on processes with `ulimit -u`",
				    "cannot start a thread for the screen: %m");
	screen->has_thread = true;
	if (!screen->callback)
		return NULL;
	SCOPED_LOCK(&screen->call_lock);
	screen->result = screen->callback(screen->context);
	screen->callback = NULL;
	pthread_cond_signal(&screen->call_ended);
	return NULL;
}

bool top_screen_is_done(const struct top_screen *screen)
{
	return screen->is_done;
}

void top_screen_suspend(struct top_screen *screen)
{
	screen->is_suspending = true;
	SCOPED_LOCK(&screen->terminal_lock);
	terminal_leave(screen->terminal);
}

void top_screen_resume(struct top_screen *screen)
{
	screen->is_suspending = false;
	eventfd_write(screen->to_screen, 1);
}

struct error *top_screen_await(struct top_screen *screen, struct signals *signals)
{
	eventfd_write(screen->to_screen, 1);
	while (!screen->is_done && !signals->quit) {
		TRY(top_screen_serve(screen));
		struct pollfd fds[] = { { signals->fd, POLLIN }, { screen->to_main, POLLIN } };
		poll(fds, ARRAY_LEN(fds), -1);
		consume(screen->to_main);
		signals_read(signals);
		if (signals->suspend) {
			top_screen_suspend(screen);
			signals_suspend(signals);
			top_screen_resume(screen);
		}
	}
	return NULL;
}
