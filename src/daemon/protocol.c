#include "daemon/protocol.h"

#include <fcntl.h>

#include "run/control/socket.h"

#define SOCKET_NAME ".control"
#define ERROR_CODE "ERROR_CODE"
#define ERROR_TEXT "ERROR"
#define REPLY_TIMEOUT_MS 60000

// Both sides name the socket through /proc/self/fd. An address holds only about a hundred bytes,
// which a session directory's path may well exceed.
struct error *daemon_listen(const struct store *store, int *ret_fd)
{
	AUTO_FREE char *address = xasprintf("/proc/self/fd/%d/" SOCKET_NAME, store->samples_fd);
	daemon_remove_socket(store);
	*ret_fd = control_listen(address);
	if (*ret_fd < 0)
		return error_create(-*ret_fd, "choose another with --session-dir",
				    "cannot make a control socket in %s: %m", store->dir);
	return NULL;
}

void daemon_remove_socket(const struct store *store)
{
	unlinkat(store->samples_fd, SOCKET_NAME, 0);
}

void daemon_reply(int client, struct settings_file *reply, const struct error *err)
{
	if (err) {
		AUTO_FREE char *words = error_text(err);
		settings_set_number(reply, ERROR_CODE, err->code);
		settings_set(reply, ERROR_TEXT, words);
	}
	AUTO_BUFFER struct buffer text = { 0 };
	settings_put(&text, reply);
	control_send(client, buffer_text(&text));
}

struct error *daemon_await_reply(int fd, struct settings_file *reply)
{
	if (!control_wait(fd, REPLY_TIMEOUT_MS))
		return error_create(ETIME, "if it is stopped, continue it with `kill -CONT`",
				    "the daemon has not answered for a minute");
	AUTO_FREE char *text = control_receive(fd);
	if (!text)
		return error_create(ECONNRESET, "see its log, in the session directory",
				    "the daemon ended without an answer");
	TRY(settings_parse(reply, text, "the daemon's reply"));
	const char *failure = settings_get(reply, ERROR_TEXT);
	return failure ?
		       error_create((int)settings_number(reply, ERROR_CODE), NULL, "%s", failure) :
		       NULL;
}

// It follows no symbolic link. Otherwise the owner of one session directory could divert root's
// request to the daemon of another.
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
	AUTO_FREE char *address = xasprintf("/proc/self/fd/%d", file_fd);
	*ret = file_fd < 0 ? file_fd : control_connect(address, 0);
	if (*ret == -ENOENT || *ret == -ECONNREFUSED)
		return error_create(ESRCH, "start one with `sonde daemon start`",
				    "no daemon is running in %s", dir);
	if (*ret < 0)
		return error_create(-*ret, *ret == -EACCES ? "run this as its owner or root" : NULL,
				    "cannot reach the daemon in %s: %m", dir);
	return NULL;
}

static struct error *act_without_daemon(const char *dir, const char *name)
{
	if (access(dir, F_OK) < 0 && errno == ENOENT)
		return name ? store_nothing_to_save(dir) : NULL;
	AUTO(store_deinit) struct store store = STORE_INIT;
	TRY(store_init(&store, dir));
	return name ? store_save(&store, name) : store_remove(&store, SESSION_CURRENT);
}

struct error *daemon_ask(const char *dir, const char *request, const char *name,
			 struct settings_file *reply)
{
	AUTO(settings_free) struct settings_file unwanted = { 0 };
	AUTO_CLOSE int fd = -1;
	if (name)
		TRY(session_check_name(name));
	AUTO(error_cleanup) struct error *err = connect_to(dir, &fd);
	if (err && err->code == ESRCH && (name || string_equal(request, "reset")))
		return act_without_daemon(dir, name);
	if (err)
		return TAKE(err);
	AUTO_FREE char *text = xasprintf("%s %s", request, name ?: "");
	control_send(fd, text);
	TRY(daemon_await_reply(fd, reply ?: &unwanted));
	// The daemon closes this connection last of all, once the next daemon can take the lock.
	if (string_equal(request, "stop"))
		control_wait(fd, REPLY_TIMEOUT_MS);
	return NULL;
}
