// The output of `sonde doctor`: this machine, each facility, and the engine for each command.
#pragma once

#include "run/doctor/findings.h"
#include "view/text/text.h"

void doctor_put_text(struct buffer *out, const struct screen *screen,
		     const struct findings *findings);
void doctor_put_json(struct buffer *out, const struct findings *findings);
