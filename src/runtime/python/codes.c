#include "runtime/python/codes.h"

// A program can make code without end, so the map starts afresh at this size.
#define MAX_SIZE MIB(32)

static void forget_all(struct python_codes *codes)
{
	map_for_each(slot, &codes->by_hashes)
		vector_free(&map_value(&codes->by_hashes, slot).lines);
	python_code_map_free(&codes->by_hashes);
	codes->size = 0;
}

void python_codes_deinit(struct python_codes *codes)
{
	forget_all(codes);
	python_qualifier_clear(&codes->qualifier);
	buffer_free(&codes->name);
	buffer_free(&codes->file);
	buffer_free(&codes->lines);
}

// Contents that were not resident cannot have been written lately, so they need no hash.
static bool is_same_code(const struct python_item *now, const struct python_item *then)
{
	return now->members_hash == then->members_hash &&
	       (now->contents_hash == then->contents_hash || !then->contents_hash);
}

// From 3.13 on, a frame of this code checks what a specialised call of __init__ returns.
static bool is_hidden(const struct script_function *function)
{
	return string_equal(function->name, "__init__") && string_equal(function->file, "__init__");
}

static bool read_code(struct python_codes *codes, struct runtime_stack *stack,
		      const struct python_item *frame, struct python_code *ret)
{
	const struct python_layout *layout = &codes->build->request.layout;
	struct python_reader reader = { .walk.item.address = frame->address, .stack = stack };
	struct python_walk *walk = &reader.walk;
	if (!python_identify(walk, &codes->build->request) || !is_same_code(&walk->item, frame) ||
	    !python_read_string(stack, layout, python_member(walk, layout->code.name),
				&codes->name) ||
	    !python_read_string(stack, layout, python_member(walk, layout->code.file),
				&codes->file))
		return false;
	if (layout->frame.globals)
		python_qualify(&codes->qualifier, stack, codes->build, frame, &codes->name);
	python_read_byte_string(stack, layout, python_member(walk, layout->code.lines),
				&codes->lines);
	int32_t first_line = python_int_member(walk, layout->code.first_line);
	struct script_function function = { .name = buffer_text(&codes->name),
					    .file = buffer_text(&codes->file),
					    .line = MAX(first_line, 0) };
	*ret = (struct python_code){
		frame->address,
		is_hidden(&function) ? NULL : runtime_function(codes->runtime, function),
		line_table_decode((struct span){ (uint8_t *)codes->lines.data, codes->lines.size },
				  codes->build->line_format, first_line),
	};
	return true;
}

const struct python_code *python_codes_find(struct python_codes *codes, struct runtime_stack *stack,
					    const struct python_item *frame)
{
	uint64_t key = python_code_key(frame);
	struct python_code *known = python_code_map_get(&codes->by_hashes, key), code;
	if (likely(known))
		return known->address == frame->address ? known : NULL;
	if (!read_code(codes, stack, frame, &code))
		return NULL;
	if (codes->size > MAX_SIZE)
		forget_all(codes);
	codes->size += 2 * sizeof(code) + code.lines.capacity * sizeof(*code.lines.items);
	known = python_code_map_put(&codes->by_hashes, key);
	*known = code;
	return known;
}
