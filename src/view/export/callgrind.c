// The callgrind format, which KCachegrind and callgrind_annotate read.
#include "view/export/writer.h"
#include <inttypes.h>

#include "base/escape.h"
#include "profile/sum/arcs.h"
#include "view/export/common.h"
#include "view/facts/facts.h"

static const char unknown[] = "???";

// A name is written once, with a number that then stands for it.
struct names {
	struct string_set set;
	uint32_t current; // in the lines that follow
};

struct writer {
	struct buffer *out;
	const struct profile *profile;
	const struct exact_counts *graph;
	struct names objects, files, functions;
	// By function. Readers identify a function by its file too, so it must have the same file
	// wherever it is named.
	const char **main_files;
	uint32_t function; // the current one
	struct buffer scratch;
};

static uint32_t put_name(struct writer *w, const char *key, struct names *names, const char *name)
{
	size_t known = names->set.strings.count;
	uint32_t id = string_set_add(&names->set, name);
	buffer_puts(w->out, key);
	buffer_puts(w->out, "=(");
	buffer_put_decimal(w->out, id);
	buffer_putc(w->out, ')');
	if (id > known) {
		buffer_putc(w->out, ' ');
		escape_text(w->out, name[strspn(name, " ")] ? name : unknown);
	}
	buffer_putc(w->out, '\n');
	return id;
}

static void put_function(struct writer *w, const char *key, uint32_t id)
{
	w->scratch.size = 0;
	export_put_name(&w->scratch, &w->profile->functions.items[id]);
	put_name(w, key, &w->functions, buffer_text(&w->scratch));
}

static void put_object(struct writer *w, const char *key, uint32_t function)
{
	uint32_t image = w->profile->functions.items[function].image;
	put_name(w, key, &w->objects, w->profile->images.items[image].path);
}

static uint32_t function_at(const struct profile *profile, uint32_t place)
{
	return place ? profile_real_function(profile, place) : PROFILE_TRUNCATED;
}

static const char *file_at(const struct writer *w, uint32_t place)
{
	return w->profile->places.items[place].file ?:
						      w->main_files[function_at(w->profile, place)];
}

static void put_position(struct writer *w, uint32_t id)
{
	const struct profile_place *place = &w->profile->places.items[id];
	buffer_printf(w->out, "0x%" PRIx64 " %u", place->address, place->file ? place->line : 0);
}

static void put_amount(struct writer *w, uint32_t place, uint64_t amount)
{
	put_position(w, place);
	buffer_putc(w->out, ' ');
	buffer_put_decimal(w->out, amount);
	buffer_putc(w->out, '\n');
}

// Makes the function and the file of a place the current ones.
static void move_to(struct writer *w, uint32_t place)
{
	uint32_t function = function_at(w->profile, place);
	const char *main_file = w->main_files[function], *file = file_at(w, place);
	if (function != w->function) {
		w->function = function;
		buffer_putc(w->out, '\n');
		put_object(w, "ob", function);
		w->files.current = put_name(w, "fl", &w->files, main_file);
		put_function(w, "fn", function);
	}
	if (string_set_find(&w->files.set, file) != w->files.current)
		w->files.current = put_name(w, file == main_file ? "fe" : "fi", &w->files, file);
}

static void put_cost(struct writer *w, size_t index)
{
	const struct exact_cost *cost = &w->graph->costs.items[index];
	put_amount(w, cost->place, cost->count);
}

