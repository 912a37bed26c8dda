// The parts that need no ELF file: ranges, .debug_aranges, aliases, kallsyms and perf maps.
#include <inttypes.h>
#include <stdio.h>
#include <sys/mman.h>

#include "../unit.h"
#include "base/buffer.h"
#include "image/aranges.h"
#include "image/kallsyms.h"
#include "image/perf_map.h"
#include "image/range_index.h"
#include "image/symbol_name.h"

TEST(an_index_finds_every_range_that_holds_an_address)
{
	const uint64_t base = 0xfffffff00;
	for (uint64_t round = 0; round < 200; round++) {
		uint64_t seed = round, starts[40], sizes[40];
		struct range_index index = { 0 };
		for (size_t i = 0; i < ARRAY_LEN(starts); i++) {
			starts[i] = base + random_below(&seed, 500);
			sizes[i] = random_below(&seed, i % 8 ? 20 : 200);
			range_index_add(&index, starts[i], sizes[i], i);
		}
		range_index_sort(&index);
		for (uint64_t address = base - 1; address < base + 700; address++) {
			uint64_t expected = 0, found = 0;
			for (size_t i = 0; i < ARRAY_LEN(starts); i++)
				expected |= (uint64_t)(address - starts[i] < sizes[i]) << i;
			range_index_for_each_at(range, &index, address)
				found += UINT64_C(1) << range->value;
			assert_int_equal(found, expected);
		}
		range_index_free(&index);
	}
}

// A set with a discarded range, then `count` ranges of 16 bytes from `start` on.
static void put_aranges(struct buffer *out, size_t offset_size, size_t address_size, uint64_t unit,
			uint64_t start, size_t count)
{
	size_t length_size = offset_size == 8 ? 12 : 4, pair = 2 * address_size;
	size_t header = length_size + offset_size + 4, padding = -header % pair;
	uint64_t length = header - length_size + padding + (count + 2) * pair;
	static const uint8_t zeroes[16];
	buffer_put(out, &(uint32_t){ UINT32_MAX }, length_size - offset_size);
	buffer_put(out, &length, offset_size);
	buffer_put(out, &(uint16_t){ 2 }, 2);
	buffer_put(out, &unit, offset_size);
	buffer_put(out, (uint8_t[]){ address_size, 0 }, 2);
	buffer_put(out, zeroes, padding);
	for (size_t i = 0; i <= count; i++) {
		buffer_put(out, &(uint64_t){ i ? start + 16 * (i - 1) : 0 }, address_size);
		buffer_put(out, &(uint64_t){ 16 }, address_size);
	}
	buffer_put(out, zeroes, pair);
}

TEST(aranges_of_every_width_are_read_and_cut_ones_are_refused)
{
	AUTO_BUFFER struct buffer section = { 0 };
	size_t ends[4];
	for (size_t unit = 0; unit < ARRAY_LEN(ends); unit++) {
		put_aranges(&section, unit & 1 ? 8 : 4, unit & 2 ? 8 : 4, unit, 0x1000 * (unit + 1),
			    3);
		ends[unit] = section.size;
	}
	for (size_t size = 1, whole = 0; size <= section.size; size++) {
		struct range_index index = { 0 };
		bool is_whole = size == ends[whole];
		whole += is_whole;
		assert_int_equal(
			aranges_read((struct span){ (uint8_t *)section.data, size }, &index),
			is_whole);
		assert_int_equal(index.ranges.count, 3 * whole);
		for (size_t i = 0; i < index.ranges.count; i++) {
			assert_int_equal(index.ranges.items[i].value, i / 3);
			assert_int_equal(index.ranges.items[i].start,
					 0x1000 * (i / 3 + 1) + i % 3 * 16);
			assert_int_equal(index.ranges.items[i].size, 16);
		}
		range_index_free(&index);
	}
}

