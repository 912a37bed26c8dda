// sonde info
#include "view/report/info.h"

#include "cli/cli.h"
#include "cli/options/options.h"
#include "cli/options/reading.h"

struct info_options {
	struct profile_request request;
	bool json;
};

#define OPT_INPUT struct info_options
static const struct option_row rows[] = {
	OPT_TEXT_OR_JSON('f', json),
	OPT_FRAMES(request.frames),
};

static const struct option_set option_set = {
	OPT_ROWS(rows),
	.children = { { OPT_CHILD(reading_files_option_set, request) } },
	.args_doc = "[FILE...]",
	.doc = "Say what a capture measured, what it missed, and where it came from.\n" READING_FILES_HELP
	       "\vExamples:\n"
	       "  sonde info\n"
	       "  sonde info --format json old.data | jq .complete_stacks",
};

static struct error *info(struct info_options *options)
{
	AUTO(profile_cleanup) struct profile *profile = NULL;
	TRY(reading_load(&options->request, &profile));
	struct output out = reading_stdout();
	struct screen screen = reading_screen(out.fd, NULL);
	if (options->json)
		info_put_json(&out.text, profile);
	else
		info_put_text(&out.text, &screen, profile);
	return output_flush(&out);
}

int command_info(int argc, char **argv)
{
	struct info_options options = { 0 };
	options_parse(&option_set, argc, argv, &options);
	int status = cli_finish(info(&options));
	reading_request_deinit(&options.request);
	return status;
}
