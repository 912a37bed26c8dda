#include "daemon/control.h"

#include <fcntl.h>
#include <poll.h>
#include <stdio.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/un.h>

#define SOCKET_NAME ".control"
#define ERROR_CODE "ERROR_CODE"
#define ERROR_TEXT "ERROR"
#define LONGEST_REPLY KIB(128)
#define REQUEST_PATIENCE_MS 500
#define REPLY_PATIENCE_MS 60000

// An address holds only about a hundred bytes, which a session directory's path may well exceed.
static struct sockaddr_un address_in(int samples_fd)
{
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d/" SOCKET_NAME,
		 samples_fd);
	return address;
}

struct error *control_listen(const struct store *store, int *ret_fd)
{
	struct sockaddr_un address = address_in(store->samples_fd);
	AUTO_CLOSE int fd = socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0);
	control_unlisten(store);
	// The file gets the mode that the socket has at the time of binding.
	if (fd < 0 || fchmod(fd, 0600) < 0 ||
	    bind(fd, (struct sockaddr *)&address, sizeof(address)) < 0 || listen(fd, SOMAXCONN) < 0)
		return error_create(errno, "choose another with --session-dir",
				    "cannot make a control socket in %s: %m", store->dir);
	*ret_fd = take_fd(&fd);
	return NULL;
}

void control_unlisten(const struct store *store)
{
	unlinkat(store->samples_fd, SOCKET_NAME, 0);
}

static bool await_input(int fd, int patience_ms)
{
	return poll(&(struct pollfd){ fd, POLLIN }, 1, patience_ms) > 0;
}

int control_accept(int listener, struct control_request *ret)
{
	AUTO_CLOSE int fd = accept4(listener, NULL, NULL, SOCK_CLOEXEC | SOCK_NONBLOCK);
	struct ucred peer;
	char text[sizeof(*ret)] = "";
	if (fd < 0 ||
	    getsockopt(fd, SOL_SOCKET, SO_PEERCRED, &peer, &(socklen_t){ sizeof(peer) }) ||
	    (peer.uid && peer.uid != geteuid()) || !await_input(fd, REQUEST_PATIENCE_MS) ||
	    recv(fd, text, sizeof(text) - 1, 0) <= 0)
		return -1;
	*ret = (struct control_request){ 0 };
	return sscanf(text, "%15s %255s", ret->word, ret->name) > 0 ? take_fd(&fd) : -1;
}

void control_reply(int client, struct settings_file *reply, const struct error *err)
{
	if (err) {
		AUTO_FREE char *words = error_text(err);
		settings_set_number(reply, ERROR_CODE, err->code);
		settings_set(reply, ERROR_TEXT, words);
	}
	AUTO_BUFFER struct buffer text = { 0 };
	settings_put(&text, reply);
	send(client, text.data, text.size, MSG_NOSIGNAL | MSG_DONTWAIT);
}

struct error *control_await(int fd, struct settings_file *reply)
{
	if (!await_input(fd, REPLY_PATIENCE_MS))
		return error_create(ETIME, "if it is stopped, continue it with `kill -CONT`",
				    "the daemon has not answered for a minute");
	AUTO_FREE char *text = xcalloc(LONGEST_REPLY + 1, 1);
	if (recv(fd, text, LONGEST_REPLY, 0) <= 0)
		return error_create(ECONNRESET, "see its log, in the session directory",
				    "the daemon ended without an answer");
	TRY(settings_parse(reply, text, "the daemon's reply"));
	const char *failure = settings_get(reply, ERROR_TEXT);
	return failure ?
		       error_create((int)settings_number(reply, ERROR_CODE), NULL, "%s", failure) :
		       NULL;
}

// It follows no link, by which the owner of one session directory could send root's request to the
// daemon of another.
static int open_socket_file(const char *dir)
{
	AUTO_FREE char *samples = xasprintf("%s/" SESSION_SAMPLES, dir);
	AUTO_CLOSE int samples_fd = open(samples, O_PATH | O_DIRECTORY | O_NOFOLLOW | O_CLOEXEC);
	int fd = samples_fd < 0 ? -1 :
				  openat(samples_fd, SOCKET_NAME, O_PATH | O_NOFOLLOW | O_CLOEXEC);
	return fd < 0 ? -errno : fd;
}

static struct error *connect_to(const char *dir, int *ret)
{
	AUTO_CLOSE int file_fd = open_socket_file(dir);
	if (file_fd == -ENOTDIR)
		return error_create(ENOTDIR, "name the session directory itself",
				    "%s/" SESSION_SAMPLES " is a link or a file, not a directory",
				    dir);
	AUTO_CLOSE int fd = file_fd < 0 ? -1 : socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC, 0);
	struct sockaddr_un address = { .sun_family = AF_UNIX };
	snprintf(address.sun_path, sizeof(address.sun_path), "/proc/self/fd/%d", file_fd);
	if (fd >= 0 && connect(fd, (struct sockaddr *)&address, sizeof(address)) == 0) {
		*ret = take_fd(&fd);
		return NULL;
	}
	errno = file_fd < 0 ? -file_fd : errno;
	if (errno == ENOENT || errno == ECONNREFUSED)
		return error_create(ESRCH, "start one with `sonde daemon start`",
				    "no daemon is running in %s", dir);
	return error_create(errno, errno == EACCES ? "run this as its owner or root" : NULL,
			    "cannot reach the daemon in %s: %m", dir);
}

static struct error *act_alone(const char *dir, const char *name)
{
	if (access(dir, F_OK) < 0 && errno == ENOENT)
		return name ? store_nothing_to_save(dir) : NULL;
	AUTO(store_deinit) struct store store = STORE_INIT;
	TRY(store_init(&store, dir));
	return name ? store_save(&store, name) : store_remove(&store, SESSION_CURRENT);
}

struct error *control_ask(const char *dir, const char *request, const char *name,
			  struct settings_file *reply)
{
	AUTO(settings_free) struct settings_file unwanted = { 0 };
	AUTO_CLOSE int fd = -1;
	if (name)
		TRY(session_check_name(name));
	AUTO(error_cleanup) struct error *err = connect_to(dir, &fd);
	if (err && err->code == ESRCH && (name || string_equal(request, "reset")))
		return act_alone(dir, name);
	if (err)
		return TAKE(err);
	AUTO_FREE char *text = xasprintf("%s %s", request, name ?: "");
	send(fd, text, strlen(text), MSG_NOSIGNAL);
	TRY(control_await(fd, reply ?: &unwanted));
	// It closes its end last of all, when the lock is free for the next.
	if (string_equal(request, "stop"))
		await_input(fd, REPLY_PATIENCE_MS);
	return NULL;
}
