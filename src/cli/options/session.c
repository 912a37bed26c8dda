#include "cli/options/session.h"

#include "base/clock.h"
#include "base/moment.h"
#include "cli/options/options.h"

#define SYSTEM_DIR "/var/lib/sonde"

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

static void finish(void *input)
{
	struct profile_request *request = input;
	if (request->filter.until_ns && request->filter.until_ns <= request->filter.since_ns)
		options_fail("--until must be later than --since");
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

static uint64_t parse_moment(const char *option, const char *text)
{
	uint64_t moment_ns;
	if (!moment_parse(text, clock_ns(CLOCK_REALTIME), &moment_ns))
		options_fail(
			"%s takes a time such as 10m (ago), 14:30 or '2030-01-31 14:30', not '%s'",
			option, text);
	return moment_ns;
}

static void name_session(struct option_call *call)
{
	add_session(call->input, call->text);
}

static void set_dir(struct option_call *call)
{
	chosen.dir = call->text;
}

#define OPT_INPUT struct profile_request
static const struct option_row rows[] = {
	{ "session", 0, "NAME", "Read a session of `sonde daemon`, such as " SESSION_CURRENT,
	  name_session },
	{ "session-dir", 0, "DIR", "Look for sessions in DIR", set_dir },
	{ "since", 0, "WHEN", "Only from then on: 10m (ago), 14:30, '2030-01-31 14:30'",
	  OPT_UINT64(filter.since_ns, parse_moment) },
	{ "until", 0, "WHEN", "Only before then", OPT_UINT64(filter.until_ns, parse_moment) },
};

const struct option_set session_option_set = {
	OPT_ROWS(rows),
	.finish = finish,
};
