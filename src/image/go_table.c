#include "image/go_table.h"

#include "image/go_module.h"

#define LONGEST_STRING KIB(64) // the name of a generic function spells out its types
#define LONGEST_VISITED_NAME 128
#define ABSENT UINT32_MAX
// Indexes into the two lists of offsets that follow a function's record.
#define INLINE_INDEXES_AT 2
#define INLINE_TREE_AT 3
#define INLINE_TREES_TO_CHECK 16
#define FUNCTIONS_TO_CHECK 1024

struct format {
	uint32_t magic;
	bool has_declared_lines;
	// An entry of an inline tree. The caller's offset follows the name, and the line that.
	uint8_t inline_entry_size, inline_name_at;
};

static const struct format formats[] = {
	{ 0xfffffff0, false, 20, 12 }, // Go 1.18
	{ 0xfffffff1, true, 16, 4 }, // Go 1.20
};

struct go_table {
	const struct format *format;
	uint8_t pc_quantum;
	uint64_t text; // functions' addresses are offsets from this one
	size_t count;
	// Each reaches to the end of its segment.
	struct span names, units, files, values, functions;
	struct span inline_trees; // empty if they were not found
};

static uint32_t u32_at(struct span span, uint64_t offset)
{
	struct reader r = reader_at(span, offset);
	return reader_u32(&r);
}

static struct span span_from(struct span span, uint64_t offset)
{
	struct reader r = reader_at(span, offset);
	return reader_span(&r, r.left);
}

// The functions start with pairs of an address and a record's offset. A last address ends them.
static uint64_t start_of(const struct go_table *table, size_t index)
{
	return table->text + u32_at(table->functions, 8 * index);
}

// A table of values by address is a series of runs, each with the changes of value and address.
struct value_run {
	struct reader r;
	uint64_t end;
	int32_t value;
	bool has_started;
};

static struct value_run runs_of(const struct go_table *table, const struct go_function *function,
				uint32_t offset)
{
	struct span values = offset ? table->values : (struct span){ 0 };
	return (struct value_run){ reader_at(values, offset), function->start, -1 };
}

static bool next_run(const struct go_table *table, struct value_run *run)
{
	uint32_t zigzag = reader_uleb(&run->r);
	if (!zigzag && run->has_started)
		return false;
	uint32_t length = reader_uleb(&run->r);
	run->has_started = true;
	run->value = (int32_t)((uint32_t)run->value + (zigzag >> 1 ^ -(zigzag & 1)));
	run->end += (uint64_t)length * table->pc_quantum;
	// With no empty runs, the work is bounded by the function's size.
	return length && !run->r.overrun;
}

static bool value_at(const struct go_table *table, const struct go_function *function,
		     uint32_t offset, uint64_t address, int32_t *ret)
{
	if (address - function->start >= function->size)
		return false;
	for (struct value_run run = runs_of(table, function, offset); next_run(table, &run);) {
		*ret = run.value;
		if (address < run.end)
			return true;
	}
	return false;
}

static uint32_t item_of(struct reader *r, uint32_t count, uint32_t index, uint32_t otherwise)
{
	struct span list = reader_span(r, (uint64_t)count * sizeof(uint32_t));
	return index < count ? u32_at(list, index * sizeof(uint32_t)) : otherwise;
}

static struct reader record_of(const struct go_table *table, size_t index)
{
	return reader_at(table->functions, u32_at(table->functions, 8 * index + 4));
}

static bool read_function(const struct go_table *table, size_t index, struct go_function *ret)
{
	struct reader r = record_of(table, index);
	ret->start = start_of(table, index);
	bool is_consistent = table->text + reader_u32(&r) == ret->start;
	ret->name = reader_u32(&r);
	reader_skip(&r, 8); // the size of the arguments, and where a recovered panic resumes
	ret->frame_sizes = reader_u32(&r);
	ret->files = reader_u32(&r);
	ret->lines = reader_u32(&r);
	uint32_t value_tables = reader_u32(&r);
	ret->unit = reader_u32(&r);
	ret->declared_line = table->format->has_declared_lines ? reader_u32(&r) : 0;
	reader_skip(&r, 1); // an id whose meaning changes with the version
	ret->flags = reader_u8(&r);
	reader_skip(&r, 1);
	uint8_t data_items = reader_u8(&r);
	ret->inline_indexes = item_of(&r, value_tables, INLINE_INDEXES_AT, 0);
	ret->inline_tree = item_of(&r, data_items, INLINE_TREE_AT, ABSENT);

	// The frame sizes end before the padding. Go's own linker lists C functions, with none.
	uint64_t next = start_of(table, index + 1), end = ret->start;
	for (struct value_run run = runs_of(table, ret, ret->frame_sizes);
	     end < next && next_run(table, &run);)
		end = MIN(run.end, next);
	ret->size = end - ret->start;
	return is_consistent && !r.overrun && ret->size;
}

