// The notes on what could not be read: parts of a perf.data, and the files that it names.
#pragma once

#include "engine/import/first_pass.h"
#include "record/recorder.h"

void unread_note(struct notes *notes, const struct perf_data *data,
		 const struct first_pass *first_pass);
// After the last sample. `found_by_inode` has the paths of the files that had no build id.
void unread_note_files(struct recorder *recorder, const struct past_recording *past,
		       const struct string_set *found_by_inode);
