// sonde archive
#include <sys/stat.h>

#include "base/escape.h"
#include "cli/options/artifacts.h"
#include "cli/options/options.h"
#include "view/annotate/pack.h"

#define DEFAULT_ARCHIVE "sonde.archive"
#define MOST_SOURCE_WARNINGS 5

struct archive_options {
	struct profile_request request;
	struct artifacts_options artifacts;
	const char *path;
	bool no_sources, only_lists;
};

static void set_input(struct option_call *call)
{
	struct archive_options *options = call->input;
	if (options->request.sources.count)
		options_fail("an archive holds one capture; to name the archive, use -o %s",
			     call->text);
	vector_push(&options->request.sources, source_of_path(call->text));
}

#define OPT_INPUT struct archive_options
static const struct option_row rows[] = {
	{ "input", 'i', "FILE", "Read FILE, like a FILE argument", set_input },
	{ "output", 'o', "OUT", "Write to OUT instead of " DEFAULT_ARCHIVE, OPT_TEXT(path) },
	{ "no-sources", 0, NULL, "Leave the source files out", OPT_FLAG(no_sources) },
	{ "list", 'l', NULL, "Only list what would be packed", OPT_FLAG(only_lists) },
};

static const struct option_set option_set = {
	OPT_ROWS(rows),
	.operands.handle = set_input,
	.children = { { OPT_CHILD(artifacts_option_set, artifacts) } },
	.args_doc = "[FILE]",
	.doc = "Pack a capture with its binaries, debug files and sources, into one file that "
	       "every command reads like the capture, on any machine.\n"
	       "FILE is " DEFAULT_CAPTURE
	       " by default, or - for standard input. A perf.data will do too."
	       "\vExamples:\n"
	       "  sonde archive -o slow.archive && scp slow.archive laptop:\n"
	       "  sonde annotate parse_line slow.archive",
};

static struct error *list(const struct pack *pack)
{
	static const char *const kinds[PACK_KINDS] = { "binary", "debug", "source" };
	struct output out = reading_stdout();
	vector_for_each(file, pack) {
		buffer_printf(&out.text, "%-6s  %11s  ", kinds[file->kind],
			      file->is_packed ? phrase_count(file->bytes.size).text : "left out");
		escape_text(&out.text, file->problem ? file->problem->cause : file->path);
		buffer_putc(&out.text, '\n');
	}
	return output_flush(&out);
}

// Missing files come last, and only the first few sources are named. Those of system libraries are
// seldom installed, and would hide the other warnings.
static void say_troubles(const struct pack *pack)
{
	size_t sources = 0;
	for (int is_absent = 0; is_absent <= 1; is_absent++) {
		vector_for_each(file, pack) {
			const struct error *problem = file->problem;
			if (!problem || (problem->code == ENOENT) != is_absent ||
			    (file->kind == PACK_SOURCE && sources++ >= MOST_SOURCE_WARNINGS))
				continue;
			AUTO_FREE char *text = error_text(problem);
			cli_say("%s: %s", file->is_packed ? "packed with a warning" : "left out",
				is_absent ? problem->cause : text);
		}
	}
	if (sources > MOST_SOURCE_WARNINGS)
		cli_say("and so for %s; --list shows all, and --search-dirs says where to look",
			phrase_counted(sources - MOST_SOURCE_WARNINGS, "more source file").text);
}

static void say_packed(const struct pack *pack, const struct capture_output *out)
{
	size_t counts[PACK_KINDS] = { 0 };
	vector_for_each(file, pack)
		counts[file->kind] += file->is_packed;
	struct phrase size = { "" };
	struct stat st;
	if (out->path && fstat(out->fd, &st) == 0)
		size = phrase_printf(" (%.1f MB)", (double)st.st_size / 1e6);
	cli_say("packed the capture with %zu %s, %s and %s into %s%s", counts[PACK_BINARY],
		counts[PACK_BINARY] == 1 ? "binary" : "binaries",
		phrase_counted(counts[PACK_DEBUG], "debug file").text,
		phrase_counted(counts[PACK_SOURCE], "source file").text, out->name, size.text);
	if (counts[PACK_SOURCE])
		cli_say("it holds the whole text of those sources; --no-sources leaves them out");
}

static struct error *save(const struct archive_options *options, const struct pack *pack,
			  const struct artifacts *artifacts)
{
	const char *input = options->request.sources.items[0].name;
	if (reading_would_replace(options->path, input))
		return error_create(EEXIST, "give -o another file",
				    "will not overwrite the capture %s", input);
	artifacts_rewind(&options->artifacts);
	AUTO(capture_cleanup) struct capture *capture = NULL;
	TRY(capture_open(input, &capture));
	reading_stdout();
	AUTO(capture_output_deinit) struct capture_output out;
	TRY(capture_output_init(&out, options->path));
	TRY(pack_write(pack, artifacts, capture, &out));
	TRY(capture_output_commit(&out));
	vector_for_each(damage, &artifacts->profile->facts.damage)
		cli_say("%s; it is packed as it is", (*damage)->cause);
	say_troubles(pack);
	say_packed(pack, &out);
	return NULL;
}

static struct error *archive(struct archive_options *options)
{
	AUTO(profile_cleanup) struct profile *profile = NULL;
	TRY(artifacts_load(&options->artifacts, &options->request, &profile));
	AUTO(artifacts_deinit) struct artifacts artifacts = { profile, &options->artifacts.search };
	AUTO(place_resolver_deinit) struct place_resolver resolver = { &artifacts };
	AUTO(pack_free) struct pack pack = pack_gather(&resolver, !options->no_sources);
	return options->only_lists ? list(&pack) : save(options, &pack, &artifacts);
}

int command_archive(int argc, char **argv)
{
	struct archive_options options = { .request.frames = FRAMES_ALL,
					   .artifacts.search.is_for_sharing = true,
					   .path = DEFAULT_ARCHIVE };
	options_parse(&option_set, argc, argv, &options);
	int status = cli_finish(archive(&options));
	artifacts_options_deinit(&options.artifacts);
	reading_request_deinit(&options.request);
	return status;
}
