// The names of the setting records that sonde's own readers act on. They are in files.
#pragma once

// The capture was imported from a file of which only a part could be read.
#define CAPTURE_SETTING_DAMAGED_SOURCE "DAMAGED_SOURCE"
