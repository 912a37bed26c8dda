// Where a new capture goes. The file is a temporary draft until the recording has really started,
// so a failed start leaves an existing capture in place. A lock keeps any other sonde from writing
// to the same name.
#pragma once

#include "base/name_lock.h"
#include "base/temp_file.h"

struct capture_output {
	int fd; // owned
	const char *name; // for messages
	const char *path; // borrowed; NULL for a pipe or a device, which cannot be read back
	// Until it is committed:
	struct temp_file temp;
	struct name_lock *lock;
};

// `path` may be "-" for standard output. A new file is private to its owner.
MUST_USE struct error *capture_output_init(struct capture_output *output, const char *path);
// Gives the file its name. A file that had that name becomes NAME.old.
MUST_USE struct error *capture_output_commit(struct capture_output *output);
// Call it once a committed capture is complete. If its path no longer leads to it, as after a
// command that cleans its folder, this saves it again. Either way `path` can then be read back.
MUST_USE struct error *capture_output_ensure_saved(struct capture_output *output);
// Removes the file unless it was committed. It may follow a failed init.
void capture_output_deinit(struct capture_output *output);
