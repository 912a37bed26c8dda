// The Unix sockets through which one sonde controls another: a run of `calls` or `branches`, or a
// daemon. A connection carries one request and one reply, each a single message of text. Only the
// listener's own user and root are served. The users of this module define the texts.
#pragma once

#include <sys/socket.h>

#include "base/error.h"

#define CONTROL_LONGEST_REQUEST 16383

// In these two, `address` is a path, or @NAME for an abstract socket. They return a descriptor or a
// negative errno.

// The descriptor does not block, and a socket file is private to its owner.
int control_listen(const char *address);
// With SOCK_NONBLOCK as `flags`, it gives -EAGAIN instead of waiting for room in the backlog.
int control_connect(const char *address, int flags);

struct control_request {
	int client; // owned; -1 if nobody was waiting
	char text[CONTROL_LONGEST_REQUEST + 1]; // empty if none came in time
};

// Accepts a waiting client, and waits up to `timeout_ms` for its request. Returns an error if the
// client or its request is refused. Either way the caller closes the client.
MUST_USE struct error *control_accept(int listener, int timeout_ms, struct control_request *ret);

// Never blocks. A peer that has gone is no error.
void control_send(int fd, const char *text);
// Returns whether a message came, or the peer closed its end, within `timeout_ms`.
bool control_wait(int fd, int timeout_ms);
// Returns the reply, which the caller frees; or NULL if the peer closed its end without one.
char *control_receive(int fd);

// The process at the other end. If that is unknown, pid 0 and a uid that nobody has.
struct ucred control_peer(int fd);
