// opgprof
#include "cli/options/reading.h"
#include "compat/report/binaries.h"
#include "compat/report/selection_load.h"
#include "compat/tool.h"
#include "view/export/gmon.h"

#define DEFAULT_OUTPUT "gmon.out"
#define ONLY_ONE \
	"specify exactly one binary to process and give an event: or count: specification if necessary"

struct gprof_options {
	struct selection_options selection;
	char *path; // NULL for the default
};

#define OPT_INPUT struct gprof_options
static const struct option_row rows[] = {
	{ "output-filename", 'o', "FILE", "Write FILE instead of " DEFAULT_OUTPUT, OPT_PATH(path) },
	{ "threshold", 't', "PERCENT", "Leave out symbols with a smaller share",
	  OPT_DOUBLE(selection.threshold, options_percent) },
};

static const struct option_set option_set = {
	OPT_ROWS(rows),
	.children = { { OPT_CHILD(selection_option_set, selection) } },
	.args_doc = "[SPECIFICATION...]",
	.doc = "Write the samples of one binary and one event as a file for gprof, whose \"calls\" "
	       "are then samples."
	       "\vExample:\n"
	       "  opgprof session:first ./demo && gprof -p ./demo",
};

static uint32_t function_of(const struct profile *profile, const struct profile_entry *entry)
{
	return profile_real_function(profile, profile->stacks.items[entry->stack].place);
}

// One image among several, or none.
struct choice {
	uint32_t image;
	bool is_ambiguous;
};

static void offer(struct choice *choice, uint32_t image)
{
	choice->is_ambiguous |= choice->image && choice->image != image;
	choice->image = image;
}

// gprof reads one binary. This chooses the program among its libraries, or else the only image.
static struct error *choose_image(const struct selected_event *event, uint32_t *ret)
{
	const struct profile *profile = event->profile;
	struct choice program = { 0 }, any = { 0 };
	bool has_programs = false;
	for (size_t i = 0; i < profile->entries.count; i++) {
		uint32_t id =
			profile->functions.items[function_of(profile, &profile->entries.items[i])]
				.image;
		const char *running = event->attributions.items[i].program;
		has_programs |= !string_equal(running, event->attributions.items[0].program);
		if (!op_is_file(&profile->images.items[id]))
			continue;
		offer(&any, id);
		if (string_equal(profile->images.items[id].path, running))
			offer(&program, id);
	}
	if (!any.image)
		return error_create(ENOENT, "`opreport -l` shows where they are",
				    "none of the samples is in a program or a library");
	if (any.is_ambiguous && (has_programs || !program.image))
		return error_create(EINVAL, NULL, ONLY_ONE);
	if (program.is_ambiguous)
		return error_create(EINVAL, "save a session for each build, or choose with tgid:",
				    "the samples are of several builds of %s",
				    profile->images.items[program.image].path);
	*ret = program.image ?: any.image;
	return NULL;
}

// The threshold is a share of the image's samples, as gprof's percentages are.
static void apply_threshold(struct profile *profile, uint32_t image, double threshold)
{
	AUTO_FREE uint64_t *samples = xcalloc(profile->functions.count, sizeof(*samples));
	uint64_t whole = 0;
	vector_for_each(entry, &profile->entries) {
		uint32_t function = function_of(profile, entry);
		samples[function] += entry->sum.samples;
		whole += profile->functions.items[function].image == image ? entry->sum.samples : 0;
	}
	vector_keep_if(entry, &profile->entries,
		       100 * (double)samples[function_of(profile, entry)] >=
			       threshold * (double)whole);
}

static struct error *convert(const struct gprof_options *options)
{
	AUTO(selection_deinit) struct selection selection = { 0 };
	TRY(selection_load(&selection, &options->selection, 0));
	if (selection.events.count > 1)
		return error_create(EINVAL, NULL, ONLY_ONE);
	struct gmon_layout layout = { 0 };
	TRY(choose_image(selection.events.items, &layout.image));

	AUTO(op_binaries_deinit) struct op_binaries binaries = { 0 };
	op_binaries_init(&binaries, &selection);
	const struct binary_artifact *binary =
		artifacts_binary(binaries.events.items, layout.image);
	// gprof would give the samples to whatever is at their addresses now.
	if (binary->problem && binary->problem->code == ESTALE)
		return error_create(ESTALE, "record again, or name the old one's folder with -p",
				    "%s", binary->problem->cause);
	op_binaries_warn(&binaries, binaries.events.items, layout.image);
	AUTO(elf_file_cleanup) struct elf_file *file = artifacts_open_file(binary);
	layout.is_32_bit = file && !elf_file_is_64(file);

	struct profile *profile = selection.events.items[0].profile;
	if (binary->found &&
	    !reading_is_same_file(binary->found, profile->images.items[layout.image].path))
		tool_say("warning: give gprof %s, which is the build that ran", binary->found);
	apply_threshold(profile, layout.image, options->selection.threshold);
	struct output out = reading_stdout();
	TRY(output_open(options->path ?: DEFAULT_OUTPUT, &out));
	AUTO_BUFFER struct buffer weights_remark = { 0 }; // loading has already printed it
	gmon_put(&out, profile, layout, &weights_remark);
	return output_flush(&out);
}

int command_opgprof(int argc, char **argv)
{
	struct gprof_options options = { 0 };
	tool_parse(&option_set, argc, argv, &options);
	int status = selection_finish(convert(&options));
	selection_options_deinit(&options.selection);
	free(options.path);
	return status;
}
