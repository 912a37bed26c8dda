// BOLT's pre-aggregated profile, which `perf2bolt --pa` reads: how often each branch of one image
// was taken, and each range between two branches ran.
// It writes the image that the filter selects, or else the program that took the most branches.
#include <inttypes.h>

#include "view/export/common.h"
#include "view/export/writer.h"
#include "view/facts/origin.h"

DEFINE_MAP(pair_counts, uint64_t)

// A branch is 'B'. A range is 'F', or 'f' if it was entered from elsewhere: BOLT then also counts
// the fall-through from a call to the block that it returns to.
struct line {
	char kind;
	uint64_t first, second, count, mispredicted;
};

struct lines {
	struct line *items; // a VECTOR
	size_t count, capacity;
};

// Counts the pairs of consecutive edges in each thread. After a gap, the pair's first is 0.
static void count_pairs(struct branch_walk *walk, struct pair_counts *pairs)
{
	VECTOR(uint32_t) latest = { 0 };
	for (struct walk_step step; branch_walk_next(walk, &step);) {
		uint32_t *before = vector_slot(&latest, step.thread);
		++*pair_counts_put(pairs, key_pair(step.follows ? *before : 0, step.edge));
		*before = step.edge;
	}
	vector_free(&latest);
}

static struct error *choose_image(const struct branch_walk *walk, const struct pair_counts *pairs,
				  struct buffer *notes, uint32_t *ret)
{
	AUTO_FREE uint64_t *taken = xcalloc(walk->images.count, sizeof(*taken));
	map_for_each(slot, pairs)
		taken[walk->edges.items[(uint32_t)map_key(pairs, slot)].from.image] +=
			map_value(pairs, slot);
	uint32_t best = 0, candidates = 0;
	for (uint32_t i = 1; i < walk->images.count; i++) {
		const struct walk_image *image = &walk->images.items[i];
		const char *path = image->file.path;
		if (!taken[i] || !image->is_selected || image->file.kind != CAPTURE_IMAGE_FILE ||
		    path[0] == '[' || (!walk->has_image_filter && names_library(path)))
			continue;
		candidates++;
		best = taken[i] > taken[best] ? i : best;
	}
	if (!best)
		return error_create(ENOENT, "name a file with --image, or record more branches",
				    "no branch was taken in %s",
				    walk->has_image_filter ? "such a file" : "a program");
	if (candidates > 1 && walk->has_image_filter)
		return error_create(EINVAL, "name one, as `sonde report --by image` shows it",
				    "BOLT takes one file at a time, and --image matches %u",
				    candidates);
	if (candidates > 1)
		buffer_printf(notes,
			      "that is %s, the busiest of %u programs; --image chooses another",
			      walk->images.items[best].file.path, candidates);
	*ret = best;
	return NULL;
}

// A file that could not be read leaves offsets in place of addresses, and BOLT would not complain.
static void warn_if_nameless(const struct branch_walk *walk, uint32_t image, struct buffer *notes)
{
	vector_for_each(edge, &walk->edges) {
		if (edge->from.image == image && !edge->leaves_nameless)
			return;
	}
	export_note(
		notes,
		"%s was stripped or missing while recording; if it was missing, these are file offsets and BOLT will not match them",
		walk->images.items[image].file.path);
}

// BOLT expects address 0 for an end of a branch that is in another image.
static uint64_t address_in(uint32_t image, struct walk_address end)
{
	return end.image == image ? end.address : 0;
}

// BOLT does not disassemble the PLT, and takes a range there for a sign of the wrong binary. The
// code that its stubs share for lazy binding has no name.
static bool is_in_plt(const struct walk_edge *before, const struct walk_edge *edge)
{
	return edge->leaves_stub || (before->leaves_stub && edge->leaves_nameless);
}

static struct lines lines_of(const struct branch_walk *walk, const struct pair_counts *pairs,
			     uint32_t image)
{
	struct lines lines = { 0 };
	map_for_each(slot, pairs) {
		const struct walk_edge *before = &walk->edges.items[map_key(pairs, slot) >> 32];
		const struct walk_edge *edge = &walk->edges.items[(uint32_t)map_key(pairs, slot)];
		uint64_t count = map_value(pairs, slot);
		if (edge->from.image == image || edge->to.image == image)
			vector_push(&lines, (struct line){ 'B', address_in(image, edge->from),
							   address_in(image, edge->to), count,
							   edge->is_mispredicted ? count : 0 });
		if (before->to.image == image && edge->from.image == image &&
		    !is_in_plt(before, edge))
			vector_push(&lines,
				    (struct line){ before->is_local ? 'F' : 'f', before->to.address,
						   edge->from.address, count });
	}
	return lines;
}

static int compare_lines(const void *left, const void *right)
{
	const struct line *a = left, *b = right;
	return COMPARE(a->kind, b->kind)	   ?:
		       COMPARE(a->first, b->first) ?:
						     COMPARE(a->second, b->second);
}

struct error *bolt_write(struct output *out, struct branch_walk *walk, struct buffer *notes)
{
	AUTO(pair_counts_free) struct pair_counts pairs = { 0 };
	count_pairs(walk, &pairs);
	uint32_t image = 0;
	TRY(choose_image(walk, &pairs, notes, &image));
	warn_if_nameless(walk, image, notes);
	struct lines lines = lines_of(walk, &pairs, image);
	vector_sort(&lines, compare_lines);
	uint64_t count = 0, mispredicted = 0;
	vector_for_each(line, &lines) {
		count += line->count;
		mispredicted += line->mispredicted;
		if (line != vector_last(&lines) && !compare_lines(line, line + 1))
			continue;
		buffer_printf(&out->text, "%c %" PRIx64 " %" PRIx64 " %" PRIu64, line->kind,
			      line->first, line->second, count);
		if (line->kind == 'B')
			buffer_printf(&out->text, " %" PRIu64, mispredicted);
		buffer_putc(&out->text, '\n');
		count = mispredicted = 0;
		output_drain(out);
	}
	vector_free(&lines);
	return NULL;
}
