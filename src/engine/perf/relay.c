#include "engine/perf/relay.h"

#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/mman.h>

#include "base/clock.h"
#include "base/punctual.h"
#include "base/queue.h"

#define QUEUE_SIZE MIB(32)
#define WAKE_BYTES MIB(1)
// Among 300 busy threads, one thread's fair share of the CPUs is about what the copying takes.
#define THREADS 4
#define THREAD_STACK KIB(256)

struct relay {
	struct ring_merge *merge;
	struct queue queue;
	pthread_t threads[THREADS];
	size_t thread_count;
	// It wakes one thread for each event, so the others run only while that one waits for a
	// CPU.
	int epoll_fd;
	size_t polled_streams;
	int request_fd, end_fd; // eventfds that wake the threads
	int news_fd; // an eventfd that wakes the recording thread
	pthread_mutex_t lock; // over the streams, and the writing end of the queue
	_Atomic bool is_requested, must_end;
	_Atomic uint64_t reached_ns; // all records from before it are in the queue
};

// In the queue, it is followed by the record's bytes.
struct entry {
	uint32_t has_tracking;
	uint32_t stack_room; // as the kernel had it; 0 without a stack copy
};

// A sample ends with the size of the room for its stack, that room, and the size of the copy.
static void copy_without_spare_room(uint8_t *to, struct span bytes,
				    const struct perf_sample *sample)
{
	uint64_t size = sample->stack.size, room = size ?: 1;
	size_t start = bytes.size - sizeof(size) - sample->stack_room;
	memcpy(to, bytes.data, start + size);
	memcpy(to + start - sizeof(room), &room, sizeof(room));
	memcpy(to + start + room, &size, sizeof(size));
}

static bool enqueue(void *context, const struct stream_record *record)
{
	struct relay *relay = context;
	const struct perf_sample *sample = &record->decoded.sample;
	uint32_t stack_room = record->decoded.type == PERF_RECORD_SAMPLE ? sample->stack_room : 0;
	size_t size =
		record->bytes.size - (stack_room ? stack_room - (sample->stack.size ?: 1) : 0);
	struct entry *entry = queue_add(&relay->queue, sizeof(*entry) + size);
	if (!entry)
		return false;
	*entry = (struct entry){ record->has_tracking, stack_room };
	if (stack_room)
		copy_without_spare_room((uint8_t *)(entry + 1), record->bytes, sample);
	else if (size)
		memcpy(entry + 1, record->bytes.data, size);
	queue_publish(&relay->queue);
	return true;
}

static void dequeue_all(struct relay *relay, merge_handler *handle, void *context)
{
	struct queue *queue = &relay->queue;
	uint64_t position = queue->popped, end = queue->published;
	for (struct span slot; (slot = queue_read(queue, &position, end)).size;
	     queue->popped = position) {
		const struct entry *entry = (const void *)slot.data;
		struct stream_record record = {
			.bytes = { slot.data + sizeof(*entry), slot.size - sizeof(*entry) },
			.has_tracking = entry->has_tracking,
		};
		merge_decode(relay->merge, &record);
		if (entry->stack_room)
			record.decoded.sample.stack_room = entry->stack_room;
		handle(context, &record);
	}
}

static void *run(void *context)
{
	struct relay *relay = context;
	pthread_setname_np(pthread_self(), "relay");
	become_punctual();
	for (struct epoll_event events[64];;) {
		epoll_wait(relay->epoll_fd, events, ARRAY_LEN(events), -1);
		if (relay->must_end)
			return NULL;
		pthread_mutex_lock(&relay->lock);
		bool is_requested = atomic_exchange(&relay->is_requested, false);
		uint64_t horizon_ns = now_ns();
		if (merge_streams(relay->merge, horizon_ns, enqueue, relay))
			relay->reached_ns = horizon_ns;
		pthread_mutex_unlock(&relay->lock);
		if (is_requested || queue_used(&relay->queue) >= WAKE_BYTES)
			eventfd_write(relay->news_fd, 1);
	}
}

static bool poll_fd(struct relay *relay, int fd, uint32_t events)
{
	return epoll_ctl(relay->epoll_fd, EPOLL_CTL_ADD, fd, &(struct epoll_event){ events }) == 0;
}

// A ring that cannot be polled is still emptied at each drain.
static void poll_new_streams(struct relay *relay)
{
	while (relay->polled_streams < relay->merge->streams.count)
		poll_fd(relay, relay->merge->streams.items[relay->polled_streams++].fd,
			EPOLLIN | EPOLLET);
}

static void start_threads(struct relay *relay)
{
	pthread_attr_t attr;
	pthread_attr_init(&attr);
	pthread_attr_setstacksize(&attr, THREAD_STACK);
	while (relay->thread_count < THREADS &&
	       pthread_create(&relay->threads[relay->thread_count], &attr, run, relay) == 0)
		relay->thread_count++;
	pthread_attr_destroy(&attr);
}

struct relay *relay_create(struct ring_merge *merge)
{
	struct relay *relay = xmalloc(sizeof(*relay));
	*relay = (struct relay){
		.merge = merge,
		.epoll_fd = epoll_create1(EPOLL_CLOEXEC),
		.request_fd = eventfd(0, EFD_CLOEXEC),
		.end_fd = eventfd(0, EFD_CLOEXEC),
		.news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	queue_init(&relay->queue, QUEUE_SIZE);
	// To clear a huge page would use up a thread's share of the CPU for a long time.
	madvise(relay->queue.data, QUEUE_SIZE, MADV_NOHUGEPAGE);
	poll_new_streams(relay);
	if (relay->news_fd >= 0 && poll_fd(relay, relay->request_fd, EPOLLIN | EPOLLET) &&
	    poll_fd(relay, relay->end_fd, EPOLLIN))
		start_threads(relay);
	if (!relay->thread_count)
		relay_destroy(TAKE(relay));
	return relay;
}

void relay_destroy(struct relay *relay)
{
	if (!relay)
		return;
	relay->must_end = true;
	eventfd_write(relay->end_fd, 1);
	while (relay->thread_count)
		pthread_join(relay->threads[--relay->thread_count], NULL);
	queue_deinit(&relay->queue);
	fd_cleanup(&relay->epoll_fd);
	fd_cleanup(&relay->request_fd);
	fd_cleanup(&relay->end_fd);
	fd_cleanup(&relay->news_fd);
	free(relay);
}

void relay_pause(struct relay *relay)
{
	pthread_mutex_lock(&relay->lock);
}

void relay_resume(struct relay *relay)
{
	poll_new_streams(relay);
	pthread_mutex_unlock(&relay->lock);
}

int relay_fd(const struct relay *relay)
{
	return relay->news_fd;
}

void relay_drain(struct relay *relay, merge_handler *handle, void *context)
{
	for (uint64_t horizon_ns = now_ns();;) {
		eventfd_read(relay->news_fd, &(eventfd_t){ 0 });
		bool has_all = relay->reached_ns >= horizon_ns || merge_is_complete(relay->merge);
		dequeue_all(relay, handle, context);
		if (has_all)
			return;
		relay->is_requested = true;
		eventfd_write(relay->request_fd, 1);
		poll(&(struct pollfd){ .fd = relay->news_fd, .events = POLLIN }, 1, -1);
	}
}
