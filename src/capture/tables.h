// What is remembered of a capture's records, as they are read or written: the definitions, in
// tables where an id is an index, and some sums. Use it from one thread at a time.
#pragma once

#include "base/error.h"
#include "base/vector.h"
#include "capture/measure.h"

// Sums over the records read so far.
struct capture_totals {
	uint64_t samples; // or system calls
	uint64_t by_root[CAPTURE_ROOT_LIMIT]; // samples, by how their stack ends
	uint64_t lost, throttles, gaps;
	uint64_t branches; // as their records count them
	uint64_t duration_ns; // without an end record, the time of the last sample
};

struct capture {
	char *name; // for messages
	uint32_t version;
	struct capture_meta meta;

	// Item 0 of each is zeroed, and stands for "none".
	VECTOR(struct capture_event) events;
	VECTOR(struct capture_image) images;
	VECTOR(struct capture_task) tasks;
	VECTOR(struct capture_frame) frames;
	VECTOR(struct capture_stack) stacks;
	VECTOR(uint8_t) roots; // of each stack; apart, since every sample looks here
	VECTOR(struct capture_function) functions;
	VECTOR(struct capture_place) places;
	VECTOR(struct capture_run) runs;

	VECTOR(struct measure) measures; // in the order of their records
	VECTOR(struct capture_mapping) mappings; // only with `keeps_mappings`
	VECTOR(const char *) notes;
	VECTOR(struct capture_tally) event_totals;
	VECTOR(struct capture_unseen) unseen;
	VECTOR(struct capture_setting) settings;
	bool has_scripts; // one of the images is a script image
	bool has_syscalls; // their measures are listed, so a repeated record costs no search
	struct capture_trace trace;
	bool is_exact; // if not, any branches are those that came with samples
	struct capture_exact exact;
	bool has_branch_stacks; // beside its samples
	bool was_growing; // when it was opened, a daemon held its lock; so it need not have an end
	bool keeps_mappings; // for the caller to set
	bool keeps_only_roots; // the same: `stacks` then stays as it is, and only `roots` grows
	bool keeps_timeline; // likewise, if it keeps each sample and system call
	struct capture_totals totals;
	// A reader counts these in `by_root` a few samples late, once their roots are in the cache.
	struct late_sample {
		uint32_t stack;
		uint64_t count;
	} late[4];
	size_t next_late;
	struct capture_end end; // zeroed if there is none
	// Once capture_next() has ended: NULL, or why the capture stops early. All that came
	// before that point is sound.
	struct error *damage;

	struct capture_decoder *decoder; // NULL in a writer's mirror
};

void capture_tables_init(struct capture *capture);
void capture_tables_deinit(struct capture *capture);
// Brings the totals up to date, after the last record.
void capture_tables_settle(struct capture *capture);

// Adds a record whose ids are valid, borrowing its strings. Returns whether it is one that happens
// at a time, and so is not kept: a sample, a wake, a mapping, a loss, a system call, a signal, an
// exit, branches, a count or a reset.
bool capture_absorb(struct capture *capture, struct capture_record *record);

// The first measure of that form, or NULL.
const struct measure *capture_measure(const struct capture *capture,
				      const struct measure_form *form);

// The capture's own name for an event, or NULL. "cycles" also finds "cycles:u", unless there is a
// plain one.
const char *capture_find_event(const struct capture *capture, const char *wanted);

// The value of a setting, or NULL.
const char *capture_setting(const struct capture *capture, const char *name);

// A record's time, counted from the start of the trace.
static inline uint64_t capture_trace_time(const struct capture *capture, uint64_t time_ns)
{
	return time_ns - MIN(time_ns, capture->trace.start_ns);
}
