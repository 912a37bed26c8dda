#include "engine/exact/collect/backlog.h"

static void deliver_first(struct backlog *backlog)
{
	struct full_buffer full = backlog->buffers.items[0];
	run_stream_take_all(full.stream, full.words, full.count);
	++*backlog->delivered;
	memmove(backlog->buffers.items, backlog->buffers.items + 1,
		--backlog->buffers.count * sizeof(full));
	pthread_cond_broadcast(&backlog->changed);
}

static void *deliver_all(void *context)
{
	struct backlog *backlog = context;
	run_sink_lock(backlog->sink);
	while (!backlog->is_closing) {
		if (backlog->buffers.count)
			deliver_first(backlog);
		else
			pthread_cond_wait(&backlog->changed, &backlog->sink->lock);
	}
	run_sink_unlock(backlog->sink);
	return NULL;
}

void backlog_init(struct backlog *backlog, struct run_sink *sink, _Atomic uint64_t *delivered)
{
	*backlog = (struct backlog){ sink, .changed = PTHREAD_COND_INITIALIZER };
	backlog->delivered = delivered;
}

void backlog_deinit(struct backlog *backlog)
{
	if (backlog->has_thread) {
		backlog->is_closing = true;
		pthread_cond_broadcast(&backlog->changed);
		run_sink_unlock(backlog->sink);
		pthread_join(backlog->thread, NULL);
		run_sink_lock(backlog->sink);
	}
	vector_free(&backlog->buffers);
}

void backlog_add(struct backlog *backlog, struct full_buffer full)
{
	vector_push(&backlog->buffers, full);
	backlog->has_thread = backlog->has_thread ||
			      pthread_create(&backlog->thread, NULL, deliver_all, backlog) == 0;
	if (backlog->has_thread)
		pthread_cond_broadcast(&backlog->changed);
	else
		deliver_first(backlog);
}

void backlog_await(struct backlog *backlog, size_t most)
{
	while (backlog->buffers.count > most)
		pthread_cond_wait(&backlog->changed, &backlog->sink->lock);
}
