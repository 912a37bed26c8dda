// Finds what a mistyped word was meant to be.
//
//	struct nearest nearest = { .word = typed };
//	array_for_each(command, commands)
//		nearest_offer(&nearest, command->name);
//	if (nearest.match) ...
#pragma once

#include <stddef.h>

struct nearest {
	const char *word;
	const char *match; // the best candidate so far; NULL while none is close enough to suggest
	size_t distance;
};

// Borrows `candidate` for as long as it is the match.
void nearest_offer(struct nearest *nearest, const char *candidate);
