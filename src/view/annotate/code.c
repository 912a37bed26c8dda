// The instructions of a listing, from the binaries.
#include <inttypes.h>

#include "image/demangle.h"
#include "view/annotate/builder.h"

// A real function's ranges that have yet to be listed, each by an address in it.
struct pending {
	uint64_t *items; // a VECTOR
	size_t count, capacity;
};

static uint32_t image_of(const struct listing_builder *b, uint32_t function)
{
	return b->profile->functions.items[function].image;
}

static uint32_t add_part(struct listing_builder *b, uint32_t function, uint64_t start)
{
	vector_push(&b->listing->code, (struct listing_part){
					       .function = function,
					       .is_subject = builder_is_subject(b, function),
					       .start = start,
					       .binary = artifacts_binary(b->resolver->artifacts,
									  image_of(b, function)),
				       });
	return b->listing->code.count;
}

static struct row_id add_row(struct listing_builder *b, uint32_t part_id, struct listing_row row)
{
	struct listing_part *part = &b->listing->code.items[part_id];
	uint32_t image = image_of(b, part->function);
	const char *file = b->profile->places.items[row.place].file;
	row.source = file ? artifacts_source(b->resolver->artifacts, image, file) : NULL;
	vector_push(&part->rows, row);
	*key_map_put(&b->range_at, (struct key){ image, row.position }) = part_id + 1;
	*key_map_put(&b->instructions, (struct key){ part_id, row.position }) = part->rows.count;
	return (struct row_id){ part_id, part->rows.count - 1 };
}

// "name+0x1f", with `fallback` if the binary has no name.
static const char *name_target(struct listing_builder *b, const char *name, const char *fallback,
			       uint64_t offset)
{
	AUTO_FREE char *readable = name ? demangle(name) : NULL;
	name = readable ?: name ?: fallback;
	AUTO_FREE char *full = name && offset ? xasprintf("%s+0x%" PRIx64, name, offset) : NULL;
	return string_set_intern(&b->listing->strings, full ?: name);
}

static bool is_cold(struct image *image, uint64_t address)
{
	struct image_range range;
	return image_symbol(image, address, &range) && range.is_fragment;
}

// Names a branch's target. A target in another range of the same function is added to `pending`.
static void follow(struct listing_builder *b, const struct listing_part *part,
		   struct listing_row *row, struct pending *pending)
{
	const struct profile_function *function = &b->profile->functions.items[part->function];
	struct image *image = part->binary->image;
	struct location there;
	image_locate(image, row->target, &there);
	const char *name = there.levels[0].name;
	AUTO_FREE char *nameless = xasprintf(
		"%s+0x%" PRIx64, b->profile->images.items[function->image].name, there.start);
	row->target_name = name_target(b, name, nameless, row->target - there.start);
	if (there.start == part->start || !name || !function->mangled ||
	    !string_equal(name, function->mangled))
		return;
	vector_push(pending, row->target);
	if (is_cold(image, row->target)) {
		AUTO_FREE char *cold = xasprintf("%s.cold", function->name);
		row->target_name = name_target(b, NULL, cold, row->target - there.start);
	}
}

// Returns the instruction's length.
static uint8_t add_instruction(struct listing_builder *b, uint32_t part_id, uint64_t address,
			       struct pending *pending)
{
	const struct listing_part *part = &b->listing->code.items[part_id];
	struct image *image = part->binary->image;
	const struct arch *arch = image_arch(image);
	struct code code = image_code(image, address);
	struct disassembly disassembly;
	b->listing->missing_library =
		arch->disassemble(code, address, b->request->syntax, &disassembly) ?:
			b->listing->missing_library;
	struct listing_row row = {
		.position = address,
		.place = place_resolver_at(b->resolver, part->function, address),
		.length = disassembly.length,
	};
	if (!builder_subject_level(b, row.place))
		return row.length;
	row.text = string_set_intern(&b->listing->strings, disassembly.text);
	struct transfer transfer;
	if (arch->decode_transfer(code, address, &transfer)) {
		row.is_conditional = transfer.kind == TRANSFER_CONDITIONAL;
		row.target = transfer.target;
	}
	if (row.target)
		follow(b, part, &row, pending);
	else if (disassembly.slot)
		row.target_name = name_target(b, image_import(image, disassembly.slot), NULL, 0);
	add_row(b, part_id, row);
	return row.length;
}

// Lists the range of a real function that holds `address`, and those that it jumps to.
static void add_ranges(struct listing_builder *b, uint32_t function, struct image *image,
		       uint64_t address)
{
	struct pending pending = { 0 };
	vector_push(&pending, address);
	while (pending.count) {
		struct location range;
		image_locate(image, pending.items[--pending.count], &range);
		uint32_t *id =
			key_map_put(&b->ranges, (struct key){ image_of(b, function), range.start });
		if (*id)
			continue;
		*id = add_part(b, function, range.start);
		vector_last(&b->listing->code)->is_cold = is_cold(image, range.start);
		for (uint64_t at = range.start;
		     at - range.start < range.size && image_code(image, at).bytes.size;)
			at += add_instruction(b, *id - 1, at, &pending);
	}
	vector_free(&pending);
}

bool builder_find_instruction(const struct listing_builder *b, uint32_t image, uint64_t address,
			      struct row_id *ret)
{
	for (uint64_t back = 0; back < LONGEST_INSTRUCTION; back++) {
		const uint32_t *part =
			key_map_get(&b->range_at, (struct key){ image, address - back });
		if (!part)
			continue;
		const uint32_t *row =
			key_map_get(&b->instructions, (struct key){ *part - 1, address - back });
		*ret = (struct row_id){ *part - 1, row ? *row - 1 : 0 };
		if (!back || back < b->listing->code.items[ret->part].rows.items[ret->row].length)
			return true;
	}
	return false;
}

struct row_id builder_instruction(struct listing_builder *b, uint32_t place_id)
{
	struct profile_place place = b->profile->places.items[place_id];
	uint32_t function = profile_real_function(b->profile, place_id),
		 image = image_of(b, function);
	struct image *binary = artifacts_binary(b->resolver->artifacts, image)->image;
	struct row_id found;
	if (binary && image_arch(binary)) {
		uint64_t address = place.address - place.is_return;
		if (builder_find_instruction(b, image, address, &found))
			return found;
		add_ranges(b, function, binary, address);
		if (builder_find_instruction(b, image, address, &found))
			return found;
	}
	// Only the address is known. A JIT may have had several functions there.
	uint32_t *part = key_map_put(&b->ranges, (struct key){ image, 0, function });
	*part = *part ?: add_part(b, function, b->profile->functions.items[function].start);
	const uint32_t *row =
		key_map_get(&b->instructions, (struct key){ *part - 1, place.address });
	if (row)
		return (struct row_id){ *part - 1, *row - 1 };
	return add_row(b, *part - 1, (struct listing_row){ place.address, .place = place_id });
}
