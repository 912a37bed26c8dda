#include "record/names/scripts.h"

void scripts_deinit(struct scripts *scripts)
{
	places_deinit(&scripts->places);
	id_map_free(&scripts->images);
	id_map_free(&scripts->frames);
}

static uint32_t image_id(struct scripts *scripts, const char *language)
{
	uint32_t *id = id_map_put(&scripts->images, (uintptr_t)language);
	if (!*id) {
		AUTO_FREE char *path = xasprintf("[%s]", language);
		*id = CAPTURE_WRITE(scripts->places.writer, CAPTURE_IMAGE,
				    .image = { CAPTURE_IMAGE_SCRIPT, path, .language = language });
	}
	return *id;
}

uint32_t scripts_frame_id(struct scripts *scripts, const struct script_function *function,
			  uint32_t line)
{
	uint32_t *id = id_map_put(&scripts->frames, key_pair(function->number, line));
	if (likely(*id))
		return *id;

	uint32_t image = image_id(scripts, function->language);
	*id = CAPTURE_WRITE(scripts->places.writer, CAPTURE_FRAME,
			    .frame = { image, .address = map_count(&scripts->frames) });
	struct location location = {
		.is_runtime = function->is_runtime,
		.depth = 1,
		.levels[0] = { function->name, function->file, function->line, function->file,
			       line },
	};
	places_write(&scripts->places, *id, image, &location);
	return *id;
}
