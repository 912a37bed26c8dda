// The samples of a selection in their columns, summed by the symbol and by the source line in
// which they ran. A symbol is a real function, with what was inlined into it; a line is the
// innermost one. The events' profiles number things in their own ways, so here everything goes by
// name.
#pragma once

#include "compat/report/columns.h"
#include "compat/report/counts.h"

// Stands for a count in each column. Row 0 is the whole selection.
typedef uint32_t sheet_row;

// An address or a line with samples.
struct sheet_spot {
	uint64_t position;
	sheet_row row;
};

struct sheet_spots {
	struct sheet_spot *items; // a VECTOR, in order
	size_t count, capacity;
};

struct sheet_symbol {
	struct originals *originals; // of the first profile that has it
	struct profile_function function; // in that profile
	uint64_t image_key; // the same for all the symbols of one build of a file
	sheet_row row;
	struct sheet_spots addresses;
};

// The line on which a symbol's total is shown.
struct sheet_label {
	uint32_t line;
	const struct sheet_symbol *symbol;
};

struct sheet_file {
	const struct original_source *source;
	sheet_row row;
	struct sheet_spots lines;
	VECTOR(struct sheet_label) labels; // by line
};

// Samples that have no line to stand beside.
struct sheet_gap {
	const struct original_source *source; // which does not match; NULL if none is known
	const struct sheet_symbol *symbol; // the first of them
	sheet_row row;
};

// It borrows from the originals. All the tables have the heaviest first.
struct sheet {
	size_t columns;
	VECTOR(struct counts) rows;
	VECTOR(struct sheet_symbol *) symbols;
	VECTOR(struct sheet_file) files;
	VECTOR(struct sheet_gap) gaps;
};

// `originals` has one for each of the selection's events. Without `with_lines`, the sheet has only
// symbols, and opens no file.
void sheet_init(struct sheet *sheet, const struct selection *selection,
		const struct columns *columns, struct originals *originals, bool with_lines);
void sheet_deinit(struct sheet *sheet);

static inline const struct counts *sheet_counts(const struct sheet *sheet, sheet_row row)
{
	return &sheet->rows.items[row];
}

// Whether a row has at least this share of the selection in some column.
static inline bool sheet_reaches(const struct sheet *sheet, sheet_row row, double percent)
{
	return counts_reach(sheet_counts(sheet, row), sheet_counts(sheet, 0), percent);
}

static inline const struct profile_image *sheet_image(const struct sheet_symbol *symbol)
{
	return &symbol->originals->profile->images.items[symbol->function.image];
}

static inline const struct original_binary *sheet_binary(const struct sheet_symbol *symbol)
{
	return originals_binary(symbol->originals, symbol->function.image);
}
