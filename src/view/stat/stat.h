// How `sonde stat` shows its counts. `words` is what was measured, and ends with NULL.
#pragma once

#include "engine/perf/counter.h"
#include "view/text/text.h"

void stat_put_text(struct buffer *out, const struct screen *screen, char *const words[],
		   const struct counter_results *counts);
void stat_put_json(struct buffer *out, char *const words[], const struct counter_results *counts);
