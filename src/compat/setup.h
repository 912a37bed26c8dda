// How OProfile was asked to record. sonde always keeps whole stacks, threads and CPUs, so most of
// this only says how the samples are to be shown. It travels in each slice as settings, and between
// runs of opcontrol in $HOME/.oprofile/daemonrc, with the same names in both.
#pragma once

#include "capture/tables.h"
#include "session/settings.h"

#define OP_MOST_EVENTS 24
#define OP_SYSTEM_DIR "/var/lib/oprofile"
#define OP_LOCAL_DIR "oprofile_data"

#define OP_KEY_EVENT_COUNT "NR_CHOSEN"
#define OP_KEY_EVENT "CHOSEN_EVENTS_" // and a number, from 0
#define OP_KEY_CALLGRAPH "CALLGRAPH"
#define OP_KEY_VMLINUX "VMLINUX"
#define OP_KEY_IMAGES "IMAGE_FILTER"
// In the order of their bits.
extern const char *const op_separation_keys[4];

enum op_separation {
	OP_SEPARATE_LIB = 1 << 0, // a library's samples are filed under its program
	OP_SEPARATE_KERNEL = 1 << 1,
	OP_SEPARATE_THREAD = 1 << 2,
	OP_SEPARATE_CPU = 1 << 3,
};

// A zeroed setup is OProfile's default. Its strings are borrowed.
struct op_setup {
	// As NAME:COUNT:MASK:KERNEL:USER, or TIMER. In a slice, one for each of its events, in
	// order.
	const char *events[OP_MOST_EVENTS];
	size_t event_count;
	unsigned separate; // enum op_separation
	uint32_t callgraph; // how many callers count; 0 if that was not said
	const char *vmlinux; // "none" pools the kernel's samples; NULL if that was not said
	const char *images; // a comma list of the only binaries to show; NULL for all
};

typedef const char *op_setting_getter(const void *context, const char *name);

struct op_setup op_setup_read(op_setting_getter *get, const void *context);
void op_setup_write(const struct op_setup *setup, struct settings_file *settings);

// Of a capture that has been read as far as its first sample. One from sonde's own commands has no
// events here, and is separated as by operf.
struct op_setup op_setup_of(const struct capture *capture);