static void put_arc(struct writer *w, size_t index)
{
	const struct profile *profile = w->profile;
	const struct exact_arc *arc = &w->graph->arcs.items[index];
	uint32_t id = function_at(profile, arc->callee);
	const struct profile_function *callee = &profile->functions.items[id];
	put_object(w, "cob", id);
	// callgrind_annotate shortens paths below its own folder, but not here, and so would list
	// the callee twice.
	if (string_set_find(&w->files.set, w->main_files[id]) != w->files.current)
		put_name(w, "cfi", &w->files, w->main_files[id]);
	put_function(w, "cfn", id);
	// With no calls, the cost would be taken for the caller's own.
	buffer_printf(w->out, "calls=%" PRIu64 " ", MAX(arc->calls, 1));
	if (profile_form(profile)->has_calls)
		put_position(w, profile_outermost(profile, arc->callee));
	else
		buffer_printf(w->out, "0x%" PRIx64 " %u", callee->start, callee->line);
	buffer_putc(w->out, '\n');
	// Readers add up the arcs to a function, and this cost is already in the outer call's.
	put_amount(w, arc->site, id == w->function ? 0 : arc->inclusive);
}

static void put_jump(struct writer *w, size_t index)
{
	const struct exact_branch *jump = &w->graph->branches.items[index];
	uint32_t function = function_at(w->profile, jump->to);
	if (function != w->function || file_at(w, jump->to) != file_at(w, jump->from))
		put_name(w, "jfi", &w->files, file_at(w, jump->to));
	if (function != w->function)
		put_function(w, "jfn", function);
	if (jump->kind == CAPTURE_BRANCH_CONDITIONAL)
		buffer_printf(w->out, "jcnd=%" PRIu64 "/%" PRIu64 " ", jump->count,
			      jump->executions);
	else
		buffer_printf(w->out, "jump=%" PRIu64 " ", jump->count);
	put_position(w, jump->to);
	buffer_putc(w->out, '\n');
	put_position(w, jump->from);
	buffer_putc(w->out, '\n');
}

enum line_kind {
	LINE_COST,
	LINE_ARC,
	LINE_JUMP
};

static void (*const put_line[])(struct writer *w, size_t index) = { put_cost, put_arc, put_jump };

struct lines {
	struct line {
		uint32_t function, place;
		uint64_t address;
		enum line_kind kind;
		uint32_t index;
	} * items; // a VECTOR
	size_t count, capacity;
};

static int compare_lines(const void *left, const void *right)
{
	const struct line *a = left, *b = right;
	int order = COMPARE(a->function, b->function) ?: COMPARE(a->address, b->address);
	return order ?: COMPARE(a->kind, b->kind) ?: COMPARE(a->index, b->index);
}

static void add_line(struct lines *lines, const struct profile *profile, uint32_t place,
		     enum line_kind kind, size_t index)
{
	vector_push(lines, (struct line){ function_at(profile, place), place,
					  profile->places.items[place].address, kind, index });
}

static struct lines sorted_lines(const struct profile *profile, const struct exact_counts *graph)
{
	struct lines lines = { 0 };
	for (size_t i = 0; i < graph->costs.count; i++)
		add_line(&lines, profile, graph->costs.items[i].place, LINE_COST, i);
	for (size_t i = 0; i < graph->arcs.count; i++)
		add_line(&lines, profile, graph->arcs.items[i].site, LINE_ARC, i);
	for (size_t i = 0; i < graph->branches.count; i++)
		add_line(&lines, profile, graph->branches.items[i].from, LINE_JUMP, i);
	vector_sort(&lines, compare_lines);
	return lines;
}

// The caller frees the array.
static const char **find_main_files(const struct profile *profile)
{
	const char **main_files = xcalloc(profile->functions.count, sizeof(*main_files));
	// Assembly has lines, but often no declaration.
	vector_for_each(place, &profile->places)
		main_files[place->function] = main_files[place->function] ?: place->file;
	for (size_t i = 0; i < profile->functions.count; i++)
		main_files[i] = profile->functions.items[i].file ?: main_files[i] ?: unknown;
	return main_files;
}

static void put_heading(struct writer *w, const char *key, const char *text)
{
	buffer_printf(w->out, "%s: ", key);
	escape_text(w->out, text);
	buffer_putc(w->out, '\n');
	w->scratch.size = 0;
}

