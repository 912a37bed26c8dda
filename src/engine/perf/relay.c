#include "engine/perf/relay.h"

#include <pthread.h>
#include <sys/eventfd.h>

#include "base/clock.h"
#include "base/punctual.h"
#include "base/queue.h"

#define QUEUE_SIZE MIB(32)
#define WAKE_BYTES MIB(1)

struct relay {
	struct streams *streams;
	struct queue queue;
	pthread_t thread;
	bool has_thread;
	int request_fd, news_fd; // eventfds: to the thread, and from it
	pthread_mutex_t lock; // over the streams
	_Atomic bool must_end;
	_Atomic uint64_t reached_ns; // all records from before it are in the queue
};

// In the queue, it is followed by the record's bytes.
struct entry {
	uint32_t has_tracking;
	uint32_t stack_room; // as the kernel had it; 0 without a stack copy
};

// A sample ends with the size of the room for its stack, that room, and the size of the copy.
static void copy_without_spare_room(uint8_t *to, struct span bytes, const struct perf_sample *sample)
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
	size_t size = record->bytes.size - (stack_room ? stack_room - (sample->stack.size ?: 1) : 0);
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
		merge_decode(relay->streams, &record);
		if (entry->stack_room)
			record.decoded.sample.stack_room = entry->stack_room;
		handle(context, &record);
	}
}

static void *run(void *context)
{
	struct relay *relay = context;
	VECTOR(struct pollfd) polls = { 0 };
	vector_push(&polls, (struct pollfd){ .fd = relay->request_fd, .events = POLLIN });
	pthread_setname_np(pthread_self(), "relay");
	become_punctual();
	while (!relay->must_end) {
		poll(polls.items, polls.count, polls.count > 1 ? -1 : 0);
		bool is_requested = polls.items[0].revents;
		if (is_requested)
			eventfd_read(relay->request_fd, &(eventfd_t){ 0 });

		pthread_mutex_lock(&relay->lock);
		for (size_t i = polls.count - 1; i < relay->streams->all.count; i++)
			vector_push(&polls, (struct pollfd){ relay->streams->all.items[i].fd, POLLIN });
		uint64_t horizon_ns = now_ns();
		if (merge_streams(relay->streams, horizon_ns, enqueue, relay))
			relay->reached_ns = horizon_ns;
		pthread_mutex_unlock(&relay->lock);

		if (is_requested || queue_used(&relay->queue) >= WAKE_BYTES)
			eventfd_write(relay->news_fd, 1);
	}
	vector_free(&polls);
	return NULL;
}

struct relay *relay_create(struct streams *streams)
{
	struct relay *relay = xmalloc(sizeof(*relay));
	*relay = (struct relay){
		.streams = streams,
		.request_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.news_fd = eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK),
		.lock = PTHREAD_MUTEX_INITIALIZER,
	};
	queue_init(&relay->queue, QUEUE_SIZE);
	relay->has_thread = relay->request_fd >= 0 && relay->news_fd >= 0 &&
			    pthread_create(&relay->thread, NULL, run, relay) == 0;
	if (!relay->has_thread)
		relay_destroy(TAKE(relay));
	return relay;
}

void relay_destroy(struct relay *relay)
{
	if (!relay)
		return;
	if (relay->has_thread) {
		relay->must_end = true;
		eventfd_write(relay->request_fd, 1);
		pthread_join(relay->thread, NULL);
	}
	queue_deinit(&relay->queue);
	fd_cleanup(&relay->request_fd);
	fd_cleanup(&relay->news_fd);
	free(relay);
}

void relay_pause(struct relay *relay)
{
	pthread_mutex_lock(&relay->lock);
}

void relay_resume(struct relay *relay)
{
	pthread_mutex_unlock(&relay->lock);
	eventfd_write(relay->request_fd, 1);
}

int relay_fd(const struct relay *relay)
{
	return relay->news_fd;
}

void relay_drain(struct relay *relay, merge_handler *handle, void *context)
{
	for (uint64_t horizon_ns = now_ns();;) {
		eventfd_read(relay->news_fd, &(eventfd_t){ 0 });
		bool has_all = relay->reached_ns >= horizon_ns || merge_is_complete(relay->streams);
		dequeue_all(relay, handle, context);
		if (has_all)
			return;
		eventfd_write(relay->request_fd, 1);
		poll(&(struct pollfd){ .fd = relay->news_fd, .events = POLLIN }, 1, -1);
	}
}
