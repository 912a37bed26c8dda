// Writes what a frame's address turned out to be, defining each function once. Each thread that
// names frames has one of these. A zeroed one, given a writer, is ready.
#pragma once

#include "base/buffer.h"
#include "base/string_set.h"
#include "capture/writer.h"
#include "image/location.h"

struct places {
	struct capture_writer *writer; // borrowed
	struct string_set functions; // by a key made of all that describes one
	VECTOR(uint32_t) function_ids; // in the same order
	struct buffer key;
};

void places_write(struct places *places, uint32_t frame, uint32_t image,
		  const struct location *location);
void places_deinit(struct places *places);
