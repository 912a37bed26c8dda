#include "cli/options/page.h"

#include "image/symbol_name.h"
#include "view/web/page.h"

#define OPTION_NO_SOURCE 0x1200

static error_t parse(int key, char *arg UNUSED, struct argp_state *state)
{
	struct page_options *options = state->input;
	if (key == ARGP_KEY_INIT)
		state->child_inputs[0] = &options->originals;
	else if (key == OPTION_NO_SOURCE)
		options->leaves_out_source = true;
	else
		return ARGP_ERR_UNKNOWN;
	return 0;
}

static const struct argp page_argp = {
	.options =
		(const struct argp_option[]){
			{ "no-source", OPTION_NO_SOURCE, NULL, 0,
			  "Leave source text out of an HTML page" },
			{ 0 },
		},
	.parser = parse,
	.children = (const struct argp_child[]){ { &artifacts_argp }, { 0 } },
};

const struct argp_child page_children[] = {
	{ &reading_files_argp },
	{ &reading_filter_argp },
	{ &page_argp },
	{ 0 },
};

// The page says beside each function why it lacks code. Files that sonde refused to read are also
// reported here, since the user can do something about them.
static void say_refusals(const struct originals *originals)
{
	const struct error *first = NULL;
	vector_for_each(binary, &originals->binaries) {
		if (!first && *binary && (*binary)->trouble && (*binary)->trouble->code == EPERM)
			first = (*binary)->trouble;
	}
	vector_for_each(source, &originals->sources) {
		if (!first && (*source)->trouble && (*source)->trouble->code == EPERM)
			first = (*source)->trouble;
	}
	if (first) {
		AUTO_FREE char *text = error_text(first);
		cli_say("the page lacks some code: %s", text);
	}
}

struct error *page_make(struct output *out, struct page_options *options,
			struct profile_request *request, const char *earlier)
{
	AUTO(profile_cleanup) struct profile *profile = NULL, *before = NULL;
	struct profile_request earlier_request = *request;
	earlier_request.paths = (struct words){ &earlier, 1 };
	options->originals.search.is_for_sharing = true;
	request->keep_timeline = request->keep_contexts = true;
	TRY(artifacts_load(&options->originals, request, &profile));
	AUTO(artifacts_deinit) struct originals originals = { profile, &options->originals.search };
	AUTO(place_resolver_deinit) struct locator locator = { &originals };
	artifacts_start_downloads(&originals);

	AUTO(diff_deinit) struct diff diff = { 0 };
	if (earlier) {
		earlier_request.per_instruction = earlier_request.keep_contexts = true;
		TRY(reading_load(&earlier_request, &before));
		TRY(diff_init(&diff, &(struct diff_request){
					     .profiles = { before, profile },
					     .names = { earlier, request->paths.items[0] },
					     .drift_percent = -1,
					     .stem_length = symbol_name_length,
				     }));
	} else {
		// The earlier capture's binaries may be gone, and both have to be counted alike.
		place_resolver_spread_runs(&locator);
	}
	page_write(out,
		   &(struct page){ &locator, earlier ? &diff : NULL, options->leaves_out_source });
	TRY(output_flush(out));
	say_refusals(&originals);
	return NULL;
}
