// The browser's actions and their key bindings. Private to this folder.
#pragma once

#include "view/top/state.h"

enum binding_need {
	ANY_SOURCE,
	RECORDING,
	RUNNING
};

struct binding {
	int keys[4];
	const char *name;
	void (*act)(struct browser *browser);
	enum binding_need need;
	const char *help;
};

// In the order of the help. The last has no name.
extern const struct binding bindings[];
