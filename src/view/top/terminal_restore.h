// Restores the terminal if sonde dies in full-screen mode: by a crash, an unexpected signal or
// running out of memory. Its state is global.
#pragma once

#include <termios.h>

// Call it before other handlers are installed, so that those can still deal with their own faults.
void terminal_restore_install(void);

// From now on, an abnormal exit writes `sequence` to `fd`, and restores `modes`. It borrows the
// sequence.
void terminal_restore_arm(int fd, const struct termios *modes, const char *sequence);
void terminal_restore_disarm(void);

// What to print on the terminal after that. It is borrowed, and may be NULL.
void terminal_restore_set_message(const char *text);
