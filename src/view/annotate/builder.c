// Builds a listing: adds the counts of a profile to its lines and instructions.
#include "view/annotate/builder.h"

#include "profile/functions.h"
#include "profile/sum/walk.h"
#include "profile/waits.h"
#include "view/annotate/scripts.h"
#include "view/text/text.h"

#define MAX_SCRIPT_LINE 400 // bytes

static struct listing_row *row_at(const struct listing_parts *parts, struct row_id id)
{
	return &parts->items[id.part].rows.items[id.row];
}

// The first line to show of a function in its own file.
static uint32_t first_line(const struct profile_function *function,
			   const struct source_artifact *source)
{
	if (!function->short_file || !listing_has_text(source))
		return function->line;
	return MIN(script_definition_line(&source->text, function) ?: UINT32_MAX, function->line);
}

static uint32_t file_part(struct listing_builder *b, const struct profile_place *place)
{
	const struct profile_function *function = &b->profile->functions.items[place->function];
	struct artifacts *artifacts = b->resolver->artifacts;
	const struct source_artifact *source =
		place->file ? artifacts_source(artifacts, function->image, place->file) : NULL;
	// Each compilation unit may spell a header's path in its own way.
	AUTO_BUFFER struct buffer path = { 0 };
	source_put_confined_path(&path, place->file ?: "");
	struct key key = { b->request->by_file ? 0 : place->function,
			   string_set_add(&b->listing->strings, buffer_text(&path)),
			   place->file && place->file[0] == '/' };
	uint32_t *id = key_map_put(&b->files, key);
	if (!*id) {
		bool is_own_file = function->file && place->file &&
				   string_equal(base_name(function->file), base_name(place->file));
		vector_push(&b->listing->lines,
			    (struct listing_part){
				    .function = place->function,
				    .is_subject = builder_is_subject(b, place->function),
				    .start = is_own_file ? first_line(function, source) : 0,
				    .is_script = profile_is_script(b->profile, function),
				    .source = source,
				    .binary = artifacts_binary(artifacts, function->image),
			    });
		*id = b->listing->lines.count;
	}
	// A header may match one binary that uses it, and not another.
	if (source && source->problem && listing_has_text(b->listing->lines.items[*id - 1].source))
		b->listing->lines.items[*id - 1].source = source;
	return *id - 1;
}

static struct row_id add_line(struct listing_builder *b, uint32_t place_id)
{
	const struct profile_place *place = &b->profile->places.items[place_id];
	uint32_t part_id = file_part(b, place);
	struct listing_part *part = &b->listing->lines.items[part_id];
	uint32_t *slot = key_map_put(&b->lines, (struct key){ part_id, place->line });
	uint32_t row = find_or_add_index(&part->rows, slot, (struct listing_row){ place->line });
	return (struct row_id){ part_id, row };
}

static struct place_rows *rows_known(struct listing_builder *b, uint32_t place)
{
	vector_resize(&b->by_place, b->profile->places.count);
	return &b->by_place.items[place];
}

static struct row_id line_of(struct listing_builder *b, uint32_t place)
{
	struct place_rows *known = rows_known(b, place);
	if (!known->has_line)
		known->line = add_line(b, place);
	known->has_line = true;
	return known->line;
}

static struct row_id instruction_of(struct listing_builder *b, uint32_t place)
{
	struct place_rows *known = rows_known(b, place);
	if (!known->has_instruction)
		known->instruction = builder_instruction(b, place);
	known->has_instruction = true;
	return known->instruction;
}

// The cost to add to the rows of a place.
struct charge {
	struct sum self, total;
	// So that recursion counts once, `total` is added only if the row is not on the stack
	// already. This is 1 on entering a frame, -1 on leaving it, and 0 for totals that never
	// nest.
	int nesting;
	uint32_t callee; // if not 0, the charge is for the row's calls to it, and not for the row
	uint64_t calls;
};

static void add_total(struct listing_builder *b, struct key key, struct sum *sum,
		      const struct charge *charge)
{
	uint32_t *open = key_map_put(&b->open, key);
	if (!*open)
		sum_add(sum, charge->total);
	*open += charge->nesting;
}

static void charge_row(struct listing_builder *b, struct listing_parts *parts, struct row_id id,
		       const struct charge *charge)
{
	struct listing_part *part = &parts->items[id.part];
	struct listing_row *row = row_at(parts, id);
	struct key key = { (uintptr_t)parts, key_pair(id.part, id.row + 1), charge->callee };
	if (!charge->callee) {
		sum_add(&row->self, charge->self);
		sum_add(&part->self, charge->self);
		add_total(b, key, &row->total, charge);
		add_total(b, (struct key){ key.a, key_pair(id.part, 0) }, &part->total, charge);
		return;
	}
	struct listing_call *call = find_or_add(&row->calls, key_map_put(&b->calls, key),
						(struct listing_call){ charge->callee });
	call->calls += charge->calls;
	add_total(b, key, &call->total, charge);
}

