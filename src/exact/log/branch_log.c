#include "exact/log/branch_log.h"

#include "base/clock.h"
#include "capture/run_ids.h"

#define RECORD_RUNS 32768

struct branch_log {
	struct run_sink sink;
	struct recorder *recorder;
	struct branch_log_options options;
	size_t record_runs;
	uint64_t kept; // branches
	bool has_long_ids;
	uint64_t growth; // the most that one record has added to the capture
	uint16_t words[2 * RECORD_RUNS];
};

enum {
	UNSEEN,
	ORDINARY,
	TOGGLES
};

// A run's code is 0 until the run is defined in the capture. Then its low half is its encoded id,
// ready to be copied. The high half packs three counts of a byte each, so that one addition sums
// them all over a group of runs.
#define COUNTS_SHIFT 32
#define GROUP_RUNS 64
enum {
	WORDS_SHIFT = 0,
	BRANCHES_SHIFT = 8,
	RUNS_SHIFT = 16
};

// With this bit set, an id means an empty run at the start of that run. Such a run ends an excerpt,
// since the branch before it needs only its target.
#define START_ONLY (UINT32_C(1) << 31)

// How one address space's runs are encoded, by run id.
struct run_encodings {
	VECTOR(uint64_t) codes;
	VECTOR(uint64_t) start_codes; // only if the log keeps excerpts
	VECTOR(uint8_t) roles;
};

struct branch_stream {
	struct run_stream stream;
	bool is_fresh;
	uint64_t skipped;
	// With excerpts or `last`: the latest runs, and counts of branches.
	VECTOR(uint32_t) history;
	size_t history_limit;
	uint64_t unwritten, until_excerpt;
	// With toggles.
	bool is_inside, has_left;
	uint32_t sp, entry_sp;
};

static struct branch_log *log_of(const struct branch_stream *b)
{
	return (struct branch_log *)b->stream.sink;
}

static struct run_encodings *encodings_of(struct runs *runs)
{
	struct run_encodings *notes = runs->sink_data =
		runs->sink_data ?: xcalloc(1, sizeof(*notes));
	vector_resize(&notes->codes, runs->all.count);
	vector_resize(&notes->roles, runs->all.count);
	return notes;
}

static bool is_branch(const struct branch_stream *b, uint32_t id)
{
	return !(id & START_ONLY) && b->stream.runs->all.items[id].kind != CAPTURE_BRANCH_NONE;
}

static uint64_t define(const struct branch_stream *b, uint32_t id)
{
	const struct runs *runs = b->stream.runs;
	const struct code_run *run = &runs->all.items[id & ~START_ONLY];
	const struct code_run start = { run->start, .origin = run->origin,
					.time_ns = run->time_ns };
	run = id & START_ONLY ? &start : run;
	struct process *process = b->stream.thread->process;
	struct capture_run record = {
		.first = run_frame(runs, run, process, run->start),
		.from = run_frame(runs, run, process, run_from(runs, run)),
		.address = run->start,
		.size = run_address(runs, run, run->count) - run->start,
		.instructions = run->count,
		.kind = run->kind,
		.is_indirect = run->is_indirect,
	};
	uint32_t stored = CAPTURE_WRITE(log_of(b)->recorder->writer, CAPTURE_RUN, .run = record);
	log_of(b)->has_long_ids = stored >= RUN_ID_LONG;
	uint16_t words[2] = { 0 };
	uint64_t counts = (run_id_put(words, stored) - words) << WORDS_SHIFT |
			  is_branch(b, id) << BRANCHES_SHIFT | 1 << RUNS_SHIFT;
	return counts << COUNTS_SHIFT | (uint32_t)words[1] << 16 | words[0];
}

