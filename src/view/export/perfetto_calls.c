// A Perfetto trace of the calls in a trace of branches, in their true order. Each thread has a
// clock of its own, on which an instruction takes a nanosecond. Memory use depends on the depth of
// the calls, not on their number.
#include <sys/stat.h>

#include "capture/branches.h"
#include "profile/load/merge.h"
#include "view/export/perfetto_writer.h"
#include "view/export/writer.h"

// In place of a return address, for the handler of a signal.
#define FROM_SIGNAL UINT64_MAX

// A call that has not returned.
struct open_call {
	uint32_t function;
	uint64_t return_address; // 0 if we did not see the call
	bool is_selected; // it is in one of the filter's functions, or below one
	bool is_shown;
};

struct replay_thread {
	struct perfetto_track track; // without an id until the thread has something to show
	uint32_t task;
	bool is_wanted, is_described;
	uint64_t instructions;
	VECTOR(struct open_call) calls;
};

// One capture, whose branches are being read.
struct call_replay {
	struct perfetto_writer *writer;
	const struct filter *filter;
	struct capture *capture;
	struct profile *names;
	uint32_t *place_of_frame, *name_of_function;
	struct filter_marks marks;
	uint64_t resets;
	uint64_t start, end; // in instructions
	VECTOR(struct replay_thread) threads;
};

static void call_replay_free(struct call_replay *r)
{
	vector_for_each(thread, &r->threads)
		vector_free(&thread->calls);
	vector_free(&r->threads);
	filter_marks_free(&r->marks);
	free(r->place_of_frame);
	free(r->name_of_function);
	profile_destroy(r->names);
	capture_destroy(r->capture);
}

static struct perfetto_track *track_of(struct call_replay *r, struct replay_thread *t)
{
	if (!t->is_described) {
		struct profile_task task = profile_task_of(r->capture, t->task);
		t->track.id = perfetto_thread(r->writer, &task);
	}
	t->is_described = true;
	return &t->track;
}

static void push(struct call_replay *r, struct replay_thread *t, struct open_call call)
{
	vector_push(&t->calls, call);
	if (!call.is_shown)
		return;
	uint32_t *name = &r->name_of_function[call.function];
	*name = *name ?: perfetto_name(r->writer, r->names->functions.items[call.function].name);
	perfetto_begin(r->writer, track_of(r, t), t->instructions, *name);
}

static void enter(struct call_replay *r, struct replay_thread *t, uint32_t place,
		  uint64_t return_address)
{
	struct open_call call = { profile_real_function(r->names, place), return_address };
	call.is_selected = !r->marks.places ||
			   r->marks.places[profile_outermost(r->names, place)] ||
			   (t->calls.count && vector_last(&t->calls)->is_selected);
	uint32_t image = r->names->functions.items[call.function].image;
	call.is_shown =
		t->is_wanted && call.is_selected && (!r->marks.images || r->marks.images[image]);
	push(r, t, call);
}

static void leave(struct call_replay *r, struct replay_thread *t, size_t calls_kept)
{
	while (t->calls.count > calls_kept) {
		if (t->calls.items[--t->calls.count].is_shown)
			perfetto_end(r->writer, &t->track, t->instructions);
	}
}

// Ends the calls made within the innermost open call of `function`. False if none is open.
static bool unwind_to(struct call_replay *r, struct replay_thread *t, uint32_t function)
{
	for (size_t depth = t->calls.count; depth; depth--) {
		if (t->calls.items[depth - 1].function == function) {
			leave(r, t, depth);
			return true;
		}
	}
	return false;
}

// Ends the innermost open call that has this return address. False if there is none.
static bool return_to(struct call_replay *r, struct replay_thread *t, uint64_t address)
{
	for (size_t depth = t->calls.count; depth--;) {
		if (t->calls.items[depth].return_address == address) {
			leave(r, t, depth);
			return true;
		}
	}
	return false;
}

