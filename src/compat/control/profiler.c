#include "compat/control/profiler.h"

#include <inttypes.h>
#include <sys/prctl.h>

#include "base/escape.h"
#include "cli/options/scope.h"
#include "daemon/daemon.h"

struct error *profiler_ask(const char *dir, const char *request, struct settings_file *status)
{
	settings_free(status);
	AUTO(error_cleanup) struct error *err = daemon_ask(dir, request, NULL, status);
	return err && err->code != ESRCH ? TAKE(err) : NULL;
}

struct error *profiler_check(const struct settings_file *settings)
{
	struct op_setup asked = op_settings_setup(settings);
	AUTO(op_sampling_deinit) struct op_sampling sampling = { 0 };
	struct sampling_setup native = { 0 };
	struct error *err = op_sampling_init(&sampling, &asked, &native);
	event_specs_free(&native.events);
	return err;
}

static void log_event(const struct store *store, const char *what)
{
	char date[64] = "";
	struct tm local;
	strftime(date, sizeof(date), "%a %b %e %T %Y",
		 localtime_r(&(time_t){ time(NULL) }, &local));
	store_log(store, OP_DAEMON_LOG, "oprofiled %s %s", what, date);
}

static void log_start(const struct daemon_setup *setup UNUSED, const struct store *store)
{
	prctl(PR_SET_NAME, "oprofiled");
	log_event(store, "started");
}

static void log_stop(const struct store *store, const struct settings_file *status)
{
	static const char *const counts[][2] = {
		{ "non-backtrace samples", DAEMON_SAMPLES },
		{ "kernel samples", DAEMON_IN_KERNEL },
		{ "samples lost due to buffer overflow", DAEMON_LOST },
		{ "incomplete backtraces", DAEMON_TRUNCATED },
	};
	store_log(store, OP_DAEMON_LOG, "-- OProfile Statistics --");
	array_for_each(count, counts)
		store_log(store, OP_DAEMON_LOG, "Nr. %s: %" PRIu64, (*count)[0],
			  settings_number(status, (*count)[1]));
	log_event(store, "stopped");
}

static void put_line(struct buffer *out, const char *text)
{
	escape_text(out, text);
	buffer_putc(out, '\n');
}

static struct error *spawn(struct daemon_setup *setup, const struct settings_file *settings,
			   struct buffer *said)
{
	struct op_setup asked = op_settings_setup(settings);
	AUTO(op_sampling_deinit) struct op_sampling sampling = { 0 };
	TRY(op_sampling_init(&sampling, &asked, &setup->sampling));
	setup->settings = &sampling.settings;

	AUTO(settings_free) struct settings_file status = { 0 };
	struct error *err = daemon_spawn(setup, &status);
	setup->settings = NULL;
	TRY(err);
	vector_for_each(line, &sampling.lines)
		put_line(said, *line);
	vector_for_each(item, &status) {
		if (starts_with(item->name, DAEMON_NOTE))
			put_line(said, item->value);
	}
	return NULL;
}

struct error *profiler_start(const struct settings_file *settings, bool is_paused, bool is_verbose,
			     struct buffer *said)
{
	const char *cgroup = settings_get(settings, OP_CGROUP);
	struct scope scope = { SCOPE_MACHINE };
	if (cgroup && *cgroup)
		scope = (struct scope){ SCOPE_CGROUP, .cgroup = scope_find_cgroup(cgroup) };
	struct daemon_setup setup = {
		.dir = op_settings_dir(settings),
		.log = OP_DAEMON_LOG,
		.scope = scope,
		.slice_ns = DAEMON_USUAL_SLICE_NS,
		.max_size = DAEMON_USUAL_MAX_SIZE,
		.starts_paused = is_paused,
		.logs_slices = is_verbose,
		.started = log_start,
		.stopped = log_stop,
	};
	struct error *err = spawn(&setup, settings, said);
	event_specs_free(&setup.sampling.events);
	TRY(err);
	buffer_puts(said, "Using 2.6+ OProfile kernel interface.\nUsing log file ");
	escape_text(said, setup.dir);
	buffer_puts(said, "/" SESSION_SAMPLES "/" OP_DAEMON_LOG "\nDaemon started.\n");
	return NULL;
}
