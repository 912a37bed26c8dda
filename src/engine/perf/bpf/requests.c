#include "engine/perf/bpf/requests.h"

#include <bpf/bpf.h>

// The first rule extends the usual copy, and the others are for windows further out.
enum {
	RULE_FOR_DEPTH,
	FIRST_WINDOW,
	WINDOWS = MEMORY_RULES - FIRST_WINDOW
};

#define GROWTH 4
#define LARGEST_GAP KIB(256) // a word that is further from a copy gets a window of its own
#define WINDOW_MARGIN KIB(16) // for the outer frames to be a little deeper next time

void memory_requests_deinit(struct memory_requests *requests)
{
	thread_request_map_free(&requests->threads);
}

static int map_fd(const struct memory_requests *requests)
{
	return programs_map_fd(&requests->programs->programs, "requests");
}

// If the map is full, the thread's stacks stay as they are.
static void store(struct memory_requests *requests, pid_t tid, const struct memory_request *request)
{
	bpf_map_update_elem(map_fd(requests), &tid, request, BPF_ANY);
	requests->programs->timing->has_requests = true;
}

// Makes a rule reach well past the word at `distance` from its start. Returns whether it changed.
static bool grow(struct memory_rule *rule, uint64_t distance)
{
	uint64_t size = MIN(GROWTH * (distance + UNKNOWN_STACK_SPAN), MAX_STACK_SPAN);
	if (distance + sizeof(uint64_t) <= rule->size || size <= rule->size)
		return false;
	rule->size = size;
	return true;
}

// The outer frames are far away after a switch of stacks, or beyond a huge frame. Bad unwinding
// misses words all over, so a place gets a window only once it has been missed twice in a row.
static bool cover_with_window(struct thread_request *thread, uint64_t missing)
{
	struct memory_rule *windows = &thread->request.rules[FIRST_WINDOW];
	uint64_t previous = thread->last_missing;
	thread->last_missing = missing;
	for (struct memory_rule *window = windows; window < windows + WINDOWS; window++) {
		uint64_t distance = missing - window->offset;
		if (window->size && distance < window->size + LARGEST_GAP)
			return grow(window, distance);
	}
	if (missing - previous + WINDOW_MARGIN > 2 * WINDOW_MARGIN)
		return false;
	windows[thread->windows_opened++ % WINDOWS] =
		(struct memory_rule){ (int64_t)(missing & -sizeof(uint64_t)) - WINDOW_MARGIN,
				      UNKNOWN_STACK_SPAN, MEMORY_FROM_ZERO };
	return true;
}

void memory_requests_extend(struct memory_requests *requests, pid_t tid, uint64_t sp,
			    uint64_t missing)
{
	struct thread_request *thread = thread_request_map_put(&requests->threads, tid);
	struct memory_rule *deeper = &thread->request.rules[RULE_FOR_DEPTH];
	// The rule overlaps the usual copy by a word, since a word that is split cannot be read.
	deeper->offset = UNKNOWN_STACK_SPAN - sizeof(uint64_t);
	deeper->base = MEMORY_FROM_SP;
	uint64_t distance = missing - sp - deeper->offset;
	if (distance < deeper->size + LARGEST_GAP ? grow(deeper, distance) :
						    cover_with_window(thread, missing))
		store(requests, tid, &thread->request);
}

void memory_requests_remove(struct memory_requests *requests, pid_t tid)
{
	if (likely(!thread_request_map_get(&requests->threads, tid)))
		return;
	thread_request_map_remove(&requests->threads, tid);
	bpf_map_delete_elem(map_fd(requests), &tid);
}
