// What a profile measured and what it missed: the information that every view must show.
#pragma once

#include "base/json.h"
#include "profile/profile.h"
#include "view/text/text.h"

#define FACTS_FOLDED_FRAMES "the runtime's frames count as their callers; see --frames all"

// "2,013 samples of cpu-clock at 999 Hz in 2.01 s", followed by the text of facts_put_ending(), if
// any, and by a clause that says so if wakers are shown.
void facts_put_measured(struct buffer *out, const struct profile_facts *facts);
// "the command was killed by SIGSEGV". Returns false, and appends nothing, if the command succeeded
// or there was none.
bool facts_put_ending(struct buffer *out, const struct profile_facts *facts);
// For how long sonde stopped the target's threads. Returns false, and appends nothing, if it never
// did.
bool facts_put_stops(struct buffer *out, const struct profile_facts *facts);
// The threshold below which waits have no samples. Returns false, and appends nothing, if there is
// none.
bool facts_put_min_wait(struct buffer *out, const struct profile_facts *facts);
// Truncated stacks, losses and unseen time, in one sentence. Returns whether there were any.
bool facts_put_missed(struct buffer *out, const struct profile_facts *facts);

// Names the events that were not chosen. Returns whether there were any.
bool facts_put_other_events(struct buffer *out, const struct profile_facts *facts);
// Whether samples were taken at a frequency in CPU time, so that a higher -F would give more.
bool facts_follow_time(const struct profile_facts *facts);

// The lines above a report.
void facts_put_header(struct buffer *out, const struct screen *screen,
		      const struct profile *profile, size_t max_notes);
// The same and more, as members of a JSON object.
void facts_put_json(struct json *json, const struct profile_facts *facts);
