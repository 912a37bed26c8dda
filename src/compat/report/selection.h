// The samples that a profile specification and the shared options pick from a session directory:
// for each event an ordinary profile, which has only those entries. Use it from one thread.
#pragma once

#include "compat/events/label.h"
#include "compat/report/selection_options.h"
#include "view/annotate/artifacts.h"

struct selected_slice {
	const char *session, *path;
	struct op_setup setup;
};

// The application to which OProfile would have attributed an entry's samples.
struct attribution {
	const char *program; // that was running; for a kernel thread, the kernel
	const char *app; // the program, or without --separate the image that holds the code
	const struct op_setup *setup; // of its slice
};

struct selected_event {
	struct op_label label;
	const char *recorded_name; // the event's name in the captures
	VECTOR(size_t) slices; // the indexes of those that have this event
	// The kernel's image is /no-vmlinux, the file that was named, or kallsyms. With -i or -e,
	// there may be no entries.
	struct profile *profile;
	VECTOR(struct attribution) attributions; // by entry
};

struct selection {
	const struct selection_options *options; // borrowed
	const struct specification *specification; // one of those in the options
	char *dir; // the session directory
	VECTOR(struct selected_slice) slices;
	VECTOR(struct selected_event) events; // at least one
	struct op_cpu cpu; // of the first slice
	struct artifact_search
		search; // where binaries may be, by archive:, -R and -p; a tool may add more
	struct string_set strings;
};

void selection_deinit(struct selection *selection);
void selected_event_deinit(struct selected_event *event);

// Prints a line on stderr, unless `printed` shows that it was printed before.
PRINTF(2) void op_print_once(struct string_set *printed, const char *format, ...);

// Two errors that OProfile prints in a special way.
struct error *selection_no_samples(void);
struct error *selection_too_strict(void);
// As cli_finish(), but it prints those two errors as OProfile does.
int selection_finish(struct error *err);

// OProfile's name for a real function. Code without a symbol is named by its image's path.
const char *selection_symbol_name(const struct profile *profile, uint32_t function);
// Whether a real function passes -i and -e.
bool selection_wants(const struct selection_options *options, const struct profile *profile,
		     uint32_t function);
