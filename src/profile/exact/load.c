#include "profile/exact/load.h"

#include "profile/exact/run_pairs.h"

_Static_assert(sizeof(struct key) + sizeof(struct counts) <= BRANCH_PAIR_BYTES,
	       "a pair takes more memory than the writer allows for");

// What one capture has counted since its last reset, in its own ids. Every key starts with a task.
struct tally {
	struct count_map costs; // by frame
	struct count_map contexts; // by stack
	struct count_map arcs; // by site and callee
	struct count_map totals; // by function
	struct count_map jumps; // by both ends, and kind
	struct run_pairs pairs;
	uint64_t skipped, gaps;
	bool was_reset;
};

static void tally_free(struct tally *tally)
{
	count_map_free(&tally->costs);
	count_map_free(&tally->contexts);
	count_map_free(&tally->arcs);
	count_map_free(&tally->totals);
	count_map_free(&tally->jumps);
	run_pairs_free(&tally->pairs);
}

static void count_record(struct tally *tally, const struct capture_record *r)
{
	switch (r->kind) {
	case CAPTURE_COST:
		return count_map_add(&tally->costs, (struct key){ r->cost.task, r->cost.frame },
				     (struct counts){ .instructions = r->cost.count });
	case CAPTURE_CONTEXT:
		return count_map_add(&tally->contexts,
				     (struct key){ r->context.task, r->context.stack },
				     (struct counts){ r->context.calls, r->context.instructions });
	case CAPTURE_ARC:
		return count_map_add(&tally->arcs,
				     (struct key){ r->arc.task, r->arc.site, r->arc.callee },
				     (struct counts){ r->arc.calls, r->arc.inclusive });
	case CAPTURE_TOTAL:
		return count_map_add(&tally->totals,
				     (struct key){ r->total.task, r->total.function },
				     (struct counts){ .instructions = r->total.inclusive });
	case CAPTURE_JUMP:
		return count_map_add(&tally->jumps,
				     (struct key){ r->jump.task, key_pair(r->jump.from, r->jump.to),
						   r->jump.is_conditional ?
							   CAPTURE_BRANCH_CONDITIONAL :
							   CAPTURE_BRANCH_JUMP },
				     (struct counts){ r->jump.count });
	default:
		return;
	}
}

static void count_all(struct tally *tally, struct capture *capture, struct capture_record *record,
		      bool has_calls)
{
	AUTO(branch_decoder_deinit) struct branch_decoder decoder = { 0 };
	for (bool more = record; more; more = capture_next(capture, record)) {
		struct branch_batch batch;
		if (record->kind == CAPTURE_RESET) {
			tally_free(tally);
			*tally = (struct tally){ .was_reset = true };
		}
		if (has_calls) {
			count_record(tally, record);
		} else if (branch_decoder_feed(&decoder, capture, record, &batch)) {
			size_t known = map_count(&tally->pairs.counts);
			run_pairs_add(&tally->pairs, &batch);
			capture_keep(capture,
				     BRANCH_PAIR_BYTES * (map_count(&tally->pairs.counts) - known));
			tally->skipped += batch.skipped;
			tally->gaps += batch.is_gap;
		}
	}
	run_pairs_flush(&tally->pairs);
}

// Moves a tally into the profile.
struct transfer {
	struct profile *profile;
	struct capture *capture;
	struct tally *tally;
	bool *wanted; // by task
};

// A run's instructions all count for the address at which it starts.
static void cost_runs(struct transfer *t)
{
	const struct count_map *pairs = &t->tally->pairs.counts;
	map_for_each(slot, pairs) {
		struct key key = map_key(pairs, slot);
		const struct capture_run *run = &t->capture->runs.items[key.c];
		uint64_t instructions = map_value(pairs, slot).times * run->instructions;
		count_map_add(&t->tally->costs, (struct key){ key.a, run->first },
			      (struct counts){ .instructions = instructions });
	}
}

