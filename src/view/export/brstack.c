// Stacks of branches for llvm-profgen, in the text of `perf script -F ip,brstack
// --show-mmap-events`.
// llvm-profgen supports only one load address for each file, whatever the process. So each image is
// written at the address that its first process had, or above all others if that one is taken. Only
// the stacks that touch a selected image are written.
#include <inttypes.h>

#include "base/escape.h"
#include "view/export/common.h"
#include "view/export/writer.h"

#define DEPTH 32
// Equal stacks are merged in a table, which is written out at this size to bound its memory.
#define MAX_STACKS (1 << 17)
#define MOVE_ALIGNMENT MIB(2)

struct stack {
	uint32_t depth;
	uint32_t edges[DEPTH]; // oldest first
};

static khint_t hash_stack(struct stack stack)
{
	uint64_t hash = 0;
	for (uint32_t i = 0; i < stack.depth; i++)
		hash = (hash + stack.edges[i]) * 0x100000001b3;
	return hash_u64(hash);
}

#define stacks_equal(a, b) \
	((a).depth == (b).depth && !memcmp((a).edges, (b).edges, (a).depth * sizeof(uint32_t)))
DEFINE_KEYED_MAP(stack_counts, struct stack, uint64_t, hash_stack, stacks_equal)

// Where an image is in the output. One without mappings has an empty span.
struct placement {
	uint64_t bias, start, end;
	bool is_used, is_announced; // by a selected branch; in the output
};

struct writer {
	struct output *out;
	const struct branch_walk *walk;
	struct placement *placements; // by image
	VECTOR(struct stack) open; // by thread
	struct stack_counts counts;
	struct buffer *notes;
	bool has_written;
};

static bool is_taken(const struct writer *w, uint64_t start, uint64_t end)
{
	for (size_t i = 1; i < w->walk->images.count; i++) {
		if (start < w->placements[i].end && w->placements[i].start < end)
			return true;
	}
	return false;
}

static void place_images(struct writer *w)
{
	uint64_t top = 0;
	for (size_t i = 1; i < w->walk->images.count; i++) {
		const struct walk_image *image = &w->walk->images.items[i];
		if (!image->mappings.count)
			continue;
		uint64_t low = UINT64_MAX, high = 0;
		vector_for_each(mapping, &image->mappings) {
			low = MIN(low, mapping->address);
			high = MAX(high, mapping->address + mapping->size);
		}
		uint64_t bias = image->mappings.items[0].start - image->mappings.items[0].address;
		if (is_taken(w, low + bias, high + bias))
			bias = (top / MOVE_ALIGNMENT + 1) * MOVE_ALIGNMENT;
		w->placements[i] = (struct placement){ bias, low + bias, high + bias };
		top = MAX(top, high + bias);
	}
}

// llvm-profgen identifies a file by its base name, and would mix up two files that share one.
static bool has_namesake_before(const struct branch_walk *walk, const struct walk_image *image)
{
	for (const struct walk_image *other = walk->images.items + 1; other < image; other++) {
		if (other->is_selected && other->mappings.count &&
		    string_equal(base_name(other->file.path), base_name(image->file.path)))
			return true;
	}
	return false;
}

// Writes only the mappings that the branches so far need, so that a filter leaves out the rest.
static void put_mappings(struct writer *w)
{
	struct buffer *text = &w->out->text;
	for (size_t i = 1; i < w->walk->images.count; i++) {
		const struct walk_image *image = &w->walk->images.items[i];
		struct placement *placement = &w->placements[i];
		if (!image->is_selected || !image->mappings.count || !placement->is_used ||
		    placement->is_announced)
			continue;
		placement->is_announced = true;
		if (has_namesake_before(w->walk, image)) {
			export_note(
				w->notes,
				"%s was left out, since another file has the same base name; export it with --image",
				image->file.path);
			continue;
		}
		vector_for_each(mapping, &image->mappings) {
			buffer_printf(text,
				      "PERF_RECORD_MMAP2 %u/%u: [0x%" PRIx64 "(0x%" PRIx64
				      ") @ %#" PRIx64 " 00:00 0 0]: r-xp ",
				      mapping->pid, mapping->pid,
				      mapping->address + placement->bias, mapping->size,
				      mapping->file_offset);
			escape_text(text, image->file.path);
			buffer_putc(text, '\n');
		}
	}
}

