#include "run/control/socket.h"

#include <poll.h>
#include <sys/stat.h>
#include <sys/un.h>

#define LONGEST_REPLY KIB(128)

// Returns the size of the address. An abstract name starts with a NUL, and has none at its end.
static socklen_t make_address(const char *text, struct sockaddr_un *ret)
{
	*ret = (struct sockaddr_un){ .sun_family = AF_UNIX };
	size_t length = strnlen(text, sizeof(ret->sun_path) - 1);
	memcpy(ret->sun_path, text, length);
	if (*text != '@')
		return sizeof(*ret);
	ret->sun_path[0] = '\0';
	return offsetof(struct sockaddr_un, sun_path) + length;
}

int control_listen(const char *address)
{
	struct sockaddr_un name;
	socklen_t size = make_address(address, &name);
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	// A file gets the mode that the socket has at the time of binding.
	if (fd < 0 || (*address != '@' && fchmod(fd, 0600) < 0) ||
	    bind(fd, (struct sockaddr *)&name, size) < 0 || listen(fd, SOMAXCONN) < 0)
		return -errno;
	return take_fd(&fd);
}

int control_connect(const char *address, int flags)
{
	struct sockaddr_un name;
	socklen_t size = make_address(address, &name);
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | flags, 0);
	return fd < 0 || connect(fd, (struct sockaddr *)&name, size) < 0 ? -errno : take_fd(&fd);
}

struct ucred control_peer(int fd)
{
	struct ucred peer = { .uid = (uid_t)-1 };
	getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) });
	return peer;
}

bool control_wait(int fd, int timeout_ms)
{
	return poll(&(struct pollfd){ fd, POLLIN }, 1, timeout_ms) > 0;
}

struct error *control_accept(int listener, int timeout_ms, struct control_request *ret)
{
	ret->text[0] = '\0';
	ret->client = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	if (ret->client < 0)
		return NULL;
	// This comes before the wait, so that other users cannot hold up the recording.
	uid_t uid = control_peer(ret->client).uid;
	if (uid != 0 && uid != geteuid())
		return error_create(EPERM, NULL, "only its owner or root can control this run");
	ssize_t size = control_wait(ret->client, timeout_ms) ?
			       recv(ret->client, ret->text, CONTROL_LONGEST_REQUEST, MSG_TRUNC) :
			       0;
	bool is_too_long = size > CONTROL_LONGEST_REQUEST;
	ret->text[size < 0 || is_too_long ? 0 : size] = '\0';
	return is_too_long ? error_create(E2BIG, NULL, "that names too many processes at once") :
			     NULL;
}

void control_send(int fd, const char *text)
{
	send(fd, text, strnlen(text, LONGEST_REPLY), MSG_NOSIGNAL | MSG_DONTWAIT);
}

char *control_receive(int fd)
{
	AUTO_FREE char *text = xcalloc(LONGEST_REPLY + 1, 1);
	ssize_t size = recv(fd, text, LONGEST_REPLY, 0);
	// A listener that refuses closes its end with the request unread. The kernel reports that
	// before it gives the reply.
	if (size < 0 && errno == ECONNRESET)
		size = recv(fd, text, LONGEST_REPLY, 0);
	return size > 0 ? TAKE(text) : NULL;
}
