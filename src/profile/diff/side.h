// The two profiles of a comparison. `!side` is the other one.
#pragma once

enum side {
	BEFORE,
	AFTER,
	SIDES,
};
