// Interns lines of scripts as frames of the capture. Such a frame already carries its names, so
// they are written with it, and not by the naming thread. Use it from the recording thread.
#pragma once

#include "record/names/places.h"
#include "runtime/functions.h"

// Start it zeroed but for `places.writer`.
struct scripts {
	struct places places;
	struct id_map images; // by the address of the language's interned name
	struct id_map frames; // by the function's number and the line
};

void scripts_deinit(struct scripts *scripts);

// Defines the frame, its function and its language's image in the capture, if they are new. All
// functions must be from one set.
uint32_t scripts_frame_id(struct scripts *scripts, const struct script_function *function,
			  uint32_t line);
