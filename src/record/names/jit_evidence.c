#include "record/names/jit_evidence.h"

// When a line appears, the start of its code is read for later comparison. One refresh does this
// for only so many lines, and not at all once the watch is large.
#define MAX_FIRST_LOOKS 256
#define FIRST_LOOK_SIZE KIB(1)
#define MAX_WATCH_FOR_FIRST_LOOKS 32768
// Sampled blocks are read again if they lie this close to the start of a new line's code.
#define MAX_SECOND_LOOK_SIZE KIB(256)
// How often a map may have been rewritten since a sample.
#define MAX_REWRITES 64

void jit_evidence_deinit(struct jit_evidence *evidence)
{
	jitdump_destroy(TAKE(evidence->dump));
	perf_map_destroy(TAKE(evidence->map));
	code_watch_clear(&evidence->watch);
}

// What is known of the bytes of one entry's code, around the address of some samples.
struct code_view {
	const struct code_block *block;
	struct code_window window;
	const struct code_version *sampled; // NULL if there is no evidence, and then so is the rest
	struct code_stay stay; // of those bytes
	bool is_bracketed; // they were seen both before and after the samples
	const struct code_version *original; // the first that was seen once the entry was written
	size_t differences; // between the two versions
};

static struct code_view view_of(const struct jit_evidence *evidence, const struct code_entry *entry,
				const struct jit_samples *samples)
{
	struct code_view view = { code_watch_find(&evidence->watch, samples->address) };
	view.sampled = code_block_at(view.block, samples->last_ns);
	if (!view.sampled)
		return view;
	view.window = code_block_window(view.block, entry->start, entry->size);
	view.stay = code_block_stay(view.block, view.sampled, view.window);
	view.is_bracketed =
		view.stay.first_ns <= samples->first_ns && samples->last_ns <= view.stay.last_ns;
	view.original = code_block_at(view.block, entry->written_ns);
	view.differences =
		code_count_differences(view.sampled->bytes, view.original->bytes, view.window);
	return view;
}

// Compilers patch calls and jumps in place, and say nothing of it.
static bool is_only_patched(const struct code_view *view, size_t differences)
{
	return differences <= view->window.size / 4;
}

// Jitdump files

static bool matches_record(const struct jitdump *dump, const struct code_entry *record,
			   const struct code_view *view)
{
	uint8_t bytes[CODE_BLOCK_SIZE];
	if (!jitdump_read_code(dump, record, view->block->start + view->window.offset,
			       bytes + view->window.offset, view->window.size))
		return false;
	size_t differences = code_count_differences(bytes, view->sampled->bytes, view->window);
	return !differences ||
	       (!dump->is_buffered && !dump->is_unfinished && is_only_patched(view, differences));
}

static const struct code_entry *find_record(const struct jit_evidence *evidence,
					    const struct jit_samples *samples)
{
	const struct jitdump *dump = evidence->dump;
	struct code_span span = code_log_find(&dump->log, samples->address, samples->first_ns);
	const struct code_entry *record = span.before;
	if (!record || !record->name || (span.after && span.after->written_ns <= samples->last_ns))
		return NULL;
	if (span.after || samples->last_ns <= dump->complete_ns)
		return record;

	// The writer may hold a later record, or may have been killed with one.
	struct code_view view = view_of(evidence, record, samples);
	bool looks_whole = evidence->has_ended && !dump->is_unfinished;
	if (looks_whole && (samples->last_ns <= dump->modified_ns ||
			    (!dump->is_buffered && is_only_patched(&view, view.differences))))
		return record;
	if (!view.sampled)
		return NULL;
	bool was_there =
		view.stay.first_ns <= dump->complete_ns && view.stay.last_ns >= record->written_ns;
	return was_there || matches_record(dump, record, &view) ? record : NULL;
}

// Perf maps

// Whether no other line for the address may have been written at the same time.
static bool is_alone(const struct code_log *log, const struct code_entry *line, uint64_t address)
{
	struct code_span span = code_log_find(log, address, line->written_ns);
	return span.before == line && (!span.after || span.after->absent_ns >= line->written_ns);
}

static bool repeats(const struct code_entry *later, const struct code_entry *line)
{
	return !later->name || (later->name == line->name && later->start == line->start &&
				later->size == line->size);
}

