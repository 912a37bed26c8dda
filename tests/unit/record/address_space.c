#include "record/tasks/address_space.h"

#include "../unit.h"

#define ADDRESSES 64

// The model: what is at each address. A mapping is known by its time, and 0 is none.
struct cell {
	uint64_t time_ns, file_offset;
};

static void assert_agrees(const struct address_space *space, const struct cell *model,
			  uint64_t base)
{
	for (uint64_t i = 0; i < ADDRESSES; i++) {
		const struct mapping *found = address_space_find(space, base + i);
		assert_int_equal(found ? found->time_ns : 0, model[i].time_ns);
		if (found)
			assert_int_equal(found->file_offset + base + i - found->code.start,
					 model[i].file_offset);
	}
	uint64_t end = 0;
	vector_for_each(mapping, &space->mappings) {
		assert_true(end <= mapping->code.start && mapping->code.start < mapping->code.end);
		assert_int_equal(mapping->code.bias, mapping->time_ns);
		end = mapping->code.end;
	}
}

TEST(each_address_belongs_to_the_last_mapping_that_covered_it)
{
	uint64_t seed = 1;
	for (int round = 0; round < 300; round++) {
		uint64_t base = round % 2 ? 0 : UINT64_MAX - ADDRESSES + 1;
		struct address_space space = { 0 };
		struct cell model[ADDRESSES] = { 0 };
		for (uint64_t time_ns = 1; time_ns <= 30; time_ns++) {
			uint64_t start = random_below(&seed, ADDRESSES);
			uint64_t size = random_below(&seed, ADDRESSES - start) >> round % 3;
			struct mapping mapping = {
				.code = { .start = base + start,
					  .end = base + start + size,
					  .bias = time_ns },
				.file_offset = random_below(&seed, 1000),
				.time_ns = time_ns,
			};
			address_space_insert(&space, &mapping);
			for (uint64_t i = 0; i < size; i++)
				model[start + i] =
					(struct cell){ time_ns, mapping.file_offset + i };
			assert_agrees(&space, model, base);
		}
		address_space_clear(&space);
		assert_null(address_space_find(&space, base));
	}
}

static void map(struct address_space *space, uint64_t start, struct binary *binary)
{
	struct mapping mapping = { .code = { .start = start, .end = start + 1 }, .binary = binary };
	address_space_insert(space, &mapping);
}

TEST(only_addresses_that_held_other_code_are_ambiguous)
{
	enum {
		KEPT,
		RELOADED,
		SWAPPED_BACK,
		REPLACED,
		GONE,
		NEW
	};
	struct binary a = { 0 }, b = { 0 };
	struct address_space space = { 0 }, later = { 0 };
	for (int address = KEPT; address <= NEW; address++) {
		if (address != NEW)
			map(&space, address, &a);
		if (address != GONE)
			map(&later, address, address == REPLACED ? &b : &a);
	}
	map(&space, RELOADED, &a);
	map(&space, SWAPPED_BACK, &b);
	map(&space, SWAPPED_BACK, &a);
	address_space_reconcile(&space, &later);
	for (int address = KEPT; address <= NEW; address++)
		assert_int_equal(address_space_find(&space, address)->is_ambiguous,
				 address >= SWAPPED_BACK && address <= GONE);
	assert_true(address_space_find(&later, SWAPPED_BACK)->is_ambiguous);
	address_space_clear(&space);
	address_space_clear(&later);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_address_belongs_to_the_last_mapping_that_covered_it),
		cmocka_unit_test(only_addresses_that_held_other_code_are_ambiguous),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
