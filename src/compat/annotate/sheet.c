#include "compat/annotate/sheet.h"

#include "profile/functions.h"
#include "profile/sum/groups.h"
#include "view/export/foreign.h"

struct builder {
	struct sheet *sheet;
	bool with_lines;
	struct originals *originals; // of the event that is being added
	size_t column;
	struct string_set names;
	struct key_map symbols, files, gaps, spots; // an index plus one; for spots, a row
};

static sheet_row add_row(struct sheet *sheet)
{
	vector_push(&sheet->rows, (struct counts){ 0 });
	return sheet->rows.count - 1;
}

static void count(struct builder *b, sheet_row row, uint64_t samples)
{
	counts_add(&b->sheet->rows.items[row], b->column, samples);
}

// Two builds of one program are two images.
static uint64_t image_key(struct builder *b, const struct profile_image *image)
{
	return key_pair(string_set_add(&b->names, image->path),
			string_set_add(&b->names, build_id_text(&image->build_id).hex));
}

static struct sheet_symbol *symbol_of(struct builder *b, const struct profile_function *function)
{
	const struct profile_image *image = &b->originals->profile->images.items[function->image];
	struct key key = { image_key(b, image), function->start,
			   string_set_add(&b->names, function->name) };
	uint32_t *id = key_map_put(&b->symbols, key);
	if (!*id) {
		struct sheet_symbol *symbol = xmalloc(sizeof(*symbol));
		*symbol =
			(struct sheet_symbol){ b->originals, *function, key.a, add_row(b->sheet) };
		vector_push(&b->sheet->symbols, symbol);
		*id = b->sheet->symbols.count;
	}
	return b->sheet->symbols.items[*id - 1];
}

// `owner` is the row of the symbol or the file that has the spots.
static void count_spot(struct builder *b, sheet_row owner, struct sheet_spots *spots,
		       uint64_t position, uint64_t samples)
{
	uint32_t *row = key_map_put(&b->spots, (struct key){ owner, position });
	if (!*row) {
		*row = add_row(b->sheet);
		vector_push(spots, (struct sheet_spot){ position, *row });
	}
	count(b, *row, samples);
	count(b, owner, samples);
}

static struct sheet_file *file_of(struct builder *b, const struct original_source *source)
{
	// Each compilation unit may spell a header's path in its own way.
	AUTO_BUFFER struct buffer path = { 0 };
	source_put_confined_path(&path, source->path);
	struct key key = { string_set_add(&b->names, buffer_text(&path)), source->path[0] == '/' };
	uint32_t *id = key_map_put(&b->files, key);
	if (!*id) {
		vector_push(&b->sheet->files, (struct sheet_file){ source, add_row(b->sheet) });
		*id = b->sheet->files.count;
	}
	return &b->sheet->files.items[*id - 1];
}

static sheet_row gap_of(struct builder *b, const struct sheet_symbol *symbol,
			const struct original_source *source)
{
	struct key key = { symbol->image_key,
			   string_set_add(&b->names, source ? source->path : NULL) };
	uint32_t *id = key_map_put(&b->gaps, key);
	if (!*id) {
		vector_push(&b->sheet->gaps,
			    (struct sheet_gap){ source, symbol, add_row(b->sheet) });
		*id = b->sheet->gaps.count;
	}
	return b->sheet->gaps.items[*id - 1].row;
}

// A session may span an edit and a rebuild. Once the old binary is gone, only a source from before
// the session is sure to be the one that it was made from.
static bool matches(struct originals *originals, const struct original_source *source)
{
	return source && source->found &&
	       (originals_binary(originals, source->image)->image ||
		originals->search->allows_newer ||
		source->modified_ns <= originals->profile->facts.meta.realtime_ns);
}

static const struct original_source *source_of(struct originals *originals, uint32_t image,
					       const char *path)
{
	path = string_set_intern(&originals->profile->strings, path);
	return path ? originals_source(originals, image, path) : NULL;
}

static void count_line(struct builder *b, const struct sheet_symbol *symbol, uint32_t image,
		       const struct profile_place *place, uint64_t samples)
{
	struct location_level level = { .file = place->file, .line = place->line };
	// Debug information may have been installed since the recording.
	struct image *binary = level.file ? NULL : originals_binary(b->originals, image)->image;
	if (binary) {
		struct location location;
		originals_locate(b->originals, image, foreign_address(place), &location);
		level = location.levels[location.depth - 1];
	}
	const struct original_source *source =
		level.line ? source_of(b->originals, image, level.file) : NULL;
	if (!matches(b->originals, source) || level.line > source->text.starts.count) {
		count(b, gap_of(b, symbol, source), samples);
		return;
	}
	struct sheet_file *file = file_of(b, source);
	count_spot(b, file->row, &file->lines, level.line, samples);
}