static bool is_function_start(const struct call_replay *r, uint32_t place)
{
	return r->names->places.items[place].address ==
	       r->names->functions.items[profile_real_function(r->names, place)].start;
}

// A program starts at the top of a function, and a thread where clone() returns. Anywhere else, it
// has callers that we did not see.
static bool is_entry(const struct call_replay *r, uint32_t place)
{
	const char *name = r->names->functions.items[profile_real_function(r->names, place)].name;
	return is_function_start(r, place) || strstr(name, "clone");
}

static void restart(struct call_replay *r, struct replay_thread *t, uint32_t place, bool is_whole)
{
	leave(r, t, !is_whole && t->calls.count && t->calls.items[0].function == PROFILE_TRUNCATED);
	bool is_shown = t->is_wanted && !r->marks.places && !r->marks.images;
	if (!is_whole && !t->calls.count)
		push(r, t, (struct open_call){ PROFILE_TRUNCATED, .is_shown = is_shown });
	enter(r, t, place, 0);
}

// The thread came to `place` other than by a call. If that is in another function, then it either
// unwound to a caller, as longjmp() and exceptions do, or made a tail call.
static void arrive(struct call_replay *r, struct replay_thread *t, uint32_t place, bool may_unwind)
{
	uint32_t function = profile_real_function(r->names, place);
	if (!t->calls.count)
		return restart(r, t, place, false);
	struct open_call top = *vector_last(&t->calls);
	if (top.function == function)
		return;
	if (may_unwind && !is_function_start(r, place) && unwind_to(r, t, function))
		return;
	if (top.function != PROFILE_TRUNCATED)
		leave(r, t, t->calls.count - 1);
	enter(r, t, place, top.return_address);
}

// A signal handler returns to the sigreturn trampoline, which still counts as part of the signal.
static void take_return(struct call_replay *r, struct replay_thread *t, uint32_t place,
			uint64_t address)
{
	if (vector_last(&t->calls)->return_address == FROM_SIGNAL)
		return arrive(r, t, place, false);
	uint32_t function = profile_real_function(r->names, place);
	if (return_to(r, t, address))
		return arrive(r, t, place, false);
	// No open call has that return address. Unless the function is one of the callers, the
	// thread has switched stacks, or has returned to a frame from before the trace.
	leave(r, t, t->calls.count - 1);
	if (!unwind_to(r, t, function))
		restart(r, t, place, false);
}

static void take_branch(struct call_replay *r, struct replay_thread *t,
			const struct capture_run *before, const struct capture_run *run)
{
	uint32_t place = r->place_of_frame[run->first];
	switch (before->kind) {
	case CAPTURE_BRANCH_CALL:
		return enter(r, t, place, before->address + before->size);
	case CAPTURE_BRANCH_SIGNAL:
		return enter(r, t, place, FROM_SIGNAL);
	case CAPTURE_BRANCH_RETURN:
		return take_return(r, t, place, run->address);
	case CAPTURE_BRANCH_SIGNAL_RETURN:
		return_to(r, t, FROM_SIGNAL);
		return arrive(r, t, place, true);
	default:
		return arrive(r, t, place, before->is_indirect);
	}
}

static struct replay_thread *thread_of(struct call_replay *r, const struct branch_batch *batch)
{
	while (r->threads.count <= batch->thread)
		vector_push(&r->threads, (struct replay_thread){ .instructions = r->start });
	struct replay_thread *t = &r->threads.items[batch->thread];
	if (t->task == batch->task)
		return t;
	bool is_wanted = filter_wants_task(r->filter, &r->capture->tasks.items[batch->task]);
	if (is_wanted != t->is_wanted)
		leave(r, t, 0);
	t->task = batch->task;
	t->is_wanted = is_wanted;
	t->is_described = false;
	return t;
}

