// sonde doctor: what works here, why the rest does not, and what to do about it.
#include "view/doctor/doctor.h"

#include "cli/options/options.h"
#include "cli/options/reading.h"
#include "run/doctor/checks.h"
#include "view/facts/advice.h"

struct doctor_options {
	bool json;
};

static void refuse_operand(struct option_call *call)
{
	options_fail("doctor takes no arguments, but got %s", call->text);
}

#define OPT_INPUT struct doctor_options
static const struct option_row rows[] = {
	OPT_TEXT_OR_JSON('f', json),
};

static const struct option_set option_set = {
	OPT_ROWS(rows),
	.operands.handle = refuse_operand,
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
	struct doctor_options options = { 0 };
	options_parse(&option_set, argc, argv, &options);
	return cli_finish(doctor(options.json));
}
