// The samplers' parts that need no real load.
#include "../unit.h"
#include "bpf/strata.h"
#include "engine/perf/bpf/loader.h"
#include "engine/perf/sampling/overload.h"

TEST(each_item_is_chosen_by_its_length_whatever_the_pattern)
{
	for (uint64_t seed = 1; seed <= 20; seed++) {
		uint64_t random = seed, points[2] = { 0 };
		// The two lengths add up to a stratum, so a fixed point would always hit the same
		// one.
		uint64_t first = random_below(&random, STRATUM);
		struct strata strata = { 0 };
		for (int round = 0; round < 10000; round++) {
			points[0] += strata_take(&strata, first, random_next(&random));
			points[1] += strata_take(&strata, STRATUM - first, random_next(&random));
		}
		assert_int_equal(points[0] + points[1], 10000);
		assert_in_range(points[0] + 250 - 10000 * first / STRATUM, 0, 500);
	}
}

TEST(a_stream_that_is_shorter_than_a_stratum_has_no_bias)
{
	uint64_t seed = 1, kept = 0;
	for (int stream = 0; stream < 10000; stream++) {
		struct strata strata = { 0 };
		for (int item = 0; item < 3; item++)
			kept += strata_thin(&strata, 10, random_next(&seed));
	}
	assert_in_range(kept, 28000, 32000);
}

// Samples come every 10 us, and unwinding one takes `cost_ns`. Returns how many were unwound.
static uint64_t simulate_second(struct overload *overload, uint64_t *time_ns, uint64_t cost_ns,
				uint64_t *ret_weight)
{
	uint64_t unwound = 0;
	*ret_weight = 0;
	for (uint64_t end_ns = *time_ns + NS_PER_S, due_ns = *time_ns; *time_ns < end_ns;) {
		uint64_t start_ns = *time_ns += 100 * NS_PER_US;
		// A ring holds 128 samples, and loses the rest.
		for (due_ns = MAX(due_ns, start_ns - 1280 * NS_PER_US); due_ns < start_ns;
		     due_ns += 10 * NS_PER_US) {
			uint32_t count = overload_thin(overload);
			*ret_weight += count;
			unwound += count > 0;
			*time_ns += count ? cost_ns : 0;
		}
		overload_update(overload, start_ns, *time_ns);
	}
	return unwound;
}

TEST(the_rate_falls_under_overload_and_returns_after_it)
{
	struct overload overload = { 0 };
	uint64_t time_ns = NS_PER_S, weight;
	uint64_t unwound = simulate_second(&overload, &time_ns, 5000, &weight);
	assert_int_equal(unwound, weight);
	simulate_second(&overload, &time_ns, 100000, &weight);
	unwound = simulate_second(&overload, &time_ns, 100000, &weight);
	assert_in_range(unwound, 3000, 9000);
	assert_in_range(weight, 99000, 101000);
	simulate_second(&overload, &time_ns, 1000, &weight);
	unwound = simulate_second(&overload, &time_ns, 1000, &weight);
	assert_int_equal(unwound, weight);
}

TEST(one_long_delay_does_not_lower_the_rate)
{
	struct overload overload = { 0 };
	overload_update(&overload, NS_PER_S, 3 * NS_PER_S);
	overload_update(&overload, 3 * NS_PER_S + 30 * NS_PER_MS, 3 * NS_PER_S + 31 * NS_PER_MS);
	assert_int_equal(overload_thin(&overload), 1);
}

TEST(kernels_that_can_deadlock_are_recognised)
{
	assert_false(kernel_can_deadlock_in_read("5.15.0-91-generic", "#101-Ubuntu SMP"));
	assert_true(kernel_can_deadlock_in_read("6.1.25-37.47.amzn2023.x86_64", "#1 SMP"));
	assert_false(kernel_can_deadlock_in_read("6.1.36", "#1 SMP"));
	assert_true(kernel_can_deadlock_in_read("6.1.0-9-amd64", "#1 SMP Debian 6.1.27-1 (2023)"));
	assert_false(
		kernel_can_deadlock_in_read("6.1.0-39-arm64", "#1 SMP Debian 6.1.148-1 (2025)"));
	assert_true(kernel_can_deadlock_in_read("6.2.9-300.fc38.x86_64", "#1 SMP"));
	assert_false(kernel_can_deadlock_in_read("6.4-rc1", "#1 SMP"));
	assert_true(kernel_can_sleep_in_programs("6.1.0-39-rt-arm64", "#1 SMP PREEMPT_RT Debian"));
	assert_false(kernel_can_sleep_in_programs("6.1.0-39-amd64", "#1 SMP PREEMPT_DYNAMIC"));
	assert_false(kernel_can_sleep_in_programs("6.12.9-rt-amd64", "#1 SMP PREEMPT_RT"));
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(each_item_is_chosen_by_its_length_whatever_the_pattern),
		cmocka_unit_test(a_stream_that_is_shorter_than_a_stratum_has_no_bias),
		cmocka_unit_test(the_rate_falls_under_overload_and_returns_after_it),
		cmocka_unit_test(one_long_delay_does_not_lower_the_rate),
		cmocka_unit_test(kernels_that_can_deadlock_are_recognised),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
