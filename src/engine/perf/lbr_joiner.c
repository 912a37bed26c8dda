#include "engine/perf/lbr_joiner.h"

// How many branches entered the ring between two snapshots.
struct advance {
	uint64_t least;
	bool is_exact;
};

// Whether the last snapshot turns into this one when `steps` branches enter the ring.
static bool can_advance_by(const struct lbr_joiner *joiner, const struct lbr_thread *thread,
			   const struct lbr_snapshot *snapshot, uint64_t steps)
{
	bool has_index = joiner->has_index && thread->index != LBR_NO_INDEX &&
			 snapshot->index != LBR_NO_INDEX;
	if (has_index && (thread->index + steps) % joiner->depth != snapshot->index)
		return false;
	size_t old = snapshot->count - MIN(steps, snapshot->count);
	for (size_t back = 1; back <= MIN(old, thread->count); back++) {
		const struct taken_branch *now = &snapshot->branches[old - back];
		const struct taken_branch *then = &thread->ring[thread->count - back];
		if (now->from != then->from || now->to != then->to)
			return false;
	}
	return true;
}

// The index does not count whole laps of the ring, and in a loop many overlaps fit. But the branch
// count leaves only a few advances to choose from.
static struct advance find_advance(const struct lbr_joiner *joiner, const struct lbr_thread *thread,
				   const struct lbr_snapshot *snapshot, uint64_t counted)
{
	uint64_t max_hidden = MIN(counted, joiner->depth / 4);
	struct advance advance = { counted - max_hidden };
	unsigned fits = 0;
	for (uint64_t hidden = 0; thread->count && hidden <= max_hidden; hidden++) {
		if (can_advance_by(joiner, thread, snapshot, counted - hidden))
			advance = (struct advance){ counted - hidden, !fits++ };
	}
	return advance;
}

static uint64_t count_since_last(struct lbr_thread *thread, const struct lbr_snapshot *snapshot)
{
	uint64_t *last = vector_slot(&thread->counted, snapshot->cpu);
	uint64_t counted = snapshot->counted - MIN(*last, snapshot->counted);
	*last = snapshot->counted;
	return counted;
}

struct branch_excerpt lbr_joiner_add(struct lbr_joiner *joiner, const struct lbr_snapshot *snapshot)
{
	struct lbr_thread *thread = lbr_threads_put(&joiner->threads, snapshot->tid);
	joiner->has_index |= snapshot->index && snapshot->index != LBR_NO_INDEX;
	uint64_t counted = count_since_last(thread, snapshot);
	// A lost snapshot had hidden branches too, and their gap may be anywhere in this snapshot.
	struct advance advance = thread->losses == joiner->losses ?
					 find_advance(joiner, thread, snapshot, counted) :
					 (struct advance){ 0 };
	size_t kept = MIN(advance.least, snapshot->count);
	uint64_t hidden = advance.is_exact ? counted - advance.least : 0;
	thread->skipped += counted - hidden - kept;

	struct branch_excerpt excerpt = { .count = kept };
	if (kept) {
		excerpt.branches = snapshot->branches + snapshot->count - kept;
		excerpt.continues_at =
			advance.is_exact && !thread->skipped ? thread->continues_at : 0;
		excerpt.skipped = thread->skipped;
		thread->skipped = 0;
	}
	thread->skipped += hidden;
	thread->continues_at = kept && advance.is_exact ? excerpt.branches[kept - 1].to : 0;
	thread->count = snapshot->count <= LBR_MAX_DEPTH ? snapshot->count : 0;
	for (size_t i = 0; i < thread->count; i++)
		thread->ring[i] = snapshot->branches[i];
	thread->index = snapshot->index;
	thread->losses = joiner->losses;
	return excerpt;
}

void lbr_joiner_interrupt(struct lbr_joiner *joiner, uint32_t tid)
{
	struct lbr_thread *thread = lbr_threads_get(&joiner->threads, tid);
	if (thread)
		thread->count = 0;
}

void lbr_joiner_lose(struct lbr_joiner *joiner)
{
	joiner->losses++;
}

uint64_t lbr_joiner_end(struct lbr_joiner *joiner, uint32_t tid)
{
	struct lbr_thread *thread = lbr_threads_get(&joiner->threads, tid);
	if (!thread)
		return 0;
	uint64_t skipped = thread->skipped;
	vector_free(&thread->counted);
	lbr_threads_remove(&joiner->threads, tid);
	return skipped;
}

void lbr_joiner_deinit(struct lbr_joiner *joiner)
{
	map_for_each(slot, &joiner->threads)
		vector_free(&map_value(&joiner->threads, slot).counted);
	lbr_threads_free(&joiner->threads);
}
