#include "top/live_source.h"

#include <sys/stat.h>

#include "base/escape.h"
#include "base/file.h"
#include "engine/perf/events/refusal.h"
#include "engine/perf/probe.h"
#include "target/procfs/family.h"

#define NAMES_TIMEOUT_NS (2 * NS_PER_S)

static struct top_live *top_of(struct top_source *source)
{
	return (struct top_live *)((char *)source - offsetof(struct top_live, source));
}

static uint64_t elapsed_ns(const struct top_live *top)
{
	return recorder_now_ns(top->run.recording.recorder);
}

// Removes the tasks that have ended. Returns whether there were any.
static bool drop_ended(struct scope *scope)
{
	size_t before = scope->ids.count;
	vector_keep_if(
		id, &scope->ids,
		!(scope->kind == SCOPE_THREADS ? proc_thread_has_ended : proc_has_ended)(*id));
	return scope->ids.count < before;
}

// Adds the processes that the recorder knows, and that are no longer descendants of `pids`.
static void add_orphans(struct id_list *pids, const struct tasks *tasks)
{
	AUTO(id_list_free) struct id_list family = { 0 };
	vector_for_each(pid, pids)
		vector_push(&family, *pid);
	family_add_descendants(&family);
	AUTO(id_map_free) struct id_map reached = { 0 };
	vector_for_each(pid, &family)
		id_map_put(&reached, *pid);
	map_for_each(slot, &tasks->processes) {
		pid_t pid = map_value(&tasks->processes, slot)->pid;
		if (pid > 0 && !id_map_get(&reached, pid))
			vector_push(pids, pid);
	}
}

// Sets the scope for the next engine. A launched command is running by now, so that engine
// attaches.
static void find_survivors(struct top_live *top)
{
	const struct run *run = &top->run;
	struct scope *scope = &top->survivors;
	id_list_free(&scope->ids);
	*scope = run->scope;
	scope->ids = (struct id_list){ 0 };
	vector_for_each(id, &run->scope.ids)
		vector_push(&scope->ids, *id);
	if (scope->kind == SCOPE_COMMAND) {
		scope->kind = SCOPE_PROCESSES;
		scope->with_descendants = true;
		vector_push(&scope->ids, run->launch.pid);
	}
	if (scope->kind == SCOPE_PROCESSES && !scope->no_inherit)
		add_orphans(&scope->ids, &run->recording.recorder->tasks);
}

// The next engine finds the tasks afresh, and counts its own losses.
static struct error *resume(struct top_live *top)
{
	struct recorder *recorder = top->run.recording.recorder;
	struct scope *scope = &top->survivors;
	bool has_ids = scope->ids.count;
	top->first_event = top->run.recording.mirror->events.count;
	drop_ended(scope);
	while (scope->ids.count || !has_ids) {
		tasks_clear(&recorder->tasks);
		recorder->lost = 0;
		AUTO(error_cleanup)
		struct error *err =
			sampling_create_engine(&top->sampling, scope, &top->run.recording);
		if (!err || err->code != ESRCH || !drop_ended(scope))
			return TAKE(err);
	}
	top->run.recording.has_no_target = true;
	return error_create(ESRCH, NULL, "the target has ended");
}

// What the screen's thread wants sampled. Afterwards `setup` holds the events that are not in use.
struct top_retuning {
	struct top_live *top;
	struct sampling_setup setup;
	const char *events; // as typed; NULL for a new rate
	struct buffer *shown, *said;
};

static void swap_tuning(struct top_retuning *tuning)
{
	struct sampling_setup other = tuning->top->sampling.setup;
	tuning->top->sampling.setup = tuning->setup;
	tuning->setup = other;
}

static bool is_sampled(const struct top_live *top, const char *name)
{
	const struct capture *mirror = top->run.recording.mirror;
	for (size_t id = top->first_event; id < mirror->events.count; id++) {
		if (string_equal(mirror->events.items[id].name, name))
			return true;
	}
	return false;
}