// Charges the lines of a place from its innermost level out to the subject's. Only the innermost
// gets the Self cost.
static void charge_lines(struct listing_builder *b, uint32_t place, struct charge charge)
{
	uint32_t last = builder_subject_level(b, place);
	for (;; place = b->profile->places.items[place].outer) {
		charge_row(b, &b->listing->lines, line_of(b, place), &charge);
		if (place == last || charge.callee)
			return;
		charge.self = (struct sum){ 0 };
	}
}

static void charge_place(struct listing_builder *b, uint32_t place, struct charge charge)
{
	if (!builder_subject_level(b, place))
		return;
	if (!profile_is_script(b->profile, profile_function_at(b->profile, place))) {
		struct row_id id = instruction_of(b, place);
		charge_row(b, &b->listing->code, id, &charge);
		// Debug information may have been installed since the recording.
		if (!b->profile->places.items[place].file)
			place = row_at(&b->listing->code, id)->place;
	}
	charge_lines(b, place, charge);
	if (!charge.callee) {
		sum_add(&b->listing->self, charge.self);
		add_total(b, (struct key){ 0 }, &b->listing->total, &charge);
	}
}

static void visit_stack(void *context, uint32_t id, const struct sum *total, bool entering)
{
	struct listing_builder *b = context;
	struct profile_stack stack = b->profile->stacks.items[id];
	struct charge charge = { .total = *total, .nesting = entering ? 1 : -1 };
	charge_place(b, stack.place, charge);
	charge.callee = profile_real_function(b->profile, stack.place);
	charge_place(b, b->profile->stacks.items[stack.parent].place, charge);
}

static void add_samples(struct listing_builder *b)
{
	walk_stacks(b->profile, visit_stack, b);
	vector_for_each(entry, &b->profile->entries)
		charge_place(b, b->profile->stacks.items[entry->stack].place,
			     (struct charge){ .self = entry->sum });
}

// A call through the PLT has an arc to the stub as well as to the real callee.
static void add_arcs(struct listing_builder *b)
{
	const struct profile *profile = b->profile;
	AUTO(id_map_free) struct id_map past_stub = { 0 };
	vector_for_each(arc, &profile->exact.arcs)
		*id_map_put(&past_stub, arc->site) |=
			!profile_is_stub(profile, profile_real_function(profile, arc->callee));
	vector_for_each(arc, &profile->exact.arcs) {
		uint32_t callee = profile_real_function(profile, arc->callee);
		if (!builder_subject_level(b, arc->site) ||
		    (profile_is_stub(profile, callee) && *id_map_put(&past_stub, arc->site)))
			continue;
		struct sum inclusive = { arc->inclusive, arc->inclusive };
		charge_place(b, arc->site,
			     (struct charge){
				     .total = inclusive, .callee = callee, .calls = arc->calls });
		// The cost of a recursive call is already on the function's own lines.
		if (callee != profile_real_function(profile, arc->site)) {
			charge_place(b, arc->site,
				     (struct charge){ .total = inclusive, .nesting = 1 });
			charge_place(b, arc->site, (struct charge){ .nesting = -1 });
		}
		struct listing_row *row = row_at(&b->listing->code, instruction_of(b, arc->site));
		row->taken += row->is_conditional ? arc->calls : 0;
	}
}

// `from` has the same images as the listing's profile, but may have other places.
static void add_branches(struct listing_builder *b, const struct profile *from)
{
	vector_for_each(branch, &from->exact.branches) {
		if (from == b->profile && builder_subject_level(b, branch->from)) {
			uint32_t callee = profile_real_function(from, branch->to);
			bool is_call = branch->kind == CAPTURE_BRANCH_CALL ||
				       (branch->kind == CAPTURE_BRANCH_JUMP &&
					callee != profile_real_function(from, branch->from));
			charge_place(b, branch->from,
				     (struct charge){ .callee = is_call ? callee : 0,
						      .calls = branch->count });
		}
		struct row_id id;
		if (branch->kind != CAPTURE_BRANCH_CONDITIONAL ||
		    !builder_find_instruction(b, profile_function_at(from, branch->from)->image,
					      from->places.items[branch->from].address, &id))
			continue;
		row_at(&b->listing->code, id)->taken += branch->count;
		row_at(&b->listing->code, id)->executions = branch->executions;
	}
}

