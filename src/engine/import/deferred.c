#include "engine/import/deferred.h"

#include "perfabi/records.h"

static struct deferred_thread *find_thread(struct deferred *deferred, uint32_t tid)
{
	const uint32_t *number = id_map_get(&deferred->by_tid, tid);
	return number ? &deferred->threads.items[*number - 1] : NULL;
}

static void release(struct deferred *deferred, struct deferred_thread *thread,
		    struct span user_frames)
{
	AUTO_BUFFER struct buffer records = thread->records;
	thread->records = (struct buffer){ 0 };
	deferred->held_bytes -= records.size;
	for (struct reader r = reader_of(records.data, records.size); r.left;) {
		size_t size = perf_record_header((struct span){ r.pos, r.left }).size;
		deferred->deliver(deferred->context, reader_span(&r, size), user_frames);
	}
}

void deferred_hold(struct deferred *deferred, uint32_t tid, uint64_t cookie, struct span sample)
{
	if (!find_thread(deferred, tid)) {
		vector_push(&deferred->threads, (struct deferred_thread){ cookie });
		*id_map_put(&deferred->by_tid, tid) = deferred->threads.count;
	}
	struct deferred_thread *thread = find_thread(deferred, tid);
	if (thread->cookie != cookie)
		release(deferred, thread, (struct span){ 0 });
	thread->cookie = cookie;
	buffer_put(&thread->records, sample.data, sample.size);
	deferred->held_bytes += sample.size;
}

void deferred_join(struct deferred *deferred, uint32_t tid, uint64_t cookie,
		   struct span user_frames)
{
	struct deferred_thread *thread = find_thread(deferred, tid);
	if (thread && thread->cookie == cookie)
		release(deferred, thread, user_frames);
}

void deferred_give_up(struct deferred *deferred, uint32_t tid)
{
	struct deferred_thread *thread = find_thread(deferred, tid);
	if (thread)
		release(deferred, thread, (struct span){ 0 });
}

void deferred_finish(struct deferred *deferred)
{
	vector_for_each(thread, &deferred->threads)
		release(deferred, thread, (struct span){ 0 });
}

void deferred_deinit(struct deferred *deferred)
{
	vector_for_each(thread, &deferred->threads)
		buffer_free(&thread->records);
	vector_free(&deferred->threads);
	id_map_free(&deferred->by_tid);
}
