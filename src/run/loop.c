#include "run/loop.h"
#include "target/procfs/proc.h"

#include <poll.h>
#include <sys/epoll.h>

struct error *run_loop_start(struct run_loop *loop, enum signal_set signals)
{
	TRY(signals_init(&loop->signals, signals));
	proc_raise_file_limit();
	return NULL;
}

void run_loop_deinit(struct run_loop *loop)
{
	signals_deinit(&loop->signals);
	fd_cleanup(&loop->epoll_fd);
}

// An engine waits for one descriptor besides its own, so an epoll instance stands for both.
struct error *run_loop_watch(struct run_loop *loop, int fd)
{
	loop->epoll_fd = epoll_create1(EPOLL_CLOEXEC);
	struct epoll_event readable = { EPOLLIN };
	if (epoll_ctl(loop->epoll_fd, EPOLL_CTL_ADD, loop->signals.fd, &readable) < 0 ||
	    epoll_ctl(loop->epoll_fd, EPOLL_CTL_ADD, fd, &readable) < 0)
		return error_create(EMFILE, "raise the limit with `ulimit -n`",
				    "cannot wait for requests: %m");
	return NULL;
}

bool run_loop_wait(struct run_loop *loop)
{
	struct engine *engine = loop->recording ? loop->recording->engine : NULL;
	struct pollfd wake = { loop->epoll_fd < 0 ? loop->signals.fd : loop->epoll_fd, POLLIN };
	if (!(engine ? engine->ops->pump(engine, wake.fd) : poll(&wake, 1, loop->idle_ms) > 0))
		return false;
	signals_read(&loop->signals);
	if (loop->signals.suspend)
		loop->ops->suspend(loop->owner);
	return true;
}

struct error *run_loop_step(struct run_loop *loop, bool *ret_is_woken)
{
	*ret_is_woken = run_loop_wait(loop);
	struct error *err = loop->recording ? recorder_tick(loop->recording->recorder) : NULL;
	return err ? loop->ops->write_failed(loop->owner, err) : NULL;
}

struct error *run_loop_run(struct run_loop *loop)
{
	for (bool is_woken; !loop->is_done;) {
		TRY(run_loop_step(loop, &is_woken));
		TRY(loop->ops->tick(loop->owner, is_woken));
	}
	return NULL;
}
