// What a buffer writes, a reader reads back, and nothing beyond it.
#include "../unit.h"
#include "base/buffer.h"
#include "base/reader.h"

static void assert_leb128_round_trip(uint64_t value)
{
	AUTO_BUFFER struct buffer b = { 0 };
	buffer_put_uleb(&b, value);
	buffer_put_sleb(&b, (int64_t)value);
	struct reader r = reader_of(b.data, b.size);
	assert_int_equal(reader_uleb(&r), value);
	assert_int_equal(reader_sleb(&r), value);
	assert_false(r.overrun);
	assert_int_equal(r.left, 0);
}

TEST(leb128_round_trips_at_every_length)
{
	uint64_t seed = 1;
	for (int bits = 0; bits < 64; bits++) {
		uint64_t edge = UINT64_C(1) << bits;
		const uint64_t values[] = { edge - 1, edge, random_next(&seed) >> bits };
		array_for_each(value, values) {
			assert_leb128_round_trip(*value);
			assert_leb128_round_trip(~*value);
		}
	}
}

TEST(leb128_is_the_encoding_of_dwarf)
{
	AUTO_BUFFER struct buffer b = { 0 };
	buffer_put_uleb(&b, 127);
	buffer_put_uleb(&b, 12857);
	buffer_put_sleb(&b, -2);
	buffer_put_sleb(&b, 64);
	buffer_put_sleb(&b, -129);
	assert_int_equal(b.size, 8);
	assert_memory_equal(b.data, "\x7f\xb9\x64\x7e\xc0\x00\xff\x7e", 8);
}

TEST(an_endless_leb128_is_an_overrun)
{
	uint8_t bytes[32];
	memset(bytes, 0x80, sizeof(bytes));
	struct reader r = reader_of(bytes, sizeof(bytes));
	assert_int_equal(reader_uleb(&r), 0);
	assert_true(r.overrun);
}

TEST(a_cut_at_any_byte_gives_zeroes_from_there_on)
{
	static const char wire[] = "\x01\x02\x03\x04\x05\x06\x07\x08\x09\x0a\x0b\x0c\x0d\x0ehi\0!";
	for (size_t size = 0; size <= 18; size++) {
		AUTO_FREE char *exact = xmemdup(wire, size); // so that ASan sees a stray read
		struct reader r = reader_of(exact, size);
		assert_int_equal(reader_u16(&r), size < 2 ? 0 : 0x0201);
		assert_int_equal(reader_u32(&r), size < 6 ? 0 : 0x06050403);
		assert_int_equal(reader_u64(&r), size < 14 ? 0 : 0x0e0d0c0b0a090807);
		assert_string_equal(reader_string(&r), size < 17 ? "" : "hi");
		assert_int_equal(reader_u8(&r), size < 18 ? 0 : '!');
		assert_int_equal(r.overrun, size < 18);
	}
}

TEST(a_size_that_would_wrap_is_an_overrun)
{
	struct span span = { (const uint8_t *)"abcd", 4 };
	assert_false(reader_at(span, 4).overrun);
	assert_true(reader_at(span, 5).overrun);
	struct reader r = reader_at(span, 1);
	assert_true(reader_slice(&r, UINT64_MAX).overrun);
	assert_true(r.overrun);
}

TEST(a_slice_ends_where_it_was_cut)
{
	struct reader r = reader_of("abcd", 4);
	struct reader slice = reader_slice(&r, 1);
	assert_int_equal(reader_u16(&slice), 0);
	assert_true(slice.overrun);
	assert_int_equal(reader_u8(&r), 'b');
	assert_false(r.overrun);
}

TEST(appends_of_any_length_add_up)
{
	static char expected[KIB(32)];
	uint64_t seed = 2;
	for (int round = 0; round < 200; round++) {
		AUTO_BUFFER struct buffer b = { 0 };
		assert_string_equal(buffer_text(&b), "");
		for (size_t size = 0, step = 0; step < 40; step++) {
			char *piece = expected + size;
			size_t length = random_below(&seed, 300);
			memset(piece, 'a' + (int)(step % 26), length);
			piece[length] = '\0';
			size += length;
			if (random_below(&seed, 2))
				buffer_printf(&b, "%s", piece);
			else
				buffer_puts(&b, piece);
			assert_int_equal(b.size, size);
		}
		assert_string_equal(buffer_text(&b), expected);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(leb128_round_trips_at_every_length),
		cmocka_unit_test(leb128_is_the_encoding_of_dwarf),
		cmocka_unit_test(an_endless_leb128_is_an_overrun),
		cmocka_unit_test(a_cut_at_any_byte_gives_zeroes_from_there_on),
		cmocka_unit_test(a_size_that_would_wrap_is_an_overrun),
		cmocka_unit_test(a_slice_ends_where_it_was_cut),
		cmocka_unit_test(appends_of_any_length_add_up),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
