// What opannotate shows, without any layout. It joins the sums by place of all events' profiles, in
// columns, under symbols, addresses and source lines. A symbol is a real function, with what was
// inlined into it; a line is the innermost one. Each profile has its own ids, so everything is
// matched by name.
#pragma once

#include "compat/report/columns.h"
#include "compat/report/counts.h"

// What symbols, files and lineless samples all start with.
struct annotated_total {
	struct op_counts counts;
	uint32_t order; // in which it was found; it settles ties
};

// An address or a line with samples.
struct annotated_position {
	uint64_t position;
	struct op_counts counts;
};

struct annotated_positions {
	struct annotated_position *items; // a VECTOR, in order
	size_t count, capacity;
};

struct annotated_symbol {
	struct annotated_total total;
	struct artifacts *artifacts; // of the first profile that has it
	struct profile_function function; // in that profile
	uint64_t image_key; // the same for all the symbols of one build of a file
	struct annotated_positions addresses;
};

// The line on which a symbol's total is shown.
struct symbol_label {
	uint32_t line;
	const struct annotated_symbol *symbol;
};

struct annotated_file {
	struct annotated_total total;
	const struct source_artifact *source;
	struct annotated_positions lines;
	VECTOR(struct symbol_label) labels; // by line
};

// Samples whose source line is unknown or cannot be shown.
struct lineless_samples {
	struct annotated_total total;
	const struct source_artifact *source; // missing or changed; NULL if unknown
	const struct annotated_symbol *symbol; // the first that has such samples
};

// It borrows from the artifacts. All the tables have the heaviest first.
struct annotation {
	size_t columns;
	struct op_counts whole; // the samples of the selection
	VECTOR(struct annotated_symbol *) symbols;
	VECTOR(struct annotated_file) files;
	VECTOR(struct lineless_samples) lineless;
};

// `artifacts` has one for each of the selection's events. Without `with_lines`, the annotation has
// only symbols, and no file is opened.
void annotation_init(struct annotation *annotation, const struct selection *selection,
		     const struct op_columns *columns, struct artifacts *artifacts,
		     bool with_lines);
void annotation_deinit(struct annotation *annotation);

static inline const struct profile_image *symbol_image(const struct annotated_symbol *symbol)
{
	return &symbol->artifacts->profile->images.items[symbol->function.image];
}

static inline const struct binary_artifact *symbol_binary(const struct annotated_symbol *symbol)
{
	return artifacts_binary(symbol->artifacts, symbol->function.image);
}