TEST(versions_and_clone_suffixes_go)
{
	static const char *const pairs[][2] = {
		{ "f.cold", "f" },
		{ "f2.constprop.0.isra.0.cold", "f2" },
		{ "_Z1fv.llvm.1234567", "_Z1fv" },
		{ "memcpy@@GLIBC_2.14", "memcpy" },
		{ "main._omp_fn.0", "main._omp_fn.0" },
		{ "nested.1", "nested.1" },
		{ "f.part2", "f.part2" },
		{ ".cold", ".cold" },
	};
	array_for_each(pair, pairs) {
		AUTO_FREE char *name = xstrndup((*pair)[0], symbol_name_length((*pair)[0]));
		assert_string_equal(name, (*pair)[1]);
	}
}

static struct kallsyms *kallsyms_of(int fd)
{
	AUTO_FREE char *path = xasprintf("/proc/self/fd/%d", fd);
	return kallsyms_create(path);
}

static const char *kernel_name(struct kallsyms *kallsyms, uint64_t address)
{
	struct location location;
	return kallsyms_locate(kallsyms, address, &location) ? location.levels[0].name : "";
}

TEST(kernel_names_end_where_their_code_does)
{
	AUTO_CLOSE int fd = memfd_create("kallsyms", 0);
	dprintf(fd, "0000000000000000 A fixed_percpu_data\n"
		    "ffffffff81000000 T _stext\n"
		    "ffffffff81000000 t startup\n"
		    "ffffffff81000100 t __do_sys_sync\n"
		    "ffffffff81000100 T __x64_sys_sync\n"
		    "ffffffff81000200 t helper.isra.0\n"
		    "not a line\n"
		    "ffffffff81000300 T _etext\n"
		    "ffffffff81000400 D data\n"
		    "ffffffffc0002000 t second\t[module]\n"
		    "ffffffffc0000000 t first\t[module]\n"
		    "ffffffff80000000 t bpf_prog_1\t[bpf]\n");
	static const struct {
		uint32_t low_half;
		const char *name;
	} cases[] = {
		{ 0x810000ff, "startup" }, { 0x81000100, "__x64_sys_sync" },
		{ 0x810002ff, "helper" },  { 0x81000300, "" },
		{ 0x81000400, "" },	   { 0xc0001fff, "first" },
		{ 0xc0002fff, "second" },  { 0xc0003000, "" },
		{ 0x7fffffff, "" },	   { 0x80000010, "bpf_prog_1" },
		{ 0x80001000, "" },
	};
	struct kallsyms *kallsyms = kallsyms_of(fd);
	array_for_each(c, cases)
		assert_string_equal(kernel_name(kallsyms, 0xffffffff00000000 | c->low_half),
				    c->name);
	assert_false(kallsyms_hidden(kallsyms));
	kallsyms_destroy(kallsyms);
}

TEST(reading_kallsyms_piecemeal_changes_no_answer)
{
	const uint64_t base = 0xffff800008000000, count = 5000;
	AUTO_CLOSE int fd = memfd_create("kallsyms", 0);
	for (uint64_t i = 0; i < count; i++)
		dprintf(fd, "%" PRIx64 " t __alias\n%" PRIx64 " T f%" PRIu64 "\n", base + 16 * i,
			base + 16 * i, i);
	dprintf(fd, "ffff800000001000 t below\t[module]\n");
	struct kallsyms *kallsyms = kallsyms_of(fd);
	for (uint64_t i = 0; i < count / 2; i++) {
		AUTO_FREE char *name = xasprintf("f%" PRIu64, i);
		assert_string_equal(kernel_name(kallsyms, base + 16 * i + 15), name);
	}
	assert_string_equal(kernel_name(kallsyms, 0xffff800000001000), "below");
	kallsyms_destroy(kallsyms);
}

