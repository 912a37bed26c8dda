// The state of a terminal that sonde shares with its target.
#pragma once

#include <stdbool.h>
#include <termios.h>

// Whether `fd` is a terminal that some program reads key by key, as editors and prompts do.
static inline bool tty_is_raw(int fd)
{
	struct termios modes;
	return tcgetattr(fd, &modes) == 0 && !(modes.c_lflag & ICANON);
}
