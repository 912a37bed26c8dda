// A Perfetto trace with a track for each thread. Samples of time and calling contexts become nested
// slices, other samples instants with a stack, and system calls slices with their arguments.
#include "view/export/common.h"
#include "view/export/perfetto_writer.h"
#include "view/export/tracks.h"
#include "view/export/writer.h"
#include "view/facts/facts.h"
#include "view/trace/call.h"

struct exporter {
	struct tracks tracks;
	struct perfetto_writer writer;
	struct perfetto_track track;
	uint32_t *name_of_frame;
	bool *is_defined; // by stack; NULL until the first stack is defined
	struct buffer scratch;
};

typedef void segments_writer(struct exporter *e, const struct track_segments *segments);

static void exporter_free(struct exporter *e)
{
	tracks_free(&e->tracks);
	perfetto_writer_free(&e->writer);
	free(e->name_of_frame);
	free(e->is_defined);
	buffer_free(&e->scratch);
}

// A slice has nothing but its name to tell namesakes apart. The text lasts until `scratch` is used.
static const char *frame_name(struct exporter *e, size_t frame)
{
	const struct profile_function *function = e->tracks.frames.items[frame];
	if (!function->qualifier)
		return function->name;
	e->scratch.size = 0;
	buffer_printf(&e->scratch, "%s (%s)", function->name, function->qualifier);
	return buffer_text(&e->scratch);
}

static void add_stack(struct exporter *e, uint32_t stack)
{
	if (!e->is_defined) {
		e->is_defined = xcalloc(e->tracks.stacks.count, sizeof(*e->is_defined));
		for (size_t i = 0; i < e->tracks.frames.count; i++)
			perfetto_define_frame(&e->writer, i, frame_name(e, i));
	}
	if (!e->is_defined[stack]) {
		e->is_defined[stack] = true;
		const track_frames *frames = tracks_list_frames(&e->tracks, stack);
		perfetto_define_stack(&e->writer, stack, frames->items, frames->count);
	}
	perfetto_add_stack(&e->writer, stack);
}

static uint32_t leaf_name(const struct exporter *e, const struct track_segment *segment)
{
	return e->name_of_frame[e->tracks.stacks.items[segment->stack].frame];
}

static void put_system_calls(struct exporter *e, const struct track_segments *segments)
{
	for (size_t i = 0; i < segments->count && output_drain(e->writer.out); i++) {
		const struct track_segment *segment = &segments->items[i];
		struct capture_syscall record = timeline_call(&e->tracks.profile->timeline,
							      tracks_moment(&e->tracks, segment));
		struct syscall_call call = trace_call_of(&record);
		e->scratch.size = 0;
		syscall_put_args(&e->scratch, &call);
		perfetto_add_text(&e->writer, "arguments", buffer_text(&e->scratch));
		e->scratch.size = 0;
		syscall_put_result(&e->scratch, &call);
		perfetto_add_text(&e->writer, "result", buffer_text(&e->scratch));
		if (e->tracks.stacks.items[segment->stack].parent)
			add_stack(e, segment->stack);
		perfetto_begin(&e->writer, &e->track, segment->start_ns, leaf_name(e, segment));
		perfetto_end(&e->writer, &e->track, segment->end_ns);
	}
}

// Perfetto counts instants, so a moment that stands for several samples gives as many.
static void put_instants(struct exporter *e, const struct track_segments *segments)
{
	vector_for_each(segment, segments) {
		tracks_prefetch(&e->tracks, segment);
		const struct moment *moment = tracks_moment(&e->tracks, segment);
		uint64_t apart_ns =
			MIN(segment->end_ns - segment->start_ns, moment->time_ns) / moment->samples;
		for (uint32_t left = moment->samples; left-- && output_drain(e->writer.out);) {
			if (!tracks_weigh_time(&e->tracks))
				perfetto_add_number(&e->writer, "weight",
						    segment->weight / moment->samples);
			add_stack(e, segment->stack);
			perfetto_instant(&e->writer, &e->track, moment->time_ns - left * apart_ns,
					 leaf_name(e, segment));
		}
	}
}

// How many of a segment's frames continue the slices of the segment before it.
static uint32_t frames_kept(const struct tracks *tracks, const struct track_segments *segments,
			    size_t i)
{
	if (!i || i == segments->count ||
	    segments->items[i - 1].end_ns != segments->items[i].start_ns)
		return 0;
	const struct track_stack *stacks = tracks->stacks.items;
	uint32_t a = segments->items[i - 1].stack, b = segments->items[i].stack;
	while (a != b) {
		if (a > b)
			a = stacks[a].parent;
		else
			b = stacks[b].parent;
	}
	return stacks[a].depth;
}

