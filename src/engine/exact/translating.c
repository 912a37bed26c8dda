// Runs threads in the code cache. A thread that has filled its log goes on with another at once.
#include <inttypes.h>

#include "engine/exact/cache.h"
#include "engine/exact/calm.h"

// More would take memory, and not make the sink any faster.
#define LONGEST_BACKLOG 4
// Up to this many words, a copy is quicker than waiting for the sink.
#define MOST_WORDS_COPIED KIB(32)

struct thread_log {
	struct log log; // `end` is NULL while it has none
	int64_t cursor;
	bool wants_landing; // an indirect branch has just missed
};

struct lent_log {
	struct region *region; // to which it goes back
	struct log log;
};

// Those that sonde has, oldest first.
struct lent_logs {
	struct lent_log *items; // a VECTOR
	size_t count, capacity;
};

struct translating {
	struct executor executor;
	struct lent_logs lent;
};

static struct lent_logs *lent_by(struct executor *executor)
{
	return &((struct translating *)executor)->lent;
}

// Waits until sonde has no more than `most` logs, and takes back the others.
static void take_logs_back(struct executor *executor, size_t most)
{
	struct lent_logs *lent = lent_by(executor);
	feed_await_backlog(executor->feed, most);
	for (size_t left = feed_backlog(executor->feed); lent->count > left;) {
		region_return_log(lent->items[0].region, lent->items[0].log);
		memmove(lent->items, lent->items + 1, --lent->count * sizeof(*lent->items));
	}
}

static struct region *region_of(const struct task *task)
{
	return &((struct cache *)task->space->data)->region;
}

static struct log_report logged_by(const struct task *task)
{
	const struct thread_log *t = task->data;
	return (struct log_report){ t->log.base + t->log.start - region_of(task)->address,
				    (t->cursor - t->log.start) / 4 };
}

static void lend_log(struct executor *executor, struct task *task)
{
	struct thread_log *t = task->data;
	take_logs_back(executor, LONGEST_BACKLOG - 1);
	vector_push(lent_by(executor), (struct lent_log){ region_of(task), t->log });
	feed_log(&task->stream, logged_by(task));
	t->log.end = NULL;
}

// False if every log is taken.
static bool make_room(struct executor *executor, struct task *task)
{
	struct thread_log *t = task->data;
	struct region *region = region_of(task);
	bool has_filled = t->log.end;
	if (t->log.end && t->cursor < 0)
		return true;
	if (has_filled)
		lend_log(executor, task);
	while (!(has_filled && region_take_log(region, true, &t->log)) &&
	       !region_take_log(region, false, &t->log)) {
		size_t lent = lent_by(executor)->count;
		if (!lent)
			return false;
		take_logs_back(executor, lent - 1);
	}
	t->cursor = t->log.start;
	return true;
}

static void flush(struct executor *executor, struct task *task)
{
	struct thread_log *t = task->data;
	if (!t || !t->log.end)
		return;
	struct log_report logged = logged_by(task);
	if (logged.count > MOST_WORDS_COPIED) {
		take_logs_back(executor, 0);
		feed_log(&task->stream, logged);
		feed_await_backlog(executor->feed, 0);
	} else if (logged.count) {
		feed_words(&task->stream, t->log.end + t->log.start / 4, logged.count);
	}
	t->cursor = t->log.start;
}

static void log_run(struct executor *executor, struct task *task, uint32_t id, uint64_t sp)
{
	struct thread_log *t = task->data;
	uint32_t words[] = { id, sp };
	size_t count = task_log_words(task, id);
	if (!t || !t->log.end || t->cursor > (int64_t)LOG_SLACK - 8) {
		flush(executor, task);
		return feed_words(&task->stream, words, count);
	}
	memcpy(t->log.end + t->cursor / 4, words, count * sizeof(*words));
	t->cursor += 4 * (int64_t)count;
}

// A thread that is taken out of a restartable sequence goes on at its abort handler.
static void abort_sequence(struct executor *executor, struct task *task, struct thread_state *state,
			   const struct sequence *sequence)
{
	uint32_t id = feed_empty_run(&task->stream, state_pc(state), CAPTURE_BRANCH_ABORT);
	log_run(executor, task, id, state_sp(state));
	state->words[arch_native()->state.pc] = sequence->abort;
}

