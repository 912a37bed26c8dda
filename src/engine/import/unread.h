// Says what a perf.data holds that its capture will not.
#pragma once

#include "engine/import/survey.h"
#include "record/notes.h"

void unread_note(struct notes *notes, const struct perf_data *data, const struct survey *survey);