// A context has several entries if its thread was renamed, or is in several captures.
static uint64_t calls_from(const struct tracks *tracks, const struct track_segments *segments,
			   size_t first)
{
	const struct track_segment *items = segments->items;
	uint64_t calls = 0;
	for (size_t i = first; i < segments->count && items[i].stack == items[first].stack; i++)
		calls += tracks->profile->entries.items[items[i].source].calls;
	return calls;
}

static void put_slices(struct exporter *e, const struct track_segments *segments)
{
	bool has_calls = e->tracks.profile->exact.has_contexts;
	for (size_t i = 0; i < segments->count && output_drain(e->writer.out); i++) {
		const struct track_segment *segment = &segments->items[i];
		const track_frames *frames = tracks_list_frames(&e->tracks, segment->stack);
		while (e->track.depth < frames->count) {
			if (has_calls && e->track.depth + 1 == frames->count)
				perfetto_add_number(&e->writer, "calls",
						    calls_from(&e->tracks, segments, i));
			perfetto_begin(&e->writer, &e->track, segment->start_ns,
				       e->name_of_frame[frames->items[e->track.depth]]);
		}
		for (uint32_t kept = frames_kept(&e->tracks, segments, i + 1);
		     e->track.depth > kept;)
			perfetto_end(&e->writer, &e->track, segment->end_ns);
	}
}

// A sample can open a slice for each of its frames.
static bool slices_fit(struct tracks *tracks)
{
	uint64_t slices = 0;
	vector_for_each(track, &tracks->threads) {
		const struct track_segments *segments = tracks_segments(tracks, track);
		for (size_t i = 0; i < segments->count; i++) {
			slices += tracks->stacks.items[segments->items[i].stack].depth -
				  frames_kept(tracks, segments, i);
			if (slices > PERFETTO_MANY_SLICES)
				return false;
		}
	}
	return true;
}

static segments_writer *choose_writer(struct tracks *tracks, struct buffer *notes)
{
	const struct profile_facts *facts = &tracks->profile->facts;
	if (facts->measure.form->has_syscalls)
		return put_system_calls;
	if (!facts->measure.form->has_times) {
		tracks_put_axis_note(notes, facts);
		buffer_printf(notes, "; Perfetto shows %s %s as 1 ns",
			      strchr("aeiou", *facts->measure.item) ? "an" : "a",
			      facts->measure.item);
		return put_slices;
	}
	// Only samples of time show how long their stack lasted.
	bool lasts = tracks_weigh_time(tracks) ||
		     (facts_follow_time(facts) && facts->measure.frequency_hz);
	if (lasts && slices_fit(tracks))
		return put_slices;
	if (lasts)
		buffer_printf(
			notes,
			"the samples are instants with stacks, since they would make over %s; "
			"for slices, select less with --from, --to or --thread",
			phrase_counted(PERFETTO_MANY_SLICES, "slice").text);
	return put_instants;
}

struct error *perfetto_write(struct output *out, const struct profile *profile,
			     struct buffer *notes)
{
	AUTO(resampled_free) struct resampled resampled = { 0 };
	AUTO(exporter_free) struct exporter e = { tracks_of(profile) };
	segments_writer *put_segments = choose_writer(&e.tracks, notes);
	if (put_segments == put_instants)
		resampled = resample_timeline(profile, true);
	if (resampled.has_own_moments) {
		tracks_free(&e.tracks);
		e.tracks = tracks_of(&resampled.profile);
	}
	export_note_weights(notes, &resampled);
	perfetto_start(&e.writer, out);
	e.name_of_frame = xcalloc(e.tracks.frames.count + 1, sizeof(*e.name_of_frame));
	for (size_t i = 0; i < e.tracks.frames.count; i++)
		e.name_of_frame[i] = perfetto_name(&e.writer, frame_name(&e, i));
	vector_for_each(track, &e.tracks.threads) {
		e.track = (struct perfetto_track){ perfetto_thread(&e.writer, track->task) };
		put_segments(&e, tracks_segments(&e.tracks, track));
	}
	perfetto_finish(&e.writer, profile, notes);
	return NULL;
}