static enum entry enter(struct executor *executor, struct task *task, struct thread_state *state,
			struct buffer *why)
{
	const struct translator *translator = arch_native()->translator;
	struct thread_log *t = task->data = task->data ?: xcalloc(1, sizeof(*t));
	const char *refusal = translator->conflict(state, UINT64_MAX);
	if (!task->space->data && !refusal) {
		AUTO(error_cleanup)
		struct error *err = cache_create(task, executor->feed->wants_sp,
						 (struct cache **)&task->space->data);
		if (err) {
			AUTO_FREE char *text = error_text(err);
			buffer_puts(why, text);
			return err->code == ESRCH || tracee_was_killed(task->tracee) ?
				       ENTRY_WOULD_FAULT :
				       ENTRY_REFUSED;
		}
	}
	struct cache *cache = task->space->data;
	uint32_t unit;
	if (!refusal && !make_room(executor, task))
		refusal = "more threads than there is room for";
	enum entry entry = refusal ? ENTRY_REFUSED :
				     cache_find_unit(cache, task, state_pc(state), t->wants_landing,
						     &unit, &refusal);
	t->wants_landing = false;
	if (entry == ENTRY_REFUSED)
		buffer_printf(why, "the translator cannot run %s, at %#" PRIx64, refusal,
			      state_pc(state));
	if (entry != ENTRY_MADE)
		return entry;
	bool is_calm = task_is_calm(task);
	struct thread_layout thread = { t->log.base, t->cursor,
					cache->region.watch_lists[is_calm] };
	translator->enter(&cache->region.layout, unit, thread, log_slots(&t->log), state);
	task->tracee->pace = is_calm ? PACE_BREAKPOINTS : PACE_SYSCALLS;
	return entry;
}

static bool leave(struct executor *executor, struct task *task, struct thread_state *state,
		  bool at_call)
{
	struct thread_log *t = task->data;
	struct cache *cache = task->space->data;
	struct recovery recovery;
	task->tracee->pace = PACE_SYSCALLS;
	const struct cached_piece *piece =
		cache_recover(cache, log_slots(&t->log), state, &recovery);
	bool is_trap = piece && recovery.is_trap;
	if (piece && recovery.is_redirected)
		piece = cache_recover(cache, log_slots(&t->log), state, &recovery);
	// It was killed on its way in, and never took the registers that we gave it.
	if (!piece && task->is_dying)
		return false;
	// The slots and the cursor are in the target's hands.
	if (!piece || recovery.cursor < t->cursor || recovery.cursor > (int64_t)LOG_SLACK) {
		feed_gap(executor->feed, task->tracee, true,
			 "it has overwritten the translator's state, and cannot go on");
		kill(task->tracee->pid, SIGKILL);
		return false;
	}

	t->cursor = recovery.cursor;
	t->wants_landing = is_trap && piece->piece.kind == PIECE_COMMON;
	if (recovery.exit >= 0)
		log_run(executor, task, piece->piece.first_run + recovery.exit, state_sp(state));
	else if (recovery.done)
		log_run(executor, task, cache_partial_run(cache, task, piece, recovery.done), 0);
	if (recovery.is_stale)
		cache_drop_unit(cache, piece);
	if (recovery.is_on_watch_list)
		calm_end(task);
	else if (is_trap)
		calm_grow(task);

	const struct sequence *sequence = source_sequence_at(&cache->source, state_pc(state));
	bool is_midway = sequence && state_pc(state) != sequence->start;
	if (recovery.holds_lock || is_midway)
		__atomic_store_n(cache->region.lock, 0, __ATOMIC_RELEASE);
	if (is_midway || (sequence && !at_call && !is_trap))
		abort_sequence(executor, task, state, sequence);
	return is_trap && at_call;
}

// The JVM turns alignment checks on for a moment, in generated code. A fault that is the program's
// own comes again.
static bool absorbs(struct executor *executor UNUSED, struct task *task, const siginfo_t *info)
{
	struct cache *cache = task->space->data;
	const struct thread_state *state = tracee_state(task->tracee);
	const struct cached_piece *piece = state ? cache_piece_at(cache, state_pc(state)) : NULL;
	if (piece && signal_is_breakpoint(info))
		return piece->piece.kind == PIECE_COMMON;
	return piece && info->si_signo == SIGBUS && info->si_code == BUS_ADRALN &&
	       cache_align_unit(cache, piece);
}

static bool remap(struct space *space, uint64_t start, uint64_t size, bool may_add_code)
{
	struct cache *cache = space->data;
	uint64_t end = start + MIN(size, UINT64_MAX - start);
	if (!cache)
		return true;
	if (source_forget(&cache->source, start, end, may_add_code)) {
		cache_drop_range(cache, start, end);
		feed_new_code(&space->runs);
	}
	return end <= cache->region.address || start >= cache->region.address + cache->region.size;
}

static void release_task(struct executor *executor UNUSED, struct task *task)
{
	struct thread_log *t = task->data;
	if (t && t->log.end)
		region_return_log(region_of(task), t->log);
	free(TAKE(task->data));
}

static void release_space(struct executor *executor, struct space *space, struct tracee *tracee)
{
	take_logs_back(executor, 0);
	cache_destroy(TAKE(space->data), tracee);
}

static void destroy(struct executor *executor)
{
	vector_free(lent_by(executor));
	free(executor);
}

struct executor *translating_create(struct feed *feed)
{
	static const struct executor_ops ops = {
		.enter = enter,
		.leave = leave,
		.absorbs = absorbs,
		.log = log_run,
		.flush = flush,
		.remap = remap,
		.release_task = release_task,
		.release_space = release_space,
		.destroy = destroy,
	};
	struct translating *translating = xcalloc(1, sizeof(*translating));
	translating->executor = (struct executor){ &ops, feed };
	return &translating->executor;
}
