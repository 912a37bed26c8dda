#include "base/nearest.h"

#include <ctype.h>

#include "base/util.h"

#define LONGEST_WORD 64

// Insertions, deletions, changes and swaps of neighbours that turn `a` into `b`, ignoring case.
static size_t edit_distance(const char *a, size_t a_length, const char *b, size_t b_length)
{
	uint8_t cost[LONGEST_WORD + 1][LONGEST_WORD + 1];
	for (size_t i = 0; i <= a_length; i++) {
		for (size_t j = 0; j <= b_length; j++) {
			if (!i || !j) {
				cost[i][j] = i + j;
				continue;
			}
			bool differ = tolower((uint8_t)a[i - 1]) != tolower((uint8_t)b[j - 1]);
			int best = MIN(cost[i - 1][j], cost[i][j - 1]) + 1;
			best = MIN(best, cost[i - 1][j - 1] + differ);
			if (i > 1 && j > 1 && a[i - 1] == b[j - 2] && a[i - 2] == b[j - 1])
				best = MIN(best, cost[i - 2][j - 2] + 1);
			cost[i][j] = best;
		}
	}
	return cost[a_length][b_length];
}

void nearest_offer(struct nearest *nearest, const char *candidate)
{
	size_t length = strlen(nearest->word), candidate_length = strlen(candidate);
	if (length > LONGEST_WORD || candidate_length > LONGEST_WORD)
		return;
	size_t distance = edit_distance(nearest->word, length, candidate, candidate_length);
	if (distance <= (length + 2) / 3 && (!nearest->match || distance < nearest->distance)) {
		nearest->match = candidate;
		nearest->distance = distance;
	}
}
