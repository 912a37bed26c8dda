#include "perfabi/records.h"

#include "../unit.h"
#include "base/alloc.h"

#define PAIR(low, high) ((uint64_t)(high) << 32 | (low))
#define HEADER(type, misc) PAIR(type, misc)
#define UNUSED_WORD 0xeeeeeeeeeeeeeeee
#define NAME 0x636261 // "abc"

struct wire {
	uint64_t words[64];
	size_t count;
};

struct field {
	uint64_t bit;
	size_t count;
	uint64_t words[8];
};

// In the order of perf_event_open(2), for the attributes below.
static const struct field sample_fields[] = {
	{ PERF_SAMPLE_IDENTIFIER, 1, { UNUSED_WORD } },
	{ PERF_SAMPLE_IP, 1, { 0x401000 } },
	{ PERF_SAMPLE_TID, 1, { PAIR(10, 11) } },
	{ PERF_SAMPLE_TIME, 1, { 5000 } },
	{ PERF_SAMPLE_ADDR, 1, { UNUSED_WORD } },
	{ PERF_SAMPLE_ID, 1, { UNUSED_WORD } },
	{ PERF_SAMPLE_STREAM_ID, 1, { UNUSED_WORD } },
	{ PERF_SAMPLE_CPU, 1, { 3 } },
	{ PERF_SAMPLE_PERIOD, 1, { 777 } },
	{ PERF_SAMPLE_READ, 6, { 2, 90, 91, 92, 93, 94 } },
	{ PERF_SAMPLE_CALLCHAIN, 6, { 5, PERF_CONTEXT_KERNEL, 70, 71, PERF_CONTEXT_USER, 72 } },
	{ PERF_SAMPLE_RAW, 2, { 12, UNUSED_WORD } },
	{ PERF_SAMPLE_BRANCH_STACK, 5, { 1, UNUSED_WORD, 80, 81, 82 } },
	{ PERF_SAMPLE_REGS_USER, 3, { PERF_SAMPLE_REGS_ABI_64, 0x7ff0, 0x402000 } },
	{ PERF_SAMPLE_STACK_USER, 5, { 24, 60, 61, UNUSED_WORD, 16 } },
};

static const struct field trailer_fields[] = {
	{ PERF_SAMPLE_TID, 1, { PAIR(10, 11) } },
	{ PERF_SAMPLE_TIME, 1, { 5000 } },
	{ PERF_SAMPLE_ID, 1, { UNUSED_WORD } },
	{ PERF_SAMPLE_STREAM_ID, 1, { UNUSED_WORD } },
	{ PERF_SAMPLE_CPU, 1, { 3 } },
	{ PERF_SAMPLE_IDENTIFIER, 1, { UNUSED_WORD } },
};

static const struct perf_event_attr common_attr = {
	.sample_period = 555,
	.sample_id_all = true,
	.read_format = PERF_FORMAT_GROUP | PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_ID,
	.branch_sample_type = PERF_SAMPLE_BRANCH_HW_INDEX,
	.sample_regs_user = 1 << 7 | 1 << 8, // x86-64's sp and pc
};

// Appends the fields that `choice` has a bit for, and returns attributes that ask for them.
static struct perf_event_attr append(struct wire *wire, const struct field *fields, uint32_t choice)
{
	struct perf_event_attr attr = common_attr;
	for (; choice; choice >>= 1, fields++) {
		if (!(choice & 1))
			continue;
		attr.sample_type |= fields->bit;
		memcpy(wire->words + wire->count, fields->words, fields->count * 8);
		wire->count += fields->count;
	}
	return attr;
}

static struct perf_record decode(const struct perf_event_attr *attr, const struct wire *wire)
{
	struct perf_record record;
	struct span bytes = { (const uint8_t *)wire->words, wire->count * 8 };
	assert_true(perf_record_decode(attr, bytes, &record));
	return record;
}

// Decodes from a block of exactly that size, so that ASan sees any read beyond it.
static bool decodes_from(const struct perf_event_attr *attr, const struct wire *wire, size_t size)
{
	AUTO_FREE uint8_t *copy = xmemdup(wire->words, size);
	struct perf_record record;
	return perf_record_decode(attr, (struct span){ copy, size }, &record);
}

static void assert_words(struct span span, bool present, uint64_t first, uint64_t second)
{
	assert_int_equal(span.size, present ? 16 : 0);
	if (present)
		assert_memory_equal(span.data, ((uint64_t[]){ first, second }), 16);
}

