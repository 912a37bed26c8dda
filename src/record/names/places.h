// Writes the function and place records that name a frame, defining each function once. Each thread
// that names frames needs its own. Start it zeroed but for `writer`.
#pragma once

#include "base/buffer.h"
#include "base/string_set.h"
#include "capture/writer.h"
#include "image/location.h"

struct places {
	struct capture_writer *writer; // borrowed
	struct string_set functions; // a key for each, made of what identifies it
	VECTOR(uint32_t) function_ids; // in the same order
	struct buffer key;
};

void places_write(struct places *places, uint32_t frame, uint32_t image,
		  const struct location *location);
void places_deinit(struct places *places);
