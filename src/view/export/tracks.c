#include "view/export/tracks.h"

#include "base/clock.h"
#include "profile/sum/tree.h"

const struct profile_function lanes_waiting = { .name = "[waiting]" };

struct lane_entry {
	uint32_t thread;
	uint32_t stacks[2]; // by `is_waiting`
};

static int compare_tasks(const void *left, const void *right)
{
	const struct profile_task *a = *(void *const *)left, *b = *(void *const *)right;
	return COMPARE(key_pair(a->pid, a->tid), key_pair(b->pid, b->tid)) ?: COMPARE(a, b);
}

static void add_threads(struct lanes *lanes)
{
	const struct profile *profile = lanes->profile;
	AUTO_FREE uint32_t *thread_of = xcalloc(profile->tasks.count, sizeof(*thread_of));
	VECTOR(const struct profile_task *) used = { 0 };
	vector_for_each(entry, &profile->entries) {
		if (!thread_of[entry->task])
			vector_push(&used, &profile->tasks.items[entry->task]);
		thread_of[entry->task] = 1;
	}
	vector_sort(&used, compare_tasks);
	vector_reserve(&lanes->threads, used.count + 1);
	for (size_t i = 0; i < used.count; i++) {
		const struct profile_task *task = used.items[i];
		thread_of[task - profile->tasks.items] = lanes->threads.count;
		const struct profile_task *next = i + 1 < used.count ? used.items[i + 1] : NULL;
		if (!next || next->pid != task->pid || next->tid != task->tid)
			vector_push(&lanes->threads, (struct lane){ task });
	}
	vector_free(&used);
	for (size_t i = 0; i < profile->entries.count; i++) {
		const struct profile_entry *entry = &profile->entries.items[i];
		lanes->entries[i].thread = thread_of[entry->task];
		lanes->threads.items[thread_of[entry->task]].weight += entry->sum.weight;
	}
}

// `frame` remembers the function's frame, plus one.
static uint32_t add_stack(struct lanes *lanes, uint32_t parent,
			  const struct profile_function *function, uint32_t *frame)
{
	if (!*frame) {
		vector_push(&lanes->frames, function);
		*frame = lanes->frames.count;
	}
	vector_push(&lanes->stacks, (struct lane_stack){ parent, *frame - 1,
							 lanes->stacks.items[parent].depth + 1 });
	return lanes->stacks.count - 1;
}

// Stacks are numbered depth first, so that sorting by number lays them out as a flame graph.
static void add_stacks(struct lanes *lanes)
{
	const struct profile *profile = lanes->profile;
	AUTO(tree_free) struct tree tree = tree_of_calls(profile, (struct tree_shape){ 0 });
	size_t count;
	AUTO_FREE uint32_t *order = tree_order(&tree, false, 0, &count);
	AUTO_FREE uint32_t *stack_of = xcalloc(tree.nodes.count, sizeof(*stack_of));
	AUTO_FREE uint32_t *frame_of = xcalloc(profile->functions.count, sizeof(*frame_of));
	uint32_t waiting_frame = 0;
	vector_resize(&lanes->stacks, 1);
	for (size_t i = 0; i < count; i++) {
		const struct tree_node *node = &tree.nodes.items[order[i]];
		stack_of[order[i]] =
			add_stack(lanes, stack_of[node->parent],
				  &profile->functions.items[node->item], &frame_of[node->item]);
		if (node->self.waiting_samples)
			add_stack(lanes, stack_of[order[i]], &lanes_waiting, &waiting_frame);
	}
	for (size_t i = 0; i < profile->entries.count; i++) {
		uint32_t stack = stack_of[tree.node_of_stack[profile->entries.items[i].stack]];
		lanes->entries[i].stacks[false] = stack;
		lanes->entries[i].stacks[true] = stack + 1;
	}
}

static struct lane *lane_of_source(const struct lanes *lanes, size_t source)
{
	const struct profile *profile = lanes->profile;
	size_t entry = profile_form(profile)->has_times ?
			       profile->timeline.moments.items[source].entry :
			       source;
	return &lanes->threads.items[lanes->entries[entry].thread];
}

// A counting sort, which keeps each thread's moments in order.
static void deal_sources(struct lanes *lanes)
{
	const struct profile *profile = lanes->profile;
	size_t count = profile_form(profile)->has_times ? profile->timeline.moments.count :
							  profile->entries.count;
	lanes->sources = xcalloc(count + 1, sizeof(*lanes->sources));
	for (size_t i = 0; i < count; i++)
		lane_of_source(lanes, i)->count++;
	size_t first = 0;
	vector_for_each(lane, &lanes->threads) {
		lane->first = first;
		first += lane->count;
		lane->count = 0;
	}
	for (size_t i = 0; i < count; i++) {
		struct lane *lane = lane_of_source(lanes, i);
		lanes->sources[lane->first + lane->count++] = i;
	}
}