TEST(a_sample_decodes_with_every_combination_of_fields)
{
	for (uint32_t choice = 0; choice < 1U << ARRAY_LEN(sample_fields); choice++) {
		struct wire wire = { { HEADER(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_USER) }, 1 };
		struct perf_event_attr attr = append(&wire, sample_fields, choice);
		struct perf_record record = decode(&attr, &wire);
		const struct perf_sample *sample = &record.sample;
		uint64_t has = attr.sample_type;
		assert_false(sample->in_kernel);
		assert_int_equal(sample->ip, has & PERF_SAMPLE_IP ? 0x401000 : 0);
		assert_int_equal(PAIR(record.pid, record.tid),
				 has & PERF_SAMPLE_TID ? PAIR(10, 11) : 0);
		assert_int_equal(record.time_ns, has & PERF_SAMPLE_TIME ? 5000 : 0);
		assert_int_equal(record.cpu, has & PERF_SAMPLE_CPU ? 3 : 0);
		assert_int_equal(sample->period, has & PERF_SAMPLE_PERIOD ? 777 : 555);
		assert_words(perf_sample_frames(sample, PERF_CONTEXT_KERNEL),
			     has & PERF_SAMPLE_CALLCHAIN, 70, 71);
		assert_words(sample->registers, has & PERF_SAMPLE_REGS_USER, 0x7ff0, 0x402000);
		assert_words(sample->stack, has & PERF_SAMPLE_STACK_USER, 60, 61);
	}
}

TEST(a_sample_cut_at_any_byte_is_refused)
{
	for (size_t fields = 0; fields <= ARRAY_LEN(sample_fields); fields++) {
		struct wire wire = { { HEADER(PERF_RECORD_SAMPLE, 0) }, 1 };
		struct perf_event_attr attr = append(&wire, sample_fields, (1U << fields) - 1);
		for (size_t size = 0; size <= wire.count * 8; size++)
			assert_int_equal(decodes_from(&attr, &wire, size), size == wire.count * 8);
	}
}

TEST(the_count_is_the_first_value_with_or_without_a_group)
{
	struct perf_event_attr attr = common_attr;
	attr.sample_type = PERF_SAMPLE_READ;
	struct wire group = { { HEADER(PERF_RECORD_SAMPLE, 0), 2, 90, 91, 92, 93, 94 }, 7 };
	assert_int_equal(decode(&attr, &group).sample.count, 91);
	attr.read_format &= ~PERF_FORMAT_GROUP;
	struct wire lone = { { HEADER(PERF_RECORD_SAMPLE, 0), 91, 90, 92 }, 4 };
	assert_int_equal(decode(&attr, &lone).sample.count, 91);
}

TEST(a_count_that_overflows_is_refused)
{
	static const uint64_t counted[] = { PERF_SAMPLE_READ, PERF_SAMPLE_CALLCHAIN,
					    PERF_SAMPLE_BRANCH_STACK, PERF_SAMPLE_STACK_USER };
	struct perf_event_attr attr = common_attr;
	array_for_each(bit, counted) {
		struct wire wire = { { HEADER(PERF_RECORD_SAMPLE, 0), UINT64_C(1) << 61 }, 8 };
		attr.sample_type = *bit;
		assert_false(decodes_from(&attr, &wire, 64));
	}
	struct wire overfull = { { HEADER(PERF_RECORD_SAMPLE, 0), 8, 60, 16 }, 4 };
	assert_false(decodes_from(&attr, &overfull, 32));
}

TEST(registers_get_their_dwarf_numbers_unless_the_thread_has_none)
{
	struct perf_event_attr attr = common_attr;
	attr.sample_type = PERF_SAMPLE_REGS_USER | PERF_SAMPLE_STACK_USER;
	uint64_t header = HEADER(PERF_RECORD_SAMPLE, PERF_RECORD_MISC_KERNEL);
	struct wire user = { { header, PERF_SAMPLE_REGS_ABI_64, 0x7ff0, 0x402000, 0 }, 5 };
	struct wire kernel = { { header, PERF_SAMPLE_REGS_ABI_NONE, 0 }, 3 };
	struct registers registers;
	uint64_t mask = attr.sample_regs_user;

	struct perf_record record = decode(&attr, &user);
	assert_true(perf_sample_registers(&record.sample, &arch_x86_64, mask, &registers));
	assert_int_equal(registers.pc, 0x402000);
	assert_int_equal(registers.known, 1 << arch_x86_64.sp);
	assert_int_equal(registers.value[arch_x86_64.sp], 0x7ff0);
	record = decode(&attr, &kernel);
	assert_true(record.sample.in_kernel);
	assert_false(perf_sample_registers(&record.sample, &arch_x86_64, mask, &registers));
}

