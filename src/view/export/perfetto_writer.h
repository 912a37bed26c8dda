// Writes Perfetto's protobuf traces, as track events on one sequence of packets. Use it from one
// thread at a time.
#pragma once

#include "profile/profile.h"
#include "view/text/output.h"

// Perfetto drops slices at a depth of 512, but then applies their end events to other slices. So
// deeper slices are not written.
#define PERFETTO_MAX_DEPTH 500
// This many slices take about 200 MB. The viewer needs several times that, within the limits of a
// browser.
#define PERFETTO_MANY_SLICES 5000000

// Start it zeroed, and call perfetto_start().
struct perfetto_writer {
	struct output *out; // borrowed
	struct string_set names;
	struct id_map tracks; // of processes and of threads
	uint64_t earliest_ns, slices;
	bool was_too_deep;
	struct buffer packet, message, part; // from the outside in
	struct buffer details; // of the next event
};

struct perfetto_track {
	uint32_t id;
	uint32_t depth; // how many slices are open
};

void perfetto_start(struct perfetto_writer *w, struct output *out);
// Appends any warnings to `notes`, and then adds those and a report's header to the trace.
void perfetto_finish(struct perfetto_writer *w, const struct profile *profile,
		     struct buffer *notes);
void perfetto_writer_free(struct perfetto_writer *w);

// The id of a thread's track. The track gets the names given in the latest call.
uint32_t perfetto_thread(struct perfetto_writer *w, const struct profile_task *task);
// The id of a name for events, which is never 0.
uint32_t perfetto_name(struct perfetto_writer *w, const char *text);

// The caller numbers frames and stacks. Frames start at 0 and stacks at 1.
void perfetto_define_frame(struct perfetto_writer *w, uint32_t frame, const char *name);
void perfetto_define_stack(struct perfetto_writer *w, uint32_t stack, const uint32_t *frames,
			   size_t depth);

// These attach details to the next event. `text` must be UTF-8.
void perfetto_add_text(struct perfetto_writer *w, const char *key, const char *text);
void perfetto_add_number(struct perfetto_writer *w, const char *key, uint64_t number);
void perfetto_add_stack(struct perfetto_writer *w, uint32_t stack);

void perfetto_begin(struct perfetto_writer *w, struct perfetto_track *track, uint64_t time_ns,
		    uint32_t name);
void perfetto_end(struct perfetto_writer *w, struct perfetto_track *track, uint64_t time_ns);
void perfetto_instant(struct perfetto_writer *w, const struct perfetto_track *track,
		      uint64_t time_ns, uint32_t name);