// The capture's size is known only once everything is compressed and named, and the target waits
// meanwhile. So we wait for names only when they could take the capture over the limit.
static void enforce_max_size(struct branch_log *log)
{
	struct capture_writer *writer = log->recorder->writer;
	uint64_t before = capture_writer_size(writer);
	uint64_t names_size = recorder_unwritten_names_size(log->recorder);
	if (before + names_size + 3 * MAX(log->growth, KIB(64)) > log->options.max_size) {
		recorder_skip_downloads(log->recorder);
		recorder_wait_for_names(log->recorder, 10 * NS_PER_S);
	}
	error_destroy(capture_writer_flush(writer)); // the next tick reports it
	uint64_t size = capture_writer_size(writer);
	log->growth = MAX(log->growth, size - before);
	log->sink.is_full = size + 2 * log->growth + KIB(1) > log->options.max_size;
	if (log->sink.is_full)
		notes_add(&log->recorder->notes, "the trace ends early: it reached --max-size");
}

// Writes the encoded ids, and returns the sum of their packed counts. It skips undefined runs.
static ALWAYS_INLINE uint32_t put_defined(uint16_t *out, const uint64_t *codes, const uint32_t *ids,
					  size_t count)
{
	uint32_t sum = 0;
#pragma GCC unroll 16
	for (size_t i = 0; i < count; i++) {
		uint64_t code = codes[ids[i]];
		uint32_t words = code;
		memcpy(out + (uint8_t)(sum >> WORDS_SHIFT), &words, sizeof(words));
		sum += code >> COUNTS_SHIFT;
	}
	return sum;
}

// The same for a full group, if every id takes one word. No store then depends on the sum.
static ALWAYS_INLINE uint32_t put_short(uint16_t *out, const uint64_t *codes, const uint32_t *ids)
{
	uint64_t sum = 0;
#pragma GCC unroll 16
	for (size_t i = 0; i < GROUP_RUNS; i++) {
		uint64_t code = codes[ids[i]];
		out[i] = code;
		sum += code;
	}
	return sum >> COUNTS_SHIFT;
}

static uint32_t put_group(const struct branch_stream *b, uint16_t *out, uint64_t *codes,
			  const uint32_t *ids, size_t count)
{
	uint32_t sum = 0;
	if (likely(count == GROUP_RUNS))
		sum = log_of(b)->has_long_ids ? put_defined(out, codes, ids, GROUP_RUNS) :
						put_short(out, codes, ids);
	if (likely(sum >> RUNS_SHIFT == count))
		return sum;
	run_sink_lock(b->stream.sink);
	for (size_t i = 0; i < count; i++)
		codes[ids[i]] = codes[ids[i]] ?: define(b, ids[i]);
	run_sink_unlock(b->stream.sink);
	return put_defined(out, codes, ids, count);
}

// Like put_group(), for a group that may have START_ONLY ids.
static uint32_t put_excerpt(const struct branch_stream *b, uint16_t *out,
			    struct run_encodings *notes, const uint32_t *ids, size_t count)
{
	uint32_t sum = 0;
	for (size_t i = 0; i < count; i++) {
		uint64_t *codes =
			ids[i] & START_ONLY ? notes->start_codes.items : notes->codes.items;
		uint32_t index = ids[i] & ~START_ONLY;
		if (unlikely(!codes[index])) {
			run_sink_lock(b->stream.sink);
			codes[index] = define(b, ids[i]);
			run_sink_unlock(b->stream.sink);
		}
		sum += put_defined(out + (uint8_t)(sum >> WORDS_SHIFT), codes, &index, 1);
	}
	return sum;
}

