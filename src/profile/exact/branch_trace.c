#include "profile/exact/branch_trace.h"

#include "profile/load/merge.h"

#include "capture/branches.h"

// The conditions that one end of a branch meets. A branch passes if its two ends together meet all.
enum {
	IS_BRANCH = 1, // 1, so that it can be added to the branch index
	IS_OF_KIND = 2,
	IN_FUNCTION = 4,
	IN_IMAGE = 8,
	IN_RANGE = 16,
	PASSES = 31,
};

struct thread_position {
	uint64_t index, skipped;
	bool is_after_break;
};

struct branch_cursor {
	const struct branch_selection *selection;
	struct capture *capture;
	struct branch_decoder decoder;
	uint64_t resets; // not yet read; all that comes before the last is skipped
	uint32_t *places; // by frame
	bool *wanted; // by task
	struct run_marks {
		uint8_t as_source, as_target;
	} * marks; // by run
	VECTOR(struct thread_position) threads;
	struct branch_batch batch; // the unread part of the current batch
};

static struct error *read_definitions(struct branch_trace *trace)
{
	struct branch_cursor *c = trace->cursor;
	for (struct capture_record record; capture_next(c->capture, &record);) {
		c->resets += record.kind == CAPTURE_RESET;
		if (record.kind == CAPTURE_MAPPING)
			vector_push(&trace->mappings, record.mapping);
	}
	TRY(capture_take_refusal(c->capture));
	if (!capture_measure(c->capture, &form_branches))
		return error_create(EINVAL,
				    "read it with `sonde report`, or make one with `sonde branches "
				    "-- COMMAND`",
				    "%s is not a trace of branches", c->capture->name);
	return NULL;
}

static uint8_t conditions_met(const struct branch_trace *trace, const struct filter_marks *marks,
			      uint32_t frame, uint64_t address)
{
	const struct branch_selection *selection = trace->cursor->selection;
	uint32_t place = trace->cursor->places[frame];
	uint8_t met = selection->addresses.count ? 0 : IN_RANGE;
	vector_for_each(range, &selection->addresses)
		met |= address >= range->first && address <= range->last ? IN_RANGE : 0;
	if (!marks->places || marks->places[place])
		met |= IN_FUNCTION;
	if (!marks->images || marks->images[profile_function_at(trace->profile, place)->image])
		met |= IN_IMAGE;
	return met;
}

static struct error *apply_filter(struct branch_trace *trace, const struct filter *filter)
{
	struct branch_cursor *c = trace->cursor;
	const struct capture *capture = c->capture;
	AUTO(filter_marks_free) struct filter_marks marks = { 0 };
	TRY(filter_mark(filter, trace->profile, &marks));
	c->wanted = xcalloc(capture->tasks.count, sizeof(*c->wanted));
	for (size_t i = 1; i < capture->tasks.count; i++)
		c->wanted[i] = filter_wants_task(filter, &capture->tasks.items[i]);

	uint32_t kinds = c->selection->kinds ?: UINT32_MAX;
	c->marks = xcalloc(trace->runs, sizeof(*c->marks));
	for (size_t i = 1; i < trace->runs; i++) {
		const struct capture_run *run = &capture->runs.items[i];
		c->marks[i].as_target = conditions_met(trace, &marks, run->first, run->address);
		if (run->kind)
			c->marks[i].as_source = IS_BRANCH |
						(kinds >> run->kind & 1 ? IS_OF_KIND : 0) |
						conditions_met(trace, &marks, run->from,
							       branch_source(capture, run));
	}
	return NULL;
}

struct error *branch_trace_open(struct branch_trace *trace, const struct profile_request *request,
				const struct branch_selection *selection)
{
	struct branch_cursor *c = xcalloc(1, sizeof(*c));
	*trace = (struct branch_trace){ profile_create(), .cursor = c };
	c->selection = selection;
	TRY(capture_open_to_replay(request->sources.items[0].name, &c->capture));
	TRY(read_definitions(trace));
	trace->capture = c->capture;
	trace->runs = c->capture->runs.count;

	c->places = profile_add_names(trace->profile, c->capture, request->demangle);
	trace->profile->facts.measure = measure_traced_instructions;
	TRY(apply_filter(trace, &request->filter));
	return capture_replay(c->capture);
}

void branch_trace_close(struct branch_trace *trace)
{
	struct branch_cursor *c = trace->cursor;
	capture_destroy(c->capture);
	branch_decoder_deinit(&c->decoder);
	free(c->places);
	free(c->wanted);
	free(c->marks);
	vector_free(&c->threads);
	free(c);
	vector_free(&trace->mappings);
	profile_destroy(trace->profile);
}

static bool next_batch(struct branch_trace *trace)
{
	struct branch_cursor *c = trace->cursor;
	struct profile_facts *facts = &trace->profile->facts;
	for (struct capture_record record; capture_next(c->capture, &record);) {
		if (c->resets) {
			c->resets -= record.kind == CAPTURE_RESET;
			continue;
		}
		if (!branch_decoder_feed(&c->decoder, c->capture, &record, &c->batch))
			continue;
		vector_resize(&c->threads, c->decoder.threads.count);
		struct thread_position *thread = &c->threads.items[c->batch.thread];
		thread->index += c->batch.skipped;
		thread->skipped += c->batch.skipped;
		thread->is_after_break |= c->batch.is_break;
		facts->exact.skipped += c->batch.skipped;
		facts->exact.gaps += c->batch.is_gap && c->capture->is_exact;
		return true;
	}
	if (c->capture->damage)
		vector_push(&facts->damage, TAKE(c->capture->damage));
	return false;
}

// Advances to the batch's next branch that passes the filter. Returns false if there is none.
static bool find_in_batch(struct branch_cursor *c)
{
	struct branch_batch *batch = &c->batch;
	if (!batch->count)
		return false;
	struct thread_position *thread = &c->threads.items[batch->thread];
	struct number_range indexes = c->selection->indexes;
	// The branches of a task that is not wanted still count, since its thread may be renamed.
	int passing = c->wanted[batch->task] ? PASSES : -1;
	const uint32_t *run = batch->runs, *end = run + batch->count;
	uint64_t index = thread->index;
	for (; run < end; run++) {
		int met = c->marks[run[0]].as_source | c->marks[run[1]].as_target;
		if (unlikely(met == passing) && index >= indexes.first && index <= indexes.last)
			break;
		index += met & IS_BRANCH;
	}
	thread->index = index;
	batch->runs = run;
	batch->count = end - run;
	return run < end;
}

bool branch_trace_next(struct branch_trace *trace, struct traced_branch *ret)
{
	struct branch_cursor *c = trace->cursor;
	while (!find_in_batch(c)) {
		if (!next_batch(trace))
			return false;
	}
	const struct capture *capture = c->capture;
	struct thread_position *thread = &c->threads.items[c->batch.thread];
	const uint32_t *ids = c->batch.runs++;
	c->batch.count--;
	const struct capture_run *before = &capture->runs.items[ids[0]];
	const struct capture_run *after = &capture->runs.items[ids[1]];
	*ret = (struct traced_branch){
		.task = &capture->tasks.items[c->batch.task],
		.index = thread->index,
		.kind = before->kind,
		.from = { ids[0], c->places[before->from], branch_source(capture, before) },
		.to = { ids[1], c->places[after->first], after->address },
		.is_after_break = thread->is_after_break,
		.skipped = thread->skipped,
	};
	*thread = (struct thread_position){ ret->index + 1 };
	return true;
}
