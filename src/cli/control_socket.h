// How `sonde control` reaches a run: an abstract Unix socket, named after the run's process. A
// request is one message: a word, and after "kill" perhaps the ids of processes. The reply is one
// too, which starts with "ok " or "no ".
#pragma once

#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#include "base/util.h"

#define CONTROL_MESSAGE_SIZE 16384

struct control_address {
	struct sockaddr_un socket;
	socklen_t size;
};

// Containers can share abstract names without sharing process ids, so the name has both.
static inline struct control_address control_address_of(pid_t sonde)
{
	struct control_address address = { .socket.sun_family = AF_UNIX };
	struct stat pid_namespace = { 0 };
	stat("/proc/self/ns/pid", &pid_namespace);
	int length = snprintf(address.socket.sun_path + 1, sizeof(address.socket.sun_path) - 1,
			      "sonde/%lu/%d", pid_namespace.st_ino, sonde);
	address.size = offsetof(struct sockaddr_un, sun_path) + 1 + length;
	return address;
}

// Who is at the other end; pid 0 and a uid that nobody has if that is unknown.
static inline struct ucred control_peer(int fd)
{
	struct ucred peer = { .uid = (uid_t)-1 };
	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	return peer;
}
