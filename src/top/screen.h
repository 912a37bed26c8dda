// The thread that shows a browser on a terminal. The main thread keeps the recording and the
// signals, so it never waits for a profile to be summed or for a slow terminal.
#pragma once

#include "run/signals.h"
#include "view/top/browser.h"
#include "view/top/terminal.h"

struct top_screen;

// Borrows both. Call it after forking the target and before starting threads: it blocks SIGWINCH.
MUST_USE struct error *top_screen_create(struct terminal *terminal, struct browser *browser,
					 struct top_screen **ret);
// Restores the terminal.
void top_screen_destroy(struct top_screen *screen);

// Starts the thread if need be, and runs the callback that it is waiting for, if any. It does not
// wait.
MUST_USE struct error *top_screen_serve(struct top_screen *screen);
// Whether the user has left, or the terminal is gone.
bool top_screen_is_done(const struct top_screen *screen);
// Refreshes it at once, and serves it until it is done or a signal asks sonde to quit.
MUST_USE struct error *top_screen_await(struct top_screen *screen, struct signals *signals);

// Around a stop of the process.
void top_screen_suspend(struct top_screen *screen);
void top_screen_resume(struct top_screen *screen);

// For the screen's own thread: has the main thread run `callback`, and waits for its result. That
// is the only time at which the main thread may change what the browser's source uses.
typedef struct error *top_callback(void *context);
MUST_USE struct error *top_screen_call(struct top_screen *screen, top_callback *callback,
				       void *context);