static void put_header(struct writer *w, const struct profile *profile, const char *weights_remark,
		       uint64_t total)
{
	const struct profile_facts *facts = &profile->facts;
	buffer_puts(w->out, "# callgrind format\nversion: 1\ncreator: sonde " SONDE_VERSION "\n");
	if (profile->tasks.count > 1)
		buffer_printf(w->out, "pid: %u\n", profile->tasks.items[1].pid);
	put_heading(w, "cmd", facts->meta.command);
	facts_put_measured(&w->scratch, facts);
	put_heading(w, "desc: Measured", buffer_text(&w->scratch));
	if (facts_put_other_events(&w->scratch, facts))
		put_heading(w, "desc: Events", buffer_text(&w->scratch));
	if (facts_put_missed(&w->scratch, facts))
		put_heading(w, "desc: Missed", buffer_text(&w->scratch));
	vector_for_each(damage, &facts->damage)
		put_heading(w, "desc: Warning", (*damage)->cause);
	vector_for_each(note, &facts->notes)
		put_heading(w, "desc: Note", *note);
	if (*weights_remark)
		put_heading(w, "desc: Counts", weights_remark);
	if (!facts->measure.form->has_calls)
		put_heading(w, "desc: Calls",
			    "not counted; each number is of the stacks that have that call");
	buffer_printf(w->out, "positions: instr line\nevents: %s\nsummary: %" PRIu64 "\n",
		      facts->measure.symbol, total);
}

// A sampled profile in the form of exact counts. An arc's `calls` are the samples that have it.
static struct exact_counts graph_of_samples(const struct profile *profile)
{
	struct exact_counts graph = { 0 };
	AUTO(arcs_free)
	struct arcs arcs = arcs_sum(profile, (struct arc_request){ ARCS_BY_CALL_SITE });
	vector_for_each(arc, &arcs)
		vector_push(&graph.arcs, (struct exact_arc){ arc->site, arc->target,
							     arc->total.samples, arc->inclusive });

	AUTO_FREE uint64_t *costs = xcalloc(profile->places.count, sizeof(*costs));
	vector_for_each(entry, &profile->entries)
		costs[profile->stacks.items[entry->stack].place] +=
			profile_amount(profile, entry->sum);
	for (size_t i = 1; i < profile->places.count; i++) {
		if (costs[i])
			vector_push(&graph.costs, (struct exact_cost){ i, costs[i] });
	}
	return graph;
}

struct error *callgrind_write(struct output *out, const struct profile *weighted,
			      struct buffer *notes)
{
	if (!profile_form(weighted)->has_stacks)
		return error_create(
			EINVAL, "record with `sonde calls`",
			"a trace of branches lacks the costs of calls that --format callgrind needs");
	AUTO(resampled_free) struct resampled resampled = resample(weighted, true);
	const struct profile *profile = &resampled.profile;
	AUTO(exact_counts_free) struct exact_counts sampled = { 0 };
	AUTO_FREE const char **main_files = find_main_files(profile);
	struct writer w = { &out->text, profile, &profile->exact, .main_files = main_files };
	if (!profile_form(profile)->has_calls) {
		sampled = graph_of_samples(profile);
		w.graph = &sampled;
	}
	uint64_t total = 0;
	vector_for_each(cost, &w.graph->costs)
		total += cost->count;
	export_note_weights(notes, &resampled);
	put_header(&w, weighted, buffer_text(notes), total);
	struct lines lines = sorted_lines(profile, w.graph);
	for (size_t i = 0; i < lines.count && output_drain(out); i++) {
		move_to(&w, lines.items[i].place);
		put_line[lines.items[i].kind](&w, lines.items[i].index);
	}
	buffer_printf(w.out, "\ntotals: %" PRIu64 "\n", total);
	vector_free(&lines);
	string_set_free(&w.objects.set);
	string_set_free(&w.files.set);
	string_set_free(&w.functions.set);
	buffer_free(&w.scratch);
	export_note_waiting(notes, profile);
	return NULL;
}
