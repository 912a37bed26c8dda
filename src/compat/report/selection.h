// The samples that a profile specification and the shared options pick from a session directory:
// for each event an ordinary profile, which has only those entries. Use it from one thread.
//
//	AUTO(selection_deinit) struct selection selection = { 0 };
//	TRY(selection_load(&selection, &options, 0));
//	vector_for_each(event, &selection.events)
//		show(event->profile);
//
// It prints on stderr which directory it reads, and what the slices missed.
#pragma once

#include "compat/events/label.h"
#include "compat/report/selection_options.h"
#include "view/annotate/originals.h"

struct selected_slice {
	const char *session, *path;
	struct op_setup setup;
};

// Where OProfile would have filed an entry's samples.
struct filing {
	const char *program; // that was running; for a kernel thread, the kernel
	const char *app; // that, or the image that holds the code if they were not separated
	const struct op_setup *setup; // of its slice
};

// The app of any image in the entry's stack.
const char *filing_app(const struct filing *filing, const struct profile_image *image);

struct selected_event {
	struct op_label label;
	const char *recorded_name; // the captures'
	VECTOR(size_t) slices; // those that have it, as indexes
	// The kernel's image is /no-vmlinux, the file that was named, or kallsyms. With -i or -e,
	// there may be no entries.
	struct profile *profile;
	VECTOR(struct filing) filings; // by entry
};

struct selection {
	const struct selection_options *options; // borrowed
	const struct specification *specification; // one of theirs
	char *dir; // the session directory
	VECTOR(struct selected_slice) slices;
	VECTOR(struct selected_event) events; // at least one
	struct op_cpu cpu; // of the first slice
	struct search search; // where binaries may be, by archive:, -R and -p; a tool may add more
	struct string_set strings;
};

// `which` is 0, or 1 for the second profile of a difference. `selection` starts zeroed, and needs
// its deinit even after a failure.
MUST_USE struct error *selection_load(struct selection *selection,
				      const struct selection_options *options, size_t which);
void selection_deinit(struct selection *selection);

// As cli_finish(), for a tool that loads a selection: two of its errors have a layout of their own.
int selection_finish(struct error *err);

// What OProfile calls a real function. All of an image's nameless code has the image's path.
const char *selection_symbol_name(const struct profile *profile, uint32_t function);
// Whether -i and -e leave a real function.
bool selection_wants(const struct selection_options *options, const struct profile *profile,
		     uint32_t function);

// Tells which samples of a slice the specification chooses, whatever their event. It borrows both
// arguments, and is for one capture.
struct sieve *sieve_create(const struct selection *selection, const struct op_setup *setup);
void sieve_destroy(struct sieve *sieve);
bool sieve_passes(struct sieve *sieve, const struct capture *capture,
		  const struct capture_sample *sample);

// The rest is for this folder.

// Fills in the directory, the slices and the events, as yet without profiles.
MUST_USE struct error *selection_survey(struct selection *selection);
// Takes from an event's profile the entries that are not wanted, and files the rest. Returns
// whether the specification matched any, whatever -i and -e then left.
bool selection_sift(struct selection *selection, struct selected_event *event);
struct error *selection_no_samples(void);