// With any trailer, the record decodes, but not when it is cut to fewer than `needed` bytes.
static struct perf_record decode_side_record(struct wire *wire, size_t needed)
{
	size_t count = wire->count;
	for (uint32_t choice = 0; choice < 1U << ARRAY_LEN(trailer_fields); choice++) {
		struct perf_event_attr attr = append(wire, trailer_fields, choice);
		struct perf_record record = decode(&attr, wire);
		assert_int_equal(record.time_ns, attr.sample_type & PERF_SAMPLE_TIME ? 5000 : 0);
		assert_int_equal(record.cpu, attr.sample_type & PERF_SAMPLE_CPU ? 3 : 0);
		for (size_t size = 0; size < needed + (wire->count - count) * 8; size++)
			assert_false(decodes_from(&attr, wire, size));
		wire->count = count;
	}
	return decode(&common_attr, wire);
}

TEST(a_mapping_has_an_inode_or_a_build_id)
{
	struct wire wire = { { HEADER(PERF_RECORD_MMAP2, 0), PAIR(20, 21), 0x1000, 0x2000, 0x3000,
			       PAIR(8, 1), 99, 7, UNUSED_WORD, NAME },
			     10 };
	struct perf_mmap mmap = decode_side_record(&wire, 76).mmap;
	assert_true(mmap.start == 0x1000 && mmap.size == 0x2000 && mmap.file_offset == 0x3000);
	assert_true(mmap.major == 8 && mmap.minor == 1 && mmap.inode == 99 && mmap.generation == 7);
	assert_int_equal(mmap.build_id.size, 0);
	assert_string_equal(mmap.path, "abc");

	wire.words[0] = HEADER(PERF_RECORD_MMAP2, PERF_RECORD_MISC_MMAP_BUILD_ID);
	for (uint32_t size = 0; size <= UINT8_MAX; size++) {
		wire.words[5] = PAIR(size, 0x04030201);
		mmap = decode(&common_attr, &wire).mmap;
		assert_int_equal(mmap.build_id.size, MIN(size, 20));
		assert_memory_equal(mmap.build_id.bytes, (uint8_t *)&wire.words[5] + 4,
				    mmap.build_id.size);
		assert_int_equal(mmap.inode, 0);
	}
}

TEST(task_and_loss_records_decode_with_every_trailer)
{
	struct wire comm = {
		{ HEADER(PERF_RECORD_COMM, PERF_RECORD_MISC_COMM_EXEC), PAIR(20, 21), NAME }, 3
	};
	struct perf_record record = decode_side_record(&comm, 20);
	assert_true(record.pid == 20 && record.tid == 21 && record.comm.is_exec);
	assert_string_equal(record.comm.name, "abc");

	struct wire birth = { { HEADER(PERF_RECORD_FORK, 0), PAIR(20, 30), PAIR(21, 31), 1 }, 4 };
	record = decode_side_record(&birth, 24);
	assert_true(record.pid == 20 && record.tid == 21);
	assert_true(record.parent.pid == 30 && record.parent.tid == 31);

	struct wire lost = { { HEADER(PERF_RECORD_LOST, 0), UNUSED_WORD, 42 }, 3 };
	assert_int_equal(decode_side_record(&lost, 24).lost, 42);
	struct wire unknown = { { HEADER(999, 0), UNUSED_WORD }, 2 };
	assert_int_equal(decode_side_record(&unknown, 8).type, 999);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_sample_decodes_with_every_combination_of_fields),
		cmocka_unit_test(a_sample_cut_at_any_byte_is_refused),
		cmocka_unit_test(the_count_is_the_first_value_with_or_without_a_group),
		cmocka_unit_test(a_count_that_overflows_is_refused),
		cmocka_unit_test(registers_get_their_dwarf_numbers_unless_the_thread_has_none),
		cmocka_unit_test(a_mapping_has_an_inode_or_a_build_id),
		cmocka_unit_test(task_and_loss_records_decode_with_every_trailer),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
