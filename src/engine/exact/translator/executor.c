// The executor that runs threads in the code cache, and manages their trace buffers. A thread that
// has filled its buffer lends it to sonde, and continues at once with another.
#include <inttypes.h>

#include "engine/exact/translator/cache.h"
#include "engine/exact/translator/passthrough.h"

// In trace buffers. More would take memory, and not make the sink any faster.
#define LONGEST_BACKLOG 4
// Up to this many words, a copy is quicker than waiting for the sink.
#define MOST_WORDS_COPIED KIB(32)

struct translated_thread {
	struct trace_buffer buffer; // `end` is NULL while it has none
	int64_t cursor;
	bool wants_indirect_entry; // an indirect branch has just missed in the lookup table
};

struct lent_buffer {
	struct shared_region *region; // to which it goes back
	struct trace_buffer buffer;
};

typedef VECTOR(struct lent_buffer) lent_buffers;

struct translating_executor {
	struct executor executor;
	lent_buffers lent; // the buffers that sonde has, oldest first
};

static lent_buffers *lent_buffers_of(struct executor *executor)
{
	return &((struct translating_executor *)executor)->lent;
}

// Waits until sonde has at most `most` buffers, and takes back the delivered ones.
static void reclaim_buffers(struct executor *executor, size_t most)
{
	lent_buffers *lent = lent_buffers_of(executor);
	reporter_await_backlog(executor->reporter, most);
	for (size_t left = reporter_backlog(executor->reporter); lent->count > left;) {
		region_return_buffer(lent->items[0].region, lent->items[0].buffer);
		memmove(lent->items, lent->items + 1, --lent->count * sizeof(*lent->items));
	}
}

static struct shared_region *region_of(const struct task *task)
{
	return &((struct code_cache *)task->space->data)->region;
}

static struct buffer_report logged_by(const struct task *task)
{
	const struct translated_thread *t = task->data;
	return (struct buffer_report){ t->buffer.base + t->buffer.start - region_of(task)->address,
				       (t->cursor - t->buffer.start) / 4 };
}

static void lend_buffer(struct executor *executor, struct task *task)
{
	struct translated_thread *t = task->data;
	reclaim_buffers(executor, LONGEST_BACKLOG - 1);
	vector_push(lent_buffers_of(executor), (struct lent_buffer){ region_of(task), t->buffer });
	reporter_buffer(&task->stream, logged_by(task));
	t->buffer.end = NULL;
}

// Gives the thread a trace buffer with room in it. False if none is left.
static bool make_room(struct executor *executor, struct task *task)
{
	struct translated_thread *t = task->data;
	struct shared_region *region = region_of(task);
	bool has_filled = t->buffer.end;
	if (t->buffer.end && t->cursor < 0)
		return true;
	if (has_filled)
		lend_buffer(executor, task);
	while (!(has_filled && region_take_buffer(region, true, &t->buffer)) &&
	       !region_take_buffer(region, false, &t->buffer)) {
		size_t lent = lent_buffers_of(executor)->count;
		if (!lent)
			return false;
		reclaim_buffers(executor, lent - 1);
	}
	t->cursor = t->buffer.start;
	return true;
}

static void flush(struct executor *executor, struct task *task)
{
	struct translated_thread *t = task->data;
	if (!t || !t->buffer.end)
		return;
	struct buffer_report logged = logged_by(task);
	if (logged.count > MOST_WORDS_COPIED) {
		reclaim_buffers(executor, 0);
		reporter_buffer(&task->stream, logged);
		reporter_await_backlog(executor->reporter, 0);
	} else if (logged.count) {
		reporter_words(&task->stream, t->buffer.end + t->buffer.start / 4, logged.count);
	}
	t->cursor = t->buffer.start;
}

static void log_run(struct executor *executor, struct task *task, uint32_t id, uint64_t sp)
{
	struct translated_thread *t = task->data;
	uint32_t words[] = { id, sp };
	size_t count = task_log_words(task, id);
	if (!t || !t->buffer.end || t->cursor > (int64_t)TRACE_BUFFER_SLACK - 8) {
		flush(executor, task);
		return reporter_words(&task->stream, words, count);
	}
	memcpy(t->buffer.end + t->cursor / 4, words, count * sizeof(*words));
	t->cursor += 4 * (int64_t)count;
}

// A thread that is taken out of a restartable sequence goes on at its abort handler.
static void abort_rseq(struct executor *executor, struct task *task, struct thread_state *state,
		       const struct rseq_section *rseq)
{
	uint32_t id = reporter_empty_run(&task->stream, state_pc(state), CAPTURE_BRANCH_ABORT);
	log_run(executor, task, id, state_sp(state));
	state->words[arch_native()->state.pc] = rseq->abort;
}

