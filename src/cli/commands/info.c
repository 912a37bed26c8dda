// sonde info
#include "view/report/info.h"

#include "cli/cli.h"
#include "cli/options/options.h"
#include "cli/options/reading.h"

struct info_options {
	struct profile_request request;
	bool json;
};

static error_t parse(int key, char *arg, struct argp_state *state)
{
	struct info_options *options = state->input;
	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = &options->request;
	else if (key == 'f')
		options->json = options_is_json(arg);
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp argp = {
	.options =
		(const struct argp_option[]){
			OPTIONS_TEXT_OR_JSON('f'),
			{ 0 },
		},
	.parser = parse,
	.args_doc = "[FILE...]",
	.doc = "Say what a capture measured, what it missed, and where it came from.\n" READING_FILES_HELP
	       "\vExamples:\n"
	       "  sonde info\n"
	       "  sonde info --format json old.data | jq .complete_stacks",
	.children = reading_files,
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
	options_parse(&argp, argc, argv, &options);
	int status = cli_finish(info(&options));
	reading_request_deinit(&options.request);
	return status;
}
