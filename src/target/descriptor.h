// What a descriptor of another process is, and how it is set. Each function fails for a descriptor
// of another kind, and where the kernel does not tell. Safe in any thread.
#pragma once

#include <sys/socket.h>
#include <sys/stat.h>
#include <termios.h>

#include "base/util.h"

struct descriptor {
	pid_t pid, tid;
	int fd;
};

// All zero if it is unknown.
struct stat descriptor_stat(struct descriptor descriptor);

bool descriptor_socket_option(struct descriptor descriptor, int name, void *out, socklen_t size);
bool descriptor_is_stream_socket(struct descriptor descriptor);
// SO_RCVTIMEO or SO_SNDTIMEO; 0 for none.
uint64_t descriptor_socket_timeout_ns(struct descriptor descriptor, int name);

bool descriptor_terminal_modes(struct descriptor descriptor, struct termios *ret);