static enum enter_result enter(struct executor *executor, struct task *task,
			       struct thread_state *state, struct buffer *why)
{
	const struct translator *translator = arch_native()->translator;
	struct translated_thread *t = task->data = task->data ?: xcalloc(1, sizeof(*t));
	const char *refusal = translator->conflict(state, UINT64_MAX);
	if (!task->space->data && !refusal) {
		AUTO(error_cleanup)
		struct error *err = cache_create(task, executor->reporter->wants_sp,
						 (struct code_cache **)&task->space->data);
		if (err) {
			AUTO_FREE char *text = error_text(err);
			buffer_puts(why, text);
			return err->code == ESRCH || tracee_was_killed(task->tracee) ?
				       ENTER_WOULD_FAULT :
				       ENTER_REFUSED;
		}
	}
	struct code_cache *cache = task->space->data;
	uint32_t block;
	if (!refusal && !make_room(executor, task))
		refusal = "more threads than there is room for";
	enum enter_result entry =
		refusal ? ENTER_REFUSED :
			  cache_find_block(cache, task, state_pc(state), t->wants_indirect_entry,
					   &block, &refusal);
	t->wants_indirect_entry = false;
	if (entry == ENTER_REFUSED)
		buffer_printf(why, "the translator cannot run %s, at %#" PRIx64, refusal,
			      state_pc(state));
	if (entry != ENTER_OK)
		return entry;
	bool passes_through = passthrough_is_active(task);
	struct thread_layout thread = { t->buffer.base, t->cursor,
					cache->region.trap_tables[passes_through] };
	translator->enter(&cache->region.layout, block, thread, spill_slots(&t->buffer), state);
	task->tracee->resume_mode = passes_through ? RESUME_BREAKPOINTS : RESUME_SYSCALL;
	return entry;
}

static bool leave(struct executor *executor, struct task *task, struct thread_state *state,
		  bool at_call)
{
	struct translated_thread *t = task->data;
	struct code_cache *cache = task->space->data;
	struct recovery recovery;
	task->tracee->resume_mode = RESUME_SYSCALL;
	const struct cache_fragment *fragment =
		cache_recover(cache, spill_slots(&t->buffer), state, &recovery);
	bool is_trap = fragment && recovery.is_trap;
	if (fragment && recovery.is_redirected)
		fragment = cache_recover(cache, spill_slots(&t->buffer), state, &recovery);
	// The thread was killed as it entered, and never got the registers that we set.
	if (!fragment && task->is_dying)
		return false;
	// The target can overwrite the spill slots and the cursor, so check them.
	if (!fragment || recovery.cursor < t->cursor ||
	    recovery.cursor > (int64_t)TRACE_BUFFER_SLACK) {
		reporter_gap(executor->reporter, task->tracee, true,
			     "it has overwritten the translator's state, and cannot go on");
		kill(task->tracee->pid, SIGKILL);
		return false;
	}

	t->cursor = recovery.cursor;
	t->wants_indirect_entry = is_trap && fragment->kind == FRAGMENT_ROUTINES;
	if (recovery.exit >= 0)
		log_run(executor, task, fragment->first_run + recovery.exit, state_sp(state));
	else if (recovery.done)
		log_run(executor, task, cache_partial_run(cache, task, fragment, recovery.done), 0);
	if (recovery.is_stale)
		cache_drop_block(cache, fragment);
	if (recovery.is_trapped_syscall)
		passthrough_end(task);
	else if (is_trap)
		passthrough_extend_streak(task);

	const struct rseq_section *rseq = target_code_rseq_at(&cache->source, state_pc(state));
	bool is_midway = rseq && state_pc(state) != rseq->start;
	if (recovery.holds_lock || is_midway)
		__atomic_store_n(cache->region.lock, 0, __ATOMIC_RELEASE);
	if (is_midway || (rseq && !at_call && !is_trap))
		abort_rseq(executor, task, state, rseq);
	return is_trap && at_call;
}

// A block's check of its own source can cause an alignment fault, since the JVM briefly turns
// alignment checks on in generated code. If the fault was the program's own, it happens again.
static bool consume_signal(struct executor *executor UNUSED, struct task *task,
			   const siginfo_t *info)
{
	struct code_cache *cache = task->space->data;
	const struct thread_state *state = tracee_state(task->tracee);
	const struct cache_fragment *fragment =
		state ? cache_fragment_at(cache, state_pc(state)) : NULL;
	if (fragment && signal_is_breakpoint(info))
		return fragment->kind == FRAGMENT_ROUTINES;
	return fragment && info->si_signo == SIGBUS && info->si_code == BUS_ADRALN &&
	       cache_align_block(cache, fragment);
}

static bool remap(struct space *space, uint64_t start, uint64_t size, bool may_add_code)
{
	struct code_cache *cache = space->data;
	uint64_t end = start + MIN(size, UINT64_MAX - start);
	if (!cache)
		return true;
	if (target_code_invalidate(&cache->source, start, end, may_add_code)) {
		cache_drop_range(cache, start, end);
		reporter_new_code(&space->runs);
	}
	return end <= cache->region.address || start >= cache->region.address + cache->region.size;
}

static void release_task(struct executor *executor UNUSED, struct task *task)
{
	struct translated_thread *t = task->data;
	if (t && t->buffer.end)
		region_return_buffer(region_of(task), t->buffer);
	free(TAKE(task->data));
}

static void release_space(struct executor *executor, struct space *space, struct tracee *tracee)
{
	reclaim_buffers(executor, 0);
	cache_destroy(TAKE(space->data), tracee);
}

struct executor *translator_create(struct reporter *reporter)
{
	static const struct executor_ops ops = {
		.enter = enter,
		.leave = leave,
		.consume_signal = consume_signal,
		.log = log_run,
		.flush = flush,
		.remap = remap,
		.release_task = release_task,
		.release_space = release_space,
	};
	struct translating_executor executor = { { &ops, reporter } };
	return xmemdup(&executor, sizeof(executor));
}
