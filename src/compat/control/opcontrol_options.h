// opcontrol's command line: at most one action, and changes to the settings.
#pragma once

#include "compat/control/settings.h"

enum opcontrol_action {
	OPCONTROL_SETUP, // also when there are only settings
	OPCONTROL_INIT,
	OPCONTROL_START_DAEMON,
	OPCONTROL_RESET,
	OPCONTROL_SAVE,
	OPCONTROL_DEINIT,
	OPCONTROL_STATUS,
	OPCONTROL_START,
	OPCONTROL_DUMP,
	OPCONTROL_STOP,
	OPCONTROL_SHUTDOWN,
	OPCONTROL_LIST_EVENTS,
};

struct opcontrol_options {
	enum opcontrol_action action;
	const char *session; // to save as
	bool is_verbose;
	struct settings_file changes; // owned; by their names in daemonrc
};

// It returns only if the words make sense.
void opcontrol_parse(int argc, char **argv, struct opcontrol_options *options);