static uint64_t interval_of(const struct lanes *lanes)
{
	const struct measure *measure = &lanes->profile->facts.measure;
	if (!measure->form->has_times)
		return 1;
	if (measure->form->has_syscalls)
		return NS_PER_US;
	if (measure->frequency_hz)
		return NS_PER_S / measure->frequency_hz ?: 1;
	return lanes_weigh_time(lanes) && measure->period ? measure->period : NS_PER_MS;
}

struct lanes lanes_of(const struct profile *profile)
{
	struct lanes lanes = { profile };
	lanes.interval_ns = interval_of(&lanes);
	lanes.entries = xcalloc(profile->entries.count + 1, sizeof(*lanes.entries));
	add_threads(&lanes);
	add_stacks(&lanes);
	deal_sources(&lanes);
	return lanes;
}

void lanes_free(struct lanes *lanes)
{
	vector_free(&lanes->threads);
	vector_free(&lanes->frames);
	vector_free(&lanes->stacks);
	vector_free(&lanes->steps);
	free(lanes->entries);
	free(lanes->sources);
}

static int compare_stacks(const void *left, const void *right)
{
	const struct step *a = left, *b = right;
	return COMPARE((uint32_t)a->stack, (uint32_t)b->stack);
}

static void place_counts(struct steps *steps)
{
	vector_sort(steps, compare_stacks);
	uint64_t sum = 0;
	vector_for_each(step, steps) {
		step->start_ns = sum;
		step->end_ns = sum += step->weight;
	}
}

static void place_calls(const struct lanes *lanes, struct steps *steps)
{
	for (size_t i = 0; i < steps->count; i++) {
		struct step *step = &steps->items[i];
		uint64_t next_ns = i + 1 < steps->count ? step[1].start_ns : UINT64_MAX;
		struct capture_syscall call =
			timeline_call(&lanes->profile->timeline, lanes_moment(lanes, step));
		step->end_ns = step->start_ns + MIN(call.duration_ns, next_ns - step->start_ns);
	}
}

// A sample stands for the time that leads up to it. Timers jitter, so one that would start within
// half an interval of the end of the last starts right there.
static void place_samples(const struct lanes *lanes, struct steps *steps)
{
	bool is_time = lanes_weigh_time(lanes);
	uint64_t end_ns = 0;
	vector_for_each(step, steps) {
		uint64_t time_ns = step->start_ns;
		uint64_t length_ns = is_time ? step->weight : lanes->interval_ns;
		step->start_ns -= MIN(time_ns, length_ns);
		if (step->start_ns <= end_ns + lanes->interval_ns / 2)
			step->start_ns = end_ns;
		step->end_ns = end_ns = is_time ? step->start_ns + length_ns : time_ns;
	}
}

static struct step step_of(const struct lanes *lanes, uint32_t source)
{
	const struct profile *profile = lanes->profile;
	if (!profile_form(profile)->has_times)
		return (struct step){ .weight = profile->entries.items[source].sum.weight,
				      .stack = lanes->entries[source].stacks[false],
				      .source = source };
	const struct moment *moment = &profile->timeline.moments.items[source];
	return (struct step){ .start_ns = moment->time_ns,
			      .weight = moment->weight,
			      .stack = lanes->entries[moment->entry].stacks[moment->is_waiting],
			      .is_waiting = moment->is_waiting,
			      .source = source };
}

const struct steps *lanes_steps(struct lanes *lanes, const struct lane *lane)
{
	struct steps *steps = &lanes->steps;
	vector_resize(steps, lane->count);
	for (size_t i = 0; i < lane->count; i++)
		steps->items[i] = step_of(lanes, lanes->sources[lane->first + i]);
	if (!profile_form(lanes->profile)->has_times)
		place_counts(steps);
	else if (profile_form(lanes->profile)->has_syscalls)
		place_calls(lanes, steps);
	else
		place_samples(lanes, steps);
	return steps;
}

void lanes_unfold(const struct lanes *lanes, uint32_t stack, uint32_t *frames)
{
	for (; stack; stack = lanes->stacks.items[stack].parent)
		frames[lanes->stacks.items[stack].depth - 1] = lanes->stacks.items[stack].frame;
}

void lanes_put_caveat(struct buffer *out, const struct profile_facts *facts)
{
	if (!facts->measure.form->has_times)
		buffer_printf(
			out, "exact counts have no times: the axis counts %s, heaviest stack first",
			facts->measure.unit_name);
	if (facts->measure.form->has_branch_trace)
		buffer_puts(out, "; for the calls in their order, use --format perfetto");
}
