#include "capture/branches.h"

#include "capture/run_ids.h"

// Words to widen at a time. A fixed count lets the compiler use vectors.
#define STRIDE 16

const char *const branch_kind_names[CAPTURE_BRANCH_KINDS] = {
	[CAPTURE_BRANCH_NONE] = "none",
	[CAPTURE_BRANCH_CONDITIONAL] = "conditional",
	[CAPTURE_BRANCH_JUMP] = "jump",
	[CAPTURE_BRANCH_CALL] = "call",
	[CAPTURE_BRANCH_RETURN] = "return",
	[CAPTURE_BRANCH_SIGNAL] = "signal",
	[CAPTURE_BRANCH_SIGNAL_RETURN] = "signal_return",
	[CAPTURE_BRANCH_ABORT] = "abort",
	[CAPTURE_BRANCH_OTHER] = "branch",
};

// Reads STRIDE ids at once, if each of the next words is an id from 1 to `highest`.
static bool read_short_ids(struct reader *r, uint16_t highest, uint32_t *out)
{
	uint16_t words[STRIDE], has_other_word = 0;
	if (r->left < sizeof(words))
		return false;
	struct reader ahead = *r;
	reader_copy(&ahead, words, sizeof(words));
	for (size_t i = 0; i < STRIDE; i++) {
		has_other_word |= (uint16_t)(words[i] - 1) >= highest;
		out[i] = words[i];
	}
	if (has_other_word)
		return false;
	*r = ahead;
	return true;
}

// `out` has room for an id for each word. Returns the end of the ids, or NULL if one is bad.
static uint32_t *read_ids(struct span bytes, uint32_t highest, uint32_t *out)
{
	struct reader r = reader_at(bytes, 0);
	while (r.left) {
		if (read_short_ids(&r, MIN(highest, RUN_ID_LONG - 1), out)) {
			out += STRIDE;
			continue;
		}
		for (size_t i = 0; i < STRIDE && r.left; i++) {
			uint32_t id = run_id_read(&r);
			if (unlikely(r.overrun || id - 1 >= highest))
				return NULL;
			*out++ = id;
		}
	}
	return out;
}

static struct branch_thread *find_thread(struct branch_decoder *decoder, uint32_t tid)
{
	uint32_t *number = id_map_put(&decoder->by_tid, tid);
	if (!*number) {
		vector_push(&decoder->threads, (struct branch_thread){ 0 });
		*number = decoder->threads.count;
	}
	return &decoder->threads.items[*number - 1];
}

bool branch_decoder_feed(struct branch_decoder *decoder, struct capture *capture,
			 const struct capture_record *record, struct branch_batch *ret)
{
	if (record->kind == CAPTURE_RESET)
		branch_decoder_deinit(decoder);
	if (record->kind != CAPTURE_BRANCHES)
		return false;
	const struct capture_branches *next = &record->branches;
	vector_reserve(&decoder->runs, 1 + next->runs.size / sizeof(uint16_t));
	uint32_t *runs = decoder->runs.items;
	const uint32_t *end = read_ids(next->runs, capture->runs.count - 1, runs + 1);
	if (!end) {
		capture_reject(capture);
		return false;
	}

	struct branch_thread *thread = find_thread(decoder, capture->tasks.items[next->task].tid);
	// An exec loses no branch, and gives the thread a new task.
	bool has_gap = next->skipped || (next->is_fresh && thread->task == next->task);
	*ret = (struct branch_batch){
		.task = next->task,
		.thread = thread - decoder->threads.items,
		.runs = runs,
		.count = end - runs - 1,
		.is_break = next->skipped || (next->is_fresh && thread->task),
		.is_gap = has_gap && !thread->in_gap,
		.skipped = next->skipped,
	};
	runs[0] = next->is_fresh || next->skipped ? 0 : thread->last_run;
	*thread = (struct branch_thread){ next->task, runs[ret->count],
					  !ret->count && (has_gap || thread->in_gap) };
	return true;
}

void branch_decoder_deinit(struct branch_decoder *decoder)
{
	id_map_free(&decoder->by_tid);
	vector_free(&decoder->threads);
	vector_free(&decoder->runs);
}