// The first line from `next` on that does more than repeat `line`, as a rewritten map does.
static const struct code_entry *skip_repeats(const struct code_log *log,
					     const struct code_entry *line,
					     const struct code_entry *next, uint64_t address)
{
	for (int count = 0; next && !next->name && count < MAX_REWRITES; count++) {
		struct code_span span = code_log_find(log, address, next->written_ns);
		if (span.after && !span.before->name && repeats(span.after, line))
			span = code_log_find(log, address, span.after->written_ns);
		if (!repeats(span.before, line))
			break;
		next = span.after;
	}
	return next;
}

// Whether the sampled bytes were there just before the line was written, and just after.
static bool stayed_through(const struct code_view *view, const struct code_entry *line)
{
	return view->is_bracketed && view->stay.first_ns <= line->absent_ns &&
	       view->stay.last_ns >= line->written_ns;
}

// Whether a line for the sampled code would have reached the file by now, if there were one.
static bool was_flushed_since(const struct jit_evidence *evidence, const struct code_view *view,
			      const struct jit_samples *samples)
{
	const struct perf_map *map = evidence->map;
	return (view->is_bracketed && view->stay.first_ns <= map->latest.absent_ns) ||
	       (evidence->has_ended && !map->is_unfinished &&
		samples->last_ns <= map->latest.modified_ns);
}

// For samples after `line`. `next` is the line that replaced it, or NULL.
static bool was_still_there(const struct jit_evidence *evidence, const struct code_entry *line,
			    const struct code_entry *next, const struct jit_samples *samples)
{
	struct code_view view = view_of(evidence, line, samples);
	if (!view.sampled)
		return !next;
	if (!next)
		return is_only_patched(&view, view.differences) &&
		       (!evidence->map_is_late || was_flushed_since(evidence, &view, samples));
	if (view.differences || samples->last_ns > next->absent_ns)
		return false;
	bool outlasted_line = view.stay.last_ns >= next->written_ns;
	if (evidence->map_is_late)
		return stayed_through(&view, line) && !outlasted_line;
	return view.original->round_ns <= line->read_ns ||
	       (!outlasted_line && is_alone(&evidence->map->log, next, samples->address));
}

// The file's time is coarse, so samples just after it may be from before the write. That matters
// only if other code ran there.
static bool is_first_code(const struct jit_evidence *evidence, const struct code_entry *line,
			  const struct jit_samples *samples)
{
	const struct code_block *block = code_watch_find(&evidence->watch, samples->address);
	return block && samples->first_ns >= line->modified_ns &&
	       block->first_sample_ns >= line->modified_ns &&
	       (!evidence->unwatched_ns ||
		evidence->unwatched_ns + FILE_TIME_SLACK_NS < line->modified_ns);
}

// For samples before `line`. `previous` is the line that it replaced, or NULL.
static bool was_already_there(const struct jit_evidence *evidence,
			      const struct code_entry *previous, const struct code_entry *line,
			      const struct jit_samples *samples)
{
	if (!line->name || !is_alone(&evidence->map->log, line, samples->address))
		return false;
	if (!previous && !evidence->map_is_late && is_first_code(evidence, line, samples))
		return true;
	struct code_view view = view_of(evidence, line, samples);
	// A writer may also put the code in place just after the line.
	if (!view.is_bracketed ||
	    view.stay.last_ns < line->written_ns + (view.stay.has_ended ? FILE_TIME_SLACK_NS : 0))
		return false;
	// Unless the bytes have changed since the previous line, both lines could mean them.
	return !previous ||
	       code_count_differences(code_block_at(view.block, previous->written_ns)->bytes,
				      view.sampled->bytes, view.window);
}

static const struct code_entry *find_line(const struct jit_evidence *evidence,
					  const struct jit_samples *samples)
{
	const struct code_log *log = &evidence->map->log;
	struct code_span span = code_log_find(log, samples->address, samples->first_ns);
	const struct code_entry *line = span.before;
	if (line && line->name &&
	    was_still_there(evidence, line, skip_repeats(log, line, span.after, samples->address),
			    samples))
		return line;
	return span.after && was_already_there(evidence, line, span.after, samples) ? span.after :
										      NULL;
}

// Whether a new line comes after its code has run, going by the block's latest sample. Code that no
// line names may also have been replaced just now, which is no sign of that.
static bool comes_late(const struct jit_evidence *evidence, const struct code_block *block,
		       const struct code_entry *line)
{
	const struct code_log *log = &evidence->map->log;
	uint64_t time_ns = block->last_sample_ns;
	struct jit_samples sample = { block->last_sample_address, time_ns, time_ns };
	if (sample.address - line->start >= line->size || time_ns > line->absent_ns)
		return false;
	struct code_span span = code_log_find(log, sample.address, line->absent_ns);
	if (span.before) {
		struct code_view old = view_of(evidence, span.before, &sample);
		if (!span.before->name || !old.is_bracketed || !old.differences)
			return false;
	}
	return span.after != line || evidence->map->is_unfinished ||
	       !view_of(evidence, line, &sample).differences;
}

