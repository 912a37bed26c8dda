// sonde doctor: what works here, why the rest does not, and what to do about it.
#include "view/doctor/doctor.h"

#include "cli/options/options.h"
#include "cli/options/reading.h"
#include "run/doctor/checks.h"
#include "view/facts/advice.h"

static error_t parse(int key, char *arg, struct argp_state *state)
{
	if (key == ARGP_KEY_ARG)
		options_fail("doctor takes no arguments, but got %s", arg);
	if (key != 'f')
		return ARGP_ERR_UNKNOWN;
	*(bool *)state->input = options_is_json(arg);
	return 0;
}

static const struct argp argp = {
	.options =
		(const struct argp_option[]){
			OPTIONS_TEXT_OR_JSON('f'),
			{ 0 },
		},
	.parser = parse,
	.doc = "Try each facility that sonde can use. Say why any fails, what that costs, and how "
	       "to fix it.\v"
	       "It changes no setting, and measures only itself. The exit status is 0 whatever it "
	       "finds.\n\n"
	       "Example:\n"
	       "  sonde doctor --format json | jq -e .engines.record.command",
};

static void advise(struct buffer *out, const char *path)
{
	advice_put_remedy(out, CAPTURE_IMAGE_FILE, path, true);
}

static struct error *doctor(bool json)
{
	struct findings findings;
	TRY(doctor_examine(advise, &findings));
	struct output out = reading_stdout();
	struct screen screen = reading_screen(out.fd, NULL);
	if (json)
		doctor_put_json(&out.text, &findings);
	else
		doctor_put_text(&out.text, &screen, &findings);
	return output_flush(&out);
}

int command_doctor(int argc, char **argv)
{
	bool json = false;
	options_parse(&argp, argc, argv, &json);
	return cli_finish(doctor(json));
}
