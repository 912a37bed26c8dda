// What is read of V8's scripts while its collector moves and frees them.
#include "runtime/v8/scripts.h"

#include "../unit.h"
#include "runtime/v8/lease.h"

// Each object has a block of the cache to itself.
#define HEAP_AT 0x100000
#define OBJECT_WORDS 128

enum object {
	MAP_MAP,
	STRING_MAP,
	ODDBALL_MAP,
	SCRIPT_MAP,
	UNDEFINED,
	SCRIPT,
	HERE,
	THERE,
	OBJECTS
};
enum {
	MAP_TYPE = 1,
	SOURCE = 1,
	NAME = 2,
	ID = 8
}; // words
enum {
	NARROW_STRING = 8,
	MAP_MAP_TYPE = 200,
	ODDBALL_TYPE,
	SCRIPT_TYPE
};

static uint64_t words[OBJECTS][OBJECT_WORDS];
static void (*before_reading_here)(void);

struct rig {
	struct v8_layout layout;
	struct target_memory memory;
	struct v8_heap heap;
	struct v8_scripts scripts;
};

static uint64_t pointer_to(enum object object)
{
	return HEAP_AT + object * sizeof(*words) + V8_HEAP_TAG;
}

static size_t read_heap(pid_t tid UNUSED, uint64_t address, void *out, size_t size)
{
	if (address + V8_HEAP_TAG == pointer_to(HERE) && before_reading_here)
		TAKE(before_reading_here)();
	if (address < HEAP_AT || address - HEAP_AT + size > sizeof(words))
		return 0;
	memcpy(out, (char *)words + (address - HEAP_AT), size);
	return size;
}

static void put_map(enum object object, uint64_t type)
{
	words[object][0] = pointer_to(MAP_MAP);
	words[object][MAP_TYPE] = type << 32;
}

static void put_string(enum object object, const char *text)
{
	words[object][0] = pointer_to(STRING_MAP);
	words[object][1] = strlen(text) << 32;
	memcpy(&words[object][2], text, strlen(text) + 1);
}

static void put_script(uint64_t id, enum object name)
{
	words[SCRIPT][0] = pointer_to(SCRIPT_MAP);
	words[SCRIPT][SOURCE] = pointer_to(UNDEFINED);
	words[SCRIPT][NAME] = pointer_to(name);
	words[SCRIPT][ID] = id << 32;
}

static int set_up(void **state)
{
	struct rig *rig = *state = xcalloc(1, sizeof(*rig));
	rig->layout.types[NARROW_STRING] = V8_STRING;
	rig->layout.types[MAP_MAP_TYPE] = V8_MAP;
	rig->layout.types[ODDBALL_TYPE] = V8_ODDBALL;
	rig->layout.types[SCRIPT_TYPE] = V8_SCRIPT;
	rig->memory.read = read_heap;
	rig->heap = (struct v8_heap){ &rig->layout, &rig->memory };
	target_memory_select(&rig->memory, 1, 1, now_ns());

	memset(words, 0, sizeof(words));
	put_map(MAP_MAP, MAP_MAP_TYPE);
	put_map(STRING_MAP, NARROW_STRING);
	put_map(ODDBALL_MAP, ODDBALL_TYPE);
	put_map(SCRIPT_MAP, SCRIPT_TYPE);
	words[UNDEFINED][0] = pointer_to(ODDBALL_MAP);
	put_string(HERE, "own.js");
	put_script(1, HERE);
	return 0;
}

static int tear_down(void **state)
{
	struct rig *rig = *state;
	v8_scripts_clear(&rig->scripts);
	v8_heap_deinit(&rig->heap);
	target_memory_deinit(&rig->memory);
	free(rig);
	return 0;
}

static const struct v8_script *find(struct rig *rig)
{
	return v8_scripts_find(&rig->scripts, &rig->heap, pointer_to(SCRIPT));
}

static bool lost_one(struct rig *rig)
{
	return v8_scripts_lost_one(&rig->scripts, &rig->heap, UINT64_MAX);
}

static void a_name_that_took_the_place_of_a_cached_string_is_read_afresh(void **state)
{
	struct rig *rig = *state;
	put_string(HERE, "old.js");
	assert_true(v8_cast(&rig->heap, pointer_to(HERE), V8_STRING));
	put_string(HERE, "own.js");
	assert_string_equal(find(rig)->path, "own.js");
}

static void move_the_name(void)
{
	put_string(THERE, "own.js");
	put_script(1, THERE);
	put_string(HERE, "other.js");
}

static void a_name_that_moves_while_it_is_read_is_followed(void **state)
{
	before_reading_here = move_the_name;
	assert_string_equal(find(*state)->path, "own.js");
	assert_null(before_reading_here);
	assert_false(lost_one(*state));
}

static void only_undefined_stands_for_no_name(void **state)
{
	put_script(1, THERE);
	assert_null(find(*state));
	assert_true(lost_one(*state));
	put_script(1, UNDEFINED);
	assert_null(find(*state)->path);
}

static void a_script_that_was_replaced_is_noticed_without_a_sample_in_it(void **state)
{
	assert_non_null(find(*state));
	assert_false(lost_one(*state));
	put_script(2, HERE);
	assert_true(lost_one(*state));
	assert_false(lost_one(*state));
}

static void a_fact_from_the_cache_covers_no_event_that_came_after_its_reading(void **state)
{
	struct rig *rig = *state;
	assert_int_equal(v8_script_id(&rig->heap, pointer_to(SCRIPT)), 1);
	put_script(2, HERE);
	uint64_t event_ns = now_ns() + 1;
	assert_int_equal(v8_script_id(&rig->heap, pointer_to(SCRIPT)), 1);
	struct v8_lease lease = { 0 };
	v8_lease_renew(&lease, rig->memory.refreshed_ns, 0);
	assert_true(v8_lease_covers(&lease, rig->memory.event_ns, 0));
	assert_false(v8_lease_covers(&lease, event_ns, 0));
	target_memory_select(&rig->memory, 1, 1, event_ns);
	assert_int_equal(v8_script_id(&rig->heap, pointer_to(SCRIPT)), 2);
}

#define WITH_HEAP(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

int main(void)
{
	const struct CMUnitTest tests[] = {
		WITH_HEAP(a_name_that_took_the_place_of_a_cached_string_is_read_afresh),
		WITH_HEAP(a_name_that_moves_while_it_is_read_is_followed),
		WITH_HEAP(only_undefined_stands_for_no_name),
		WITH_HEAP(a_script_that_was_replaced_is_noticed_without_a_sample_in_it),
		WITH_HEAP(a_fact_from_the_cache_covers_no_event_that_came_after_its_reading),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
