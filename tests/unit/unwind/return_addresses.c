// Signed return addresses, and samples that are older than their stack or outlast their code.
#include <fcntl.h>
#include <link.h>

#include "../unit.h"
#include "unwind/unwind.h"

#define MOST_FRAMES 4

static struct unwind_mapping *find_mapping(void *context, uint64_t address)
{
	struct unwind_mapping *mapping = context;
	return address >= mapping->start && address < mapping->end ? mapping : NULL;
}

static void set(struct registers *registers, unsigned number, uint64_t value)
{
	registers->value[number] = value;
	registers->known |= UINT32_C(1) << number;
}

// The stack has one frame record, in code that has no table.
static uint64_t caller_on_aarch64(uint64_t code, uint64_t sp, uint64_t signed_address)
{
	const struct arch *arch = &arch_aarch64;
	const uint64_t record[] = { 0, signed_address };
	struct unwind_mapping mapping = { code, code + 0x1000 };
	struct registers registers = { .pc = code };
	set(&registers, arch->sp, sp);
	set(&registers, arch->fp, sp);
	struct unwind_request request = {
		.arch = arch,
		.registers = &registers,
		.stack = { sp, { (const uint8_t *)record, sizeof(record) } },
		.find_mapping = find_mapping,
		.context = &mapping,
		.code_end = mapping.end,
	};
	struct unwind_frame frames[MOST_FRAMES];
	return unwind(&request, frames, MOST_FRAMES).depth > 1 ? frames[1].pc : 0;
}

TEST(a_signature_is_stripped_whatever_the_width_of_addresses)
{
	static const unsigned widths[] = { 36, 39, 42, 47, 48, 52 };
	uint64_t seed = 1;
	array_for_each(width, widths) {
		uint64_t top = UINT64_C(1) << *width, signature_bits = (UINT64_C(1) << 55) - top;
		for (int round = 0; round < 100; round++) {
			uint64_t signature = random_next(&seed) & signature_bits;
			// A library beside a coroutine's stack, and a static program beside the
			// main one.
			uint64_t high = top - 0x10000, low = 0x400000;
			assert_int_equal(caller_on_aarch64(high, low, (high + 8) | signature),
					 high + 8);
			assert_int_equal(caller_on_aarch64(low, high, (low + 8) | signature),
					 low + 8);
		}
	}
}

static volatile uint64_t places[2], other_place;

static __attribute__((noipa)) uint64_t here(void)
{
	return (uintptr_t)__builtin_return_address(0);
}

static __attribute__((noipa)) void one_function(void)
{
	places[0] = here();
	places[1] = here();
}

static __attribute__((noipa)) void another_with_the_same_frame(void)
{
	other_place = here();
	other_place = here();
}

// On a stack of zeroes, a walk that is made at all is whole.
static bool is_walked(struct unwind_mapping *mapping, uint64_t pc, uint64_t later_pc)
{
	static const uint8_t zeroes[512];
	const struct arch *arch = arch_native();
	struct registers registers = { .pc = pc };
	set(&registers, arch->sp, 0x10000);
	set(&registers, arch->fp, 0x10100);
	struct unwind_request request = {
		.arch = arch,
		.registers = &registers,
		.stack = { 0x10000, { zeroes, sizeof(zeroes) } },
		.find_mapping = find_mapping,
		.context = mapping,
		.later_pc = later_pc,
	};
	struct unwind_frame frames[MOST_FRAMES];
	struct unwind_result result = unwind(&request, frames, MOST_FRAMES);
	assert_true(result.depth == 1 && frames[0].pc == pc && !result.missing);
	return result.whole;
}

static int take_own_bias(struct dl_phdr_info *info, size_t size UNUSED, void *bias)
{
	*(uint64_t *)bias = info->dlpi_addr;
	return 1;
}

TEST(a_later_stack_is_used_only_within_the_same_frame)
{
	AUTO(image_cleanup) struct image *image = NULL;
	assert_ok(image_open(open("/proc/self/exe", O_RDONLY | O_CLOEXEC), "self", -1, &image));
	struct unwind_mapping mapping = { .table = unwind_table_create(image) };
	dl_iterate_phdr(take_own_bias, &mapping.bias);
	mapping.start = mapping.bias + 1;
	mapping.end = mapping.start + MIB(512);
	one_function();
	another_with_the_same_frame();

	assert_true(is_walked(&mapping, places[0], 0));
	assert_true(is_walked(&mapping, places[0], places[0]));
	assert_true(is_walked(&mapping, places[0], places[1]));
	assert_false(is_walked(&mapping, places[0], other_place));
	assert_false(is_walked(&mapping, places[0], (uintptr_t)one_function)); // before its frame
	assert_false(is_walked(&mapping, places[0], UINT64_MAX));
	unwind_table_destroy(mapping.table);
}

#define CODE_AT 0x400000

static size_t read_until_gone(void *is_gone, uint64_t address, void *out, size_t size UNUSED)
{
	static const uint8_t code[] = { 0xff, 0xd7, 0x90, 0x90, 0xc3 }; // call *%rdi; nop; nop; ret
	if (*(bool *)is_gone || address != CODE_AT)
		return 0;
	memcpy(out, code, sizeof(code));
	return sizeof(code);
}

static size_t depth_in_leaf(struct unwind_mapping *mapping, uint64_t pc)
{
	const uint64_t return_address = CODE_AT + 2;
	struct registers registers = { .pc = pc };
	set(&registers, arch_x86_64.sp, 0x10000);
	struct unwind_request request = {
		.arch = &arch_x86_64,
		.registers = &registers,
		.stack = { 0x10000, { (const uint8_t *)&return_address, sizeof(return_address) } },
		.find_mapping = find_mapping,
		.context = mapping,
	};
	struct unwind_frame frames[MOST_FRAMES];
	return unwind(&request, frames, MOST_FRAMES).depth;
}

TEST(generated_code_is_analysed_after_its_process_has_ended)
{
	bool is_gone = false;
	struct unwind_mapping mapping = { CODE_AT, CODE_AT + MIB(1),
					  .table = unwind_table_create_live(
						  &arch_x86_64, read_until_gone, &is_gone) };
	assert_int_equal(depth_in_leaf(&mapping, CODE_AT + 3), 2);
	is_gone = true;
	assert_int_equal(depth_in_leaf(&mapping, CODE_AT + KIB(64)), 1);
	assert_int_equal(depth_in_leaf(&mapping, CODE_AT + 4), 2);
	unwind_table_clear(mapping.table);
	assert_int_equal(depth_in_leaf(&mapping, CODE_AT + 4), 1);
	unwind_table_destroy(mapping.table);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_signature_is_stripped_whatever_the_width_of_addresses),
		cmocka_unit_test(a_later_stack_is_used_only_within_the_same_frame),
		cmocka_unit_test(generated_code_is_analysed_after_its_process_has_ended),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