// Where a capture stops between a thread's costs and its contexts, the shares must still add up.
static void complete_contexts(struct transfer *t)
{
	struct tally *tally = t->tally;
	AUTO_FREE uint64_t *left = xcalloc(t->capture->tasks.count, sizeof(*left));
	map_for_each(slot, &tally->costs)
		left[map_key(&tally->costs, slot).a] += map_value(&tally->costs, slot).instructions;
	map_for_each(slot, &tally->contexts) {
		struct key key = map_key(&tally->contexts, slot);
		uint64_t instructions = map_value(&tally->contexts, slot).instructions;
		left[key.a] -= MIN(left[key.a], instructions);
	}
	for (size_t task = 1; task < t->capture->tasks.count; task++)
		count_map_add(&tally->contexts, (struct key){ task, CAPTURE_ROOT_TRUNCATED },
			      (struct counts){ .instructions = left[task] });
	map_for_each(slot, &tally->contexts) {
		uint32_t stack = map_key(&tally->contexts, slot).b;
		if (t->capture->roots.items[stack] == CAPTURE_ROOT_TRUNCATED)
			t->profile->facts.exact.without_context +=
				map_value(&tally->contexts, slot).instructions;
	}
}

// `counts` are by stack if the profile has contexts, else by frame.
static void add_entries(struct transfer *t, const struct count_map *counts)
{
	struct profile *profile = t->profile;
	AUTO_FREE uint32_t *stack_of = xcalloc(t->capture->frames.count, sizeof(*stack_of));
	map_for_each(slot, counts) {
		struct counts own = map_value(counts, slot);
		struct sum sum = { own.instructions, own.instructions };
		uint32_t task = map_key(counts, slot).a, id = map_key(counts, slot).b;
		sum_add(&profile->facts.all, sum);
		if (!t->wanted[task] || !own.instructions)
			continue;
		if (!profile->exact.has_contexts && !stack_of[id]) {
			stack_of[id] = t->capture->stacks.count;
			capture_absorb(t->capture, &(struct capture_record){
							   CAPTURE_STACK,
							   .stack = { CAPTURE_ROOT_WHOLE, id } });
		}
		vector_push(&profile->entries,
			    (struct profile_entry){
				    .stack = profile->exact.has_contexts ? id : stack_of[id],
				    .task = task,
				    .sum = sum,
				    .calls = own.times,
			    });
	}
}

// `places` is by frame.
static void add_calls(struct transfer *t, struct exact_sums *sums, const uint32_t *places)
{
	const struct tally *tally = t->tally;
	map_for_each(slot, &tally->costs) {
		struct key key = map_key(&tally->costs, slot);
		if (t->wanted[key.a])
			count_map_add(&sums->costs, (struct key){ places[key.b] },
				      map_value(&tally->costs, slot));
	}
	map_for_each(slot, &tally->totals) {
		struct key key = map_key(&tally->totals, slot);
		if (t->wanted[key.a])
			count_map_add(&sums->totals, (struct key){ places[key.b] },
				      map_value(&tally->totals, slot));
	}
	map_for_each(slot, &tally->arcs) {
		struct key key = map_key(&tally->arcs, slot);
		if (!profile_is_stub(t->profile, profile_real_function(t->profile, places[key.c])))
			t->profile->facts.exact.calls += map_value(&tally->arcs, slot).times;
		if (t->wanted[key.a])
			count_map_add(&sums->arcs, (struct key){ places[key.b], places[key.c] },
				      map_value(&tally->arcs, slot));
	}
	map_for_each(slot, &tally->jumps) {
		struct key key = map_key(&tally->jumps, slot);
		struct key jump = { places[key.b >> 32], places[(uint32_t)key.b], key.c };
		if (t->wanted[key.a])
			count_map_add(&sums->branches, jump, map_value(&tally->jumps, slot));
	}
}

