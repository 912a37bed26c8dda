// The settings that opcontrol and oprof_start store in $HOME/.oprofile/daemonrc. The daemon reads
// it when it starts, so changes made while one runs wait in daemonrc_new, until the next start.
#pragma once

#include "compat/setup.h"

// The settings beyond those of struct op_setup.
#define OP_SESSION_DIR "SESSION_DIR"
#define OP_CGROUP "CGROUP"
#define OP_BUFFER_SIZE "BUF_SIZE"
#define OP_BUFFER_WATERSHED "BUF_WATERSHED"
#define OP_CPU_BUFFER_SIZE "CPU_BUF_SIZE"

enum op_settings_age {
	OP_IN_FORCE, // daemonrc
	OP_WAITING, // daemonrc_new
};

// Without a daemonrc_new, OP_WAITING loads daemonrc.
MUST_USE struct error *op_settings_load(enum op_settings_age age, struct settings_file *settings);
// Saving daemonrc removes daemonrc_new.
MUST_USE struct error *op_settings_save(enum op_settings_age age,
					const struct settings_file *settings);
bool op_settings_are_waiting(void);

// The setup borrows from the settings, until they change.
struct op_setup op_settings_setup(const struct settings_file *settings);
void op_settings_set_setup(struct settings_file *settings, const struct op_setup *setup);
const char *op_settings_dir(const struct settings_file *settings);

// The session directory that opcontrol was given, which the caller frees; or NULL. It warns if the
// file cannot be read.
char *op_stored_session_dir(void);
