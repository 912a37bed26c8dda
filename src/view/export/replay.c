#include "view/export/replay.h"

#include "view/export/common.h"

// Pieces are copied in whole blocks, which is much faster than a memcpy() of each one's own size.
#define BLOCK_SIZE 32
#define MAX_PATH 64
#define CACHE_LINE 64
#define PREFETCH_MOMENTS 8

// Where the text of a place is, with that of the places that it was inlined into.
struct replay_piece {
	uint64_t at : 36, size : 28;
};

// Each step to a stack's parent misses the cache, so the pieces of an entry's innermost frames are
// stored contiguously. Storing all of them would take quadratic space in a deep recursion.
struct replay_path {
	size_t at; // in the replay's steps
	uint32_t count;
	uint32_t rest; // the stack of the remaining outer frames
};

struct error *replay_check(const struct profile *profile, const char *format)
{
	if (profile_form(profile)->has_times)
		return NULL;
	return error_create(EINVAL, "use --format pprof, or sample with `sonde record`",
			    "exact counts lack the timed samples that --format %s needs", format);
}

static void make_pieces(struct replay *replay, replay_place_writer *put_place, void *context)
{
	const struct profile *profile = replay->profile;
	AUTO_FREE bool *used = xcalloc(profile->stacks.count, sizeof(*used));
	vector_for_each(entry, &profile->entries)
		used[entry->stack] = true;
	for (size_t i = profile->stacks.count; i--;) {
		uint32_t place = profile->stacks.items[i].place;
		struct replay_piece *piece = &replay->pieces[place];
		used[profile->stacks.items[i].parent] |= used[i];
		if (!used[i] || !export_has_place(i) || piece->size)
			continue;
		piece->at = replay->text.size;
		do
			put_place(context, &replay->text, place);
		while ((place = profile->places.items[place].outer));
		piece->size = replay->text.size - piece->at;
	}
	memset(buffer_reserve(&replay->text, BLOCK_SIZE), 0, BLOCK_SIZE);
}

static struct replay_path make_path(struct replay *replay, uint32_t stack)
{
	struct replay_path path = { replay->steps.count, .rest = stack };
	for (; export_has_place(path.rest) && path.count < MAX_PATH; path.count++) {
		struct profile_stack step = replay->profile->stacks.items[path.rest];
		vector_push(&replay->steps, replay->pieces[step.place]);
		path.rest = step.parent;
	}
	return path;
}

struct replay replay_start(const struct profile *profile, replay_place_writer *put_place,
			   void *context)
{
	struct replay replay = {
		.profile = profile,
		.pieces = xcalloc(profile->places.count, sizeof(*replay.pieces)),
		.paths = xcalloc(profile->entries.count + 1, sizeof(*replay.paths)),
	};
	make_pieces(&replay, put_place, context);
	for (size_t i = 0; i < profile->entries.count; i++)
		replay.paths[i] = make_path(&replay, profile->entries.items[i].stack);
	return replay;
}

void replay_free(struct replay *replay)
{
	buffer_free(&replay->text);
	free(replay->pieces);
	free(replay->paths);
	vector_free(&replay->steps);
}

// Prefetches in three stages, since each load gives the address of the next.
static ALWAYS_INLINE void prefetch(const struct replay *replay, const struct moment *now)
{
	const struct profile *profile = replay->profile;
	if (vector_last(&profile->timeline.moments) - now < PREFETCH_MOMENTS)
		return;
	__builtin_prefetch(&profile->entries.items[now[PREFETCH_MOMENTS].entry]);
	__builtin_prefetch(&replay->paths[now[PREFETCH_MOMENTS].entry]);
	const struct replay_path *path = &replay->paths[now[PREFETCH_MOMENTS / 2].entry];
	for (size_t i = 0; i < path->count; i += CACHE_LINE / sizeof(struct replay_piece))
		__builtin_prefetch(&replay->steps.items[path->at + i]);
	path = &replay->paths[now[1].entry];
	for (size_t i = 0; i < path->count; i++) {
		struct replay_piece piece = replay->steps.items[path->at + i];
		__builtin_prefetch(replay->text.data + piece.at);
		__builtin_prefetch(replay->text.data + piece.at + piece.size);
	}
}

bool replay_next(struct replay *replay, struct replay_sample *ret)
{
	const struct profile *profile = replay->profile;
	if (replay->moment == profile->timeline.moments.count)
		return false;
	const struct moment *moment = &profile->timeline.moments.items[replay->moment];
	prefetch(replay, moment);
	*ret = (struct replay_sample){ profile->facts.meta.monotonic_ns + moment->time_ns,
				       moment->weight, moment,
				       &profile->entries.items[moment->entry] };
	uint32_t later = moment->samples - ++replay->repeat;
	if (moment->samples > 1) {
		uint64_t each = moment->weight / moment->samples;
		ret->weight = later ? each : each + moment->weight % moment->samples;
		if (measure_is_time(&profile->facts.measure))
			ret->time_ns -= MIN(later * each, moment->time_ns);
	}
	if (!later) {
		replay->moment++;
		replay->repeat = 0;
	}
	return true;
}

static inline void put_piece(const struct replay *replay, struct buffer *out,
			     struct replay_piece piece)
{
	const char *from = replay->text.data + piece.at;
	char *to = buffer_reserve(out, piece.size + BLOCK_SIZE);
	for (size_t done = 0; done < piece.size; done += BLOCK_SIZE)
		memcpy(to + done, from + done, BLOCK_SIZE);
	out->size += piece.size;
}

void replay_put_stack(const struct replay *replay, struct buffer *out,
		      const struct replay_sample *sample)
{
	const struct profile_stack *stacks = replay->profile->stacks.items;
	struct replay_path path = replay->paths[sample->moment->entry];
	for (size_t i = 0; i < path.count; i++)
		put_piece(replay, out, replay->steps.items[path.at + i]);
	for (uint32_t stack = path.rest; export_has_place(stack); stack = stacks[stack].parent)
		put_piece(replay, out, replay->pieces[stacks[stack].place]);
}