struct inlined_call {
	uint32_t name, declared_line;
	uint64_t caller; // an address whose position is that of the call
};

static bool read_inlined_call(const struct go_table *table, const struct go_function *function,
			      int32_t index, struct inlined_call *ret)
{
	const struct format *format = table->format;
	struct reader r = reader_at(table->inline_trees, function->inline_tree);
	reader_skip(&r, (uint64_t)index * format->inline_entry_size + format->inline_name_at);
	ret->name = reader_u32(&r);
	uint32_t offset = reader_u32(&r);
	ret->caller = function->start + offset;
	ret->declared_line = format->has_declared_lines ? reader_u32(&r) : 0;
	struct reader before_name = reader_at(table->names, (uint64_t)ret->name - 1);
	bool starts_name = !ret->name || (!reader_u8(&before_name) && !before_name.overrun);
	return !r.overrun && offset < function->size && starts_name;
}

// The call that was inlined at `address`, or -1.
static int32_t inline_index_at(const struct go_table *table, const struct go_function *function,
			       uint64_t address)
{
	int32_t index;
	return value_at(table, function, function->inline_indexes, address, &index) ? index : -1;
}

// The first call in a tree is one that the real function makes. Zeroes would pass as such a call,
// to the function with the first name.
static bool inline_trees_are_sound(const struct go_table *table)
{
	size_t checked = 0, zeroes = 0;
	for (size_t i = 0;
	     i < MIN(table->count, FUNCTIONS_TO_CHECK) && checked < INLINE_TREES_TO_CHECK; i++) {
		struct go_function function;
		struct inlined_call call;
		if (!read_function(table, i, &function) || function.inline_tree == ABSENT)
			continue;
		if (!read_inlined_call(table, &function, 0, &call) ||
		    inline_index_at(table, &function, call.caller) >= 0)
			return false;
		checked++;
		zeroes += !call.name;
	}
	return zeroes <= checked / 2;
}

// The word that points to the trees moves between versions that share a format, so each candidate
// is put to the test.
static void find_inline_trees(struct go_table *table, const struct elf_file *file,
			      const struct go_module *module)
{
	for (size_t i = GO_MODULE_TEXT + 1; i < ARRAY_LEN(module->words); i++) {
		table->inline_trees = elf_file_bytes_from(file, module->words[i]);
		if (table->inline_trees.size && inline_trees_are_sound(table))
			return;
	}
	table->inline_trees = (struct span){ 0 };
}

static const struct format *format_of(struct span header)
{
	array_for_each(format, formats) {
		if (format->magic == u32_at(header, 0))
			return format;
	}
	return NULL;
}

static bool has_known_format(struct span header)
{
	return format_of(header);
}

struct go_table *go_table_create(const struct elf_file *file)
{
	struct go_module module;
	if (!elf_file_is_64(file) || !go_module_find(file, has_known_format, &module))
		return NULL;
	struct span bytes = elf_file_bytes_from(file, module.words[GO_MODULE_HEADER]);
	struct go_table table = { format_of(bytes), .text = module.words[GO_MODULE_TEXT] };
	struct reader r = reader_at(bytes, 6);
	table.pc_quantum = reader_u8(&r);
	reader_skip(&r, 1); // the size of a pointer
	table.count = reader_u64(&r);
	reader_skip(&r, 16); // the number of files, and a word that Go 1.26 no longer fills in
	struct span *parts[] = { &table.names, &table.units, &table.files, &table.values,
				 &table.functions };
	array_for_each(part, parts)
		**part = span_from(bytes, reader_u64(&r));
	// The last check fails if a linker has put its own code between parts of a huge program.
	if (r.overrun || !table.format || !table.pc_quantum ||
	    table.count >= table.functions.size / 8 ||
	    start_of(&table, table.count) != module.words[GO_MODULE_MAX_PC])
		return NULL;
	find_inline_trees(&table, file, &module);
	return xmemdup(&table, sizeof(table));
}

void go_table_destroy(struct go_table *table)
{
	free(table);
}

bool go_table_find(const struct go_table *table, uint64_t address, struct go_function *ret)
{
	if (!table)
		return false;
	size_t after = partition_point(i, table->count, start_of(table, i) <= address);
	return after && read_function(table, after - 1, ret) && address - ret->start < ret->size;
}