static void mark_gap(struct call_replay *r, struct replay_thread *t, uint64_t skipped)
{
	leave(r, t, 0);
	if (!t->is_wanted)
		return;
	struct perfetto_track *track = track_of(r, t);
	uint32_t name = perfetto_name(r->writer, "[gap]");
	if (skipped)
		perfetto_add_number(r->writer, "branches", skipped);
	perfetto_instant(r->writer, track, t->instructions, name);
}

static void put_batch(struct call_replay *r, const struct branch_batch *batch)
{
	const struct capture_run *runs = r->capture->runs.items;
	struct replay_thread *t = thread_of(r, batch);
	if (batch->is_gap)
		mark_gap(r, t, batch->skipped);
	for (size_t i = 0; i < batch->count; i++) {
		const struct capture_run *run = &runs[batch->runs[i + 1]];
		uint32_t place = r->place_of_frame[run->first];
		if (batch->runs[i] && t->calls.count)
			take_branch(r, t, &runs[batch->runs[i]], run);
		else
			restart(r, t, place,
				!batch->runs[i] && !batch->is_gap && is_entry(r, place));
		t->instructions += run->instructions;
	}
	r->end = MAX(r->end, t->instructions);
}

// Names may follow the branches that need them, so they take a pass of their own.
static struct error *read_names(struct call_replay *r, const char *path,
				profile_demangler *demangle)
{
	TRY(capture_open_to_replay(path, &r->capture));
	for (struct capture_record record; capture_next(r->capture, &record);)
		r->resets += record.kind == CAPTURE_RESET;
	r->names = profile_create();
	r->place_of_frame = profile_add_names(r->names, r->capture, demangle);
	r->name_of_function = xcalloc(r->names->functions.count, sizeof(*r->name_of_function));
	struct filter by_name = { .images = r->filter->images, .functions = r->filter->functions };
	TRY(filter_mark(&by_name, r->names, &r->marks));
	return capture_replay(r->capture);
}

static void put_calls(struct call_replay *r)
{
	AUTO(branch_decoder_deinit) struct branch_decoder decoder = { 0 };
	struct capture_record record;
	while (output_drain(r->writer->out) && capture_next(r->capture, &record)) {
		struct branch_batch batch;
		if (r->resets)
			r->resets -= record.kind == CAPTURE_RESET;
		else if (branch_decoder_feed(&decoder, r->capture, &record, &batch))
			put_batch(r, &batch);
	}
	vector_for_each(thread, &r->threads)
		leave(r, thread, 0);
}

struct call_replays {
	struct call_replay *items; // in a VECTOR
	size_t count, capacity;
};

static void call_replays_free(struct call_replays *replays)
{
	vector_for_each(replay, replays)
		call_replay_free(replay);
	vector_free(replays);
}

struct error *perfetto_write_calls(struct output *out, const struct profile *profile,
				   const struct profile_request *request, struct buffer *notes)
{
	AUTO(perfetto_writer_free) struct perfetto_writer writer = { 0 };
	AUTO(call_replays_free) struct call_replays replays = { 0 };
	vector_for_each(source, &request->sources) {
		const char *path = source->name;
		struct stat st;
		if (string_equal(path, "-") || (stat(path, &st) == 0 && !S_ISREG(st.st_mode)))
			return error_create(ESPIPE, "save it in a file, and name that",
					    "--format perfetto reads a trace of branches twice, "
					    "so it cannot take one from a pipe");
		vector_push(&replays, (struct call_replay){ &writer, &request->filter });
		TRY(read_names(vector_last(&replays), path, request->demangle));
	}
	perfetto_start(&writer, out);
	uint64_t end = 0;
	vector_for_each(replay, &replays) {
		replay->start = replay->end = end;
		put_calls(replay);
		end = replay->end;
	}
	buffer_puts(notes, "branches have no times: Perfetto shows an instruction as 1 ns, "
			   "and each thread has a clock of its own");
	perfetto_finish(&writer, profile, notes);
	return NULL;
}
