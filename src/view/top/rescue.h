// Gives the terminal back if sonde dies while it has the screen: by a crash, by a signal that it
// does not expect, or for want of memory. There is one for the whole process.
#pragma once

#include <termios.h>

// Call it before other handlers are installed, so that those can still deal with their own faults.
void rescue_install(void);

// From now on, a death writes `sequence` to `fd`, and restores `modes`. It borrows the sequence.
void rescue_arm(int fd, const struct termios *modes, const char *sequence);
void rescue_disarm(void);

// What to print on the terminal after that. It is borrowed, and may be NULL.
void rescue_set_last_words(const char *text);