// Gives every instruction's line a row, with its branches.
static void complete_lines(struct listing_builder *b)
{
	vector_for_each(part, &b->listing->code) {
		vector_for_each(row, &part->rows) {
			// A branch that was never taken has no record of its own.
			if (b->profile->facts.measure.unit == UNIT_INSTRUCTIONS &&
			    row->is_conditional && !row->executions)
				row->executions = MAX(row->self.samples, row->taken);
			charge_lines(b, row->place, (struct charge){ 0 });
			struct listing_row *line =
				row_at(&b->listing->lines, line_of(b, row->place));
			line->taken += row->taken;
			line->executions += row->executions;
		}
	}
}

static int compare_calls(const void *left, const void *right)
{
	const struct listing_call *a = left, *b = right;
	return sum_compare(a->total, b->total)	   ?:
		       COMPARE(b->calls, a->calls) ?:
						     COMPARE(a->callee, b->callee);
}

static int compare_rows(const void *left, const void *right)
{
	const struct listing_row *a = left, *b = right;
	return COMPARE(a->position, b->position);
}

static int compare_parts(const void *left, const void *right)
{
	const struct listing_part *a = left, *b = right;
	return COMPARE(b->is_subject, a->is_subject)   ?:
		       sum_compare(a->total, b->total) ?:
		       COMPARE(a->start, b->start)     ?:
							 COMPARE(a->function, b->function);
}

// Exact counts have no stacks to show that calls nest, so their sums may exceed what is possible.
static void limit(struct sum *sum, struct sum most)
{
	if (sum->samples > most.samples)
		*sum = most;
}

static void finish_parts(struct listing_parts *parts, struct sum most)
{
	vector_for_each(part, parts) {
		limit(&part->total, most);
		vector_sort(&part->rows, compare_rows);
		vector_for_each(row, &part->rows) {
			limit(&row->total, most);
			vector_sort(&row->calls, compare_calls);
		}
	}
	vector_sort(parts, compare_parts);
}

// An upper bound on the total of the listed functions.
static struct sum upper_bound(const struct listing_builder *b)
{
	const struct profile *profile = b->profile;
	if (!profile_form(profile)->has_calls)
		return b->listing->total;
	uint64_t count = 0;
	vector_for_each(part, &b->listing->code)
		count += profile->exact.functions.items[part->function].total;
	count = MAX(MIN(count, profile->facts.all.samples), b->listing->self.samples);
	return (struct sum){ count, count };
}

void listing_init(struct listing *listing, struct place_resolver *resolver,
		  const struct listing_request *request)
{
	struct profile *profile = resolver->artifacts->profile;
	*listing = (struct listing){ profile };
	struct listing_builder b = { listing, request, resolver, profile,
				     profile->functions.count };
	add_samples(&b);
	add_arcs(&b);
	add_branches(&b, request->branch_stacks ?: profile);
	complete_lines(&b);
	limit(&listing->total, upper_bound(&b));
	finish_parts(&listing->lines, listing->total);
	finish_parts(&listing->code, listing->total);
	struct key_map *maps[] = { &b.ranges,	&b.files, &b.instructions, &b.lines,
				   &b.range_at, &b.calls, &b.open };
	array_for_each(map, maps)
		key_map_free(*map);
	vector_free(&b.by_place);
}

static void free_parts(struct listing_parts *parts)
{
	vector_for_each(part, parts) {
		vector_for_each(row, &part->rows)
			vector_free(&row->calls);
		vector_free(&part->rows);
	}
	vector_free(parts);
}

void listing_deinit(struct listing *listing)
{
	free_parts(&listing->lines);
	free_parts(&listing->code);
	string_set_free(&listing->strings);
}

void listing_put_line(struct buffer *out, const struct listing_part *part, uint64_t number)
{
	size_t start = out->size;
	source_text_put_line(out, &part->source->text, number);
	if (!part->is_script || out->size - start <= MAX_SCRIPT_LINE)
		return;
	out->size = start + MAX_SCRIPT_LINE;
	text_drop_last(out);
	buffer_puts(out, " ...");
}

uint32_t listing_hottest(const struct profile *profile)
{
	AUTO_FREE struct sum *sums = xcalloc(profile->functions.count, sizeof(*sums));
	vector_for_each(entry, &profile->entries) {
		uint32_t place = profile_code_place(profile, entry);
		const struct profile_image *image =
			&profile->images.items[profile_function_at(profile, place)->image];
		if (!string_equal(image->path, WAITS_PSEUDO_IMAGE))
			sum_add(&sums[profile->places.items[place].function], entry->sum);
	}
	uint32_t hottest = 0;
	sums[0] = (struct sum){ 0 };
	uint32_t marker = 0;
	for (size_t i = 1; i < profile->functions.count; i++) {
		const struct profile_function *function = &profile->functions.items[i];
		uint32_t *best = profile_is_script(profile, function) && !function->file ? &marker :
											   &hottest;
		if (sum_compare(sums[i], sums[*best]) < 0)
			*best = i;
	}
	return hottest ?: marker;
}
