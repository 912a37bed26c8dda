#include "record/names/places.h"

static uint32_t function_id(struct places *places, const struct capture_function *function)
{
	places->key.size = 0;
	// A native function is identified by its address, an inlined or script one by its
	// declaration.
	buffer_put_decimal(&places->key, function->image);
	buffer_putc(&places->key, function->size ? '@' : ':');
	buffer_put_decimal(&places->key, function->size ? function->start : function->line);
	buffer_putc(&places->key, ' ');
	if (!function->size) {
		buffer_puts(&places->key, function->file ?: "");
		buffer_putc(&places->key, ' ');
	}
	buffer_puts(&places->key, function->name ?: "");

	uint32_t number = string_set_add(&places->functions, buffer_text(&places->key));
	if (number > places->function_ids.count)
		vector_push(&places->function_ids,
			    CAPTURE_WRITE(places->writer, CAPTURE_FUNCTION, .function = *function));
	return places->function_ids.items[number - 1];
}

void places_write(struct places *places, uint32_t frame, uint32_t image,
		  const struct location *location)
{
	for (size_t i = 0; i < location->depth; i++) {
		const struct location_level *level = &location->levels[i];
		struct capture_function function = {
			.image = image,
			.name = level->name,
			.start = i ? 0 : location->start,
			.size = i ? 0 : location->size,
			.file = level->declared_file,
			.line = level->declared_line,
			.language = location->language,
			.is_runtime = location->is_runtime,
		};
		uint32_t id = function_id(places, &function);
		CAPTURE_WRITE(places->writer, CAPTURE_PLACE,
			      .place = { frame, id, level->file, level->line });
	}
}

void places_deinit(struct places *places)
{
	string_set_free(&places->functions);
	vector_free(&places->function_ids);
	buffer_free(&places->key);
}
