// Jitdump files, and the log of code that they are read into.
#include "image/jitdump.h"

#include <stdio.h>
#include <sys/mman.h>

#include "../unit.h"
#include "base/file.h"
#include "jitdump_writer.h"

#define NOW_NS (100 * NS_PER_S)
#define CODE_SIZE 100

static const uint8_t code_bytes[CODE_SIZE];
static const struct span code = { code_bytes, CODE_SIZE };

// The counter runs at 2 GHz, and the writer's other clock is `*context` ahead.
static void read_clock(void *context, bool uses_counter UNUSED, struct jitdump_clock *ret)
{
	*ret = (struct jitdump_clock){ NOW_NS, 0, context ? *(uint64_t *)context : 0, 2 * NOW_NS,
				       0.5 };
}

static struct jitdump *create(uint64_t born_ns, uint64_t *offset_ns)
{
	return jitdump_create(memfd_create("dump", 0), born_ns, read_clock, offset_ns);
}

// Moves the bytes to the file.
static void append(struct jitdump *dump, struct buffer *bytes)
{
	assert_int_equal(file_write_all(dump->fd, bytes->data, bytes->size), 0);
	bytes->size = 0;
	jitdump_refresh(dump);
}

static const char *name_at(const struct jitdump *dump, uint64_t address, uint64_t time_ns)
{
	const struct code_entry *entry = code_log_find(&dump->log, address, time_ns).before;
	return entry && entry->name ? entry->name : "";
}

TEST(a_log_finds_the_entries_around_any_time)
{
	struct code_log log = { 0 };
	struct code_entry entries[300];
	uint64_t seed = 1;
	for (size_t i = 0; i < ARRAY_LEN(entries); i++) {
		entries[i] =
			(struct code_entry){ random_below(&seed, 250), 1 + random_below(&seed, 50),
					     "code", .written_ns = 1 + i / 2 };
		code_log_add(&log, entries[i]);
	}
	for (uint64_t address = 0; address < 300; address++) {
		for (uint64_t time_ns = 0; time_ns < 152; time_ns++) {
			size_t before = 0, after = 0;
			for (size_t i = 0; i < ARRAY_LEN(entries) && !after; i++) {
				if (address - entries[i].start < entries[i].size)
					*(entries[i].written_ns <= time_ns ? &before : &after) =
						i + 1;
			}
			struct code_span span = code_log_find(&log, address, time_ns);
			assert_int_equal(span.before ? span.before->serial : 0, before);
			assert_int_equal(span.after ? span.after->serial : 0, after);
		}
	}
	code_log_deinit(&log);
}

static void count_call(void *count)
{
	++*(int *)count;
}

TEST(a_full_log_keeps_the_current_code)
{
	int trims = 0;
	struct code_log log = { count_call, &trims, KIB(64) };
	uint32_t owners[300] = { 0 };
	uint64_t seed = 2;
	for (uint32_t serial = 1; serial < 3000; serial++) {
		unsigned start = random_below(&seed, 250), size = 1 + random_below(&seed, 50);
		code_log_trim(&log);
		code_log_add(&log,
			     (struct code_entry){ start, size, "code", .written_ns = serial });
		while (size--)
			owners[start + size] = serial;
		for (size_t address = 0; address < ARRAY_LEN(owners); address += 7) {
			const struct code_entry *entry =
				code_log_find(&log, address, serial).before;
			assert_int_equal(entry ? entry->serial : 0, owners[address]);
		}
	}
	assert_true(trims > 5 && log.entries.count < 400);
	code_log_deinit(&log);
}

TEST(records_count_from_their_time_even_if_they_arrive_byte_by_byte)
{
	AUTO_BUFFER struct buffer file = { 0 };
	AUTO_BUFFER struct buffer byte = { 0 };
	put_header(&file, 0);
	put_load(&file, 10, 0x1000, "first", code);
	put_record(&file, 99, 0, 0);
	put_load(&file, 20, 0x1010, "second", code);
	put_record(&file, 1, 30, 48);
	PUT(&file, uint64_t, 0, 0x2000, 0x1010, 0x2000, CODE_SIZE, 0);
	put_record(&file, 3, 40, 0);
	struct jitdump *dump = create(0, NULL);
	for (size_t i = 0; i < file.size; i++) {
		assert_in_range(dump->complete_ns, 0, 30);
		buffer_putc(&byte, file.data[i]);
		append(dump, &byte);
	}
	assert_string_equal(name_at(dump, 0x1010, 9), "");
	assert_string_equal(name_at(dump, 0x1010, 19), "first");
	assert_string_equal(name_at(dump, 0x1010, 20), "second");
	assert_string_equal(name_at(dump, 0x1010, 30), "");
	assert_string_equal(name_at(dump, 0x1000, 30), "first");
	assert_string_equal(name_at(dump, 0x2000, 29), "");
	assert_string_equal(name_at(dump, 0x2000, 30), "second");
	assert_true(dump->complete_ns == UINT64_MAX && !dump->is_unfinished && !dump->fault);
	jitdump_destroy(dump);
}

