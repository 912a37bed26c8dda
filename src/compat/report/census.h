// The samples of all events, summed as OProfile's reports show them: by image within its app, by
// symbol, by address and by call. Indexes count from 0, and equal strings have equal addresses. It
// borrows its selections. Use it from one thread.
#pragma once

#include "compat/report/columns.h"
#include "compat/report/counts.h"

// An image, as it is filed under one app.
struct module {
	const char *app, *image;
	uint32_t pid, tid; // with `by_thread`
	struct counts counts;
};

// A real function, whoever ran it, or all of an image's nameless code.
struct routine {
	const char *name;
	const char *file; // NULL if unknown
	uint32_t line;
	uint64_t start;
	bool is_wanted; // by -i and -e
	const struct selected_event *event; // in whose profile it was first seen,
	uint32_t id; // as this
};

struct address {
	uint64_t value;
	const char *file; // of the innermost inlined code; NULL if unknown
	uint32_t line;
	struct counts counts;
};

// A routine in a module.
struct symbol {
	uint32_t module, routine;
	struct counts self;
	struct counts before; // in the first profile of a difference
	VECTOR(struct address) addresses; // in order
	VECTOR(uint32_t) callers, callees; // arcs
};

// The samples that have this call in their stack, once each.
struct op_arc {
	uint32_t caller, callee; // symbols
	struct counts counts;
};

struct census_request {
	bool addresses, arcs;
	bool by_thread; // threads get modules of their own, under their programs, and no columns
	bool by_full_path; // in a difference, binaries in different folders are not the same
};

// It starts zeroed.
struct census {
	struct census_request request;
	const struct selection *selection; // of a difference, the second
	bool is_difference;
	struct columns columns;
	struct counts total, total_before; // of the wanted symbols
	VECTOR(struct module) modules;
	VECTOR(struct routine) routines;
	VECTOR(struct symbol) symbols;
	VECTOR(struct op_arc) arcs;
	struct string_set strings;
};

// Of one selection, or of two for a difference. It needs its deinit even after a failure.
MUST_USE struct error *census_take(struct census *census, struct census_request request,
				   const struct selection *selections, size_t count);
void census_deinit(struct census *census);

static inline const struct module *module_of(const struct census *census,
					     const struct symbol *symbol)
{
	return &census->modules.items[symbol->module];
}

static inline const struct routine *routine_of(const struct census *census,
					       const struct symbol *symbol)
{
	return &census->routines.items[symbol->routine];
}
