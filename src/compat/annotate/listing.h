// opannotate's listings. Each line of text has the counts before it, and the headings and totals
// are C comments.
#pragma once

#include "compat/annotate/annotation.h"
#include "compat/report/binaries.h"
#include "view/text/output.h"

struct op_listing {
	const struct annotation *annotation;
	const char *heading; // the comment that says what was measured
	double threshold; // in percent
	bool is_for_terminal; // so the bytes of a source file are escaped

	struct words included_files, excluded_files; // globs

	bool with_source; // between the instructions
	bool with_line_numbers, with_bytes, is_intel, keeps_mangled;
};

// Whether it has at least the threshold's share of the selection in some column.
static inline bool op_listing_shows(const struct op_listing *listing,
				    const struct annotated_total *total)
{
	return counts_reach(&total->counts, &listing->annotation->whole, listing->threshold);
}

// "   600 60.0000", for each column.
void op_listing_put_counts(struct buffer *out, const struct annotation *annotation,
			   const struct op_counts *counts);
// What comes before the text of a line. For NULL, it is blank.
void op_listing_put_gutter(struct buffer *out, const struct annotation *annotation,
			   const struct annotated_position *sampled);
// " /* NAME total:    600 60.0000 */"
void op_listing_put_total(struct buffer *out, const struct annotation *annotation,
			  const struct annotated_symbol *symbol);
// A line of a source file, without its end. Returns the bytes that end it there.
struct span op_listing_put_text(struct buffer *out, const struct op_listing *listing,
				const struct source_text *text, uint64_t number);

// Prints on stderr which binaries and sources are missing or have changed.
void op_listing_warn(const struct op_listing *listing, struct op_binaries *binaries,
		     bool is_assembly);

// Whether the globs and the threshold allow a source file, whose path is NULL if unknown.
bool op_source_is_wanted(const struct op_listing *listing, const char *path,
			 const struct annotated_total *total);
// These return how many files they listed.
size_t op_source_write(struct output *out, const struct op_listing *listing);
MUST_USE struct error *op_source_save(const char *path, const struct op_listing *listing,
				      size_t *ret);

// Returns how many symbols it could disassemble. Of the others, it lists the sampled addresses.
size_t op_assembly_write(struct output *out, const struct op_listing *listing,
			 const char **ret_missing_library);
