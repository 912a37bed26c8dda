// What opreport shows, without any layout. It joins the sums of all events' profiles, in columns,
// under OProfile's headings: images within applications, symbols, addresses and arcs. Indexes count
// from 0, and equal strings have equal addresses. It borrows its selections. Use it from one
// thread.
#pragma once

#include "compat/report/columns.h"
#include "compat/report/counts.h"

// An image, under the application that it is attributed to.
struct op_module {
	const char *app, *image;
	uint32_t pid, tid; // with `by_thread`
	struct op_counts counts;
};

// A real function in any application, or all of an image's code that has no symbol.
struct op_function {
	const char *name;
	const char *file; // NULL if unknown
	uint32_t line;
	uint64_t start;
	bool is_wanted; // by -i and -e
	const struct selected_event *event; // the first whose profile has it
	uint32_t id; // in that profile
};

struct op_address {
	uint64_t value;
	const char *file; // of the innermost inlined code; NULL if unknown
	uint32_t line;
	struct op_counts counts;
};

enum op_direction {
	OP_CALLERS,
	OP_CALLEES,
	OP_DIRECTIONS,
};

// A function in a module.
struct op_symbol {
	uint32_t module, function;
	struct op_counts self;
	struct op_counts before; // in the first profile of a difference
	VECTOR(struct op_address) addresses; // in order
	VECTOR(uint32_t) arcs[OP_DIRECTIONS];
};

// The samples that have this call in their stack, once each.
struct op_arc {
	uint32_t ends[OP_DIRECTIONS]; // symbols
	struct op_counts counts;
};

struct op_model_request {
	bool addresses, arcs;
	bool by_thread; // threads get modules of their own, under their programs, and no columns
	bool by_full_path; // in a difference, binaries in different folders are not the same
};

// Start it zeroed.
struct op_model {
	struct op_model_request request;
	const struct selection *selection; // of a difference, the second
	bool is_difference;
	struct op_columns columns;
	struct op_counts total, total_before; // of the wanted symbols
	VECTOR(struct op_module) modules;
	VECTOR(struct op_function) functions;
	VECTOR(struct op_symbol) symbols;
	VECTOR(struct op_arc) arcs;
	struct string_set strings;
};

// Takes one selection, or two for a difference. Call op_model_deinit() even after a failure.
MUST_USE struct error *op_model_init(struct op_model *model, struct op_model_request request,
				     const struct selection *selections, size_t count);
void op_model_deinit(struct op_model *model);

static inline const struct op_module *module_of(const struct op_model *model,
						const struct op_symbol *symbol)
{
	return &model->modules.items[symbol->module];
}

static inline const struct op_function *function_of(const struct op_model *model,
						    const struct op_symbol *symbol)
{
	return &model->functions.items[symbol->function];
}
