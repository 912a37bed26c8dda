// Which languages a profile has, and how many of their frames could not be named.
#pragma once

#include "base/json.h"
#include "profile/profile.h"
#include "view/text/text.h"

// A labelled line for each language in the selected samples.
void languages_put_text(struct buffer *out, const struct screen *screen,
			const struct profile *profile);
// The same as the member "languages" of a JSON object.
void languages_put_json(struct json *json, const struct profile *profile);
