// What opannotate cannot show, and why.
#include "compat/annotate/listing.h"
#include "compat/tool.h"
#include "view/annotate/listing.h"
#include "view/text/text.h"

// The sources of system libraries are seldom there, and would bury the other warnings.
#define MAX_MISSING_SOURCES 10

static void warn_of_source(struct op_binaries *binaries, const struct source_artifact *source)
{
	const struct error *problem = source->problem;
	if (problem && problem->code == ENOENT) {
		op_print_once(&binaries->printed,
			      "opannotate (warning): unable to open for reading: %s", source->path);
	} else if (problem) {
		AUTO_FREE char *text = error_text(problem);
		op_print_once(&binaries->printed, "opannotate (warning): %s", text);
	}
}

static void warn_of_lineless(struct op_binaries *binaries, const struct lineless_samples *lineless)
{
	const char *image = symbol_image(lineless->symbol)->path;
	struct phrase samples = phrase_counted(counts_sum(&lineless->total.counts), "sample");
	if (!lineless->source)
		op_print_once(&binaries->printed,
			      "opannotate (warning): no source lines are known for %s in %s",
			      samples.text, image);
	else if (listing_has_text(lineless->source))
		op_print_once(
			&binaries->printed,
			"opannotate (warning): %s may have changed since %s was built from it, so that build has "
			"%s left out; add --allow-newer if it is unchanged",
			lineless->source->found, image, samples.text);
	else
		warn_of_source(binaries, lineless->source);
}

// Explains the samples that are shown on no line.
static void warn_of_lines(struct op_binaries *binaries, const struct op_listing *listing)
{
	size_t absent = 0;
	vector_for_each(file, &listing->annotation->files)
		warn_of_source(binaries, file->source);
	vector_for_each(lineless, &listing->annotation->lineless) {
		const struct source_artifact *source = lineless->source;
		bool is_absent = !source || (source->problem && source->problem->code == ENOENT);
		if (op_source_is_wanted(listing, source ? source->path : NULL, &lineless->total) &&
		    !(is_absent && ++absent > MAX_MISSING_SOURCES))
			warn_of_lineless(binaries, lineless);
	}
	if (absent > MAX_MISSING_SOURCES)
		tool_say(
			"opannotate (warning): the source is also missing for %s with fewer samples; `opreport -lg` names them",
			phrase_counted(absent - MAX_MISSING_SOURCES, "more file").text);
}

static void warn_of_binaries(struct op_binaries *binaries, const struct op_listing *listing,
			     bool is_assembly)
{
	vector_for_each(symbol, &listing->annotation->symbols) {
		const struct profile_image *image = symbol_image(*symbol);
		if (is_assembly ? !op_listing_shows(listing, &(*symbol)->total) :
				  !op_is_file(image))
			continue;
		op_binaries_warn(binaries, (*symbol)->artifacts, (*symbol)->function.image);
		const struct image *found = symbol_binary(*symbol)->image;
		if (is_assembly && found && !image_arch(found))
			op_print_once(&binaries->printed,
				      "warning: %s is neither x86-64 nor aarch64 code",
				      image->path);
	}
}

void op_listing_warn(const struct op_listing *listing, struct op_binaries *binaries,
		     bool is_assembly)
{
	warn_of_binaries(binaries, listing, is_assembly);
	warn_of_lines(binaries, listing);
}
