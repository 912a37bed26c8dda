#include "profile/load/folding.h"

#include "capture/folding.h"
#include "profile/languages.h"

// What is known of one of the capture's stacks.
struct folded_stack {
	uint32_t bare; // the profile's stack that has the same frames, without the hidden ones
	bool folds; // it is shown as `bare`, which then has at least one frame
};

struct folding {
	struct profile *profile;
	enum shown_frames frames;
	uint32_t shift; // from a capture's stack to the profile's
	struct folded_stack *stacks; // owned
};

static void folding_deinit(struct folding *folding)
{
	free(folding->stacks);
}

struct frame_use {
	bool is_hidden, folds_stack;
};

static struct frame_use use_of(const struct capture *capture, uint32_t frame,
			       enum shown_frames frames)
{
	if (frames == FRAMES_FOLDED) {
		enum frame_role role = capture_frame_role(capture, frame);
		return (struct frame_use){ role == FRAME_RUNTIME, role == FRAME_SCRIPT };
	}
	uint32_t image = capture->frames.items[frame].image;
	bool is_interpreted = language_find(capture->images.items[image].language)->is_interpreted;
	return (struct frame_use){ is_interpreted, !is_interpreted };
}

static void add_bare_stacks(struct folding *folding, const struct capture *capture)
{
	struct profile *profile = folding->profile;
	AUTO_FREE struct frame_use *uses = xcalloc(capture->frames.count, sizeof(*uses));
	for (uint32_t i = 1; i < capture->frames.count; i++)
		uses[i] = use_of(capture, i, folding->frames);

	AUTO(id_map_free) struct id_map known = { 0 }; // by parent and place
	for (uint32_t root = 0; root < CAPTURE_ROOT_LIMIT; root++)
		folding->stacks[root].bare = root;
	for (uint32_t i = CAPTURE_ROOT_LIMIT; i < capture->stacks.count; i++) {
		struct capture_stack stack = capture->stacks.items[i];
		struct folded_stack *own = &folding->stacks[i];
		*own = folding->stacks[stack.parent];
		own->folds |= uses[stack.frame].folds_stack;
		if (uses[stack.frame].is_hidden)
			continue;
		struct profile_stack whole = profile->stacks.items[i + folding->shift];
		uint32_t *id = id_map_put(&known, key_pair(own->bare, whole.place));
		if (!*id && own->bare == whole.parent) {
			*id = i + folding->shift;
		} else if (!*id) {
			*id = profile->stacks.count;
			vector_push(&profile->stacks,
				    (struct profile_stack){ own->bare, whole.place });
		}
		own->bare = *id;
	}
}

// Returns whether that changed the stack.
static bool fold(const struct folding *folding, const struct capture *capture, uint32_t *stack)
{
	// The loader gives a stack of its own to a sample that has no frame.
	if (*stack < CAPTURE_ROOT_LIMIT || *stack - folding->shift >= capture->stacks.count)
		return false;
	struct folded_stack folded = folding->stacks[*stack - folding->shift];
	if (!folded.folds || folded.bare == *stack)
		return false;
	*stack = folded.bare;
	return true;
}

// An entry with a wait stays apart, since it owns that wait.
static void add_up_equal_entries(struct profile *profile, size_t first_entry, size_t first_moment)
{
	AUTO(key_map_free) struct key_map known = { 0 };
	AUTO_FREE uint32_t *moved = xcalloc(profile->entries.count - first_entry, sizeof(*moved));
	size_t kept = first_entry;
	for (size_t i = first_entry; i < profile->entries.count; i++) {
		struct profile_entry entry = profile->entries.items[i];
		struct key key = { key_pair(entry.stack, entry.task), entry.cpu, entry.wait };
		uint32_t *number = key_map_put(&known, key);
		if (*number) {
			sum_add(&profile->entries.items[*number - 1].sum, entry.sum);
			profile->entries.items[*number - 1].calls += entry.calls;
		} else {
			profile->entries.items[kept] = entry;
			*number = ++kept;
		}
		moved[i - first_entry] = *number - 1;
	}
	profile->entries.count = kept;
	for (size_t i = first_moment; i < profile->timeline.moments.count; i++) {
		struct moment *moment = &profile->timeline.moments.items[i];
		moment->entry = moved[moment->entry - first_entry];
	}
}

static size_t first_moment_of(const struct timeline *timeline, size_t first_entry)
{
	size_t first = timeline->moments.count;
	while (first && timeline->moments.items[first - 1].entry >= first_entry)
		first--;
	return first;
}

void folding_apply(struct profile *profile, const struct capture *capture, enum shown_frames frames,
		   uint32_t shift, size_t first_entry)
{
	if (frames == FRAMES_ALL || !capture->has_scripts || capture->keeps_only_roots)
		return;
	AUTO(folding_deinit) struct folding folding = { profile, frames, shift };
	folding.stacks = xcalloc(capture->stacks.count, sizeof(*folding.stacks));
	add_bare_stacks(&folding, capture);

	bool has_folded = false;
	for (size_t i = first_entry; i < profile->entries.count; i++) {
		struct profile_entry *entry = &profile->entries.items[i];
		has_folded |= fold(&folding, capture, &entry->stack);
		if (!entry->wait)
			continue;
		struct profile_wait *wait = &profile->waits.items[entry->wait];
		wait->waiter.stack = entry->stack;
		has_folded |= fold(&folding, capture, &wait->waker.stack);
	}
	profile->facts.has_folded_frames |= has_folded && frames == FRAMES_FOLDED;
	if (has_folded)
		add_up_equal_entries(profile, first_entry,
				     first_moment_of(&profile->timeline, first_entry));
}
