// Percentages, as OProfile prints them: in seven characters, where they fit.
#pragma once

#include "view/text/text.h"

// "75.0000", " 5.0000", "100.000", "      0", "1.0e-04"
struct phrase op_percent(double percent);
// The same with a sign, unless it is zero.
struct phrase op_percent_change(double percent);
