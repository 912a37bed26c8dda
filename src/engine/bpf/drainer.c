#include "engine/bpf/drainer.h"

#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#define BATCH KIB(256) // that is moved at once
// A wake-up costs the target some ten microseconds, so it takes this much to cause one. Less waits
// for the next look, unless it ends a silence.
#define WAKE_BYTES MIB(1)
// A launched command may get this far ahead of the recording thread. The rest of the queue is for
// what its threads make before they stop.
#define MOST_BACKLOG MIB(3)
#define BUSY_WAIT_MS 4
#define SILENT_WAIT_MS 250
#define PRESSED_WAIT_MS 1

struct error *drainer_create(const struct programs *programs, size_t ring_size, size_t queue_size,
			     struct launch *launch, struct drainer **ret)
{
	AUTO(drainer_cleanup) struct drainer *drainer = xmalloc(sizeof(*drainer));
	*drainer = (struct drainer){
		.control = programs->control,
		.news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.stop_fd = eventfd(0, EFD_CLOEXEC),
		.epoll_fd = epoll_create1(EPOLL_CLOEXEC),
		.pause.launch = launch,
	};
	// The ring is readable whenever it holds anything, so only its edges tell of wake-ups.
	struct epoll_event woken = { .events = EPOLLIN | EPOLLET };
	struct epoll_event stopped = { .events = EPOLLIN, .data.u32 = true };
	if (drainer->news_fd < 0 || drainer->stop_fd < 0 || drainer->epoll_fd < 0 ||
	    epoll_ctl(drainer->epoll_fd, EPOLL_CTL_ADD, programs->ring_fd, &woken) < 0 ||
	    epoll_ctl(drainer->epoll_fd, EPOLL_CTL_ADD, drainer->stop_fd, &stopped) < 0)
		return error_create(errno, "raise the limit on open files with `ulimit -n`",
				    "cannot wait for BPF events: %m");
	TRY(shared_ring_init(&drainer->ring, programs->ring_fd, ring_size));
	queue_init(&drainer->queue, queue_size);
	*ret = TAKE(drainer);
	return NULL;
}

bool drainer_move(struct drainer *drainer)
{
	struct shared_ring *ring = &drainer->ring;
	uint64_t start = *ring->consumed, moved = start, produced = *ring->produced;
	for (uint64_t next = start; moved - start < BATCH; moved = next) {
		struct span record = shared_ring_read(ring, &next, produced);
		if (!record.size || !queue_push(&drainer->queue, record))
			break;
	}
	if (moved == start)
		return false;
	queue_publish(&drainer->queue);
	*ring->consumed = moved;
	return true;
}

// It looks at the whole ring, since the queue may have no room for what is there.
static void pause_makers(struct drainer *drainer)
{
	uint64_t consumed = *drainer->ring.consumed, produced = *drainer->ring.produced;
	drainer->scanned = MAX(drainer->scanned, consumed);
	for (struct span record;
	     (record = shared_ring_read(&drainer->ring, &drainer->scanned, produced)).size;) {
		struct reader r = reader_at(record, 0);
		struct event event;
		reader_copy(&r, &event, sizeof(event));
		if (event.kind != EVENT_DEATH)
			pause_thread(&drainer->pause, event.ids.tid);
	}
}

// The ring fills first if several CPUs make events faster than one can move them.
static void relieve(struct drainer *drainer)
{
	size_t in_ring = shared_ring_used(&drainer->ring), ring_eighth = drainer->ring.size / 8;
	size_t in_queue = queue_used(&drainer->queue);
	if (in_ring < ring_eighth && in_queue < 2 * MOST_BACKLOG / 3)
		pause_end(&drainer->pause);
	else if (drainer->pause.is_on || in_ring > 3 * ring_eighth || in_queue > MOST_BACKLOG)
		pause_makers(drainer);
	pause_tend(&drainer->pause);
}

// Busy threads of the target must not keep this one off its CPU. It runs only to move what they
// made, so it cannot starve them.
static void raise_priority(void)
{
	struct sched_param lowest = { .sched_priority = 1 };
	if (pthread_setschedparam(pthread_self(), SCHED_FIFO, &lowest))
		setpriority(PRIO_PROCESS, gettid(), PRIO_MIN);
}

// Returns false when it is time to stop.
static bool wait_for_records(struct drainer *drainer, bool were_any)
{
	int wait_ms = were_any ? BUSY_WAIT_MS : SILENT_WAIT_MS;
	uint64_t wake_at = were_any ? WAKE_BYTES : 0;
	size_t used = shared_ring_used(&drainer->ring);
	// The queue is full, or we are behind. Large stacks can fill the ring within the shortest
	// wait.
	if (used >= BATCH) {
		wait_ms = PRESSED_WAIT_MS;
		wake_at = used + BATCH;
	}
	if (drainer->pause.tracer)
		wait_ms = PRESSED_WAIT_MS;
	drainer->control->wake_at = wake_at;
	// A record may have come before the programs could know that we want to hear of it.
	if (!wake_at && shared_ring_used(&drainer->ring))
		wait_ms = MIN(wait_ms, BUSY_WAIT_MS);
	struct epoll_event ready[2] = { 0 };
	epoll_wait(drainer->epoll_fd, ready, ARRAY_LEN(ready), wait_ms);
	drainer->control->wake_at = NEVER_WAKE;
	return !ready[0].data.u32 && !ready[1].data.u32;
}

static void *drain(void *context)
{
	struct drainer *drainer = context;
	pthread_setname_np(pthread_self(), "drainer");
	raise_priority();
	sem_post(&drainer->is_ready);
	for (bool were_any = true; wait_for_records(drainer, were_any);) {
		were_any = false;
		for (bool moved = true; moved;) {
			if (drainer->pause.launch)
				relieve(drainer);
			moved = drainer_move(drainer);
			drainer->control->is_keeping_up =
				drainer->pause.launch &&
				queue_used(&drainer->queue) < drainer->queue.size - 2 * BATCH;
			if (moved)
				eventfd_write(drainer->news_fd, 1);
			were_any |= moved;
			moved &= shared_ring_used(&drainer->ring) >= BATCH / 4;
		}
	}
	pause_deinit(&drainer->pause);
	return NULL;
}

struct error *drainer_start(struct drainer *drainer)
{
	sem_init(&drainer->is_ready, 0, 0);
	int code = pthread_create(&drainer->thread, NULL, drain, drainer);
	if (code)
		return error_create(code, "raise the limit on processes with `ulimit -u`",
				    "cannot start a thread: %m");
	drainer->runs = true;
	// On a busy machine, a target can fill the ring before a new thread gets its first turn.
	(void)TEMP_FAILURE_RETRY(sem_wait(&drainer->is_ready));
	return NULL;
}

void drainer_stop(struct drainer *drainer)
{
	if (!drainer->runs)
		return;
	eventfd_write(drainer->stop_fd, 1);
	pthread_join(drainer->thread, NULL);
	drainer->runs = false;
}

void drainer_destroy(struct drainer *drainer)
{
	if (!drainer)
		return;
	drainer_stop(drainer);
	queue_deinit(&drainer->queue);
	shared_ring_deinit(&drainer->ring);
	fd_cleanup(&drainer->news_fd);
	fd_cleanup(&drainer->stop_fd);
	fd_cleanup(&drainer->epoll_fd);
	free(drainer);
}
