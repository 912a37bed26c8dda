#include "perfabi/branch_filter.h"

#include "../unit.h"

static uint64_t bits_of(const char *list)
{
	uint64_t bits = 0;
	assert_ok(branch_filter_parse(list, &bits));
	assert_true(bits & PERF_SAMPLE_BRANCH_TYPE_SAVE);
	return bits & ~PERF_SAMPLE_BRANCH_TYPE_SAVE;
}

TEST(a_filter_without_a_kind_means_any)
{
	assert_int_equal(bits_of("any"), PERF_SAMPLE_BRANCH_ANY);
	assert_int_equal(bits_of("k"), PERF_SAMPLE_BRANCH_ANY | PERF_SAMPLE_BRANCH_KERNEL);
	assert_int_equal(bits_of("any_call,any_ret,u"), PERF_SAMPLE_BRANCH_ANY_CALL |
								PERF_SAMPLE_BRANCH_ANY_RETURN |
								PERF_SAMPLE_BRANCH_USER);
}

TEST(each_vendor_has_its_event_for_user_space)
{
	const struct pmus none = { 0 };
	struct event_spec spec;
	assert_ok(branch_event_find(&none, "vendor_id\t: AuthenticAMD\n", &spec));
	assert_int_equal(spec.codes.items[0].config[0], 0xc4);
	assert_true(spec.exclude_kernel);
	event_spec_deinit(&spec);

	// The unit mask goes by the model, if this machine is Intel's.
	assert_ok(branch_event_find(&none, "vendor_id\t: GenuineIntel\n", &spec));
	assert_int_equal(spec.codes.items[0].config[0] & 0xff, 0xc4);
	assert_true(spec.codes.items[0].config[0] & 0xff00);
	assert_true(spec.exclude_kernel);
	event_spec_deinit(&spec);

	AUTO(error_cleanup) struct error *err = branch_event_find(&none, "CPU part: 0xd0c", &spec);
	assert_int_equal(err ? err->code : 0, ENOTSUP);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_filter_without_a_kind_means_any),
		cmocka_unit_test(each_vendor_has_its_event_for_user_space),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
