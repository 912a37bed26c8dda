#include "record/names/scripts.h"

void scripts_deinit(struct scripts *scripts)
{
	places_deinit(&scripts->places);
	string_set_free(&scripts->strings);
	id_map_free(&scripts->images);
	script_map_free(&scripts->frames);
}

static uint32_t image_id(struct scripts *scripts, const char *language)
{
	uint32_t *id = id_map_put(&scripts->images, string_set_add(&scripts->strings, language));
	if (!*id) {
		AUTO_FREE char *path = xasprintf("[%s]", language);
		*id = CAPTURE_WRITE(scripts->places.writer, CAPTURE_IMAGE,
				    .image = { CAPTURE_IMAGE_SCRIPT, path, .language = language });
	}
	return *id;
}

uint32_t scripts_frame_id(struct scripts *scripts, const struct script_place *place)
{
	uint32_t image = image_id(scripts, place->language);
	struct script_key key = { image, string_set_add(&scripts->strings, place->function),
				  string_set_add(&scripts->strings, place->file),
				  place->declared_line, place->line };
	uint32_t *id = script_map_put(&scripts->frames, key);
	if (likely(*id))
		return *id;

	*id = CAPTURE_WRITE(scripts->places.writer, CAPTURE_FRAME,
			    .frame = { image, .address = map_count(&scripts->frames) });
	struct location location = {
		.depth = 1,
		.levels[0] = { place->function, place->file, place->declared_line, place->file,
			       place->line },
	};
	places_write(&scripts->places, *id, image, &location);
	return *id;
}
