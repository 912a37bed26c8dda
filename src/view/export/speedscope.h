// speedscope's JSON: a sampled profile for each thread, with its stacks in order and weighted as in
// a report.
#pragma once

#include "view/export/writer.h"

MUST_USE profile_writer speedscope_write;
