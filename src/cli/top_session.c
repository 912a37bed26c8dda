#include "cli/top_session.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/file.h"
#include "cli/options/events.h"
#include "engine/perf/probe.h"
#include "engine/perf/refusal.h"
#include "target/family.h"

#define NAMES_PATIENCE_NS (2 * NS_PER_S)

static struct session *session_of(struct top_source *source)
{
	return (struct session *)((char *)source - offsetof(struct session, source));
}

static uint64_t elapsed_ns(const struct session *session)
{
	return recorder_now_ns(session->run.recorder);
}

// A capture goes to a nameless file, so that all of it is there to be saved.
struct error *session_begin(struct session *session)
{
	struct run *run = &session->run;
	run->file.name = "the recording";
	TRY(draft_scratch(top_output_folder(), &run->file.fd, NULL));
	live_init(&session->live);
	TRY(sampling_start(&session->target->sampling, run, &run->scope));
	session->engine = top_engine_create(run->engine);
	session->first_event = 1;
	run->engine = &session->engine->engine;
	return NULL;
}

// Returns whether there were any.
static bool drop_ended(struct scope *scope)
{
	size_t before = scope->ids.count;
	vector_keep_if(
		id, &scope->ids,
		!(scope->kind == SCOPE_THREADS ? proc_thread_has_ended : proc_has_ended)(*id));
	return scope->ids.count < before;
}

// Those that the recorder knows, and that are no longer among the descendants of `pids`.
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

// A command is running by now, so the next engine attaches to it.
static void find_survivors(struct session *session)
{
	const struct run *run = &session->run;
	struct scope *scope = &session->survivors;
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
		add_orphans(&scope->ids, &run->recorder->tasks);
}

// The next engine finds the tasks afresh, and counts its own losses.
static struct error *resume(struct session *session)
{
	struct recorder *recorder = session->run.recorder;
	struct scope *scope = &session->survivors;
	bool has_ids = scope->ids.count;
	session->first_event = session->run.mirror->events.count;
	drop_ended(scope);
	while (scope->ids.count || !has_ids) {
		tasks_clear(&recorder->tasks);
		recorder->lost = 0;
		struct engine *next;
		AUTO(error_cleanup)
		struct error *err = sampling_resume(&session->target->sampling, scope, &next);
		if (!err)
			top_engine_adopt(session->engine, next);
		if (!err || err->code != ESRCH || !drop_ended(scope))
			return TAKE(err);
	}
	session->engine->engine.ended = true;
	return error_create(ESRCH, NULL, "the target has ended");
}

// What the screen's thread wants sampled. Afterwards it holds the events that are no longer used.
struct tuning {
	struct session *session;
	struct sampling_setup setup;
	const char *events; // as typed; NULL for a new rate
	struct buffer *shown, *said;
};

static void swap_tuning(struct tuning *tuning)
{
	struct sampling_setup other = tuning->session->target->sampling.setup;
	tuning->session->target->sampling.setup = tuning->setup;
	tuning->setup = other;
}

static bool is_sampled(const struct session *session, const char *name)
{
	const struct capture *mirror = session->run.mirror;
	for (size_t id = session->first_event; id < mirror->events.count; id++) {
		if (string_equal(mirror->events.items[id].name, name))
			return true;
	}
	return false;
}

static void describe_change(const struct tuning *tuning, uint64_t time_ns)
{
	struct session *session = tuning->session;
	const struct capture *mirror = session->run.mirror;
	AUTO_BUFFER struct buffer rates = { 0 };
	for (size_t id = session->first_event; id < mirror->events.count; id++) {
		const struct capture_event *event = &mirror->events.items[id];
		buffer_printf(&rates, "%s%s", rates.size ? ", " : "", event->name);
		if (event->frequency_hz)
			buffer_printf(&rates, " at %u Hz", event->frequency_hz);
	}
	notes_add(&session->run.recorder->notes, "from %.3f s on, the samples are of %s",
		  (double)time_ns / NS_PER_S, buffer_text(&rates));
	buffer_printf(tuning->said, "Now sampling %s; earlier samples are kept.", rates.data);
	if (tuning->events)
		buffer_puts(tuning->shown, mirror->events.items[session->first_event].name);
}

static struct error *restart(void *context)
{
	struct tuning *tuning = context;
	struct session *session = tuning->session;
	if (session->has_ended || session->run.launch.ended)
		return error_create(ESRCH, NULL, "the recording has ended");
	if (tuning->events && is_sampled(session, tuning->events)) {
		buffer_puts(tuning->shown, tuning->events);
		return NULL;
	}
	uint64_t time_ns = elapsed_ns(session);
	if (session->engine->current)
		find_survivors(session);
	top_engine_retire(session->engine, time_ns);
	swap_tuning(tuning);
	struct error *err = resume(session);
	if (!err) {
		describe_change(tuning, time_ns);
		return NULL;
	}
	swap_tuning(tuning);
	AUTO(error_cleanup)
	struct error *again = session->engine->engine.ended ? NULL : resume(session);
	if (again)
		notes_add(&session->run.recorder->notes, "sampling stopped at %.3f s: %s",
			  (double)time_ns / NS_PER_S, again->cause);
	return err;
}

