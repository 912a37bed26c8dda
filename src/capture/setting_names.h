// The settings and notes that sonde's own readers act on. These texts are in files.
#pragma once

// The capture was imported from a file of which only a part could be read.
#define CAPTURE_SETTING_DAMAGED_SOURCE "DAMAGED_SOURCE"

// How the note starts that says why the timer was sampled rather than cycles.
#define CAPTURE_NOTE_TIMER "using the cpu-clock timer: "