static void add_branches(struct transfer *t, struct exact_sums *sums, const uint32_t *places)
{
	const struct count_map *pairs = &t->tally->pairs.counts;
	map_for_each(slot, pairs) {
		struct key key = map_key(pairs, slot);
		struct counts counts = map_value(pairs, slot);
		const struct capture_run *before = &t->capture->runs.items[key.b];
		const struct capture_run *run = &t->capture->runs.items[key.c];
		t->profile->facts.exact.branches += before->kind ? counts.times : 0;
		if (!t->wanted[key.a])
			continue;
		count_map_add(&sums->runs,
			      (struct key){ places[run->first], places[run->from],
					    key_pair(run->size, run->kind) },
			      counts);
		if (before->kind)
			count_map_add(&sums->branches,
				      (struct key){ places[before->from], places[run->first],
						    before->kind },
				      counts);
	}
}

struct error *exact_admit(const struct profile_request *request, const struct profile *profile,
			  const struct capture *capture, const struct measure_form *form)
{
	const struct measure_form *earlier = profile_form(profile);
	if (profile->facts.captures.count && form != earlier &&
	    (form->has_counts || earlier->has_counts))
		return error_create(EINVAL, "read them one at a time",
				    "cannot add the %s of %s to %s", form->contents, capture->name,
				    earlier->contents);
	const struct {
		bool is_asked;
		const char *what, *remedy;
	} lacks[] = {
		{ filter_has_times(&request->filter), "times", "drop --from and --to" },
		{ request->weigh_by_time, "times", "drop --weight" },
		{ request->keep_cpus, "CPUs", "try --by thread" },
		{ request->event, "other events", "drop --event" },
		{ request->filter.state == FILTER_WAITING, "waiting time", "record with --wall" },
	};
	array_for_each(lack, lacks) {
		if (form->has_counts && lack->is_asked)
			return error_create(EINVAL, lack->remedy, "the %s in %s have no %s",
					    form->contents, capture->name, lack->what);
	}
	return NULL;
}

static void add_facts(struct profile *profile, const struct capture *capture,
		      const struct tally *tally)
{
	struct exact_facts *facts = &profile->facts.exact;

	facts->from_stacks |= !capture->is_exact;
	facts->sample_period = facts->sample_period ?: capture->exact.sample_period;
	facts->last = facts->last ?: capture->exact.last;
	facts->skipped += tally->skipped;
	facts->gaps += capture->is_exact ? tally->gaps + capture->totals.gaps : 0;
	facts->was_reset |= tally->was_reset;
}

struct error *exact_load(const struct profile_request *request, struct merger *merger,
			 struct exact_sums *sums, struct capture *capture,
			 struct capture_record *record)
{
	struct profile *profile = merger->profile;
	AUTO(tally_free) struct tally tally = { 0 };
	bool has_calls = profile_form(profile)->has_calls;
	profile->facts.exact.kind = has_calls ? EXACT_CALLS : EXACT_BRANCHES;
	count_all(&tally, capture, record, has_calls);
	TRY(capture_take_refusal(capture));
	add_facts(profile, capture, &tally);

	AUTO_FREE bool *wanted = xcalloc(capture->tasks.count, sizeof(*wanted));
	for (size_t i = 1; i < capture->tasks.count; i++)
		wanted[i] = filter_wants_task(&request->filter, &capture->tasks.items[i]);
	struct transfer t = { profile, capture, &tally, wanted };
	if (has_calls)
		complete_contexts(&t);
	else
		cost_runs(&t);
	size_t first_entry = profile->entries.count;
	profile->exact.has_contexts =
		has_calls && (!request->per_instruction || request->keep_contexts);
	add_entries(&t, profile->exact.has_contexts ? &tally.contexts : &tally.costs);
	merger_add(merger, capture, first_entry);

	for (size_t i = 1; i < capture->frames.count; i++)
		merger->places[i] = exact_sums_place(sums, profile, merger->places[i]);
	if (has_calls)
		add_calls(&t, sums, merger->places);
	else
		add_branches(&t, sums, merger->places);
	return NULL;
}
