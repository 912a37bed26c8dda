// From the events that an OProfile user asked for to those that sonde samples. Timer mode is
// automatic where the cycle counter does not deliver. Only cycles fall back to the timer,
// and what the timer samples is stored as TIMER. Use it from one thread.
#pragma once

#include "compat/events/event.h"
#include "record/sampling.h"

#define OP_TIMER_HZ 999

// A zeroed one may be deinitialised.
struct op_sampling {
	// What to store in each slice: the setup that was asked for, whose other strings it
	// borrows, with a spec for each native event, in order.
	struct op_setup stored;
	struct op_cpu cpu;
	struct settings_file settings; // those two, in the form in which a slice holds them
	uint32_t timer_hz; // of the first timer; 0 if there is none
	bool timer_stands_in; // for cycles
	// For the user, in order and without newlines: the default event, the timer and its rate,
	// and warnings. They are owned.
	VECTOR(char *) lines;
};

// Tries the events, and sets the `events` and `frequency_hz` of `native`. Whether or not it fails,
// the caller deinitialises `sampling` and frees those events.
MUST_USE struct error *op_sampling_init(struct op_sampling *sampling, const struct op_setup *asked,
					struct sampling_setup *native);
void op_sampling_deinit(struct op_sampling *sampling);

// The rate of the timer that `spec` is, or that would stand in for it.
uint32_t op_timer_hz(const struct op_spec *spec, const struct op_cpu *cpu);
