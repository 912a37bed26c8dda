// Folded stacks; see view/flame/folded.h.
#pragma once

#include "view/export/writer.h"

MUST_USE profile_writer folded_write;
