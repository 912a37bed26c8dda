#include "profile/exact/rows.h"

static struct sum counted(uint64_t count)
{
	return (struct sum){ count, count };
}

void exact_keep(struct profile *profile, const bool *images, const bool *places)
{
	struct exact_counts *exact = &profile->exact;
	AUTO_FREE bool *kept_at = xcalloc(profile->places.count, sizeof(*kept_at));
	for (size_t i = 1; i < profile->places.count; i++)
		kept_at[i] = (!places || places[i]) &&
			     (!images || images[profile_function_at(profile, i)->image]);
	vector_keep_if(cost, &exact->costs, kept_at[cost->place]);
	vector_keep_if(arc, &exact->arcs, kept_at[arc->site]);
	vector_keep_if(run, &exact->runs, kept_at[run->first]);
	vector_keep_if(branch, &exact->branches, kept_at[branch->from] || kept_at[branch->to]);
	vector_for_each(branch, &exact->branches)
		exact->selected_branches += branch->count;
	exact->by_image = images;
	exact->by_function = places;
}

// Contexts may be truncated, but costs, arcs and totals are not.
static void take_from_costs(const struct profile *profile, struct rows *rows)
{
	const struct exact_counts *exact = &profile->exact;
	vector_for_each(row, rows)
		row->self = counted(0);
	vector_for_each(cost, &exact->costs) {
		uint32_t item = profile_real_function(profile, cost->place);
		if (rows->kind == ROW_IMAGE)
			item = profile->functions.items[item].image;
		sum_add(&rows->items[item].self, counted(cost->count));
	}
	vector_for_each(row, rows) {
		uint64_t total = MAX(row->total.samples, row->self.samples);
		if (rows->kind == ROW_FUNCTION) {
			struct exact_function own = exact->functions.items[row->item];
			row->calls = own.calls;
			total = exact->by_image ? total : MAX(total, own.total);
		}
		row->total = counted(total);
	}
}

// What stands in for the missing contexts, once its instructions have gone to their functions.
static void drop_unknown(const struct profile *profile, struct rows *rows)
{
	vector_for_each(entry, &profile->entries) {
		uint32_t item = profile_leaf(profile, entry->stack)->function;
		if (rows->kind == ROW_IMAGE)
			item = profile->functions.items[item].image;
		if (!rows->items[item].self.samples &&
		    profile->stacks.items[entry->stack].parent == CAPTURE_ROOT_TRUNCATED)
			rows->items[item].total = counted(0);
	}
}

void exact_correct_rows(const struct profile *profile, struct rows *rows)
{
	if (!profile->exact.has_contexts) {
		vector_for_each(row, rows)
			row->total = row->self;
	} else if (!profile->exact.by_function) {
		take_from_costs(profile, rows);
		drop_unknown(profile, rows);
	}
}

void exact_add_branch_rows(const struct profile *profile, struct rows *rows)
{
	for (size_t i = 0; i < profile->exact.branches.count; i++) {
		struct sum sum = counted(profile->exact.branches.items[i].count);
		vector_push(rows, (struct row){ .item = i, .self = sum, .total = sum });
	}
}
