#include "cli/options/reading.h"

#include "cli/options/session.h"

static void add_file(struct option_call *call)
{
	struct profile_request *request = call->input;
	vector_for_each(source, &request->sources) {
		if (string_equal(call->text, "-") && string_equal(source->name, "-"))
			options_fail("standard input can be read only once");
	}
	vector_push(&request->sources, source_of_path(call->text));
}

#define OPT_INPUT struct profile_request
static const struct option_row file_rows[] = {
	{ "input", 'i', "FILE", "Read FILE, like a FILE argument", add_file },
	{ "event", 'e', "NAME", "Read this event, not the capture's first", OPT_TEXT(event) },
};

const struct option_set reading_files_option_set = {
	OPT_ROWS(file_rows),
	.operands.handle = add_file,
	.children = { { &session_option_set } },
};

static void set_state(struct option_call *call)
{
	struct profile_request *request = call->input;
	static const char *const states[] = { "running", "waiting" };
	enum filter_state state =
		call->text ? FILTER_RUNNING + OPTIONS_CHOOSE("--state", call->text, states) :
			     (size_t)call->row->tag;
	if (request->filter.state && request->filter.state != state)
		options_fail("choose running or waiting, or neither to see both");
	request->filter.state = state;
}

static void set_to(struct option_call *call)
{
	struct profile_request *request = call->input;
	request->filter.to_ns = options_time_ns("--to", call->text);
	if (!request->filter.to_ns)
		options_fail("--to must be later than the start");
}

static void check_filters(void *input)
{
	const struct profile_request *request = input;
	if (request->filter.to_ns && request->filter.to_ns <= request->filter.from_ns)
		options_fail("--to must be later than --from");
	if (request->show_wakers && request->filter.state == FILTER_RUNNING)
		options_fail("--wakers shows only waits, so drop --on-cpu or --state running");
}

static const char *const weights[] = { "count", "time" };

static const struct option_row filter_rows[] = {
	{ .doc = "Filters (a NAME may hold * and ?):", .group = 3 },
	{ "process", 'p', "PID|NAME", "Only these processes (a comma list)",
	  OPT_LIST(filter.processes) },
	{ "pid", .flags = OPTION_ALIAS | OPTION_HIDDEN },
	{ "thread", 't', "TID|NAME", "Only these threads (a comma list)",
	  OPT_LIST(filter.threads) },
	{ "tid", .flags = OPTION_ALIAS | OPTION_HIDDEN },
	{ "image", 0, "NAME", "Only samples running in this program or library",
	  OPT_APPEND(filter.images) },
	{ "function", 0, "NAME", "Only samples with this function in their stack",
	  OPT_APPEND(filter.functions) },
	{ "from", 0, "TIME", "Only from TIME on: 2.5, 300ms, 1m",
	  OPT_UINT64(filter.from_ns, options_time_ns) },
	{ "to", 0, "TIME", "Only before TIME", set_to },
	{ "state", 0, "STATE", "After --wall: only running, or waiting", set_state },
	{ "on-cpu", 0, NULL, "The same as --state running", set_state, FILTER_RUNNING },
	{ "off-cpu", 0, NULL, "The same as --state waiting", set_state, FILTER_WAITING },
	{ "wakers", 0, NULL, "Show each wait that the filters choose under the stack that ended it",
	  OPT_FLAG(show_wakers) },
	OPT_FRAMES(frames),
	{ .doc = "For a trace of system calls:", .group = 4 },
	{ "weight", 0, "KIND", "Sum their count (the default) or time",
	  OPT_CHOICE(weigh_by_time, weights) },
};

const struct option_set reading_filter_option_set = {
	OPT_ROWS(filter_rows),
	.finish = check_filters,
};
