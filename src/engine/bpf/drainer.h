// A thread that moves records from the kernel's ring into a larger queue. It does nothing that can
// stall, whereas the recording thread may wait for DWARF, or without end for its reader. When a
// launched command gets too far ahead of that thread, it pauses the threads that make events.
//
// The recording thread makes all calls, and reads the queue.
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "base/queue.h"
#include "engine/bpf/loader.h"
#include "engine/bpf/pause.h"
#include "engine/bpf/ring.h"

struct drainer {
	struct shared_ring ring;
	struct queue queue;
	int news_fd; // an eventfd, which counts up when the queue has grown

	// The rest is private.
	volatile struct control *control;
	int stop_fd, epoll_fd;
	pthread_t thread;
	sem_t is_ready; // the thread has its priority
	bool runs;
	struct pause pause;
	uint64_t scanned; // the makers of the records before this position have been paused
};

// Borrows `programs`, and `launch`, which is NULL if the target must not be paused.
MUST_USE struct error *drainer_create(const struct programs *programs, size_t ring_size,
				      size_t queue_size, struct launch *launch,
				      struct drainer **ret);
MUST_USE struct error *drainer_start(struct drainer *drainer);
// Ends the thread, and any pause.
void drainer_stop(struct drainer *drainer);
// While the thread does not run: moves some records, and returns whether there were any.
bool drainer_move(struct drainer *drainer);
void drainer_destroy(struct drainer *drainer);
DEFINE_CLEANUP(drainer)
