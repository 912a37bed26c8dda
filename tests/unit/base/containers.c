// The vector, the map and the string set, each against a plain array.
#include "../unit.h"
#include "base/string_set.h"

TEST(a_vector_acts_like_an_array)
{
	VECTOR(uint64_t) v = { 0 };
	static uint64_t model[4096];
	size_t count = 0;
	uint64_t seed = 1;
	for (int step = 0; step < 2000; step++) {
		if (random_below(&seed, 20)) {
			model[count] = random_next(&seed);
			vector_push(&v, model[count++]);
			assert_int_equal(*vector_last(&v), model[count - 1]);
		} else {
			count = random_below(&seed, 2000);
			memset(model + count, 0, sizeof(model) - count * sizeof(*model));
			vector_resize(&v, count);
		}
		size_t same = 0;
		vector_for_each(item, &v)
			same += *item == model[item - v.items];
		assert_int_equal(same, count);
		assert_int_equal(v.count, count);
	}
	vector_free(&v);
	assert_int_equal(v.count, 0);
}

TEST(a_vector_can_push_its_own_item_as_it_moves)
{
	VECTOR(int) v = { 0 };
	vector_push(&v, 7);
	for (int i = 0; i < 1000; i++)
		vector_push(&v, *vector_last(&v));
	assert_int_equal(v.items[1000], 7);
	vector_free(&v);
}

TEST(a_map_acts_like_an_array)
{
	struct id_map map = { 0 };
	uint32_t model[500] = { 0 };
	uint64_t seed = 2;
	id_map_remove(&map, 0);
	for (int step = 0; step < 50000; step++) {
		uint32_t index = random_below(&seed, ARRAY_LEN(model));
		uint64_t key = key_pair(index, 0); // keys that differ only in their high half
		const uint32_t *found = id_map_get(&map, key);
		assert_int_equal(found ? *found : UINT32_MAX, model[index] ?: UINT32_MAX);
		if (random_below(&seed, 3)) {
			assert_int_equal(++*id_map_put(&map, key), ++model[index]);
		} else {
			id_map_remove(&map, key);
			model[index] = 0;
		}
	}
	map_for_each(slot, &map) {
		uint64_t key = map_key(&map, slot);
		assert_int_equal(map_value(&map, slot), model[key >> 32]);
		model[key >> 32] = 0;
		id_map_remove(&map, key);
	}
	assert_int_equal(map_count(&map), 0);
	array_for_each(unvisited, model)
		assert_int_equal(*unvisited, 0);
	id_map_free(&map);
}

TEST(aligned_keys_spread_over_a_table)
{
	for (int shift = 0; shift <= 52; shift++) {
		bool used[4096] = { 0 };
		size_t buckets = 0;
		for (uint64_t i = 0; i < 1024; i++) {
			size_t bucket = hash_u64(i << shift) % ARRAY_LEN(used);
			buckets += !used[bucket];
			used[bucket] = true;
		}
		assert_in_range(buckets, 512, 1024);
	}
}

TEST(strings_keep_their_number_and_their_place)
{
	struct string_set set = { 0 };
	assert_int_equal(string_set_add(&set, NULL), 0);
	assert_null(string_set_text(&set, 0));
	const char *empty = string_set_intern(&set, "");
	uint32_t model[1000] = { 0 }, count = 1;
	uint64_t seed = 3;
	for (int step = 0; step < 5000; step++) {
		size_t index = random_below(&seed, ARRAY_LEN(model));
		AUTO_FREE char *text = xasprintf("name%zu", index);
		assert_int_equal(string_set_find(&set, text), model[index]);
		model[index] = model[index] ?: ++count;
		assert_int_equal(string_set_add(&set, text), model[index]);
		assert_string_equal(string_set_text(&set, model[index]), text);
	}
	assert_ptr_equal(string_set_text(&set, 1), empty);
	string_set_free(&set);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_vector_acts_like_an_array),
		cmocka_unit_test(a_vector_can_push_its_own_item_as_it_moves),
		cmocka_unit_test(a_map_acts_like_an_array),
		cmocka_unit_test(aligned_keys_spread_over_a_table),
		cmocka_unit_test(strings_keep_their_number_and_their_place),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