// Generated code keeps its address, unless that would put it inside another process's file.
static uint64_t address_of(const struct writer *w, struct walk_address end)
{
	const struct placement *placement = &w->placements[end.image];
	if (!placement->end && is_taken(w, end.address, end.address + 1))
		return 0;
	return end.address + placement->bias;
}

static void put_stack(struct writer *w, const struct stack *stack, uint64_t count)
{
	const struct walk_edge *edges = w->walk->edges.items;
	struct buffer *text = &w->out->text;
	if (count > 1)
		buffer_printf(text, "%" PRIu64 "\n", count);
	buffer_printf(text, " %16" PRIx64, address_of(w, edges[stack->edges[stack->depth - 1]].to));
	for (uint32_t i = stack->depth; i--;) {
		const struct walk_edge *edge = &edges[stack->edges[i]];
		buffer_printf(text, " 0x%" PRIx64 "/0x%" PRIx64 "/%c/-/-/0 ",
			      address_of(w, edge->from), address_of(w, edge->to),
			      edge->is_mispredicted ? 'M' : '-');
	}
	buffer_putc(text, '\n');
}

static void put_stacks(struct writer *w)
{
	put_mappings(w);
	map_for_each(slot, &w->counts) {
		put_stack(w, &map_key(&w->counts, slot), map_value(&w->counts, slot));
		w->has_written = true;
		if (!output_drain(w->out))
			break;
	}
	stack_counts_free(&w->counts);
}

static void count_stack(struct writer *w, const struct stack *stack)
{
	const struct walk_image *images = w->walk->images.items;
	for (uint32_t i = 0; i < stack->depth; i++) {
		const struct walk_edge *edge = &w->walk->edges.items[stack->edges[i]];
		if (images[edge->from.image].is_selected || images[edge->to.image].is_selected) {
			++*stack_counts_put(&w->counts, *stack);
			break;
		}
	}
	if (map_count(&w->counts) == MAX_STACKS)
		put_stacks(w);
}

// Chooses where to split a full stack. The branch there goes in both stacks, or else the range
// after it would be in neither. It must not be a call, which would then be counted twice. Always
// choosing the conditional with the lowest target in the newer half makes the stacks of a loop
// equal, so that they merge.
static uint32_t choose_cut(const struct writer *w, const struct stack *stack)
{
	uint32_t cut = DEPTH - 1;
	uint64_t lowest = UINT64_MAX;
	for (uint32_t i = DEPTH - 1; i && (i >= DEPTH / 2 || lowest == UINT64_MAX); i--) {
		const struct walk_edge *edge = &w->walk->edges.items[stack->edges[i]];
		uint64_t rank = edge->is_conditional ? edge->to.address : UINT64_MAX - 1;
		if (edge->is_local && rank < lowest) {
			lowest = rank;
			cut = i;
		}
	}
	return cut;
}

static void add_step(struct writer *w, struct walk_step step)
{
	struct stack *stack = vector_slot(&w->open, step.thread);
	if (!step.follows) {
		count_stack(w, stack);
		stack->depth = 0;
	} else if (stack->depth == DEPTH) {
		uint32_t cut = choose_cut(w, stack);
		stack->depth = cut + 1;
		count_stack(w, stack);
		stack->depth = DEPTH - cut;
		memmove(stack->edges, stack->edges + cut, stack->depth * sizeof(uint32_t));
	}
	stack->edges[stack->depth++] = step.edge;
	const struct walk_edge *edge = &w->walk->edges.items[step.edge];
	w->placements[edge->from.image].is_used = w->placements[edge->to.image].is_used = true;
}

struct error *brstack_write(struct output *out, struct branch_walk *walk, struct buffer *notes)
{
	AUTO_FREE struct placement *placements = xcalloc(walk->images.count, sizeof(*placements));
	struct writer w = { out, walk, placements, .notes = notes };
	place_images(&w);
	for (struct walk_step step; !out->failure && branch_walk_next(walk, &step);)
		add_step(&w, step);
	vector_for_each(stack, &w.open)
		count_stack(&w, stack);
	put_stacks(&w);
	vector_free(&w.open);
	if (w.has_written)
		return NULL;
	buffer_free(&out->text);
	return error_create(ENOENT, "drop a filter, or record more branches",
			    "there is no branch to export");
}