static void look_at_code(struct jit_evidence *evidence, const struct code_entry *line,
			 size_t first_look_size)
{
	struct code_watch *watch = &evidence->watch;
	size_t skew = line->start % CODE_BLOCK_SIZE;
	size_t size = skew + MIN(line->size, MAX_SECOND_LOOK_SIZE);
	for (size_t offset = 0; offset < size; offset += CODE_BLOCK_SIZE) {
		uint64_t address = line->start - skew + offset;
		if ((offset < first_look_size || code_watch_find(watch, address)) &&
		    comes_late(evidence, code_watch_look(watch, address, line->written_ns), line))
			evidence->map_is_late = true;
	}
}

static void look_at_new_lines(struct jit_evidence *evidence)
{
	const struct code_log *log = &evidence->map->log;
	size_t count = log->entries.count;
	for (size_t age = 0; age < count; age++) {
		const struct code_entry *line = &log->entries.items[count - 1 - age];
		if (line->read_ns < evidence->watch.round_ns)
			break;
		bool has_room =
			age < MAX_FIRST_LOOKS && evidence->watch.size < MAX_WATCH_FOR_FIRST_LOOKS;
		if (line->name)
			look_at_code(evidence, line, has_room ? FIRST_LOOK_SIZE : 0);
	}
}

void jit_evidence_refresh(struct jit_evidence *evidence)
{
	evidence->watch.round_ns = evidence->watch.clock(CLOCK_MONOTONIC);
	if (evidence->dump)
		jitdump_refresh(evidence->dump);
	if (evidence->map) {
		perf_map_refresh(evidence->map, evidence->has_ended && !evidence->map_is_late);
		look_at_new_lines(evidence);
	}
}

struct jit_key jit_evidence_add_sample(struct jit_evidence *evidence, uint64_t address,
				       uint64_t time_ns)
{
	struct jit_key key = { 0 };
	if (!evidence->dump && !evidence->map) {
		evidence->unwatched_ns = time_ns;
		return (struct jit_key){ .flags = JIT_KEY_FINAL };
	}
	if (evidence->dump) {
		struct code_span span = code_log_find(&evidence->dump->log, address, time_ns);
		key.record = span.before ? span.before->serial : 0;
		bool is_named = span.before && span.before->name;
		if (time_ns <= evidence->dump->complete_ns && (is_named || !evidence->map))
			return (struct jit_key){ key.record, .flags = JIT_KEY_FINAL };
	}
	if (evidence->map) {
		struct code_span span = code_log_find(&evidence->map->log, address, time_ns);
		key.line = span.before ? span.before->serial : 0;
		key.flags |= span.after && span.after->absent_ns < time_ns ? JIT_KEY_NEAR_LINE : 0;
	}

	struct code_block *block = code_watch_look(&evidence->watch, address, time_ns);
	block->first_sample_ns = block->first_sample_ns ?: time_ns;
	block->last_sample_ns = time_ns;
	block->last_sample_address = address;
	const struct code_version *version = code_block_at(block, time_ns);
	if (version && time_ns <= version->last_ns) {
		key.version = version - block->versions.items + 1;
		key.flags |= time_ns < version->first_ns ? JIT_KEY_EARLY : 0;
	}
	return key;
}

bool jit_evidence_locate(struct jit_evidence *evidence, const struct jit_samples *samples,
			 struct location *ret)
{
	const struct code_entry *entry;
	if (evidence->dump && (entry = find_record(evidence, samples)))
		jitdump_locate(evidence->dump, entry, samples->address, ret);
	else if (evidence->map && (entry = find_line(evidence, samples)))
		location_init(ret, entry->name, entry->start, entry->size);
	else
		return false;
	return true;
}

static unsigned count_entries(const struct code_log *log, uint64_t address, uint64_t time_ns)
{
	const struct code_entry *first = code_log_find(log, address, time_ns).after;
	return first ? 1 + (first != code_log_find(log, address, UINT64_MAX).before) : 0;
}

unsigned jit_evidence_count_entries(const struct jit_evidence *evidence, uint64_t address,
				    uint64_t time_ns)
{
	unsigned records =
		evidence->dump ? count_entries(&evidence->dump->log, address, time_ns) : 0;
	unsigned lines = evidence->map ? count_entries(&evidence->map->log, address, time_ns) : 0;
	return MAX(records, lines);
}
