// A Perfetto trace with a track for each thread. Samples of time and calling contexts become nested
// slices, other samples instants with a stack, and system calls slices with their arguments.
#include "view/export/foreign.h"
#include "view/export/perfetto_writer.h"
#include "view/export/tracks.h"
#include "view/export/writer.h"
#include "view/facts/facts.h"
#include "view/trace/call.h"

struct exporter {
	struct lanes lanes;
	struct perfetto_writer writer;
	struct perfetto_track track;
	uint32_t *name_of_frame;
	bool *is_defined; // by stack; NULL until the first is
	VECTOR(uint32_t) frames;
	struct buffer scratch;
};

typedef void steps_writer(struct exporter *e, const struct steps *steps);

static void exporter_free(struct exporter *e)
{
	lanes_free(&e->lanes);
	perfetto_writer_free(&e->writer);
	free(e->name_of_frame);
	free(e->is_defined);
	vector_free(&e->frames);
	buffer_free(&e->scratch);
}

static void unfold(struct exporter *e, uint32_t stack)
{
	vector_resize(&e->frames, e->lanes.stacks.items[stack].depth);
	lanes_unfold(&e->lanes, stack, e->frames.items);
}

static void add_stack(struct exporter *e, uint32_t stack)
{
	if (!e->is_defined) {
		e->is_defined = xcalloc(e->lanes.stacks.count, sizeof(*e->is_defined));
		for (size_t i = 0; i < e->lanes.frames.count; i++)
			perfetto_define_frame(&e->writer, i, e->lanes.frames.items[i]->name);
	}
	if (!e->is_defined[stack]) {
		e->is_defined[stack] = true;
		unfold(e, stack);
		perfetto_define_stack(&e->writer, stack, e->frames.items, e->frames.count);
	}
	perfetto_add_stack(&e->writer, stack);
}

static uint32_t leaf_name(const struct exporter *e, const struct step *step)
{
	return e->name_of_frame[e->lanes.stacks.items[step->stack].frame];
}

static void put_system_calls(struct exporter *e, const struct steps *steps)
{
	for (size_t i = 0; i < steps->count && output_drain(e->writer.out); i++) {
		const struct step *step = &steps->items[i];
		struct capture_syscall record =
			timeline_call(&e->lanes.profile->timeline, lanes_moment(&e->lanes, step));
		struct syscall_call call = trace_call_of(&record);
		e->scratch.size = 0;
		syscall_put_args(&e->scratch, &call);
		perfetto_add_text(&e->writer, "arguments", buffer_text(&e->scratch));
		e->scratch.size = 0;
		syscall_put_result(&e->scratch, &call);
		perfetto_add_text(&e->writer, "result", buffer_text(&e->scratch));
		if (e->lanes.stacks.items[step->stack].parent)
			add_stack(e, step->stack);
		perfetto_begin(&e->writer, &e->track, step->start_ns, leaf_name(e, step));
		perfetto_end(&e->writer, &e->track, step->end_ns);
	}
}

// Perfetto counts instants, so a moment that stands for several samples gives as many.
static void put_instants(struct exporter *e, const struct steps *steps)
{
	vector_for_each(step, steps) {
		lanes_look_ahead(&e->lanes, step);
		const struct moment *moment = lanes_moment(&e->lanes, step);
		uint64_t apart_ns =
			MIN(step->end_ns - step->start_ns, moment->time_ns) / moment->samples;
		for (uint32_t left = moment->samples; left-- && output_drain(e->writer.out);) {
			if (!lanes_weigh_time(&e->lanes))
				perfetto_add_number(&e->writer, "weight",
						    step->weight / moment->samples);
			add_stack(e, step->stack);
			perfetto_instant(&e->writer, &e->track, moment->time_ns - left * apart_ns,
					 leaf_name(e, step));
		}
	}
}

// How many of a step's frames carry on the slices of the step before it.
static uint32_t frames_kept(const struct lanes *lanes, const struct steps *steps, size_t i)
{
	if (!i || i == steps->count || steps->items[i - 1].end_ns != steps->items[i].start_ns)
		return 0;
	const struct lane_stack *stacks = lanes->stacks.items;
	uint32_t a = steps->items[i - 1].stack, b = steps->items[i].stack;
	while (a != b) {
		if (a > b)
			a = stacks[a].parent;
		else
			b = stacks[b].parent;
	}
	return stacks[a].depth;
}