static void write_runs(struct branch_stream *b, const uint32_t *ids, size_t count)
{
	struct branch_log *log = log_of(b);
	struct recorder *recorder = log->recorder;
	struct run_encodings *notes = encodings_of(b->stream.runs);
	bool keeps_excerpts = log->options.sample_period || log->options.last || log->sink.wants_sp;
	if (keeps_excerpts)
		vector_resize(&notes->start_codes, notes->codes.count);
	for (const uint32_t *end = ids + count; ids < end && !log->sink.is_full;) {
		uint16_t *out = log->words;
		uint64_t branches = 0;
		uint32_t task = tasks_thread_id(&recorder->tasks, b->stream.thread);
		run_sink_unlock(&log->sink);
		for (const uint32_t *stop = MIN(end, ids + log->record_runs); ids < stop;) {
			size_t group = MIN(stop - ids, GROUP_RUNS);
			uint32_t sum = keeps_excerpts ?
					       put_excerpt(b, out, notes, ids, group) :
					       put_group(b, out, notes->codes.items, ids, group);
			out += (uint8_t)(sum >> WORDS_SHIFT);
			branches += (uint8_t)(sum >> BRANCHES_SHIFT);
			ids += group;
		}
		struct capture_branches record = {
			.time_ns = recorder_now_ns(recorder),
			.task = task,
			.is_fresh = b->is_fresh,
			.count = branches,
			.skipped = b->skipped,
			.runs = { (const uint8_t *)log->words, (out - log->words) * sizeof(*out) },
		};
		CAPTURE_WRITE(recorder->writer, CAPTURE_BRANCHES, .branches = record);
		run_sink_lock(&log->sink);
		log->kept += branches;
		b->is_fresh = false;
		b->skipped = 0;
		if (log->options.max_size)
			enforce_max_size(log);
	}
}

// Drops all but the runs of the last `wanted` branches, and returns how many branches are left.
static uint64_t trim_history(struct branch_stream *b, uint64_t wanted)
{
	size_t first = b->history.count;
	uint64_t kept = 0;
	while (first && kept < wanted)
		kept += is_branch(b, b->history.items[--first]);
	b->history.count -= first;
	if (first)
		memmove(b->history.items, b->history.items + first,
			b->history.count * sizeof(uint32_t));
	b->history_limit = MAX(2 * b->history.count, 4096);
	return kept;
}

static void write_history(struct branch_stream *b, uint64_t wanted)
{
	uint64_t kept = trim_history(b, wanted);
	b->skipped += b->unwritten - MIN(kept, b->unwritten);
	b->unwritten = 0;
	b->is_fresh = true;
	write_runs(b, b->history.items, b->history.count);
}

static void add_to_history(struct branch_stream *b, const uint32_t *ids, size_t count)
{
	const struct branch_log_options *options = &log_of(b)->options;
	for (size_t i = 0; i < count; i++) {
		if (unlikely(!b->until_excerpt)) {
			vector_push(&b->history, ids[i] | START_ONLY);
			write_history(b, BRANCH_EXCERPT);
			b->history.count--;
			b->until_excerpt = options->sample_period;
		}
		if (unlikely(b->history.count >= b->history_limit))
			trim_history(b, options->last ?: BRANCH_EXCERPT);
		vector_push(&b->history, ids[i]);
		bool counts = is_branch(b, ids[i]);
		b->unwritten += counts;
		b->until_excerpt -= counts;
	}
}

static void keep(struct branch_stream *b, const uint32_t *ids, size_t count)
{
	const struct branch_log_options *options = &log_of(b)->options;
	(options->last || options->sample_period ? add_to_history : write_runs)(b, ids, count);
}

static bool starts_toggle(struct branch_stream *b, uint32_t id, uint8_t *role)
{
	if (*role == UNSEEN) {
		const struct runs *runs = b->stream.runs;
		const struct code_run *run = &runs->all.items[id];
		struct run_origin origin = runs->origins.items[run->origin];
		struct run_function function = run_function_at(origin, run->start);
		bool toggles =
			function.kind == FUNCTION_REAL && function.start == run->start &&
			run_function_matches(origin, run->start, &log_of(b)->options.toggles);
		*role = toggles ? TOGGLES : ORDINARY;
	}
	return *role == TOGGLES;
}

