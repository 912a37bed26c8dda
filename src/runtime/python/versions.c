#include "runtime/python/versions.h"

#include "base/alloc.h"

#define OLDEST_MINOR 8
#define NEWEST_MINOR 15
#define FIRST_SELF_DESCRIBING_MINOR 13
#define FINAL_RELEASE 0xf0 // in the low byte of a version number
#define RELEASE_CANDIDATE 0xc0

// The layouts of versions that do not describe themselves, from their headers. They are the same on
// x86-64 and aarch64.
#define STRINGS_BEFORE_3_12 .string = { 16, 48, 72, 2 }, .type = 8
#define FRAME_OBJECTS(lasti, state, value)                                             \
	.first_interpreter = 32, .interpreter = { 0, 8 }, .thread = { 8, 176, 0, 24 }, \
	.frame = { 24, 32, lasti, .globals = 48, state, value, (lasti) + 4 },          \
	.code = { 40, 104, 112, 120 }, STRINGS_BEFORE_3_12, .entries = ENTRIES_EVERY_FRAME

static const struct python_layout fixed_layouts[FIRST_SELF_DESCRIBING_MINOR] = {
	[8] = { FRAME_OBJECTS(104, 72, 0), .index_unit = 1 },
	[9] = { FRAME_OBJECTS(104, 72, 0), .index_unit = 1 },
	[10] = { FRAME_OBJECTS(96, 80, -1), .index_unit = 2 },
	[11] = {
		.first_interpreter = 40,
		.interpreter = { .next = 0, .first_thread = 16 },
		.thread = { .next = 8, .thread_id = 152, .native_thread_id = 160, .frame = 56 },
		.cframe = { .is_used = true, .current_frame = 8, .previous = 16 },
		.frame = { .previous = 48, .code = 32, .instruction = 56, .owner = 69, .size = 70 },
		.yield = { 86 },
		.code = { .first_line = 72, .file = 112, .name = 128, .lines = 136, .bytecode = 184 },
		STRINGS_BEFORE_3_12,
		.entries = ENTRIES_IN_CFRAMES,
	},
	[12] = {
		.first_interpreter = 40,
		.interpreter = { .next = 0, .first_thread = 72 },
		.thread = { .next = 8, .thread_id = 136, .native_thread_id = 144, .frame = 56 },
		.cframe = { .is_used = true, .current_frame = 0, .previous = 8 },
		.frame = { .previous = 8, .code = 0, .instruction = 56, .owner = 70, .size = 71 },
		.code = { .first_line = 68, .file = 112, .name = 128, .lines = 136, .bytecode = 192,
			  .version = 92 },
		.yield = { 150 },
		.string = { .length = 16, .ascii_data = 40, .wide_data = 56, .kind_shift = 2 },
		.type = 8,
		.entries = ENTRIES_BY_SHIM,
	},
};

// From 3.13 on, _PyRuntime starts with _Py_DebugOffsets: a cookie, the version, a flag, and then a
// word for each offset. Which word has which offset depends on the minor version.
#define DEBUG_COOKIE "xdebugpy"
#define MEMBER(name) offsetof(struct python_layout, name), sizeof(fixed_layouts[0].name)

static const struct described_offset {
	uint8_t offset, size; // in struct python_layout
	uint8_t word[NEWEST_MINOR + 1 - FIRST_SELF_DESCRIBING_MINOR]; // 0 if there is none
} described_offsets[] = {
	// 3.13, 3.14, 3.15
	{ MEMBER(first_interpreter), { 5, 5, 5 } },
	{ MEMBER(interpreter.next), { 8, 8, 8 } },
	{ MEMBER(interpreter.first_thread), { 9, 9, 9 } },
	{ MEMBER(thread.next), { 21, 24, 24 } },
	{ MEMBER(thread.frame), { 23, 26, 26 } },
	{ MEMBER(thread.thread_id), { 24, 27, 30 } },
	{ MEMBER(thread.native_thread_id), { 25, 28, 31 } },
	{ MEMBER(frame.previous), { 29, 32, 40 } },
	{ MEMBER(frame.code), { 30, 33, 41 } },
	{ MEMBER(frame.instruction), { 31, 34, 42 } },
	{ MEMBER(frame.owner), { 33, 36, 44 } },
	{ MEMBER(frame.bytecode_copy), { 0, 38, 46 } },
	{ MEMBER(code.file), { 35, 40, 48 } },
	{ MEMBER(code.name), { 37, 42, 50 } },
	{ MEMBER(code.lines), { 38, 43, 51 } },
	{ MEMBER(code.first_line), { 39, 44, 52 } },
	{ MEMBER(code.bytecode), { 43, 48, 56 } },
	{ MEMBER(code.bytecode_copies), { 0, 49, 57 } },
	{ MEMBER(type), { 45, 51, 59 } },
	{ MEMBER(string.length), { 69, 79, 91 } },
	{ MEMBER(string.ascii_data), { 70, 80, 92 } },
};

// What _Py_DebugOffsets leaves out.
static const uint8_t yield_opcodes[NEWEST_MINOR + 1] = { [13] = 118, [14] = 120, [15] = 119 };
#define VERSION_BEFORE_FILE 20 // the distance from co_version to co_filename