TEST(hidden_or_missing_kallsyms_is_reported)
{
	AUTO_CLOSE int fd = memfd_create("kallsyms", 0);
	dprintf(fd, "0000000000000000 T _stext\n0000000000000000 T schedule\n");
	struct kallsyms *both[] = { kallsyms_of(fd), kallsyms_of(-1) };
	array_for_each(kallsyms, both) {
		assert_string_equal(kernel_name(*kallsyms, 0xffffffff81000000), "");
		assert_true(kallsyms_hidden(*kallsyms));
		kallsyms_destroy(*kallsyms);
	}
}

static const struct code_entry *latest_line(const struct perf_map *map, uint64_t address)
{
	static const struct code_entry none;
	return code_log_find(&map->log, address, UINT64_MAX).before ?: &none;
}

static const char *jit_name(const struct perf_map *map, uint64_t address)
{
	return latest_line(map, address)->name ?: "";
}

TEST(a_later_perf_map_line_replaces_what_it_overlaps)
{
	int fd = memfd_create("map", 0);
	struct perf_map *map = perf_map_create(fd, 0, clock_ns);
	uint32_t owners[300] = { 0 };
	uint64_t seed = 1;
	for (uint32_t line = 1; line < 300; line++) {
		unsigned start = random_below(&seed, 250), size = 1 + random_below(&seed, 50);
		dprintf(fd, "%x %x code\n", start, size);
		while (size--)
			owners[start + size] = line;
		perf_map_refresh(map, false);
		for (size_t address = 0; address < ARRAY_LEN(owners); address++)
			assert_int_equal(latest_line(map, address)->serial, owners[address]);
	}
	perf_map_destroy(map);
}

TEST(a_perf_map_may_be_malformed_unfinished_or_rewritten)
{
	int fd = memfd_create("map", 0);
	struct perf_map *map = perf_map_create(fd, 0, clock_ns);
	dprintf(fd, "0x100 0x10 JS:*f a.js:1\r\njunk\n\n200 10\n200 -1 negative\n200 0 empty\n");
	dprintf(fd, "ffffffffffffffff 300 wraps\n500 10 long%65526s200 10 rest\n300 10 grow", "");
	perf_map_refresh(map, false);
	assert_string_equal(jit_name(map, 0x10f), "JS:*f a.js:1");
	assert_string_equal(jit_name(map, 0x200), "");
	assert_string_equal(jit_name(map, 0x300), "");
	dprintf(fd, "ing\n400 10 last");
	perf_map_refresh(map, true);
	assert_string_equal(jit_name(map, 0x300), "growing");
	assert_string_equal(jit_name(map, 0x400), "last");

	uint32_t before = latest_line(map, 0x100)->serial;
	assert_int_equal(ftruncate(fd, 0) + lseek(fd, 0, SEEK_SET), 0);
	dprintf(fd, "100 10 again\n%100000s\n", "");
	perf_map_refresh(map, false);
	assert_string_equal(jit_name(map, 0x100), "again");
	assert_string_equal(jit_name(map, 0x300), "");
	assert_int_not_equal(latest_line(map, 0x100)->serial, before);

	const off_t hole = (off_t)1 << 50;
	assert_true(lseek(fd, hole, SEEK_SET) == hole);
	dprintf(fd, "\n600 10 beyond a hole\n");
	assert_int_equal(ftruncate(fd, 2 * hole), 0);
	perf_map_refresh(map, true);
	assert_string_equal(jit_name(map, 0x100), "again");
	assert_string_equal(jit_name(map, 0x600), "beyond a hole");
	perf_map_destroy(map);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(an_index_finds_every_range_that_holds_an_address),
		cmocka_unit_test(aranges_of_every_width_are_read_and_cut_ones_are_refused),
		cmocka_unit_test(versions_and_clone_suffixes_go),
		cmocka_unit_test(kernel_names_end_where_their_code_does),
		cmocka_unit_test(reading_kallsyms_piecemeal_changes_no_answer),
		cmocka_unit_test(hidden_or_missing_kallsyms_is_reported),
		cmocka_unit_test(a_later_perf_map_line_replaces_what_it_overlaps),
		cmocka_unit_test(a_perf_map_may_be_malformed_unfinished_or_rewritten),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