static void count_place(struct builder *b, uint32_t id, uint64_t samples)
{
	const struct profile *profile = b->originals->profile;
	const struct profile_place *place = &profile->places.items[id];
	const struct profile_function *function =
		&profile->functions.items[profile_real_function(profile, id)];
	count(b, 0, samples);
	if (!function->image)
		return;
	struct sheet_symbol *symbol = symbol_of(b, function);
	count_spot(b, symbol->row, &symbol->addresses, foreign_address(place), samples);
	if (b->with_lines)
		count_line(b, symbol, function->image, place, samples);
}

static void add_event(struct builder *b, const struct selected_event *event,
		      const struct columns *columns)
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

// On the symbol's own line for its first address, or without the binary on its declaration.
static void add_label(struct builder *b, const struct sheet_symbol *symbol)
{
	const struct profile_function *function = &symbol->function;
	struct location_level level = { .file = function->file, .line = function->line };
	struct image *binary = sheet_binary(symbol)->image;
	if (binary) {
		struct location location;
		image_locate(binary, function->start, &location);
		level = location.levels[0].line ? location.levels[0] : level;
	}
	const struct original_source *source =
		source_of(symbol->originals, function->image, level.file);
	if (level.line && matches(symbol->originals, source))
		vector_push(&file_of(b, source)->labels,
			    (struct sheet_label){ level.line, symbol });
}

static int compare_rows(const struct sheet *sheet, sheet_row a, sheet_row b)
{
	return counts_compare(sheet_counts(sheet, a), sheet_counts(sheet, b)) ?: COMPARE(a, b);
}

static int compare_symbols(const void *left, const void *right, void *sheet)
{
	struct sheet_symbol *const *a = left, *const *b = right;
	return compare_rows(sheet, (*a)->row, (*b)->row);
}

static int compare_files(const void *left, const void *right, void *sheet)
{
	const struct sheet_file *a = left, *b = right;
	return compare_rows(sheet, a->row, b->row);
}

static int compare_gaps(const void *left, const void *right, void *sheet)
{
	const struct sheet_gap *a = left, *b = right;
	return compare_rows(sheet, a->row, b->row);
}

static int compare_spots(const void *left, const void *right)
{
	const struct sheet_spot *a = left, *b = right;
	return COMPARE(a->position, b->position);
}

static int compare_labels(const void *left, const void *right)
{
	const struct sheet_label *a = left, *b = right;
	return COMPARE(a->line, b->line) ?: COMPARE(a->symbol->row, b->symbol->row);
}

#define SORT_BY_ROW(sheet, table, compare)                                              \
	do {                                                                            \
		if ((sheet)->table.count)                                               \
			qsort_r((sheet)->table.items, (sheet)->table.count,             \
				sizeof(typeof(*(sheet)->table.items)), compare, sheet); \
	} while (0)

static void sort(struct sheet *sheet)
{
	SORT_BY_ROW(sheet, symbols, compare_symbols);
	SORT_BY_ROW(sheet, files, compare_files);
	SORT_BY_ROW(sheet, gaps, compare_gaps);
	vector_for_each(symbol, &sheet->symbols)
		vector_sort(&(*symbol)->addresses, compare_spots);
	vector_for_each(file, &sheet->files) {
		vector_sort(&file->lines, compare_spots);
		vector_sort(&file->labels, compare_labels);
	}
}

void sheet_init(struct sheet *sheet, const struct selection *selection,
		const struct columns *columns, struct originals *originals, bool with_lines)
{
	*sheet = (struct sheet){ columns->count };
	add_row(sheet);
	struct builder b = { sheet, with_lines };
	for (size_t i = 0; i < selection->events.count; i++) {
		b.originals = &originals[i];
		add_event(&b, &selection->events.items[i], columns);
	}
	for (size_t i = 0; with_lines && i < sheet->symbols.count; i++)
		add_label(&b, sheet->symbols.items[i]);
	sort(sheet);
	struct key_map *maps[] = { &b.symbols, &b.files, &b.gaps, &b.spots };
	array_for_each(map, maps)
		key_map_free(*map);
	string_set_free(&b.names);
}

void sheet_deinit(struct sheet *sheet)
{
	vector_for_each(symbol, &sheet->symbols) {
		vector_free(&(*symbol)->addresses);
		free(*symbol);
	}
	vector_for_each(file, &sheet->files) {
		vector_free(&file->lines);
		vector_free(&file->labels);
	}
	vector_for_each(row, &sheet->rows)
		counts_free(row);
	vector_free(&sheet->rows);
	vector_free(&sheet->symbols);
	vector_free(&sheet->files);
	vector_free(&sheet->gaps);
}
