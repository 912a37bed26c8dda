#include "compat/annotate/annotation.h"

#include "profile/functions.h"
#include "profile/sum/groups.h"
#include "view/export/common.h"

struct annotation_builder {
	struct annotation *annotation;
	bool with_lines;
	struct artifacts *artifacts; // of the event that is being added
	struct place_sum sum; // that is being added; its group is its column
	struct string_set names;
	struct key_map symbols, addresses, files, lines, lineless; // an index plus one
};

static void count(const struct annotation_builder *b, struct op_counts *counts)
{
	counts_add(counts, b->sum.group, b->sum.samples);
}

// Two builds of one program are two images.
static uint64_t image_key(struct annotation_builder *b, const struct profile_image *image)
{
	return key_pair(string_set_add(&b->names, image->path),
			string_set_add(&b->names, build_id_text(&image->build_id).hex));
}

static struct annotated_symbol *symbol_of(struct annotation_builder *b,
					  const struct profile_function *function)
{
	const struct profile_image *image = &b->artifacts->profile->images.items[function->image];
	struct key key = { image_key(b, image), function->start,
			   string_set_add(&b->names, function->name) };
	struct annotated_symbol added = {
		{ .order = b->annotation->symbols.count }, b->artifacts, *function, key.a
	};
	return *find_or_add(&b->annotation->symbols, key_map_put(&b->symbols, key),
			    xmemdup(&added, sizeof(added)));
}

// Counts the samples for an address and its symbol, or for a line and its file.
static void count_position(struct annotation_builder *b, struct key_map *known,
			   struct annotated_total *owner, struct annotated_positions *positions,
			   uint64_t position)
{
	uint32_t *slot = key_map_put(known, (struct key){ owner->order, position });
	count(b, &find_or_add(positions, slot, (struct annotated_position){ position })->counts);
	count(b, &owner->counts);
}

static struct annotated_file *file_of(struct annotation_builder *b,
				      const struct source_artifact *source)
{
	// Each compilation unit may spell a header's path in its own way.
	AUTO_BUFFER struct buffer path = { 0 };
	source_put_confined_path(&path, source->path);
	struct key key = { string_set_add(&b->names, buffer_text(&path)), source->path[0] == '/' };
	struct annotated_file added = { { .order = b->annotation->files.count }, source };
	return find_or_add(&b->annotation->files, key_map_put(&b->files, key), added);
}

static struct lineless_samples *lineless_of(struct annotation_builder *b,
					    const struct annotated_symbol *symbol,
					    const struct source_artifact *source)
{
	struct key key = { symbol->image_key,
			   string_set_add(&b->names, source ? source->path : NULL) };
	struct lineless_samples added = { { .order = b->annotation->lineless.count },
					  source,
					  symbol };
	return find_or_add(&b->annotation->lineless, key_map_put(&b->lineless, key), added);
}

// A session may span an edit and a rebuild. Once the old binary is gone, only a source from before
// the session is sure to be the one that it was made from.
static bool matches(struct artifacts *artifacts, const struct source_artifact *source)
{
	return source && source->found &&
	       (artifacts_binary(artifacts, source->image)->image ||
		artifacts->search->allows_newer ||
		source->modified_ns <= artifacts->profile->facts.meta.realtime_ns);
}

static const struct source_artifact *source_of(struct artifacts *artifacts, uint32_t image,
					       const char *path)
{
	path = string_set_intern(&artifacts->profile->strings, path);
	return path ? artifacts_source(artifacts, image, path) : NULL;
}

static void count_line(struct annotation_builder *b, const struct annotated_symbol *symbol,
		       uint32_t image, const struct profile_place *place)
{
	struct location_level level = { .file = place->file, .line = place->line };
	// Debug information may have been installed since the recording.
	struct image *binary = level.file ? NULL : artifacts_binary(b->artifacts, image)->image;
	if (binary) {
		struct location location;
		artifacts_locate(b->artifacts, image, export_address(place), &location);
		level = location.levels[location.depth - 1];
	}
	const struct source_artifact *source =
		level.line ? source_of(b->artifacts, image, level.file) : NULL;
	if (!matches(b->artifacts, source) || level.line > source->text.starts.count) {
		count(b, &lineless_of(b, symbol, source)->total.counts);
		return;
	}
	struct annotated_file *file = file_of(b, source);
	count_position(b, &b->lines, &file->total, &file->lines, level.line);
}

