// A sink turns threads' logs of runs into a capture. Each kind of sink embeds these structs as the
// first member of its own.
#pragma once

#include <pthread.h>

#include "exact/runs.h"

struct run_sink {
	const struct run_sink_ops *ops;
	bool wants_sp;
	bool is_full; // it accepts no more runs
	// Guards the recorder and all runs, and is held during every operation. `take` releases it
	// while it touches only the sink's own data. Another thread may then use the recorder and
	// the runs, but not the sink.
	pthread_mutex_t lock;
};

// One thread's log, for as long as the thread is instrumented without a break.
struct run_stream {
	struct run_sink *sink;
	struct runs *runs; // both outlive the stream
	struct thread *thread;
};

struct run_sink_ops {
	// `stack` is the thread's current stack, or NULL. Only this operation may add runs, since
	// at all other times the engine assigns their ids.
	struct run_stream *(*open)(struct run_stream stream, const struct raw_stack *stack);
	// Consumes up to `count` words, which hold whole runs, and returns how many it consumed.
	size_t (*take)(struct run_stream *stream, const uint32_t *words, size_t count);
	// Writes what the stream has gathered, or drops it, and goes on from zero.
	void (*flush)(struct run_stream *stream, bool drops);
	// Flushes and frees the stream, whose last run has no branch.
	void (*close)(struct run_stream *stream);
	// Frees `sink_data`, after all streams on these runs have closed.
	void (*release)(struct runs *runs);
	// Writes what would be lost if we were killed now, without changing what the finished
	// capture adds up to. May be NULL.
	void (*checkpoint)(struct run_stream *stream);
};

static inline void run_sink_lock(struct run_sink *sink)
{
	pthread_mutex_lock(&sink->lock);
}

static inline void run_sink_unlock(struct run_sink *sink)
{
	pthread_mutex_unlock(&sink->lock);
}

static inline void run_sink_destroy(struct run_sink *sink)
{
	free(sink);
}

static inline void run_stream_take_all(struct run_stream *stream, const uint32_t *words,
				       size_t count)
{
	for (size_t done = 0; done < count;)
		done += stream->sink->ops->take(stream, words + done, count - done);
}
