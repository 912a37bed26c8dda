// What opannotate cannot show, and why.
#include "compat/annotate/listing.h"
#include "compat/tool.h"
#include "view/annotate/listing.h"
#include "view/text/text.h"

// The sources of system libraries are seldom there, and would bury the other warnings.
#define MOST_GAPS 10

static void warn_of_source(struct op_binaries *binaries, const struct original_source *source)
{
	const struct error *trouble = source->trouble;
	if (trouble && trouble->code == ENOENT) {
		op_binaries_say(binaries, "opannotate (warning): unable to open for reading: %s",
				source->path);
	} else if (trouble) {
		AUTO_FREE char *text = error_text(trouble);
		op_binaries_say(binaries, "opannotate (warning): %s", text);
	}
}

static void warn_of_gap(struct op_binaries *binaries, const struct sheet *sheet,
			const struct sheet_gap *gap)
{
	const char *image = sheet_image(gap->symbol)->path;
	struct phrase samples = phrase_counted(counts_sum(sheet_counts(sheet, gap->row)), "sample");
	if (!gap->source)
		op_binaries_say(binaries,
				"opannotate (warning): no source lines are known for %s in %s",
				samples.text, image);
	else if (listing_has_text(gap->source))
		op_binaries_say(
			binaries,
			"opannotate (warning): %s may have changed since %s was built from it, so that build has "
			"%s left out; add --allow-newer if it is unchanged",
			gap->source->found, image, samples.text);
	else
		warn_of_source(binaries, gap->source);
}

// Says what became of the samples that are beside no line.
static void warn_of_lines(struct op_binaries *binaries, const struct op_listing *listing)
{
	size_t absent = 0;
	vector_for_each(file, &listing->sheet->files)
		warn_of_source(binaries, file->source);
	vector_for_each(gap, &listing->sheet->gaps) {
		const struct original_source *source = gap->source;
		bool is_absent = !source || (source->trouble && source->trouble->code == ENOENT);
		if (op_source_is_wanted(listing, source ? source->path : NULL, gap->row) &&
		    !(is_absent && ++absent > MOST_GAPS))
			warn_of_gap(binaries, listing->sheet, gap);
	}
	if (absent > MOST_GAPS)
		tool_say("opannotate (warning): and so for %s; `opreport -lg` names them",
			 phrase_counted(absent - MOST_GAPS, "colder file").text);
}

static void warn_of_binaries(struct op_binaries *binaries, const struct op_listing *listing,
			     bool is_assembly)
{
	vector_for_each(symbol, &listing->sheet->symbols) {
		const struct profile_image *image = sheet_image(*symbol);
		if (is_assembly ?
			    !sheet_reaches(listing->sheet, (*symbol)->row, listing->threshold) :
			    !op_is_file(image))
			continue;
		op_binaries_warn(binaries, (*symbol)->originals, (*symbol)->function.image);
		const struct image *found = sheet_binary(*symbol)->image;
		if (is_assembly && found && !image_arch(found))
			op_binaries_say(binaries, "warning: %s is neither x86-64 nor aarch64 code",
					image->path);
	}
}

void op_listing_warn(const struct op_listing *listing, struct op_binaries *binaries,
		     bool is_assembly)
{
	warn_of_binaries(binaries, listing, is_assembly);
	warn_of_lines(binaries, listing);
}
