#include "bpf/drainer.h"

#include <poll.h>
#include <sched.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/resource.h>

#include "base/clock.h"
#include "base/resource_limits.h"

#define BATCH_BYTES KIB(256) // the most bytes that are moved at once
// A wake-up costs the target about ten microseconds. So while records keep coming, the programs
// wake the drainer only at this many bytes, and it collects smaller amounts on a timeout.
#define WAKE_BYTES MIB(1)
// A launched command may get this far ahead of the recording thread. The rest of the queue is for
// what its threads produce before they stop.
#define MAX_BACKLOG MIB(3)
#define BUSY_WAIT_MS 4
#define IDLE_WAIT_MS 250
#define URGENT_WAIT_MS 1
#define URGENT_DEADLINE_NS (200 * NS_PER_US)
// Urgency slows the target, so it ends if records keep coming faster than this for long.
#define URGENT_RECORD_NS (100 * NS_PER_US)
#define URGENT_BURST_NS (500 * NS_PER_MS)
#define USUAL_STACK_SIZE MIB(8)

struct error *drainer_create(const struct programs *programs, size_t ring_size, size_t queue_size,
			     struct launch *launch, struct drainer **ret)
{
	AUTO(drainer_cleanup) struct drainer *drainer = xmalloc(sizeof(*drainer));
	*drainer = (struct drainer){
		.control = programs->control,
		.ready_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.stop_fd = eventfd(0, EFD_CLOEXEC),
		.epoll_fd = epoll_create1(EPOLL_CLOEXEC),
		.pause.launch = launch,
	};
	// The ring is readable whenever it holds anything, so only edge triggering shows wake-ups.
	struct epoll_event woken = { .events = EPOLLIN | EPOLLET };
	struct epoll_event stopped = { .events = EPOLLIN, .data.u32 = true };
	if (drainer->ready_fd < 0 || drainer->stop_fd < 0 || drainer->epoll_fd < 0 ||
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
	uint64_t count = 0;
	for (uint64_t next = start; moved - start < BATCH_BYTES; moved = next, count++) {
		struct span record = shared_ring_read(ring, &next, produced);
		if (!record.size || !queue_push(&drainer->queue, record))
			break;
	}
	if (moved == start)
		return false;
	uint64_t time_ns = now_ns();
	drainer->sparse_ns = MIN(MAX(drainer->sparse_ns, time_ns) + count * URGENT_RECORD_NS,
				 time_ns + 2 * URGENT_BURST_NS);
	queue_publish(&drainer->queue);
	*ring->consumed = moved;
	return true;
}

static void pause_producer(struct drainer *drainer, struct span record)
{
	struct reader r = reader_at(record, 0);
	struct ring_event event;
	reader_copy(&r, &event, sizeof(event));
	if (event.kind != EVENT_THREAD_EXIT)
		pause_thread(&drainer->pause, event.ids.tid);
}

// Scans the ring rather than the queue, which may have no room for the newest records.
static void pause_producers(struct drainer *drainer)
{
	uint64_t consumed = *drainer->ring.consumed, produced = *drainer->ring.produced;
	drainer->scanned = MAX(drainer->scanned, consumed);
	for (struct span record;
	     (record = shared_ring_read(&drainer->ring, &drainer->scanned, produced)).size;)
		pause_producer(drainer, record);
}

static bool is_urgent(const struct drainer *drainer)
{
	uint64_t time_ns = now_ns();
	return time_ns < drainer->urgent_until_ns && drainer->sparse_ns < time_ns + URGENT_BURST_NS;
}

// Returns whether urgent records are overdue. A short script may free its heap a millisecond
// after its last event, so it would be too late to wait for the producers' next ones.
static bool pause_if_overdue(struct drainer *drainer)
{
	struct queue *queue = &drainer->queue;
	uint64_t position = queue->popped, end = queue->published;
	if (position >= drainer->due || !is_urgent(drainer) || now_ns() < drainer->due_ns)
		return false;
	if (!drainer->pause.is_active) {
		for (struct span record; (record = queue_read(queue, &position, end)).size;)
			pause_producer(drainer, record);
	}
	return true;
}

// The ring fills before the queue if several CPUs produce events faster than one can move them.
static void apply_backpressure(struct drainer *drainer)
{
	size_t in_ring = shared_ring_used(&drainer->ring), ring_eighth = drainer->ring.size / 8;
	size_t in_queue = queue_used(&drainer->queue);
	if (!pause_if_overdue(drainer) && in_ring < ring_eighth && in_queue < 2 * MAX_BACKLOG / 3)
		pause_end(&drainer->pause);
	else if (drainer->pause.is_active || in_ring > 3 * ring_eighth || in_queue > MAX_BACKLOG)
		pause_producers(drainer);
	pause_poll(&drainer->pause);
}

// Busy threads of the target must not keep this one off its CPU. It runs only to move their
// records, so it cannot starve them.
static void raise_priority(void)
{
	struct sched_param lowest = { .sched_priority = 1 };
	if (pthread_setschedparam(pthread_self(), SCHED_FIFO, &lowest))
		setpriority(PRIO_PROCESS, gettid(), PRIO_MIN);
}

// Returns false when it is time to stop.
static bool wait_for_records(struct drainer *drainer, bool had_records)
{
	int wait_ms = had_records ? BUSY_WAIT_MS : IDLE_WAIT_MS;
	uint64_t wake_at = had_records && !is_urgent(drainer) ? WAKE_BYTES : 0;
	size_t used = shared_ring_used(&drainer->ring);
	// The queue is full, or the drainer is behind. Large stacks can fill the ring within the
	// shortest wait.
	if (used >= BATCH_BYTES) {
		wait_ms = URGENT_WAIT_MS;
		wake_at = used + BATCH_BYTES;
	}
	if (drainer->queue.popped >= drainer->due) {
		drainer->due = drainer->queue.published;
		drainer->due_ns = now_ns() + URGENT_DEADLINE_NS;
	}
	if (drainer->pause.tracer ||
	    (is_urgent(drainer) && (had_records || queue_used(&drainer->queue))))
		wait_ms = URGENT_WAIT_MS;
	drainer->control->wake_at = wake_at;
	// A record may have arrived just before the programs could see the new `wake_at`.
	if (!wake_at && shared_ring_used(&drainer->ring))
		wait_ms = MIN(wait_ms, BUSY_WAIT_MS);
	struct epoll_event ready[2] = { 0 };
	if (drainer->pause.launch && !drainer->pause.is_active && is_urgent(drainer) &&
	    queue_used(&drainer->queue)) {
		struct timespec deadline = timespec_of(URGENT_DEADLINE_NS);
		ppoll(&(struct pollfd){ drainer->epoll_fd, POLLIN }, 1, &deadline, NULL);
		wait_ms = 0;
	}
	epoll_wait(drainer->epoll_fd, ready, ARRAY_LEN(ready), wait_ms);
	drainer->control->wake_at = NEVER_WAKE;
	return !ready[0].data.u32 && !ready[1].data.u32;
}

static void *drain(void *context)
{
	struct drainer *drainer = context;
	pthread_setname_np(pthread_self(), "drainer");
	raise_priority();
	sem_post(&drainer->has_priority);
	for (bool had_records = true; wait_for_records(drainer, had_records);) {
		had_records = false;
		for (bool moved = true; moved;) {
			if (drainer->pause.launch)
				apply_backpressure(drainer);
			moved = drainer_move(drainer);
			drainer->control->may_wait_for_room =
				drainer->pause.launch &&
				queue_used(&drainer->queue) < drainer->queue.size - 2 * BATCH_BYTES;
			if (moved)
				eventfd_write(drainer->ready_fd, 1);
			had_records |= moved;
			moved &= shared_ring_used(&drainer->ring) >= BATCH_BYTES / 4;
		}
	}
	pause_deinit(&drainer->pause);
	return NULL;
}

struct error *drainer_start(struct drainer *drainer)
{
	sem_init(&drainer->has_priority, 0, 0);
	int code = pthread_create(&drainer->thread, NULL, drain, drainer);
	// EAGAIN may also mean that the thread's stack could not be mapped.
	if (code && !limit_has_room(USUAL_STACK_SIZE))
		code = ENOMEM;
	if (code)
		return error_create(
			code, limit_remedy(code) ?: "raise the limit on processes with `ulimit -u`",
			"cannot start a thread: %m");
	drainer->is_running = true;
	// On a busy machine, a target can fill the ring before a new thread is first scheduled.
	(void)TEMP_FAILURE_RETRY(sem_wait(&drainer->has_priority));
	return NULL;
}

void drainer_stop(struct drainer *drainer)
{
	if (!drainer->is_running)
		return;
	eventfd_write(drainer->stop_fd, 1);
	pthread_join(drainer->thread, NULL);
	drainer->is_running = false;
}

void drainer_destroy(struct drainer *drainer)
{
	if (!drainer)
		return;
	drainer_stop(drainer);
	queue_deinit(&drainer->queue);
	shared_ring_deinit(&drainer->ring);
	fd_cleanup(&drainer->ready_fd);
	fd_cleanup(&drainer->stop_fd);
	fd_cleanup(&drainer->epoll_fd);
	free(drainer);
}
