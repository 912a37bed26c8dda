#include "compat/annotate/annotation.h"

#include "profile/functions.h"
#include "profile/sum/groups.h"
#include "view/export/common.h"

struct annotation_builder {
	struct annotation *annotation;
	bool with_lines;
	struct artifacts *artifacts; // of the event that is being added
	size_t column;
	struct string_set names;
	struct key_map symbols, files, lineless,
		positions; // an index plus one; for positions, a row
};

static counts_id add_row(struct annotation *annotation)
{
	vector_push(&annotation->rows, (struct op_counts){ 0 });
	return annotation->rows.count - 1;
}

static void count(struct annotation_builder *b, counts_id row, uint64_t samples)
{
	counts_add(&b->annotation->rows.items[row], b->column, samples);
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
	uint32_t *id = key_map_put(&b->symbols, key);
	if (!*id) {
		struct annotated_symbol *symbol = xmalloc(sizeof(*symbol));
		*symbol = (struct annotated_symbol){ b->artifacts, *function, key.a,
						     add_row(b->annotation) };
		vector_push(&b->annotation->symbols, symbol);
		*id = b->annotation->symbols.count;
	}
	return b->annotation->symbols.items[*id - 1];
}

// `owner` is the row of the symbol or the file that has the positions.
static void count_position(struct annotation_builder *b, counts_id owner,
			   struct annotated_positions *positions, uint64_t position,
			   uint64_t samples)
{
	uint32_t *row = key_map_put(&b->positions, (struct key){ owner, position });
	if (!*row) {
		*row = add_row(b->annotation);
		vector_push(positions, (struct annotated_position){ position, *row });
	}
	count(b, *row, samples);
	count(b, owner, samples);
}

static struct annotated_file *file_of(struct annotation_builder *b,
				      const struct source_artifact *source)
{
	// Each compilation unit may spell a header's path in its own way.
	AUTO_BUFFER struct buffer path = { 0 };
	source_put_confined_path(&path, source->path);
	struct key key = { string_set_add(&b->names, buffer_text(&path)), source->path[0] == '/' };
	uint32_t *id = key_map_put(&b->files, key);
	if (!*id) {
		vector_push(&b->annotation->files,
			    (struct annotated_file){ source, add_row(b->annotation) });
		*id = b->annotation->files.count;
	}
	return &b->annotation->files.items[*id - 1];
}

static counts_id lineless_row(struct annotation_builder *b, const struct annotated_symbol *symbol,
			      const struct source_artifact *source)
{
	struct key key = { symbol->image_key,
			   string_set_add(&b->names, source ? source->path : NULL) };
	uint32_t *id = key_map_put(&b->lineless, key);
	if (!*id) {
		vector_push(&b->annotation->lineless,
			    (struct lineless_samples){ source, symbol, add_row(b->annotation) });
		*id = b->annotation->lineless.count;
	}
	return b->annotation->lineless.items[*id - 1].row;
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
		       uint32_t image, const struct profile_place *place, uint64_t samples)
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
		count(b, lineless_row(b, symbol, source), samples);
		return;
	}
	struct annotated_file *file = file_of(b, source);
	count_position(b, file->row, &file->lines, level.line, samples);
}

static void count_place(struct annotation_builder *b, uint32_t id, uint64_t samples)
{
	const struct profile *profile = b->artifacts->profile;
	const struct profile_place *place = &profile->places.items[id];
	const struct profile_function *function =
		&profile->functions.items[profile_real_function(profile, id)];
	count(b, 0, samples);
	if (!function->image)
		return;
	struct annotated_symbol *symbol = symbol_of(b, function);
	count_position(b, symbol->row, &symbol->addresses, export_address(place), samples);
	if (b->with_lines)
		count_line(b, symbol, function->image, place, samples);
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
		b->column = sum->group;
		count_place(b, sum->place, sum->samples);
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

static int compare_rows(const struct annotation *annotation, counts_id a, counts_id b)
{
	return counts_compare(annotation_counts(annotation, a), annotation_counts(annotation, b)) ?:
		       COMPARE(a, b);
}

static int compare_symbols(const void *left, const void *right, void *annotation)
{
	struct annotated_symbol *const *a = left, *const *b = right;
	return compare_rows(annotation, (*a)->row, (*b)->row);
}

static int compare_files(const void *left, const void *right, void *annotation)
{
	const struct annotated_file *a = left, *b = right;
	return compare_rows(annotation, a->row, b->row);
}

static int compare_lineless(const void *left, const void *right, void *annotation)
{
	const struct lineless_samples *a = left, *b = right;
	return compare_rows(annotation, a->row, b->row);
}

static int compare_positions(const void *left, const void *right)
{
	const struct annotated_position *a = left, *b = right;
	return COMPARE(a->position, b->position);
}

static int compare_labels(const void *left, const void *right)
{
	const struct symbol_label *a = left, *b = right;
	return COMPARE(a->line, b->line) ?: COMPARE(a->symbol->row, b->symbol->row);
}

#define SORT_BY_ROW(annotation, table, compare)                                                   \
	do {                                                                                      \
		if ((annotation)->table.count)                                                    \
			qsort_r((annotation)->table.items, (annotation)->table.count,             \
				sizeof(typeof(*(annotation)->table.items)), compare, annotation); \
	} while (0)

static void sort(struct annotation *annotation)
{
	SORT_BY_ROW(annotation, symbols, compare_symbols);
	SORT_BY_ROW(annotation, files, compare_files);
	SORT_BY_ROW(annotation, lineless, compare_lineless);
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
	add_row(annotation);
	struct annotation_builder b = { annotation, with_lines };
	for (size_t i = 0; i < selection->events.count; i++) {
		b.artifacts = &artifacts[i];
		add_event(&b, &selection->events.items[i], columns);
	}
	for (size_t i = 0; with_lines && i < annotation->symbols.count; i++)
		add_label(&b, annotation->symbols.items[i]);
	sort(annotation);
	struct key_map *maps[] = { &b.symbols, &b.files, &b.lineless, &b.positions };
	array_for_each(map, maps)
		key_map_free(*map);
	string_set_free(&b.names);
}

void annotation_deinit(struct annotation *annotation)
{
	vector_for_each(symbol, &annotation->symbols) {
		vector_free(&(*symbol)->addresses);
		free(*symbol);
	}
	vector_for_each(file, &annotation->files) {
		vector_free(&file->lines);
		vector_free(&file->labels);
	}
	vector_for_each(row, &annotation->rows)
		counts_free(row);
	vector_free(&annotation->rows);
	vector_free(&annotation->symbols);
	vector_free(&annotation->files);
	vector_free(&annotation->lineless);
}