static void count_place(struct annotation_builder *b, uint32_t id)
{
	const struct profile *profile = b->artifacts->profile;
	const struct profile_place *place = &profile->places.items[id];
	const struct profile_function *function =
		&profile->functions.items[profile_real_function(profile, id)];
	count(b, &b->annotation->whole);
	if (!function->image)
		return;
	struct annotated_symbol *symbol = symbol_of(b, function);
	count_position(b, &b->addresses, &symbol->total, &symbol->addresses, export_address(place));
	if (b->with_lines)
		count_line(b, symbol, function->image, place);
}

static void add_event(struct annotation_builder *b, const struct selected_event *event,
		      const struct op_columns *columns)
{
	const struct profile *profile = event->profile;
	AUTO_FREE uint32_t *column = xcalloc(profile->entries.count + 1, sizeof(*column));
	for (size_t i = 0; i < profile->entries.count; i++)
		column[i] = column_of(columns, event, i);
	struct place_sums sums = groups_sum_places(profile, column);
	vector_for_each(sum, &sums) {
		b->sum = *sum;
		count_place(b, sum->place);
	}
	vector_free(&sums);
}

// A symbol's total goes on the line of its first address or, without the binary, of its
// declaration.
static void add_label(struct annotation_builder *b, const struct annotated_symbol *symbol)
{
	const struct profile_function *function = &symbol->function;
	struct location_level level = { .file = function->file, .line = function->line };
	struct image *binary = symbol_binary(symbol)->image;
	if (binary) {
		struct location location;
		image_locate(binary, function->start, &location);
		level = location.levels[0].line ? location.levels[0] : level;
	}
	const struct source_artifact *source =
		source_of(symbol->artifacts, function->image, level.file);
	if (level.line && matches(symbol->artifacts, source))
		vector_push(&file_of(b, source)->labels,
			    (struct symbol_label){ level.line, symbol });
}

// For anything that starts with a struct annotated_total.
static int compare_totals(const void *left, const void *right)
{
	const struct annotated_total *a = left, *b = right;
	return counts_compare(&a->counts, &b->counts) ?: COMPARE(a->order, b->order);
}

static int compare_symbols(const void *left, const void *right)
{
	struct annotated_symbol *const *a = left, *const *b = right;
	return compare_totals(*a, *b);
}

static int compare_positions(const void *left, const void *right)
{
	const struct annotated_position *a = left, *b = right;
	return COMPARE(a->position, b->position);
}

static int compare_labels(const void *left, const void *right)
{
	const struct symbol_label *a = left, *b = right;
	return COMPARE(a->line, b->line) ?: COMPARE(a->symbol->total.order, b->symbol->total.order);
}

static void sort(struct annotation *annotation)
{
	vector_sort(&annotation->symbols, compare_symbols);
	vector_sort(&annotation->files, compare_totals);
	vector_sort(&annotation->lineless, compare_totals);
	vector_for_each(symbol, &annotation->symbols)
		vector_sort(&(*symbol)->addresses, compare_positions);
	vector_for_each(file, &annotation->files) {
		vector_sort(&file->lines, compare_positions);
		vector_sort(&file->labels, compare_labels);
	}
}

void annotation_init(struct annotation *annotation, const struct selection *selection,
		     const struct op_columns *columns, struct artifacts *artifacts, bool with_lines)
{
	*annotation = (struct annotation){ columns->count };
	struct annotation_builder b = { annotation, with_lines };
	for (size_t i = 0; i < selection->events.count; i++) {
		b.artifacts = &artifacts[i];
		add_event(&b, &selection->events.items[i], columns);
	}
	for (size_t i = 0; with_lines && i < annotation->symbols.count; i++)
		add_label(&b, annotation->symbols.items[i]);
	sort(annotation);
	struct key_map *maps[] = { &b.symbols, &b.addresses, &b.files, &b.lines, &b.lineless };
	array_for_each(map, maps)
		key_map_free(*map);
	string_set_free(&b.names);
}

static void free_counts(struct annotated_total *owner, struct annotated_positions *positions)
{
	counts_free(&owner->counts);
	vector_for_each(position, positions)
		counts_free(&position->counts);
	vector_free(positions);
}

void annotation_deinit(struct annotation *annotation)
{
	vector_for_each(symbol, &annotation->symbols) {
		free_counts(&(*symbol)->total, &(*symbol)->addresses);
		free(*symbol);
	}
	vector_for_each(file, &annotation->files) {
		free_counts(&file->total, &file->lines);
		vector_free(&file->labels);
	}
	vector_for_each(lineless, &annotation->lineless)
		counts_free(&lineless->total.counts);
	counts_free(&annotation->whole);
	vector_free(&annotation->symbols);
	vector_free(&annotation->files);
	vector_free(&annotation->lineless);
}
