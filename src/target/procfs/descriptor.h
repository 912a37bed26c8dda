// Queries the type and settings of another process's file descriptor. A query fails for a
// descriptor of the wrong type, and where the kernel denies it. Safe in any thread.
#pragma once

#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>

#include "base/util.h"

struct descriptor {
	pid_t pid, tid;
	int fd;
};

// Calls `visit` for each of the thread's descriptors whose link in /proc is `path`, with or without
// " (deleted)". Stops and returns true as soon as `visit` does.
bool descriptor_find(pid_t tid, const char *path, bool (*visit)(void *context, pid_t tid, int fd),
		     void *context);

// All zero if it is unknown.
struct stat descriptor_stat(struct descriptor descriptor);

bool descriptor_socket_option(struct descriptor descriptor, int name, void *out, socklen_t size);
bool descriptor_is_stream_socket(struct descriptor descriptor);
// SO_RCVTIMEO or SO_SNDTIMEO; 0 for none.
uint64_t descriptor_socket_timeout_ns(struct descriptor descriptor, int name);

bool descriptor_terminal_modes(struct descriptor descriptor, struct termios *ret);
