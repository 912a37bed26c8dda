#include "cli/top_session.h"

#include <fcntl.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/file.h"
#include "cli/event_options.h"
#include "engine/perf/probe.h"
#include "engine/perf/refusal.h"
#include "target/family.h"

#define MOST_LISTINGS 3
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
struct error *session_begin(struct session *session, const struct scope *scope)
{
	struct capture_output *file = &session->run.file;
	int fd;
	TRY(draft_scratch(top_output_folder(), &fd, NULL));
	AUTO_CLOSE int earlier = file->fd; // its writer is still there
	*file = (struct capture_output){ fd, "the recording" };
	live_deinit(&session->live);
	live_init(&session->live);
	return sampling_start(&session->target->sampling, &session->run, scope);
}

// Returns whether there were any. The first, which is the command itself, always stays.
static bool drop_ended(struct id_list *pids)
{
	size_t kept = 1, before = pids->count;
	for (size_t i = 1; i < before; i++) {
		if (!proc_has_ended(pids->items[i]))
			pids->items[kept++] = pids->items[i];
	}
	pids->count = kept;
	return kept < before;
}

// A command is running by now, so it is attached to, which fails if one of its processes has ended
// since they were listed. Among short processes every new list may, so the last one only shrinks.
static struct error *begin_again(struct session *session)
{
	struct run *run = &session->run;
	struct scope *family = &session->family;
	if (run->scope.kind != SCOPE_COMMAND)
		return session_begin(session, &run->scope);
	for (int tries = 1;; tries++) {
		if (tries <= MOST_LISTINGS) {
			id_list_free(&family->ids);
			*family = run->scope;
			family->kind = SCOPE_PROCESSES;
			family->ids = family_of(run->launch.pid, !run->scope.no_inherit);
		}
		AUTO(error_cleanup) struct error *err = session_begin(session, family);
		if (!err || err->code != ESRCH ||
		    (tries >= MOST_LISTINGS && !drop_ended(&family->ids)))
			return TAKE(err);
	}
}

// What the screen's thread wants sampled. Afterwards it holds the events that are no longer used.
struct tuning {
	struct session *session;
	struct sampling_setup setup;
};

static void swap_tuning(struct tuning *tuning)
{
	struct sampling_setup other = tuning->session->target->sampling.setup;
	tuning->session->target->sampling.setup = tuning->setup;
	tuning->setup = other;
}

static struct error *restart(void *context)
{
	struct tuning *tuning = context;
	struct session *session = tuning->session;
	struct run *run = &session->run;
	if (session->has_ended || run->launch.ended)
		return error_create(ESRCH, NULL, "the recording has ended");
	run->engine->ops->stop(run->engine, &(struct capture_end){ 0 });
	engine_destroy(TAKE(run->engine));
	swap_tuning(tuning);
	struct error *err = begin_again(session);
	if (err) {
		swap_tuning(tuning);
		session->failure = begin_again(session);
	}
	return err;
}

// A mistake should not cost the samples so far, so as much as can be is tried beforehand.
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

static struct error *retune(struct top_source *source, const char *events, const char *rate)
{
	struct session *session = session_of(source);
	struct tuning tuning = { session, session->target->sampling.setup };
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
