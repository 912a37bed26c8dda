#include "view/annotate/layout.h"

#include <inttypes.h>
#include <stdio.h>

#include "base/escape.h"
#include "view/annotate/folding.h"
#include "view/annotate/gutter.h"
#include "view/annotate/heading.h"
#include "view/facts/facts.h"

#define MIN_FOLD 3
#define MAX_CALLEES 5
#define MAX_NOTES 2
#define MAX_WARNINGS 6
#define INSTRUCTION_WIDTH 34

struct layout {
	struct output *out;
	const struct screen *screen;
	const struct listing *listing;
	struct layout_options options;
	const struct listing_parts *parts;
	struct gutter gutter;
	int position_width;
	struct folding folding;
	const struct profile_place *place; // of the instruction above, if it was shown
};

static int position_width(const struct layout *l)
{
	uint64_t highest = 0;
	vector_for_each(part, l->parts) {
		if (part->rows.count)
			highest = MAX(highest, vector_last(&part->rows)->position);
	}
	int digits = snprintf(NULL, 0, l->options.assembly ? "%" PRIx64 : "%" PRIu64, highest);
	return MAX(digits, (int)strlen(l->options.assembly ? "Address" : "Line"));
}

static const struct profile_function *function_of(const struct layout *l, uint32_t id)
{
	return &l->listing->profile->functions.items[id];
}

static void put_name(const struct layout *l, uint32_t id)
{
	const struct profile_function *function = function_of(l, id);
	heading_put_name(&l->out->text, l->screen, function->name, function->language);
}

// Scripts have many namesakes, such as <module>.
static void put_callee(const struct layout *l, uint32_t id)
{
	const struct profile_function *function = function_of(l, id);
	put_name(l, id);
	if (!function->short_file || !function->qualifier)
		return;
	buffer_puts(&l->out->text, " (");
	escape_text(&l->out->text, function->qualifier);
	buffer_putc(&l->out->text, ')');
}

// Starts a line that is neither source nor an instruction, aligned with their text.
static struct buffer *start_comment(const struct layout *l, const struct listing_row *counts)
{
	struct buffer *out = &l->out->text;
	gutter_put(out, &l->gutter, counts);
	text_pad(out, l->position_width + 4);
	text_style(out, l->screen, STYLE_FAINT);
	return out;
}

static void end_comment(const struct layout *l)
{
	text_style(&l->out->text, l->screen, NULL);
	text_end_line(&l->out->text);
}

static void put_calls(const struct layout *l, const struct listing_row *row, size_t indent)
{
	vector_for_each(call, &row->calls) {
		size_t done = call - row->calls.items;
		bool stops = !l->options.all && done == MAX_CALLEES;
		struct buffer *out = start_comment(
			l, stops ? NULL : &(struct listing_row){ .total = call->total });
		text_pad(out, indent);
		buffer_puts(out, l->screen->unicode ? "\u2192 " : "-> ");
		if (stops)
			buffer_printf(out, "(%zu more)", row->calls.count - done);
		else
			put_callee(l, call->callee);
		if (call->calls && !stops)
			buffer_printf(out, " (%s)", phrase_counted(call->calls, "call").text);
		end_comment(l);
		if (stops)
			return;
	}
}

static void put_counts(const struct layout *l, const struct listing_row *row)
{
	if (l->options.marks && row && row->total.samples)
		vector_push(l->options.marks,
			    (struct layout_mark){ l->out->text.size, row->total });
	gutter_put(&l->out->text, &l->gutter, row);
}

static void put_line(const struct layout *l, const struct listing_part *part,
		     const struct shown_row *shown)
{
	struct buffer *out = &l->out->text;
	put_counts(l, shown->row);
	if (shown->position)
		buffer_printf(out, "  %*" PRIu64 "  ", l->position_width, shown->position);
	else
		buffer_printf(out, "  %*s  ", l->position_width, "?");
	size_t start = out->size;
	if (part->source)
		listing_put_line(out, part, shown->position);
	size_t indent = strspn(buffer_text(out) + start, " ");
	text_end_line(out);
	if (shown->row)
		put_calls(l, shown->row, indent + 2);
}

