// opcontrol: starts and controls the daemon, with OProfile's words.
#include "cli/options/reading.h"
#include "compat/control/opcontrol_options.h"
#include "compat/control/profiler.h"
#include "compat/tool.h"

struct opcontrol {
	struct opcontrol_options options;
	struct settings_file
		settings; // those in force, but with the session directory of this call
	struct settings_file status; // of the daemon in that directory; empty if there is none
	struct output out;
};

static void opcontrol_deinit(struct opcontrol *call)
{
	settings_free(&call->options.changes);
	settings_free(&call->settings);
	settings_free(&call->status);
	output_abandon(&call->out);
}

static struct error *ask(struct opcontrol *call, const char *request)
{
	return profiler_ask(op_settings_dir(&call->settings), request, &call->status);
}

// The latest settings, with this call's changes.
static struct error *revise(const struct opcontrol *call, struct settings_file *revised)
{
	TRY(op_settings_load(OP_WAITING, revised));
	settings_merge(revised, &call->options.changes);
	struct op_setup setup = op_settings_setup(revised);
	op_settings_set_setup(revised, &setup);
	return NULL;
}

static bool differ(const struct settings_file *revised, const struct settings_file *in_force)
{
	vector_for_each(setting, revised) {
		const char *old = settings_get(in_force, setting->name);
		if (setting->value && !string_equal(setting->value, old ?: ""))
			return true;
	}
	return false;
}

static struct error *set_up(struct opcontrol *call)
{
	AUTO(settings_free) struct settings_file revised = { 0 };
	TRY(revise(call, &revised));
	if (settings_get(&call->options.changes, OP_KEY_EVENT_COUNT))
		TRY(profiler_check(&revised));
	if (!call->status.count || !differ(&revised, &call->settings))
		return op_settings_save(OP_IN_FORCE, &revised);
	buffer_puts(&call->out.text, "The profiling daemon is active, so the new settings will be "
				     "used after opcontrol --shutdown and the next start.\n");
	return op_settings_save(OP_WAITING, &revised);
}

static struct error *start(struct opcontrol *call)
{
	bool samples = call->options.action == OPCONTROL_START;
	if (call->status.count) {
		TRY(call->options.changes.count ? set_up(call) : NULL);
		TRY(samples ? ask(call, "resume") : NULL);
	} else {
		AUTO(settings_free) struct settings_file revised = { 0 };
		TRY(revise(call, &revised));
		TRY(profiler_check(&revised));
		// Without the stored settings, no later call would find the daemon.
		TRY(op_settings_save(OP_IN_FORCE, &revised));
		TRY(profiler_start(&revised, !samples, call->options.is_verbose, &call->out.text));
	}
	const char *stall_cause = settings_get(&call->status, DAEMON_STALL_CAUSE);
	if (stall_cause)
		return error_create(EIO, "it keeps trying", "the daemon %s", stall_cause);
	buffer_puts(&call->out.text, samples ? "Profiler running.\n" : "");
	return NULL;
}

static struct error *stop(struct opcontrol *call, bool ends_daemon)
{
	if (!call->status.count) {
		if (call->options.action != OPCONTROL_DEINIT)
			tool_say("Daemon not running");
		return NULL;
	}
	if (!profiler_is(&call->status, DAEMON_PAUSED))
		buffer_puts(&call->out.text, "Stopping profiling.\n");
	if (!ends_daemon)
		return ask(call, "pause");
	buffer_puts(&call->out.text, "Killing daemon.\n");
	return ask(call, "stop");
}

static struct error *empty_current(struct opcontrol *call)
{
	const char *name = call->options.session;
	AUTO(error_cleanup)
	struct error *err =
		daemon_ask(op_settings_dir(&call->settings), name ? "save" : "reset", name, NULL);
	if (err && name && err->code == ENOENT)
		tool_say("%s", err->cause);
	else if (err)
		return TAKE(err);
	else if (call->status.count)
		buffer_puts(&call->out.text, "Signalling daemon... done\n");
	return NULL;
}

// Like any other setting, a new --session-dir takes effect only once the running daemon has ended.
// But with an action that takes no settings, it names the daemon to talk to.
static struct error *find_daemon(struct opcontrol *call)
{
	enum opcontrol_action action = call->options.action;
	const char *dir = settings_get(&call->options.changes, OP_SESSION_DIR);
	bool starts = action == OPCONTROL_START || action == OPCONTROL_START_DAEMON;
	TRY(op_settings_load(OP_IN_FORCE, &call->settings));
	// Whoever cannot see into the stored directory may still choose another.
	AUTO(error_cleanup) struct error *unreachable = ask(call, "status");
	if (action == OPCONTROL_SETUP || action == OPCONTROL_INIT || (starts && call->status.count))
		return NULL;
	if (!call->status.count && action == OPCONTROL_STATUS)
		TRY(op_settings_load(OP_WAITING, &call->settings));
	if (!dir)
		return TAKE(unreachable);
	settings_set(&call->settings, OP_SESSION_DIR, dir);
	return ask(call, "status");
}

static struct error *act(struct opcontrol *call)
{
	enum opcontrol_action action = call->options.action;
	TRY(find_daemon(call));
	switch (action) {
	case OPCONTROL_SETUP:
		return set_up(call);
	case OPCONTROL_START:
	case OPCONTROL_START_DAEMON:
		return start(call);
	case OPCONTROL_DUMP:
		return call->status.count ?
			       ask(call, "dump") :
			       error_create(ESRCH, NULL,
					    "Unable to complete dump of oprofile data: "
					    "is the oprofile daemon running?");
	case OPCONTROL_STOP:
	case OPCONTROL_SHUTDOWN:
	case OPCONTROL_DEINIT:
		return stop(call, action != OPCONTROL_STOP);
	case OPCONTROL_RESET:
	case OPCONTROL_SAVE:
		return empty_current(call);
	case OPCONTROL_STATUS:
		profiler_put_status(&call->out.text, &call->settings, &call->status);
		return NULL;
	default:
		return NULL;
	}
}

int command_opcontrol(int argc, char **argv)
{
	AUTO(opcontrol_deinit) struct opcontrol call = { .out = reading_stdout() };
	opcontrol_parse(argc, argv, &call.options);
	enum opcontrol_action action = call.options.action;
	if (action == OPCONTROL_LIST_EVENTS)
		return tool_run(tool_find("ophelp"), 1, (char *[]){ argv[0], NULL });
	cli_set_prefix("");
	struct error *err = act(&call);
	struct error *unwritten = output_flush(&call.out);
	if (err)
		error_destroy(TAKE(unwritten));
	else if (action == OPCONTROL_DEINIT)
		tool_say("Unloading oprofile module");
	int status = cli_finish(err ?: unwritten);
	return action == OPCONTROL_STATUS ? EXIT_SUCCESS : status;
}
