#include "view/annotate/heading.h"

#include "base/escape.h"
#include "view/facts/advice.h"

#define MAX_NAMES 3

void heading_put_name(struct buffer *out, const struct screen *screen, const char *name,
		      const char *language)
{
	AUTO_BUFFER struct buffer safe = { 0 };
	escape_text(&safe, name);
	text_name_fitter(language)(out, screen, buffer_text(&safe), screen->width * 3 / 4);
}

static void put_names(struct buffer *out, const struct screen *screen,
		      const struct listing *listing)
{
	const struct profile *profile = listing->profile;
	AUTO(id_map_free) struct id_map named = { 0 };
	vector_for_each(part, &listing->lines) {
		if (!part->is_subject || (*id_map_put(&named, part->function))++ ||
		    map_count(&named) > MAX_NAMES)
			continue;
		const struct profile_function *function = &profile->functions.items[part->function];
		buffer_puts(out, out->size ? ", " : "");
		heading_put_name(out, screen, function->name, function->language);
		if (function->qualifier && !function->short_file)
			buffer_printf(out, " (%s)", function->qualifier);
		buffer_printf(out, " in %s", profile_where_exactly(profile, function));
	}
	if (map_count(&named) > MAX_NAMES)
		buffer_printf(out, " and %s more",
			      phrase_count(map_count(&named) - MAX_NAMES).text);
}

void heading_put_subjects(struct buffer *out, const struct screen *screen,
			  const struct listing *listing)
{
	struct sum whole = listing->profile->selected;
	AUTO_BUFFER struct buffer line = { 0 };
	put_names(&line, screen, listing);
	struct phrase self = phrase_percent(sum_percent(listing->self, whole));
	struct phrase total = phrase_percent(sum_percent(listing->total, whole));
	if (profile_form(listing->profile)->has_syscalls)
		buffer_printf(&line, ": %s of the system calls", total.text);
	else if (listing->total.samples != listing->self.samples)
		buffer_printf(&line, ": %s, or %s with calls", self.text, total.text);
	else
		buffer_printf(&line, ": %s", self.text);
	text_paragraph(out, screen, "Function  ", STYLE_BOLD, buffer_text(&line));
}

static void add(struct string_set *warnings, const struct error *problem, const char *consequence)
{
	warnings_add(warnings, "%s%s%s%s", problem->cause, consequence, problem->remedy ? "; " : "",
		     problem->remedy ?: "");
}

void heading_add_binary(struct string_set *warnings, const struct listing *listing,
			const struct listing_part *part)
{
	const struct binary_artifact *binary = part->binary;
	if (part->is_script)
		return;
	if (binary->problem)
		add(warnings, binary->problem, ", so there is no disassembly");
	else if (!image_arch(binary->image))
		string_set_add(warnings, "only x86-64 and aarch64 code can be disassembled");
	else
		return;
	if (profile_form(listing->profile)->has_counts)
		string_set_add(warnings,
			       "without the code, Taken leaves out the branches that were "
			       "never taken, so a line's share may be too high");
	if (profile_form(listing->profile)->has_branch_trace)
		string_set_add(warnings,
			       "without the code, all the instructions from one taken branch "
			       "to the next count at the first of them");
}

void heading_add_source(struct string_set *warnings, const struct source_artifact *source)
{
	if (source && source->problem)
		add(warnings, source->problem, "");
}

void heading_add_lineless(struct string_set *warnings, const struct listing *listing,
			  const struct listing_part *part)
{
	const struct profile *profile = listing->profile;
	const struct profile_image *image =
		&profile->images.items[profile->functions.items[part->function].image];
	if (part->is_script)
		warnings_add(warnings, "%s has no source%s",
			     profile->functions.items[part->function].name,
			     profile->facts.has_folded_frames ?
				     "; --frames all shows the runtime's code below it" :
				     "");
	if (image->kind != CAPTURE_IMAGE_FILE)
		return;
	AUTO_BUFFER struct buffer remedy = { 0 };
	bool has_remedy = advice_put_remedy(&remedy, image->kind, image->path, true);
	warnings_add(warnings,
		     "%s has no line information for this code, so there is no source%s%s",
		     image->label, has_remedy ? ". " : "", buffer_text(&remedy));
}
