// Restores the terminal if sonde dies in full-screen mode: by a crash, an unexpected signal or
// running out of memory. Its state is global.
#pragma once

#include <termios.h>

// Call it before other handlers are installed, so that those can still deal with their own faults.
void rescue_install(void);

// From now on, an abnormal exit writes `sequence` to `fd`, and restores `modes`. It borrows the
// sequence.
void rescue_arm(int fd, const struct termios *modes, const char *sequence);
void rescue_disarm(void);

// What to print on the terminal after that. It is borrowed, and may be NULL.
void rescue_set_last_words(const char *text);
