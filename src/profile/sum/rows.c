#include "profile/sum/rows.h"

#include "profile/key.h"
#include "profile/sum/walk.h"

static void sum_by_task_or_cpu(const struct profile *profile, struct rows *rows)
{
	AUTO(key_map_free) struct key_map known = { 0 };
	vector_for_each(entry, &profile->entries) {
		const struct profile_task *task = &profile->tasks.items[entry->task];
		// After an exec, a process is another program, and gets another row.
		struct key key = { (uintptr_t)task->process_comm };
		if (rows->kind != ROW_COMM) {
			key.b = (uintptr_t)task->host;
			key.c = key_pair(task->pid, rows->kind == ROW_THREAD ? task->tid : 0);
		}
		uint32_t item = entry->task;
		if (rows->kind == ROW_CPU) {
			key = (struct key){ entry->cpu };
			item = entry->cpu;
		}
		struct row *row = find_or_add(rows, key_map_put(&known, key), (struct row){ item });
		row->item = MAX(row->item, item);
		sum_add(&row->self, entry->sum);
		row->total = row->self;
	}
}

// Creates the rows. Returns each place's row index, in an array that the caller frees.
static uint32_t *assign_rows(const struct profile *profile, struct rows *rows)
{
	AUTO(key_map_free) struct key_map known = { 0 };
	uint32_t *row_of = xcalloc(profile->places.count, sizeof(*row_of));
	if (rows->kind == ROW_FUNCTION || rows->kind == ROW_IMAGE) {
		vector_resize(rows, rows->kind == ROW_IMAGE ? profile->images.count :
							      profile->functions.count);
		for (size_t i = 0; i < rows->count; i++)
			rows->items[i].item = i;
	}
	for (size_t i = 1; i < profile->places.count; i++) {
		const struct profile_place *place = &profile->places.items[i];
		struct key key = { place->function, place->address };
		// A script has no addresses.
		if (rows->kind == ROW_LINE ||
		    profile_is_script(profile, profile_function_at(profile, i)))
			key = (struct key){ place->function, (uintptr_t)place->file, place->line };
		if (rows->kind == ROW_FUNCTION)
			row_of[i] = place->function;
		else if (rows->kind == ROW_IMAGE)
			row_of[i] = profile_function_at(profile, i)->image;
		else
			row_of[i] = find_or_add_index(rows, key_map_put(&known, key),
						      (struct row){ i });
	}
	return row_of;
}

// A row gets the samples below a stack only at its outermost occurrence in that stack, so recursion
// counts once.
struct row_walk {
	const struct profile *profile;
	struct rows *rows;
	uint32_t *row_of; // by place
	uint32_t *open; // by row: how often it is in the current stack
};

static void visit(void *context, uint32_t stack, const struct sum *total, bool entering)
{
	struct row_walk *walk = context;
	const struct profile *profile = walk->profile;
	for (uint32_t place = profile->stacks.items[stack].place; place;
	     place = profile->places.items[place].outer) {
		uint32_t row = walk->row_of[place];
		if (!entering)
			walk->open[row]--;
		else if (!walk->open[row]++)
			sum_add(&walk->rows->items[row].total, *total);
		if (walk->rows->kind == ROW_ADDRESS)
			break; // all the places of a frame have one address
	}
}

static struct sum counted(uint64_t count)
{
	return (struct sum){ count, count };
}

// Calling contexts may be truncated, but the exact costs, arcs and totals are complete.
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

// Empties the placeholder for missing contexts, whose instructions are now in their functions'
// rows.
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

// Rows of functions and images must still be at the index of their item.
static void correct_by_exact_counts(const struct profile *profile, struct rows *rows)
{
	if (!profile->exact.has_contexts) {
		vector_for_each(row, rows)
			row->total = row->self;
	} else if (!profile->exact.by_function) {
		take_from_costs(profile, rows);
		drop_unknown(profile, rows);
	}
}

static void add_branch_rows(const struct profile *profile, struct rows *rows)
{
	for (size_t i = 0; i < profile->exact.branches.count; i++) {
		struct sum sum = counted(profile->exact.branches.items[i].count);
		vector_push(rows, (struct row){ .item = i, .self = sum, .total = sum });
	}
}

static void sum_stacks(const struct profile *profile, struct rows *rows)
{
	AUTO_FREE uint32_t *row_of = assign_rows(profile, rows);
	AUTO_FREE uint32_t *open = xcalloc(rows->count + 1, sizeof(*open));
	vector_for_each(entry, &profile->entries) {
		struct self_place self = profile_self(profile, entry);
		struct row *row = &rows->items[row_of[rows->kind == ROW_ADDRESS ? self.innermost :
										  self.place]];
		sum_add(&row->self, entry->sum);
		row->calls += entry->calls;
	}
	walk_stacks(profile, visit, &(struct row_walk){ profile, rows, row_of, open });
	if (profile_form(profile)->has_counts)
		correct_by_exact_counts(profile, rows);
	rows_drop_below(rows, 0, profile->selected); // those without any samples
}

void rows_drop_below(struct rows *rows, double least_percent, struct sum whole)
{
	vector_keep_if(row, rows,
		       row->total.samples && sum_percent(row->total, whole) >= least_percent);
}

struct rows rows_sum(const struct profile *profile, enum row_kind kind)
{
	struct rows rows = { .kind = kind };
	vector_reserve(&rows, 1);
	if (kind == ROW_BRANCH)
		add_branch_rows(profile, &rows);
	else if (!row_kind_is_code(kind))
		sum_by_task_or_cpu(profile, &rows);
	else if (profile->entries.count)
		sum_stacks(profile, &rows);
	return rows;
}

static int compare_self(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	int order = sum_compare(a->self, b->self) ?: sum_compare(a->total, b->total);
	return order ?: COMPARE(a->item, b->item);
}

static int compare_total(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	return sum_compare(a->total, b->total) ?: compare_self(a, b);
}

void rows_sort(struct rows *rows, bool by_total)
{
	vector_sort(rows, by_total ? compare_total : compare_self);
}
