#include "view/facts/languages.h"

#include "profile/sum/walk.h"

struct language_use {
	const char *language;
	struct sum total; // the samples that have it in their stack, once each
	uint64_t frames, unknown_frames; // in those stacks, once for each sample
	uint32_t open; // its frames in the stack that is being visited
};

struct language_uses {
	struct language_use *items; // a VECTOR
	size_t count, capacity;
	const struct profile *profile;
	struct id_map by_language; // an index plus one
};

static void uses_free(struct language_uses *uses)
{
	vector_free(uses);
	id_map_free(&uses->by_language);
}

static void visit(void *context, uint32_t stack, const struct sum *total, bool entering)
{
	struct language_uses *uses = context;
	const struct profile *profile = uses->profile;
	const struct profile_function *function =
		profile_function_at(profile, profile->stacks.items[stack].place);
	if (!function->language)
		return;
	struct language_use *use =
		find_or_add(uses, id_map_put(&uses->by_language, (uintptr_t)function->language),
			    (struct language_use){ function->language });
	if (!entering) {
		use->open--;
		return;
	}
	if (!use->open++)
		sum_add(&use->total, *total);
	use->frames += total->samples;
	if (!function->mangled || string_equal(function->name, "[unknown]"))
		use->unknown_frames += total->samples;
}

static struct language_uses find_uses(const struct profile *profile)
{
	struct language_uses uses = { .profile = profile };
	vector_for_each(function, &profile->functions) {
		if (function->language) {
			walk_stacks(profile, visit, &uses);
			break;
		}
	}
	return uses;
}

static double unknown_percent(const struct language_use *use)
{
	return sum_percent((struct sum){ use->unknown_frames }, (struct sum){ use->frames });
}

void languages_put_text(struct buffer *out, const struct screen *screen,
			const struct profile *profile)
{
	AUTO(uses_free) struct language_uses uses = find_uses(profile);
	vector_for_each(use, &uses)
		text_labelled(
			out, screen, "Language  ",
			"%s, in %s of the stacks; %s of its frames are unknown", use->language,
			phrase_percent(sum_percent(use->total, profile->selected)).text,
			use->unknown_frames ? phrase_percent(unknown_percent(use)).text : "none");
}

void languages_put_json(struct json *json, const struct profile *profile)
{
	AUTO(uses_free) struct language_uses uses = find_uses(profile);
	json_array(json, "languages");
	vector_for_each(use, &uses) {
		json_object(json, NULL);
		json_text(json, "language", use->language);
		json_uint(json, "samples", use->total.samples);
		json_uint(json, "frames", use->frames);
		json_uint(json, "unknown_frames", use->unknown_frames);
		json_percent(json, "unknown_percent", unknown_percent(use));
		json_end(json);
	}
	json_end(json);
}
