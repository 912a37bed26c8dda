// The source and assembly of the hottest functions, up to a limit on their size. The page works
// out their costs itself, since those follow its selection.

#include <inttypes.h>

#include "profile/sum/rows.h"
#include "view/annotate/listing.h"
#include "view/text/text.h"
#include "view/web/payload.h"

#define MAX_FUNCTIONS 400
// Before compression, which shrinks the listings to about a fifth.
#define MAX_LISTINGS_SIZE MIB(4)
// MARGIN lines are kept around each line that has code. A gap of more than MAX_GAP lines is assumed
// to hold other functions, and is left out.
#define MARGIN 2
#define MAX_GAP 200

struct lister {
	struct payload *payload;
	const struct listing *listing;
	struct json *json;
	struct string_set notes; // on the current function
};

// A caller is worth reading too, though less so than what was running.
static uint64_t heat_of(const struct row *row)
{
	return row->self.weight + row->total.weight / 8;
}

static int compare_heat(const void *left, const void *right)
{
	const struct row *a = left, *b = right;
	return COMPARE(heat_of(b), heat_of(a)) ?: COMPARE(a->item, b->item);
}

static void note(struct lister *l, const struct error *problem)
{
	if (problem)
		string_set_add(&l->notes, problem->cause);
}

static void put_lines(struct json *json, const struct listing_part *part)
{
	const struct source_text *text = &part->source->text;
	AUTO_BUFFER struct buffer line = { 0 };
	uint64_t next = 0;
	vector_for_each(row, &part->rows) {
		if (!row->position)
			continue;
		uint64_t from = next ?: MIN(part->start ?: row->position, row->position);
		from = row->position - MIN(from, row->position) > MAX_GAP ? row->position : from;
		from = MAX(from - MIN(from - 1, MARGIN), next);
		next = MIN(row->position + MARGIN, text->starts.count) + 1;
		for (uint64_t number = from; number < next; number++) {
			line.size = 0;
			listing_put_line(&line, part, number);
			json_array(json, NULL);
			json_uint(json, NULL, number);
			payload_put_text(json, NULL, buffer_text(&line));
			json_end(json);
		}
	}
}

static void put_sources(struct lister *l, uint32_t function)
{
	if (l->payload->leaves_out_source) {
		string_set_add(&l->notes, "--no-source left its text out");
		return;
	}
	vector_for_each(part, &l->listing->lines) {
		if (part->function != function || !part->source)
			continue;
		note(l, part->source->problem);
		if (!listing_has_text(part->source))
			continue;
		json_object(l->json, NULL);
		json_uint(l->json, "file", payload_file(l->payload, part->source->path));
		json_array(l->json, "lines");
		put_lines(l->json, part);
		json_end(l->json);
		json_end(l->json);
	}
}

static void put_instruction(struct lister *l, const struct listing_row *row)
{
	const struct profile_place *places = l->listing->profile->places.items;
	AUTO_FREE char *aimed =
		row->target_name ? xasprintf("%s <%s>", row->text, row->target_name) : NULL;
	json_array(l->json, NULL);
	json_text(l->json, NULL, phrase_printf("%" PRIx64, row->position).text);
	payload_put_text(l->json, NULL, aimed ?: row->text);
	for (uint32_t id = row->place; places[id].file; id = places[id].outer) {
		json_array(l->json, NULL);
		json_uint(l->json, NULL, payload_file(l->payload, places[id].file));
		json_uint(l->json, NULL, places[id].line);
		json_end(l->json);
	}
	json_end(l->json);
}

static void put_instructions(struct lister *l, uint32_t function)
{
	vector_for_each(part, &l->listing->code) {
		if (part->function != function)
			continue;
		note(l, part->binary->problem);
		vector_for_each(row, &part->rows) {
			if (row->text)
				put_instruction(l, row);
		}
	}
}

static void put_listing(struct lister *l, uint32_t function)
{
	json_object(l->json, phrase_printf("%u", l->payload->functions.number[function]).text);
	json_array(l->json, "sources");
	put_sources(l, function);
	json_end(l->json);
	json_array(l->json, "instructions");
	put_instructions(l, function);
	json_end(l->json);
	json_array(l->json, "notes");
	vector_for_each(text, &l->notes.strings)
		payload_put_text(l->json, NULL, *text);
	json_end(l->json);
	json_end(l->json);
	string_set_free(&l->notes);
}

void payload_put_listings(struct json *json, struct payload *payload)
{
	AUTO(rows_free) struct rows rows = rows_sum(payload->profile, ROW_FUNCTION);
	vector_sort(&rows, compare_heat);
	rows.count = MIN(rows.count, MAX_FUNCTIONS);
	AUTO_FREE bool *subjects = xcalloc(payload->profile->functions.count, sizeof(*subjects));
	vector_for_each(row, &rows)
		subjects[row->item] =
			row->item > PROFILE_TRUNCATED && payload->functions.number[row->item];
	AUTO(listing_deinit) struct listing listing;
	listing_init(&listing, payload->resolver, &(struct listing_request){ subjects });

	struct lister lister = { payload, &listing, json };
	size_t start = json->out->size;
	json_object(json, "listings");
	vector_for_each(row, &rows) {
		if (subjects[row->item] && json->out->size - start < MAX_LISTINGS_SIZE)
			put_listing(&lister, row->item);
	}
	json_end(json);
}
