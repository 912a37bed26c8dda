// Where a profile came from and what it holds, without its samples.
#pragma once

#include "profile/profile.h"
#include "view/text/text.h"

void info_put_text(struct buffer *out, const struct screen *screen, const struct profile *profile);
void info_put_json(struct buffer *out, const struct profile *profile);