// Without its NUL. It is empty if it is longer than `most`.
static struct span string_at(struct span strings, uint32_t offset, size_t most)
{
	struct span rest = span_from(strings, offset);
	const uint8_t *end = rest.size ? memchr(rest.data, 0, MIN(rest.size, most + 1)) : NULL;
	return (struct span){ rest.data, end ? end - rest.data : 0 };
}

bool go_function_is(const struct go_table *table, const struct go_function *function,
		    const char *name)
{
	struct span stored = string_at(table->names, function->name, strlen(name));
	return stored.data && stored.size == strlen(name) &&
	       memcmp(stored.data, name, stored.size) == 0;
}

void go_table_each(const struct go_table *table, go_name_visitor *visit, void *context)
{
	for (size_t i = 0; i < table->count; i++) {
		struct reader r = record_of(table, i);
		reader_skip(&r, 4);
		struct span stored = string_at(table->names, reader_u32(&r), LONGEST_VISITED_NAME);
		if (!stored.size)
			continue;
		char name[LONGEST_VISITED_NAME + 1];
		*(char *)mempcpy(name, stored.data, stored.size) = '\0';
		visit(context, name, start_of(table, i));
	}
}

bool go_frame_size(const struct go_table *table, const struct go_function *function,
		   uint64_t address, int32_t *ret)
{
	return value_at(table, function, function->frame_sizes, address, ret);
}

void go_strings_clear(struct go_strings *strings)
{
	vector_for_each(copy, &strings->copies)
		free(*copy);
	vector_free(&strings->copies);
}

static char *copy_string(struct go_strings *strings, struct span table, uint32_t offset)
{
	struct span text = string_at(table, offset, LONGEST_STRING);
	if (!text.size)
		return NULL;
	vector_push(&strings->copies, xstrndup((const char *)text.data, text.size));
	return *vector_last(&strings->copies);
}

// Go prints the type arguments of a generic function as [...].
static const char *copy_name(const struct go_table *table, struct go_strings *strings,
			     uint32_t offset)
{
	char *name = copy_string(strings, table->names, offset);
	const char *open = name ? strchr(name, '[') : NULL,
		   *close = open ? strrchr(open, ']') : NULL;
	if (!close)
		return name;
	vector_push(&strings->copies, xasprintf("%.*s[...%s", (int)(open - name), name, close));
	return *vector_last(&strings->copies);
}

// Only the position of the code at `address`, as a level with no name.
static struct location_level position_at(const struct go_table *table,
					 const struct go_function *function, uint64_t address,
					 struct go_strings *strings)
{
	int32_t file, line;
	if (!value_at(table, function, function->files, address, &file) ||
	    !value_at(table, function, function->lines, address, &line) || file < 0 || line < 0)
		return (struct location_level){ 0 };
	struct reader r = reader_at(table->units, ((uint64_t)function->unit + file) * 4);
	uint32_t offset = reader_u32(&r);
	const char *path = r.overrun ? NULL : copy_string(strings, table->files, offset);
	return (struct location_level){ .file = path, .line = path ? line : 0 };
}

// Sets the position in the real function, and all the inlined levels.
static void fill_levels(const struct go_table *table, const struct go_function *function,
			uint64_t address, struct go_strings *strings, struct location *ret)
{
	// The tree leads outwards, so the levels are filled from the array's end.
	struct location_level *end = ret->levels + LOCATION_MAX_DEPTH, *level = end;
	for (int32_t index; (index = inline_index_at(table, function, address)) >= 0;) {
		struct inlined_call call;
		// The position would be in a function that has no name, so it is left out.
		if (--level == ret->levels || !read_inlined_call(table, function, index, &call))
			return;
		*level = position_at(table, function, address, strings);
		level->name = copy_name(table, strings, call.name);
		level->declared_file = level->file;
		level->declared_line = call.declared_line;
		address = call.caller;
	}
	struct location_level position = position_at(table, function, address, strings);
	ret->levels[0].file = position.file;
	ret->levels[0].line = position.line;
	memmove(ret->levels + 1, level, (end - level) * sizeof(*level));
	ret->depth = 1 + (end - level);
}

void go_table_locate(const struct go_table *table, const struct go_function *function,
		     uint64_t address, struct go_strings *strings, struct location *ret)
{
	go_strings_clear(strings);
	const char *name = copy_name(table, strings, function->name);
	// Even the first instruction may belong to an inlined call.
	location_init(ret, name, function->start, function->size);
	fill_levels(table, function, function->start, strings, ret);
	struct location_level entry = ret->levels[0];

	location_init(ret, name, function->start, function->size);
	fill_levels(table, function, address, strings, ret);
	ret->levels[0].declared_file = entry.file;
	ret->levels[0].declared_line = function->declared_line ?: entry.line;
	ret->language = "go";
}
