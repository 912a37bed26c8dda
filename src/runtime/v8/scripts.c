#include "runtime/v8/scripts.h"

#include <ctype.h>

#include "base/clock.h"

#define SCRIPT_SOURCE 8
#define SCRIPT_NAME 16
#define SCRIPT_LINE_OFFSET 24
#define SCRIPT_ID 64
#define SCRIPT_WORDS (SCRIPT_ID / sizeof(uint64_t) + 1)

#define MAX_ATTEMPTS 2
#define MAX_SOURCE_LENGTH MIB(256)
#define MAX_LINES MIB(4)
#define URL_PREFIX "file://"
#define LINE_SEPARATOR 0x2028 // the paragraph separator follows it

struct line_count {
	struct v8_script *script;
	uint32_t characters;
	uint16_t previous;
};

static void count_lines(void *context, struct v8_characters characters)
{
	struct line_count *count = context;
	__auto_type starts = &count->script->line_starts;
	size_t length = v8_character_count(characters);
	uint16_t previous = count->previous;
	for (size_t i = 0; i < length; i++) {
		uint16_t c = v8_character(characters, i);
		if (unlikely(c == '\n' || c == '\r' || (c & ~1) == LINE_SEPARATOR)) {
			starts->count -= c == '\n' && previous == '\r';
			if (starts->count <= MAX_LINES)
				vector_push(starts, count->characters + i + 1);
		}
		previous = c;
	}
	count->previous = previous;
	count->characters += length;
}

// ES modules are named by their URLs.
static char *path_of(const char *name)
{
	if (!starts_with(name, URL_PREFIX))
		return xstrdup(name);
	char *path = xstrdup(name + strlen(URL_PREFIX)), *out = path;
	for (const char *in = path; *in && *in != '?' && *in != '#'; out++) {
		bool is_escape =
			in[0] == '%' && isxdigit((uint8_t)in[1]) && isxdigit((uint8_t)in[2]);
		*out = is_escape ? strtol((char[]){ in[1], in[2], 0 }, NULL, 16) : *in;
		in += is_escape ? 3 : 1;
	}
	*out = '\0';
	return path;
}

static size_t script_size(const struct v8_script *script)
{
	return sizeof(*script) + (script->path ? strlen(script->path) : 0) +
	       script->line_starts.capacity * sizeof(uint32_t);
}

static void script_destroy(struct v8_script *script)
{
	if (!script)
		return;
	free(script->path);
	vector_free(&script->line_starts);
	free(script);
}

int32_t v8_script_id(struct v8_heap *heap, uint64_t script)
{
	return v8_smi(v8_word(heap, script, SCRIPT_ID));
}

// Reads a Script's words up to its id, as they are now.
static bool read_members(struct v8_heap *heap, uint64_t object, uint64_t ret[SCRIPT_WORDS])
{
	return memory_read_uncached(heap->memory, object - V8_HEAP_TAG, ret, 8 * SCRIPT_WORDS);
}

// A new script's strings are young. They may have moved since any earlier read, and other strings
// then soon take their places. So this reads them afresh, and checks that they have stayed.
static struct v8_script *script_create(struct v8_heap *heap, uint64_t object)
{
	uint64_t before[SCRIPT_WORDS], after[SCRIPT_WORDS];
	if (!read_members(heap, object, before))
		return NULL;
	target_memory_refresh(heap->memory);
	AUTO_BUFFER struct buffer name = { 0 };
	uint64_t string = before[SCRIPT_NAME / 8];
	if (!v8_cast(heap, string, V8_ODDBALL) && !v8_read_text(heap, string, &name))
		return NULL;
	struct v8_script *script = xcalloc(1, sizeof(*script));
	script->id = v8_smi(before[SCRIPT_ID / 8]);
	script->path = name.size ? path_of(buffer_text(&name)) : NULL;
	struct line_count count = { script };
	if (v8_visit_string(heap, before[SCRIPT_SOURCE / 8], MAX_SOURCE_LENGTH, count_lines,
			    &count) &&
	    count.characters < MAX_SOURCE_LENGTH && script->line_starts.count < MAX_LINES)
		script->first_line = 1U + v8_smi(before[SCRIPT_LINE_OFFSET / 8]);
	if (read_members(heap, object, after) && memcmp(before, after, sizeof(before)) == 0)
		return script;
	script_destroy(script);
	return NULL;
}

const struct v8_script *v8_scripts_find(struct v8_scripts *scripts, struct v8_heap *heap,
					uint64_t script)
{
	if (!script)
		return NULL;
	struct v8_script **known = v8_script_map_put(&scripts->by_address, script);
	if (*known && (*known)->id == v8_script_id(heap, script))
		return *known;
	bool is_replaced = *known;
	script_destroy(*known);
	*known = NULL;
	for (int attempt = 0; attempt < MAX_ATTEMPTS && !*known; attempt++)
		*known = script_create(heap, script);
	scripts->size += *known ? script_size(*known) : sizeof(struct v8_script);
	// Memory that is gone has no successor, as when the process has ended.
	uint64_t map = v8_word(heap, script, 0);
	scripts->has_lost_one |= map && (is_replaced || !*known);
	if (*known)
		scripts->watched[scripts->next_watched++ % V8_WATCHED_SCRIPTS] =
			(struct v8_watched_script){ script, map, (*known)->id };
	return *known;
}

bool v8_scripts_lost_one(struct v8_scripts *scripts, struct v8_heap *heap, uint64_t since_ns)
{
	bool has_lost_one = scripts->has_lost_one;
	scripts->has_lost_one = false;
	if (scripts->checked_ns >= since_ns)
		return has_lost_one;
	scripts->checked_ns = now_ns();
	array_for_each(watched, scripts->watched) {
		uint64_t members[SCRIPT_WORDS];
		if (watched->object && read_members(heap, watched->object, members) &&
		    (members[0] != watched->map || v8_smi(members[SCRIPT_ID / 8]) != watched->id)) {
			watched->object = 0;
			has_lost_one = true;
		}
	}
	return has_lost_one;
}

void v8_scripts_clear(struct v8_scripts *scripts)
{
	map_for_each(slot, &scripts->by_address)
		script_destroy(map_value(&scripts->by_address, slot));
	v8_script_map_free(&scripts->by_address);
	scripts->size = 0;
}

uint32_t v8_script_line(const struct v8_script *script, int32_t character)
{
	if (!script || !script->first_line || character < 0)
		return 0;
	const uint32_t *starts = script->line_starts.items;
	uint32_t line = script->first_line + partition_point(i, script->line_starts.count,
							     starts[i] <= (uint32_t)character);
	return line <= INT32_MAX ? line : 0; // a script may start at a negative line
}