static void describe_change(const struct top_retuning *tuning, uint64_t time_ns)
{
	struct top_live *top = tuning->top;
	const struct capture *mirror = top->run.recording.mirror;
	AUTO_BUFFER struct buffer rates = { 0 };
	for (size_t id = top->first_event; id < mirror->events.count; id++) {
		const struct capture_event *event = &mirror->events.items[id];
		buffer_printf(&rates, "%s%s", rates.size ? ", " : "", event->name);
		if (event->frequency_hz)
			buffer_printf(&rates, " at %u Hz", event->frequency_hz);
	}
	notes_add(&top->run.recording.recorder->notes, "from %.3f s on, the samples are of %s",
		  (double)time_ns / NS_PER_S, buffer_text(&rates));
	buffer_printf(tuning->said, "Now sampling %s; earlier samples are kept.", rates.data);
	if (tuning->events)
		buffer_puts(tuning->shown, mirror->events.items[top->first_event].name);
}

static struct error *restart(void *context)
{
	struct top_retuning *tuning = context;
	struct top_live *top = tuning->top;
	if (top->has_ended || top->run.launch.ended)
		return error_create(ESRCH, NULL, "the recording has ended");
	if (tuning->events && is_sampled(top, tuning->events)) {
		buffer_puts(tuning->shown, tuning->events);
		return NULL;
	}
	uint64_t time_ns = elapsed_ns(top);
	if (top->run.recording.engine)
		find_survivors(top);
	recording_remove_engine(&top->run.recording);
	swap_tuning(tuning);
	struct error *err = resume(top);
	if (!err) {
		describe_change(tuning, time_ns);
		return NULL;
	}
	swap_tuning(tuning);
	AUTO(error_cleanup)
	struct error *again = top->run.recording.has_no_target ? NULL : resume(top);
	if (again)
		notes_add(&top->run.recording.recorder->notes, "sampling stopped at %.3f s: %s",
			  (double)time_ns / NS_PER_S, again->cause);
	return err;
}

// A mistake should not interrupt the sampling, so the events are checked before the restart.
static struct error *choose_events(const struct top_live *top, const char *list,
				   struct sampling_setup *setup)
{
	AUTO(pmus_free) struct pmus pmus = pmus_read(PMU_FOLDER);
	if (setup->wall)
		return error_create(EINVAL, "start without --wall",
				    "--wall samples by the timer alone");
	TRY(event_specs_add(&setup->events, &pmus, list));
	if (sampling_allows_timer(setup))
		return NULL;
	if (string_equal(top->live.tables.meta.engine, "ptrace"))
		return error_create(EINVAL, "`sonde doctor` says what perf events need",
				    "the ptrace engine has only a timer");
	vector_for_each(spec, &setup->events) {
		struct error *err =
			event_spec_is_cycles(spec) ? NULL : probe_event(spec, true, NULL);
		if (err)
			return refusal_named(spec, err);
	}
	return NULL;
}

static struct error *choose_rate(const char *text, struct sampling_setup *setup)
{
	char *end;
	unsigned long rate = strtoul(text, &end, 10);
	if (*end || !rate || rate > SAMPLING_MOST_HZ)
		return error_create(EINVAL, NULL, "the rate is a number from 1 to %d, not %s",
				    SAMPLING_MOST_HZ, text);
	setup->frequency_hz = rate;
	return NULL;
}

static struct error *reconfigure(struct top_source *source, const char *events, const char *rate,
				 struct buffer *shown, struct buffer *said)
{
	struct top_live *top = top_of(source);
	struct top_retuning tuning = { top, top->sampling.setup, events, shown, said };
	tuning.setup.period = 0;
	if (events)
		tuning.setup.events = (struct event_specs){ 0 };
	struct error *err = events ? choose_events(top, events, &tuning.setup) :
				     choose_rate(rate, &tuning.setup);
	err = err ?: top_screen_call(top->screen, restart, &tuning);
	if (events)
		event_specs_free(&tuning.setup.events);
	return err;
}

