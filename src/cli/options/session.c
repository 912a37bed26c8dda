#include "cli/options/session.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "base/moment.h"
#include "cli/options/options.h"

#define SYSTEM_DIR "/var/lib/sonde"

enum {
	OPTION_SESSION = 0x1100,
	OPTION_SESSION_DIR,
	OPTION_SINCE,
	OPTION_UNTIL,
};

// A process parses one command line, and its paths last as long as it does.
static struct {
	const char *dir;
	VECTOR(size_t) named; // the sources that have only the name of a session, not yet its path
	struct string_set folders;
} chosen;

static const char *variable(const char *name)
{
	const char *value = getenv(name);
	return value && *value ? value : NULL;
}

char *session_usual_dir(void)
{
	if (variable("SONDE_SESSION_DIR"))
		return xstrdup(variable("SONDE_SESSION_DIR"));
	if (geteuid() && variable("XDG_STATE_HOME"))
		return xasprintf("%s/sonde", variable("XDG_STATE_HOME"));
	if (geteuid() && variable("HOME"))
		return xasprintf("%s/.local/state/sonde", variable("HOME"));
	return xstrdup(SYSTEM_DIR);
}

static void add_session(struct profile_request *request, const char *name)
{
	options_fail_on(session_check_name(name));
	vector_push(&chosen.named, request->sources.count);
	vector_push(&request->sources, source_of_session(name));
}

static void find_sessions(struct profile_request *request)
{
	if (chosen.dir && !request->sources.count)
		add_session(request, SESSION_CURRENT);
	AUTO_FREE char *usual = session_usual_dir();
	bool is_missing = access(usual, F_OK) < 0 && !variable("SONDE_SESSION_DIR");
	const char *dir = chosen.dir					      ?:
				  is_missing && access(SYSTEM_DIR, F_OK) == 0 ? SYSTEM_DIR :
										usual;
	vector_for_each(index, &chosen.named) {
		const char **path = &request->sources.items[*index].name;
		AUTO_FREE char *folder = xasprintf("%s/" SESSION_SAMPLES "/%s", dir, *path);
		*path = string_set_intern(&chosen.folders, folder);
	}
	vector_free(&chosen.named);
}

static uint64_t moment_of_option(const char *option, const char *text)
{
	uint64_t moment_ns;
	if (!moment_parse(text, clock_ns(CLOCK_REALTIME), &moment_ns))
		options_fail(
			"%s takes a time such as 10m (ago), 14:30 or '2030-01-31 14:30', not '%s'",
			option, text);
	return moment_ns;
}

static error_t parse_option(int key, char *arg, struct argp_state *state)
{
	struct profile_request *request = state->input;
	struct filter *filter = &request->filter;
	switch (key) {
	case OPTION_SESSION:
		add_session(request, arg);
		return 0;
	case OPTION_SESSION_DIR:
		chosen.dir = arg;
		return 0;
	case OPTION_SINCE:
		filter->since_ns = moment_of_option("--since", arg);
		return 0;
	case OPTION_UNTIL:
		filter->until_ns = moment_of_option("--until", arg);
		return 0;
	case ARGP_KEY_END:
		if (filter->until_ns && filter->until_ns <= filter->since_ns)
			options_fail("--until must be later than --since");
		find_sessions(request);
		return 0;
	default:
		return ARGP_ERR_UNKNOWN;
	}
}

const struct argp session_argp = {
	.options =
		(const struct argp_option[]){
			{ "session", OPTION_SESSION, "NAME", 0,
			  "Read a session of `sonde daemon`, such as " SESSION_CURRENT },
			{ "session-dir", OPTION_SESSION_DIR, "DIR", 0, "Look for sessions in DIR" },
			{ "since", OPTION_SINCE, "WHEN", 0,
			  "Only from then on: 10m (ago), 14:30, '2030-01-31 14:30'" },
			{ "until", OPTION_UNTIL, "WHEN", 0, "Only before then" },
			{ 0 },
		},
	.parser = parse_option,
};
