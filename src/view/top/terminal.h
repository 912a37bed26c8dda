// The whole screen of a terminal, through ncurses. The library is loaded on demand, since linking
// it would slow the start of every other command. A process has one, for one thread at a time.
#pragma once

#include "base/error.h"
#include "view/text/text.h"

// A key is a byte, or one of these.
enum terminal_key {
	TERMINAL_NO_KEY = -1,
	TERMINAL_ENTER = '\n',
	TERMINAL_ESCAPE = 27,
	TERMINAL_UP = 0x100,
	TERMINAL_DOWN,
	TERMINAL_LEFT,
	TERMINAL_RIGHT,
	TERMINAL_PAGE_UP,
	TERMINAL_PAGE_DOWN,
	TERMINAL_HOME,
	TERMINAL_END,
	TERMINAL_BACKSPACE,
};

#define TERMINAL_CONTROL(letter) ((letter)&0x1f)

// A line that starts with this style is a bar across the screen, whatever styles follow.
#define STYLE_BAR "7"

struct terminal;

// Checks that the terminal on `fd` is usable, without changing its state. Keys come from standard
// input if that is a terminal too. It sets the locale, so call it before starting threads.
MUST_USE struct error *terminal_create(int fd, struct screen wanted, struct terminal **ret);
void terminal_destroy(struct terminal *terminal);

// Enters full-screen mode, unless another job is in the foreground. Returns whether it is in that
// mode.
bool terminal_enter(struct terminal *terminal);
// Leaves full-screen mode, and restores the terminal's settings.
void terminal_leave(struct terminal *terminal);

// The screen's current size and capabilities.
struct screen terminal_screen(const struct terminal *terminal, size_t *ret_height);
// Readable when there may be a key.
int terminal_input(const struct terminal *terminal);

// These three need full-screen mode. The text is lines with the styles of text_style(); whatever
// does not fit is cut off.
void terminal_show(struct terminal *terminal, const char *text);
// Makes the next terminal_show() redraw everything, since others may have written to the screen.
void terminal_invalidate(struct terminal *terminal);
// Never blocks for long.
int terminal_key(struct terminal *terminal);