TEST(records_out_of_order_are_sorted_and_a_rewritten_file_starts_afresh)
{
	AUTO_BUFFER struct buffer file = { 0 };
	struct jitdump *dump = create(0, NULL);
	put_header(&file, 0);
	put_load(&file, 20, 0x1000, "second", code);
	put_load(&file, 10, 0x1000, "first", code);
	append(dump, &file);
	assert_int_equal(ftruncate(dump->fd, 0) + lseek(dump->fd, 0, SEEK_SET), 0);
	put_header(&file, 0);
	put_load(&file, 30, 0x2000, "third", code);
	append(dump, &file);
	assert_string_equal(name_at(dump, 0x1000, 15), "first");
	assert_string_equal(name_at(dump, 0x1000, 20), "second");
	assert_string_equal(name_at(dump, 0x1000, 30), "");
	assert_string_equal(name_at(dump, 0x2000, 30), "third");
	jitdump_destroy(dump);
}

TEST(timestamps_are_converted_and_impossible_ones_are_refused)
{
	const uint64_t second = NS_PER_S;
	const struct {
		uint64_t flags, offset_ns, timestamp;
		const char *name;
		bool has_fault;
	} cases[] = {
		{ 0, 0, 50 * second, "code" },
		{ 0, 1000 * second, 1050 * second, "code" },
		{ 0, -45 * second, 5 * second, "code" },
		{ 1, 1000 * second, 100 * second, "code" },
		{ 0, 0, 30 * second, "" }, // older than the process
		{ 0, 0, 101 * second, "", true },
		{ 2, 0, 50 * second, "", true },
	};
	array_for_each(c, cases) {
		AUTO_BUFFER struct buffer file = { 0 };
		uint64_t offset_ns = c->offset_ns;
		struct jitdump *dump = create(40 * second, &offset_ns);
		put_header(&file, c->flags);
		put_load(&file, c->timestamp, 0x1000, "code", code);
		append(dump, &file);
		assert_string_equal(name_at(dump, 0x1000, 50 * second - 1), "");
		assert_string_equal(name_at(dump, 0x1000, 50 * second), c->name);
		assert_string_equal(name_at(dump, 0x1000, UINT64_MAX), c->name);
		assert_int_equal(dump->fault != NULL, c->has_fault);
		jitdump_destroy(dump);
	}
}

TEST(an_old_record_is_not_refused_for_a_small_error_in_the_counters_rate)
{
	AUTO_BUFFER struct buffer file = { 0 };
	struct jitdump *dump = create(10 * NS_PER_S, NULL);
	put_header(&file, 1);
	put_load(&file, 2 * (10 * NS_PER_S - 50 * NS_PER_MS), 0x1000, "code", code);
	append(dump, &file);
	assert_string_equal(name_at(dump, 0x1000, NOW_NS), "code");
	jitdump_destroy(dump);
}

// Lines 1 and 2 of the code at `start` begin at these offsets.
static void put_code_with_lines(struct buffer *out, uint64_t start, uint64_t first, uint64_t second,
				const char *second_file)
{
	put_record(out, 2, 1, 16 + 16 + sizeof("a.js") + 16 + strlen(second_file) + 1);
	PUT(out, uint64_t, start, 2, start + first, 1);
	buffer_put(out, "a.js", sizeof("a.js"));
	PUT(out, uint64_t, start + second, 2);
	buffer_put(out, second_file, strlen(second_file) + 1);
	put_load(out, 1, start, "code", code);
}

static void assert_line(struct jitdump *dump, uint64_t address, const char *expected)
{
	struct location found;
	jitdump_locate(dump, code_log_find(&dump->log, address, 1).before, address, &found);
	AUTO_FREE char *text = xasprintf("%s:%u", found.levels[0].file ?: "", found.levels[0].line);
	assert_string_equal(text, expected);
}

TEST(lines_are_given_only_once_their_shift_is_known)
{
	for (uint64_t shift = 0; shift <= 64; shift += 64) {
		AUTO_BUFFER struct buffer file = { 0 };
		struct jitdump *dump = create(0, NULL);
		put_header(&file, 0);
		put_code_with_lines(&file, 0x1000, 64, 80, "b.js");
		append(dump, &file);
		assert_line(dump, 0x1000 + 80, ":0");

		put_code_with_lines(&file, 0x2000, shift, shift + 50, "\xff");
		put_code_with_lines(&file, 0x3000, shift, 5000, "b.js");
		put_code_with_lines(&file, 0x4000, shift, shift + 50, "\x01");
		append(dump, &file);
		assert_line(dump, 0x1000 + 79 - shift, "a.js:1");
		assert_line(dump, 0x1000 + 80 - shift, "b.js:2");
		assert_line(dump, 0x2000 + 49, "a.js:1");
		assert_line(dump, 0x2000 + 50, "a.js:2");
		assert_line(dump, 0x3000, ":0");
		assert_line(dump, 0x4000, ":0");
		jitdump_destroy(dump);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_log_finds_the_entries_around_any_time),
		cmocka_unit_test(a_full_log_keeps_the_current_code),
		cmocka_unit_test(records_count_from_their_time_even_if_they_arrive_byte_by_byte),
		cmocka_unit_test(
			records_out_of_order_are_sorted_and_a_rewritten_file_starts_afresh),
		cmocka_unit_test(timestamps_are_converted_and_impossible_ones_are_refused),
		cmocka_unit_test(
			an_old_record_is_not_refused_for_a_small_error_in_the_counters_rate),
		cmocka_unit_test(lines_are_given_only_once_their_shift_is_known),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
