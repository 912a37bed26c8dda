// A thread that moves records from the kernel's ring into a larger queue. It never blocks on
// anything else, whereas the recording thread may be loading DWARF, or waiting for a slow reader of
// its output. When a launched command gets too far ahead of the recording thread, the drainer
// pauses the threads that produce events.
//
// The recording thread makes all calls, and reads the queue.
#pragma once

#include <pthread.h>
#include <semaphore.h>

#include "base/queue.h"
#include "bpf/pause.h"
#include "bpf/programs.h"
#include "bpf/ring.h"

struct drainer {
	struct shared_ring ring;
	struct queue queue;
	int ready_fd; // an eventfd that becomes readable when the queue has grown
	// Until this time, stacks are of use only while fresh, since a runtime reads its heap. The
	// drainer then moves records at once, and pauses their producers if they wait in the queue.
	_Atomic uint64_t urgent_until_ns;

	// The rest is private.
	volatile struct program_control *control;
	int stop_fd, epoll_fd;
	pthread_t thread;
	sem_t has_priority; // posted once the thread has raised its priority
	bool is_running;
	struct thread_pause pause;
	uint64_t scanned; // the producers of the records before this position have been paused
	uint64_t due, due_ns; // when urgent, the queue should be read up to there by then
	uint64_t sparse_ns; // when the records so far would have come at the highest urgent rate
};

// Borrows `programs`, and `launch`, which is NULL if the target must not be paused.
MUST_USE struct error *drainer_create(const struct programs *programs, size_t ring_size,
				      size_t queue_size, struct launch *launch,
				      struct drainer **ret);
MUST_USE struct error *drainer_start(struct drainer *drainer);
// Ends the thread, and any pause.
void drainer_stop(struct drainer *drainer);
// Moves some records, and returns whether there were any. Only for use while the thread is stopped.
bool drainer_move(struct drainer *drainer);
void drainer_destroy(struct drainer *drainer);
DEFINE_CLEANUP(drainer)
