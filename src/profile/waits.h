// The waits that the scheduler timed, each of which has two sides: the thread that waited, and the
// waker that ended the wait. A profile is loaded and filtered by the waiters, and may then be
// switched to show the wakers. Use these from the thread that owns the profile.
//
// Every wait ends in the same kernel functions, and so does every wake-up, so the innermost frame
// says nothing. In tables, the Self of a waiter therefore goes to its innermost function outside
// the kernel, and that of a waker to the innermost one that is also outside the standard libraries.
// A waiter's Self goes to its innermost function in a script or in Go, if it has one, and outside
// that language's standard library if possible: all its waits end in the same few native calls.
#pragma once

#include "profile/profile.h"

// The image of frames such as [timer], which stand for a waker that has no user stack.
#define WAITS_PSEUDO_IMAGE "[waker]"

struct waker_words {
	const char *key; // for scripts
	const char *frame; // the pseudo-frame, and the name of the pseudo-task
};

// By enum capture_waker, or WAKER_NONE_YET.
extern const struct waker_words waker_words[WAKER_NONE_YET + 1];

// Sets the `self` members of all the profile's waits. Call it once the last capture is merged.
void waits_find_self(struct profile *profile);

// Whether a function is in the kernel, in a runtime, or in a language's standard library.
bool waits_is_system_code(const struct profile *profile, const struct profile_function *function);

// Moves each entry to the stack and task of its waker. All must be waits whose wakers were kept.
void waits_show_wakers(struct profile *profile);

// Puts each wait's entry under its waiter, and appends an entry under the waker of each that has
// one, in the same order. The entries then count those waits twice, but use every stack of both
// sides.
void waits_list_both_sides(struct profile *profile);

// The thread on whose timeline an entry's samples lie. That of a wait is always the waiter, since
// the waits that one waker ends may overlap.
static inline uint32_t waits_timeline_task(const struct profile *profile,
					   const struct profile_entry *entry)
{
	return entry->wait ? profile->waits.items[entry->wait].waiter.task : entry->task;
}

// Whether a view ends the stack of a waiting sample in a [waiting] frame. A waker was not waiting.
static inline bool waits_get_frame(const struct profile *profile)
{
	return !profile->facts.shows_wakers;
}