// Keeps the runs from the start of a chosen function until its frame is gone.
static size_t take_toggled(struct branch_stream *b, const uint32_t *words, size_t count)
{
	uint32_t kept[1024];
	uint8_t *roles = encodings_of(b->stream.runs)->roles.items;
	size_t done = 0, kept_count = 0;
	while (done < count && kept_count < ARRAY_LEN(kept)) {
		uint32_t id = words[done];
		if (b->has_left) {
			kept[kept_count++] = id | START_ONLY;
			keep(b, kept, kept_count);
			b->has_left = b->is_inside = false;
			b->is_fresh = true;
			return done;
		}
		if (!b->is_inside && starts_toggle(b, id, &roles[id])) {
			b->is_inside = true;
			b->entry_sp = b->sp + arch_native()->entry_layout.cfa_offset;
		}
		const struct code_run *run = &b->stream.runs->all.items[id];
		if (b->is_inside)
			kept[kept_count++] = id;
		else
			b->skipped += is_branch(b, id);
		done++;
		if (!run_has_sp(run))
			continue;
		b->sp = words[done++];
		// A signal stack may lie above ours, but not just above.
		b->has_left = b->is_inside && b->sp - b->entry_sp < KIB(8) &&
			      (run->kind == CAPTURE_BRANCH_RETURN || b->sp != b->entry_sp);
		// Undo the return's pop: a tail call would leave sp at its value on entry.
		if (run->kind == CAPTURE_BRANCH_RETURN && !b->is_inside)
			b->sp -= arch_native()->entry_layout.cfa_offset;
	}
	keep(b, kept, kept_count);
	return done;
}

static size_t take(struct run_stream *stream, const uint32_t *words, size_t count)
{
	struct branch_stream *b = (struct branch_stream *)stream;
	if (stream->sink->wants_sp)
		return take_toggled(b, words, count);
	keep(b, words, count);
	return count;
}

static struct run_stream *open_stream(struct run_stream stream,
				      const struct raw_stack *stack UNUSED)
{
	struct branch_stream *b = xmalloc(sizeof(*b));
	*b = (struct branch_stream){ .stream = stream, .is_fresh = true };
	b->until_excerpt = log_of(b)->options.sample_period ?: UINT64_MAX;
	return &b->stream;
}

static void flush(struct run_stream *stream, bool drops)
{
	struct branch_stream *b = (struct branch_stream *)stream;
	uint64_t last = log_of(b)->options.last;
	if (last && !drops)
		write_history(b, last);
	if (last || drops)
		b->history.count = b->unwritten = 0;
	b->is_fresh |= drops;
}

static void close_stream(struct run_stream *stream)
{
	struct branch_stream *b = (struct branch_stream *)stream;
	flush(stream, false);
	b->skipped += b->unwritten;
	if (b->skipped && stream->runs->all.count) {
		b->is_fresh = true;
		write_runs(b, &(uint32_t){ START_ONLY }, 1);
	}
	vector_free(&b->history);
	free(b);
}

static void release(struct runs *runs)
{
	struct run_encodings *notes = encodings_of(runs);
	vector_free(&notes->codes);
	vector_free(&notes->start_codes);
	vector_free(&notes->roles);
	free(TAKE(runs->sink_data));
}

struct run_sink *branch_log_create(struct recorder *recorder, struct branch_log_options options)
{
	static const struct run_sink_ops ops = { open_stream, take, flush, close_stream, release };
	struct branch_log *log = xcalloc(1, sizeof(*log));
	log->sink = (struct run_sink){ &ops, .wants_sp = options.toggles.count,
				       .lock = PTHREAD_MUTEX_INITIALIZER };
	log->recorder = recorder;
	log->options = options;
	log->record_runs =
		options.max_size ? MIN(options.max_size / 512 + 1, RECORD_RUNS) : RECORD_RUNS;
	CAPTURE_WRITE(recorder->writer, CAPTURE_EXACT,
		      .exact = { CAPTURE_EXACT_BRANCHES, options.sample_period, options.last });
	return &log->sink;
}

uint64_t branch_log_count(const struct run_sink *sink)
{
	return ((const struct branch_log *)sink)->kept;
}
