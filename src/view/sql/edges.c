// The call graph between functions. Totals come from the stacks, and calls from exact counts.
#include "profile/sum/arcs.h"
#include "view/sql/fill.h"

void fill_edges(struct inserter *rows, struct fill_context *context)
{
	struct arc_request request = { ARCS_BY_FUNCTION, .with_exact_calls = true };
	AUTO(arcs_free) struct arcs arcs = arcs_sum(context->profile, request);
	vector_for_each(arc, &arcs) {
		insert_number(rows, arc->caller);
		insert_number(rows, arc->callee);
		insert_nonzero(rows, arc->total.samples);
		insert_if(rows, arc->total.samples, arc->total.weight);
		insert_nonzero(rows, arc->calls);
	}
}
