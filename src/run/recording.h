// A capture that is being written, with the recorder and the engine that feed it. A run has one
// recording, and the daemon has one for each slice. Use it from the recording thread.
#pragma once

#include "capture/output.h"
#include "record/engine.h"
#include "record/recorder.h"
#include "session/settings.h"

struct recording {
	// The owner sets these before recording_begin().
	const struct scope *scope; // borrowed
	char **words; // owned; from scope_words()
	struct capture_output file; // owned; with `fd` at -1, the capture is not stored
	const struct settings_file *settings; // borrowed, or NULL; they are stored in the capture
	capture_observer *observe; // if set, sees each record as it is written
	void *observer;

	struct capture_writer *writer;
	const struct capture *mirror; // the writer's tables; NULL without `observe`
	struct recorder *recorder;
	struct engine *engine; // NULL if a restart has failed
	bool has_no_target; // a restart failed because all the tasks had ended
	struct capture_end earlier; // the totals of the engines before the last restart
};

// Creates the writer and the recorder. Call it again to start afresh for another engine.
void recording_begin(struct recording *recording, const char *engine_name);
void recording_deinit(struct recording *recording);

// Takes the engine's last events, and adds its totals and those of earlier engines to `end`.
void recording_stop_engine(struct recording *recording, struct capture_end *end);
// Stops and destroys the engine, so that another can continue the same capture.
void recording_remove_engine(struct recording *recording);

// The option that selects each kind of scope, such as "-p".
extern const char *const scope_kind_options[];
// The scope and the command, which may be NULL, as the words of a command line, ending with NULL.
char **scope_words(const struct scope *scope, char *const command[]);