static uint64_t word_at(struct span bytes, size_t index)
{
	struct reader r = reader_at(bytes, index * sizeof(uint64_t));
	return reader_u64(&r);
}

// The walk reads several members at once, and relies on this order.
static bool is_walkable(const struct python_layout *layout)
{
	return layout->thread.native_thread_id == layout->thread.thread_id + sizeof(uint64_t) &&
	       MAX(layout->frame.previous, layout->frame.instruction) < layout->frame.owner &&
	       MAX(layout->code.file, layout->code.name) < layout->code.lines &&
	       layout->code.lines < layout->code.bytecode &&
	       layout->string.length == layout->type + sizeof(uint64_t);
}

static bool read_described_layout(struct span table, unsigned minor, struct python_layout *ret)
{
	*ret = (struct python_layout){ .entries = ENTRIES_BY_SHIM };
	array_for_each(row, described_offsets) {
		uint8_t word = row->word[minor - FIRST_SELF_DESCRIBING_MINOR];
		uint64_t value = word ? word_at(table, word) : 0;
		if (value >> 8 * row->size)
			return false;
		memcpy((char *)ret + row->offset, &value, row->size);
	}
	ret->yield.opcode = yield_opcodes[minor];
	ret->yield.distance = 2;
	ret->code.version = ret->code.file - VERSION_BEFORE_FILE;
	ret->frame.size = ret->frame.owner + 1;
	ret->string.wide_data = ret->string.ascii_data + 2 * sizeof(uint64_t);
	// From 3.14 on, a free-threaded build gives the state's first member a byte of its own.
	bool is_free_threaded = word_at(table, 2);
	ret->string.kind_shift = is_free_threaded && minor > FIRST_SELF_DESCRIBING_MINOR ? 8 : 2;
	return is_walkable(ret);
}

// As PY_VERSION_HEX has it. Before 3.11, only the functions that a release added show which it is.
static uint64_t version_of(const struct image *image, struct span runtime)
{
	static const char *const additions[] = { "PyCode_NewWithPosOnlyArgs", "PyCMethod_New",
						 "PyAIter_Check" };
	struct image_range symbol;
	if (runtime.size > strlen(DEBUG_COOKIE) &&
	    memcmp(runtime.data, DEBUG_COOKIE, strlen(DEBUG_COOKIE)) == 0)
		return word_at(runtime, 1);
	if (image_find_symbol(image, "Py_Version", &symbol))
		return word_at(image_bytes_from(image, symbol.start), 0);
	for (size_t i = ARRAY_LEN(additions); i--;) {
		if (image_find_symbol(image, additions[i], &symbol))
			return 3 << 24 | (OLDEST_MINOR + i) << 16 | FINAL_RELEASE;
	}
	return 0;
}

char *python_find_layout(uint64_t version, struct span runtime, struct python_build *build)
{
	unsigned major = version >> 24 & 0xff, minor = version >> 16 & 0xff;
	if (!version)
		return xasprintf("its Python is older than 3.%d, or has no symbols", OLDEST_MINOR);
	if (major != 3 || minor < OLDEST_MINOR || minor > NEWEST_MINOR)
		return xasprintf(
			"it is Python %u.%u, and this sonde knows 3.%d to 3.%d; upgrade sonde",
			major, minor, OLDEST_MINOR, NEWEST_MINOR);
	if ((version & 0xff) < RELEASE_CANDIDATE)
		return xasprintf("it is an alpha or a beta of Python 3.%u; use a final release",
				 minor);
	build->line_format = minor < 10 ? LINES_LNOTAB :
			     minor < 11 ? LINES_RANGES :
					  LINES_LOCATIONS;
	build->function = minor < 10 ? (struct python_function_layout){ 16, 24, 48, 104 } :
				       (struct python_function_layout){ 48, 16, 72, 40 };
	if (minor < FIRST_SELF_DESCRIBING_MINOR)
		build->request.layout = fixed_layouts[minor];
	else if (!read_described_layout(runtime, minor, &build->request.layout))
		return xasprintf("this build of Python 3.%u has an unusual layout", minor);
	return NULL;
}

// A program that is linked statically exports nothing, but from 3.10 on it has the section.
bool python_recognise(const struct image *image, struct python_build *ret, char **ret_refusal)
{
	struct image_range runtime = { image_section(image, ".PyRuntime").address }, type = { 0 };
	if (!runtime.start && !image_find_export(image, "PyCode_Type", &type))
		return false;
	// An executable that uses a shared libpython may hold copies of its variables.
	struct image_range interpreter;
	if (!runtime.start && !image_find_export(image, "PyEval_EvalCode", &interpreter))
		return false;
	image_find_symbol(image, "_PyRuntime", &runtime);
	image_find_symbol(image, "PyCode_Type", &type);
	*ret = (struct python_build){ { runtime.start, type.start } };
	struct span bytes = image_bytes_from(image, runtime.start);
	*ret_refusal = python_find_layout(runtime.start ? version_of(image, bytes) : 0, bytes, ret);
	return true;
}
