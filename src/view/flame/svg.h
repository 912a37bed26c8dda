// A profile as a flame graph, coloured by the kind of code.
#pragma once

#include "view/export/format.h"

MUST_USE profile_writer svg_write;
