// What a capture says about its own completeness: how its command ended, and why some of the
// target's CPU time is unseen, that is, has no sample. Safe in any thread.
#pragma once

#include "capture/tables.h"

struct capture_writer;

struct cause_words {
	const char *key; // for scripts
	const char *phrase;
	const char *remedy; // NULL if there is none
};

extern const struct cause_words cause_words[CAUSE_LIMIT];

// CPU time that no sample stands for.
struct unseen {
	uint64_t ns[CAUSE_LIMIT];
};

// A cause that only a later version knows counts as unexplained.
void unseen_add(struct unseen *unseen, const struct capture_unseen *record);
// Moves up to `max_ns` of the unexplained time to `cause`.
void unseen_explain(struct unseen *unseen, enum capture_cause cause, uint64_t max_ns);
// Writes a record for each cause of an event's unseen time. Returns the sum and the main cause.
struct capture_tally unseen_write(const struct unseen *unseen, struct capture_writer *writer,
				  uint32_t event);
uint64_t unseen_total_ns(const struct unseen *unseen);
enum capture_cause unseen_main_cause(const struct unseen *unseen);

// Sums the times and counts of several captures. Of their endings, it keeps the last one that was
// not a success. It leaves `unseen_cause` alone.
void capture_end_add(struct capture_end *sum, const struct capture *capture);

// Whether the command ended by itself, with a status other than 0 or by a signal. `end` must come
// from capture_end_add(), here and below.
static inline bool capture_command_failed(const struct capture_end *end)
{
	return end->ending == CAPTURE_ENDING_KILLED ||
	       (end->ending == CAPTURE_ENDING_EXITED && end->exit_status);
}

// Whether the recording was ended before the command had done its work.
static inline bool capture_command_unfinished(const struct capture_end *end)
{
	return end->ending == CAPTURE_ENDING_INTERRUPTED || end->ending == CAPTURE_ENDING_OUTLIVED;
}