// A mistake should not interrupt the sampling, so as much as can be is tried beforehand.
static struct error *choose_events(const struct session *session, const char *list,
				   struct sampling_setup *setup)
{
	AUTO(pmus_free) struct pmus pmus = pmus_read(PMU_FOLDER);
	if (setup->wall)
		return error_create(EINVAL, "start without --wall",
				    "--wall samples by the timer alone");
	TRY(event_specs_add(&setup->events, &pmus, list));
	if (event_options_allow_timer(setup))
		return NULL;
	if (string_equal(session->live.tables.meta.engine, "ptrace"))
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

static struct error *retune(struct top_source *source, const char *events, const char *rate,
			    struct buffer *shown, struct buffer *said)
{
	struct session *session = session_of(source);
	struct tuning tuning = { session, session->target->sampling.setup, events, shown, said };
	tuning.setup.period = 0;
	if (events)
		tuning.setup.events = (struct event_specs){ 0 };
	struct error *err = events ? choose_events(session, events, &tuning.setup) :
				     choose_rate(rate, &tuning.setup);
	err = err ?: top_screen_ask(session->screen, restart, &tuning);
	if (events)
		event_specs_free(&tuning.setup.events);
	return err;
}

struct saving {
	struct session *session;
	uint64_t deadline_ns;
	bool is_cut;
	struct capture_cut cut;
};

// Names lag behind their samples, so it takes a moment at which they have caught up.
static struct error *try_to_cut(void *context)
{
	struct saving *saving = context;
	struct session *session = saving->session;
	if (!session->has_ended) // or the file would lack even the names that need no download
		recorder_skip_downloads(session->run.recorder);
	saving->is_cut = session->has_ended ||
			 recorder_wait_for_names(session->run.recorder, NS_PER_MS) ||
			 now_ns() > saving->deadline_ns;
	if (saving->is_cut)
		saving->cut = capture_writer_cut(session->run.writer, elapsed_ns(session));
	return NULL;
}

static struct error *write_capture(struct session *session, const char *path)
{
	struct stat st;
	if (string_equal(path, "-") || starts_with(path, "/dev/") ||
	    (stat(path, &st) == 0 && !S_ISREG(st.st_mode)))
		return error_create(EINVAL, NULL, "%s is not a regular file", path);
	AUTO(capture_output_deinit) struct capture_output file;
	TRY(capture_output_init(&file, path));
	struct saving saving = { session, now_ns() + NAMES_PATIENCE_NS };
	while (!saving.is_cut)
		TRY(top_screen_ask(session->screen, try_to_cut, &saving));
	TRY(capture_cut_copy(saving.cut, &file));
	return capture_output_commit(&file);
}

static struct error *save(struct top_source *source, const char *path, struct buffer *said)
{
	struct session *session = session_of(source);
	AUTO_FREE char *full = path_expand_home(path);
	struct error *err = write_capture(session, full);
	if (err) {
		err->remedy = "save it elsewhere";
		return err;
	}
	buffer_puts(said, "Saved; read it with `sonde report ");
	if (session->live.from_ns)
		buffer_printf(said, "--from %.3f ", (double)session->live.from_ns / NS_PER_S);
	buffer_puts(said, full[0] == '-' ? "./" : "");
	escape_shell(said, full);
	buffer_putc(said, '`');
	return NULL;
}

static struct error *load(struct top_source *source, const struct profile_request *request,
			  struct profile **ret)
{
	return live_profile(&session_of(source)->live, request, ret);
}

static bool advance(struct top_source *source)
{
	struct session *session = session_of(source);
	bool had_ended = session->has_ended;
	capture_writer_hold(session->run.writer);
	live_catch_up(&session->live, session->run.mirror, elapsed_ns(session));
	capture_writer_release(session->run.writer);
	return !had_ended;
}

// At a whole millisecond, which --from can name exactly.
static void reset(struct top_source *source)
{
	struct session *session = session_of(source);
	capture_writer_hold(session->run.writer);
	live_reset(&session->live, session->run.mirror,
		   (elapsed_ns(session) / NS_PER_MS + 1) * NS_PER_MS);
	capture_writer_release(session->run.writer);
}

static bool put_ending(struct top_source *source, struct buffer *out)
{
	const struct session *session = session_of(source);
	if (!session->has_ended)
		return false;
	if (session->run.command)
		buffer_printf(out, "ENDED with status %d", session->run.launch.exit_status);
	else
		buffer_puts(out, "ENDED: the target is gone");
	return true;
}

static void put_output(struct top_source *source, struct buffer *out, size_t most)
{
	top_output_put_end(&session_of(source)->output, out, most);
}

const struct top_source_ops session_source_ops = {
	.load = load,
	.advance = advance,
	.put_ending = put_ending,
	.put_output = put_output,
	.reset = reset,
	.retune = retune,
	.save = save,
};