static void put_origin(const struct layout *l, const struct profile_place *place)
{
	text_style(&l->out->text, l->screen, STYLE_FAINT);
	escape_text(&l->out->text, base_name(place->file));
	buffer_printf(&l->out->text, ":%u", place->line);
	if (place->outer) {
		buffer_puts(&l->out->text, " in ");
		put_name(l, place->function);
	}
	text_style(&l->out->text, l->screen, NULL);
}

static void put_source_above(const struct layout *l, const struct listing_row *row)
{
	struct buffer *out = &l->out->text;
	AUTO_BUFFER struct buffer text = { 0 };
	source_text_put_line(&text, &row->source->text, l->place->line);
	gutter_put(out, &l->gutter, NULL);
	text_pad(out, 2);
	put_origin(l, l->place);
	buffer_printf(out, "  %s", text.size ? text.data + strspn(buffer_text(&text), " ") : "");
	text_end_line(out);
}

// Whether a line for the row's callee would say only what the row has said.
static bool repeats_target(const struct layout *l, const struct listing_row *row)
{
	const struct listing_call *call = row->calls.items;
	return row->calls.count == 1 && row->target_name && !call->calls &&
	       string_equal(row->target_name, function_of(l, call->callee)->name);
}

// The code of an inlined function is interleaved with that of its caller.
static void put_gap(struct layout *l, const struct listing_row *row)
{
	if (!l->place || !row[-1].length || row[-1].position + row[-1].length >= row->position)
		return;
	buffer_puts(start_comment(l, NULL), "(other code)");
	end_comment(l);
	l->place = NULL;
}

static void put_instruction(struct layout *l, const struct listing_part *part,
			    const struct listing_row *row)
{
	put_gap(l, row);
	struct buffer *out = &l->out->text;
	const struct profile_place *above = l->place;
	const struct profile_place *place = l->place =
		&l->listing->profile->places.items[row->place];
	bool has_moved =
		place->file && (!above || above->file != place->file || above->line != place->line);
	if (has_moved && l->options.source)
		put_source_above(l, row);
	put_counts(l, row);
	buffer_printf(out, "  %*" PRIx64 "  ", l->position_width, row->position);
	size_t start = out->size;
	if (row->text)
		buffer_puts(out, row->text);
	else if (part->start && row->position >= part->start)
		buffer_printf(out, "<+0x%" PRIx64 ">", row->position - part->start);
	if (row->target_name) {
		buffer_puts(out, " <");
		heading_put_name(out, l->screen, row->target_name,
				 function_of(l, part->function)->language);
		buffer_putc(out, '>');
	}
	if (has_moved && !l->options.source) {
		text_pad(out, 2 + INSTRUCTION_WIDTH - MIN(out->size - start, INSTRUCTION_WIDTH));
		put_origin(l, place);
	}
	text_end_line(out);
	if (!repeats_target(l, row))
		put_calls(l, row, 2);
}

static void put_fold(struct layout *l, struct sum self, size_t count, const char *noun)
{
	struct buffer *out = start_comment(l, &(struct listing_row){ .self = self });
	buffer_printf(out, "(%s folded)", phrase_counted(count, noun).text);
	end_comment(l);
	l->place = NULL;
}

static void put_title(const struct layout *l, const struct listing_part *part)
{
	struct buffer *out = &l->out->text;
	buffer_putc(out, '\n');
	text_style(out, l->screen, STYLE_BOLD);
	if (l->options.assembly && !part->is_subject)
		buffer_puts(out, "Inlined into ");
	put_name(l, part->function);
	if (part->is_cold)
		buffer_puts(out, ".cold");
	if (l->options.assembly && part->start)
		buffer_printf(out, " at 0x%" PRIx64, part->start);
	else if (!l->options.assembly && !part->is_subject)
		buffer_puts(out, " (inlined)");
	text_style(out, l->screen, NULL);
	if (part->source) {
		buffer_puts(out, "  ");
		escape_text(out, part->source->found ?: part->source->path);
	}
	buffer_putc(out, '\n');
}

