// What OProfile's reports call an event that was recorded. A label holds no pointer into a capture,
// so it may be copied and kept. Its text may hold any bytes.
#pragma once

#include "compat/events/event.h"

struct op_label {
	char name[64]; // TIMER, CPU_CLK_UNHALTED, or sonde's own name for an event
	char title[96]; // of its column, uncut: TIMER:0, CPU_CLK_UNHALTED:100000
	const char *description;
	char mask_description[64];
	uint64_t count; // 0 for the timer, and where a frequency was asked for
	uint32_t mask, frequency_hz;
	bool is_timer;
};

// `spec` is what the slice's op_setup has for the event, or NULL in a capture of sonde's own.
struct op_label op_label_of(const char *spec, const struct capture_event *event);

// Puts the CPU line and a line for each event, escaped.
void op_put_header(struct buffer *out, const struct op_cpu *cpu, const struct op_label *labels,
		   size_t count);