struct top_saving {
	struct top_live *top;
	uint64_t deadline_ns;
	bool is_cut;
	struct capture_snapshot cut;
};

// Names lag behind their samples, so the capture is cut at a moment when they have caught up.
static struct error *try_to_cut(void *context)
{
	struct top_saving *saving = context;
	struct top_live *top = saving->top;
	if (!top->has_ended) // or the file would lack even the names that need no download
		recorder_skip_downloads(top->run.recording.recorder);
	saving->is_cut = top->has_ended ||
			 recorder_wait_for_names(top->run.recording.recorder, NS_PER_MS) ||
			 now_ns() > saving->deadline_ns;
	if (saving->is_cut)
		saving->cut = capture_writer_snapshot(top->run.recording.writer, elapsed_ns(top));
	return NULL;
}

static struct error *write_capture(struct top_live *top, const char *path)
{
	struct stat st;
	if (string_equal(path, "-") || starts_with(path, "/dev/") ||
	    (stat(path, &st) == 0 && !S_ISREG(st.st_mode)))
		return error_create(EINVAL, NULL, "%s is not a regular file", path);
	AUTO(capture_output_deinit) struct capture_output file;
	TRY(capture_output_init(&file, path));
	struct top_saving saving = { top, now_ns() + NAMES_TIMEOUT_NS };
	while (!saving.is_cut)
		TRY(top_screen_call(top->screen, try_to_cut, &saving));
	TRY(capture_snapshot_copy(saving.cut, &file));
	return capture_output_commit(&file);
}

static struct error *save(struct top_source *source, const char *path, struct buffer *said)
{
	struct top_live *top = top_of(source);
	AUTO_FREE char *full = path_expand_home(path);
	struct error *err = write_capture(top, full);
	if (err) {
		err->remedy = "save it elsewhere";
		return err;
	}
	buffer_puts(said, "Saved; read it with `sonde report ");
	if (top->live.from_ns)
		buffer_printf(said, "--from %.3f ", (double)top->live.from_ns / NS_PER_S);
	buffer_puts(said, full[0] == '-' ? "./" : "");
	escape_shell(said, full);
	buffer_putc(said, '`');
	return NULL;
}

static struct error *load(struct top_source *source, const struct profile_request *request,
			  struct profile **ret)
{
	return live_profile(&top_of(source)->live, request, ret);
}

static bool advance(struct top_source *source)
{
	struct top_live *top = top_of(source);
	bool had_ended = top->has_ended;
	capture_writer_lock(top->run.recording.writer);
	live_catch_up(&top->live, top->run.recording.mirror, elapsed_ns(top));
	capture_writer_unlock(top->run.recording.writer);
	return !had_ended;
}

// The reset takes effect at a whole millisecond, which --from can name exactly.
static void reset(struct top_source *source)
{
	struct top_live *top = top_of(source);
	capture_writer_lock(top->run.recording.writer);
	live_reset(&top->live, top->run.recording.mirror,
		   (elapsed_ns(top) / NS_PER_MS + 1) * NS_PER_MS);
	capture_writer_unlock(top->run.recording.writer);
}

static bool put_ending(struct top_source *source, struct buffer *out)
{
	const struct top_live *top = top_of(source);
	if (!top->has_ended)
		return false;
	if (top->run.command)
		buffer_printf(out, "ENDED with status %d", top->run.launch.exit_status);
	else
		buffer_puts(out, "ENDED: the target is gone");
	return true;
}

static void put_output(struct top_source *source, struct buffer *out, size_t most)
{
	top_output_put_end(&top_of(source)->output, out, most);
}

const struct top_source_ops top_live_source_ops = {
	.load = load,
	.advance = advance,
	.put_ending = put_ending,
	.put_output = put_output,
	.reset = reset,
	.reconfigure = reconfigure,
	.save = save,
};