static void put_part(struct layout *l, const struct listing_part *part)
{
	put_title(l, part);
	l->place = NULL;
	struct shown_rows rows = folding_rows(&l->folding, part);
	for (size_t i = 0; i < rows.count && output_drain(l->out);) {
		struct sum folded = { 0 };
		size_t count = 0;
		for (; i + count < rows.count && !rows.items[i + count].is_kept; count++) {
			if (rows.items[i + count].row)
				sum_add(&folded, rows.items[i + count].row->self);
		}
		if (count >= MIN_FOLD) {
			put_fold(l, folded, count, l->options.assembly ? "instruction" : "line");
			i += count;
		} else if (l->options.assembly && rows.items[i].row) {
			put_instruction(l, part, rows.items[i++].row);
		} else {
			put_line(l, part, &rows.items[i++]);
		}
	}
	vector_free(&rows);
}

static void put_parts(struct layout *l)
{
	struct buffer *out = &l->out->text;
	buffer_putc(out, '\n');
	text_style(out, l->screen, STYLE_BOLD);
	gutter_put_titles(out, &l->gutter);
	buffer_printf(out, "  %*s  %s", l->position_width, l->options.assembly ? "Address" : "Line",
		      l->options.assembly ? "Instruction" : "Source");
	text_style(out, l->screen, NULL);
	struct sum folded = { 0 };
	size_t count = 0;
	vector_for_each(part, l->parts) {
		if (folding_keeps(&l->folding, part)) {
			put_part(l, part);
		} else if (part->total.samples) {
			sum_add(&folded, part->self);
			count++;
		}
	}
	if (count) {
		buffer_putc(out, '\n');
		put_fold(l, folded, count, "colder function");
	}
}

static void put_warnings(const struct layout *l, struct layout_options asked)
{
	bool wanted_source = asked.source || !asked.assembly || !l->options.assembly;
	const struct listing *listing = l->listing;
	AUTO(string_set_free) struct string_set warnings = { 0 };
	vector_for_each(part, l->parts) {
		if (folding_keeps(&l->folding, part))
			heading_add_binary(&warnings, listing, part);
	}
	if (listing->missing_library && l->options.assembly)
		warnings_add(&warnings, "install %s to decode these instructions",
			     listing->missing_library);
	vector_for_each(part, &listing->lines) {
		if (part->is_script && (asked.assembly || l->options.assembly))
			warnings_add(&warnings, "a script has no instructions to show%s",
				     l->options.assembly ? ", so it is left out" : "");
		if (!wanted_source ||
		    !(part == listing->lines.items || folding_keeps(&l->folding, part)))
			continue;
		heading_add_source(&warnings, part->source);
		if (!part->source && part->total.samples)
			heading_add_lineless(&warnings, listing, part);
	}
	size_t count = warnings.strings.count, most = l->options.all ? count : MAX_WARNINGS;
	for (size_t i = 0; i < MIN(count, most); i++)
		text_paragraph(&l->out->text, l->screen, "Warning   ", STYLE_HOT,
			       warnings.strings.items[i]);
	if (count > most)
		buffer_printf(&l->out->text, "          (%zu more; see --all)\n", count - most);
}

// Chooses source or assembly if the options name neither, and falls back to assembly if there are
// no lines. Scripts have only source.
static struct layout_options resolve_options(const struct listing *listing,
					     struct layout_options options)
{
	bool has_lines = false, has_text = false;
	vector_for_each(part, &listing->lines) {
		has_lines |= part->source != NULL;
		has_text |= part->total.samples && listing_has_text(part->source);
	}
	if (!options.source && !options.assembly) {
		options.source = has_text || !listing->lines.items[0].binary->image;
		options.assembly = !options.source;
	}
	options.assembly = (options.assembly || !has_lines) && listing->code.count;
	return options;
}

void layout_write(struct output *out, const struct screen *screen, const struct listing *listing,
		  struct layout_options options)
{
	struct layout l = { out, screen, listing, resolve_options(listing, options) };
	l.parts = l.options.assembly ? &listing->code : &listing->lines;
	l.gutter = gutter_for(screen, listing, l.parts);
	l.folding = folding_for(listing, l.parts, options.all);
	l.position_width = position_width(&l);
	if (!options.omits_facts)
		facts_put_header(&out->text, screen, listing->profile, MAX_NOTES);
	heading_put_subjects(&out->text, screen, listing);
	put_warnings(&l, options);
	put_parts(&l);
}