// A context has several entries if its thread was renamed, or is in several captures.
static uint64_t calls_from(const struct lanes *lanes, const struct steps *steps, size_t first)
{
	const struct step *items = steps->items;
	uint64_t calls = 0;
	for (size_t i = first; i < steps->count && items[i].stack == items[first].stack; i++)
		calls += lanes->profile->entries.items[items[i].source].calls;
	return calls;
}

static void put_slices(struct exporter *e, const struct steps *steps)
{
	bool has_calls = e->lanes.profile->exact.has_contexts;
	for (size_t i = 0; i < steps->count && output_drain(e->writer.out); i++) {
		const struct step *step = &steps->items[i];
		unfold(e, step->stack);
		while (e->track.depth < e->frames.count) {
			if (has_calls && e->track.depth + 1 == e->frames.count)
				perfetto_add_number(&e->writer, "calls",
						    calls_from(&e->lanes, steps, i));
			perfetto_begin(&e->writer, &e->track, step->start_ns,
				       e->name_of_frame[e->frames.items[e->track.depth]]);
		}
		for (uint32_t kept = frames_kept(&e->lanes, steps, i + 1); e->track.depth > kept;)
			perfetto_end(&e->writer, &e->track, step->end_ns);
	}
}

// A sample can open a slice for each of its frames.
static bool slices_fit(struct lanes *lanes)
{
	uint64_t slices = 0;
	vector_for_each(lane, &lanes->threads) {
		const struct steps *steps = lanes_steps(lanes, lane);
		for (size_t i = 0; i < steps->count; i++) {
			slices += lanes->stacks.items[steps->items[i].stack].depth -
				  frames_kept(lanes, steps, i);
			if (slices > PERFETTO_MANY_SLICES)
				return false;
		}
	}
	return true;
}

static steps_writer *choose_writer(struct lanes *lanes, struct buffer *remark)
{
	const struct profile_facts *facts = &lanes->profile->facts;
	if (facts->measure.form->has_syscalls)
		return put_system_calls;
	if (!facts->measure.form->has_times) {
		lanes_put_caveat(remark, facts);
		buffer_printf(remark, "; Perfetto shows %s %s as 1 ns",
			      strchr("aeiou", *facts->measure.item) ? "an" : "a",
			      facts->measure.item);
		return put_slices;
	}
	// Only these samples tell how long their stack lasted.
	bool lasts = lanes_weigh_time(lanes) ||
		     (facts_follow_time(facts) && facts->measure.frequency_hz);
	if (lasts && slices_fit(lanes))
		return put_slices;
	if (lasts)
		buffer_printf(
			remark,
			"the samples are instants with stacks, since they would make over %s; "
			"for slices, select less with --from, --to or --thread",
			phrase_counted(PERFETTO_MANY_SLICES, "slice").text);
	return put_instants;
}

struct error *perfetto_write(struct output *out, const struct profile *profile,
			     struct buffer *remark)
{
	AUTO(resampled_free) struct resampled resampled = { 0 };
	AUTO(exporter_free) struct exporter e = { lanes_of(profile) };
	steps_writer *put_steps = choose_writer(&e.lanes, remark);
	if (put_steps == put_instants)
		resampled = resample(profile, true);
	if (resampled.scale) {
		lanes_free(&e.lanes);
		e.lanes = lanes_of(&resampled.profile);
	}
	foreign_remark_on_weights(remark, &resampled);
	perfetto_start(&e.writer, out);
	e.name_of_frame = xcalloc(e.lanes.frames.count + 1, sizeof(*e.name_of_frame));
	for (size_t i = 0; i < e.lanes.frames.count; i++)
		e.name_of_frame[i] = perfetto_name(&e.writer, e.lanes.frames.items[i]->name);
	vector_for_each(lane, &e.lanes.threads) {
		e.track = (struct perfetto_track){ perfetto_thread(&e.writer, lane->task) };
		put_steps(&e, lanes_steps(&e.lanes, lane));
	}
	perfetto_finish(&e.writer, profile, remark);
	return NULL;
}
