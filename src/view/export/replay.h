// Plays a timeline back, for the formats that repeat the whole stack in every sample.
// A format's text for each place is made once and cached. A stack is then built by copying.
#pragma once

#include "profile/profile.h"

// Appends one level of inlining. Place 0 stands for the missing frames of a truncated stack.
typedef void replay_place_writer(void *context, struct buffer *out, uint32_t place);

struct replay_sample {
	uint64_t time_ns; // of CLOCK_MONOTONIC
	uint64_t weight;
	const struct moment *moment;
	const struct profile_entry *entry;
};

struct replay {
	const struct profile *profile; // borrowed
	struct buffer text;
	struct replay_piece *pieces; // owned; by place
	struct replay_path *paths; // owned; by entry
	VECTOR(struct replay_piece) steps; // of the paths
	size_t moment; // the next to play
	uint32_t repeat; // how many of its samples have been played
};

// Fails for a profile that has no times. `format` is for the message.
MUST_USE struct error *replay_check(const struct profile *profile, const char *format);

// Calls `put_place` only for the places of the selected stacks.
struct replay replay_start(const struct profile *profile, replay_place_writer *put_place,
			   void *context);
void replay_free(struct replay *replay);

// Gives one sample at a time, even where a moment stands for many. Each thread's are in order.
bool replay_next(struct replay *replay, struct replay_sample *ret);

// Appends the places of a sample's stack, from the innermost outwards.
void replay_put_stack(const struct replay *replay, struct buffer *out,
		      const struct replay_sample *sample);
