#include "profile/diff/change.h"

#include "../unit.h"

#define ROWS 100

// How two profiles of one program differ. Row N has 1/(N+1) of the time of the first row.
struct trial {
	unsigned samples; // that the first row can expect in the first profile
	unsigned rate; // the second profile's, as a multiple of the first's
	double speed; // of the machine: every row takes this many times as long
	size_t row; // the row that has changed
	double factor; // by which it has changed
	double drift;
};

struct outcome {
	unsigned false_alarms, finds; // in how many comparisons
};

// Close to Poisson, which is the most noise that a timer's samples have.
static uint64_t draw(uint64_t *seed, double mean)
{
	uint64_t count = 0;
	for (uint64_t tries = (uint64_t)(16 * mean + 0.5); tries; tries--)
		count += random_next(seed) % 16 == 0;
	return count;
}

static void draw_rows(uint64_t *seed, const struct trial *trial, struct change *rows,
		      struct change_scale *scale)
{
	for (size_t i = 0; i < ROWS; i++) {
		double mean = trial->samples / (double)(i + 1);
		double longer = trial->speed * (i == trial->row ? trial->factor : 1);
		uint64_t before = draw(seed, mean), after = draw(seed, mean * longer * trial->rate);
		rows[i] = (struct change){ { before, after }, { before * trial->rate, after } };
		scale->tests += change_is_testable(&rows[i]);
		for (enum side side = BEFORE; side < SIDES; side++) {
			scale->whole.samples[side] += rows[i].samples[side];
			scale->whole.weight[side] += rows[i].weight[side];
		}
	}
}

static struct outcome compare_often(struct trial trial, unsigned rounds)
{
	struct outcome outcome = { 0 };
	uint64_t seed = 1;
	while (rounds--) {
		struct change rows[ROWS];
		struct change_scale scale = { .is_sampled = true, .drift = trial.drift };
		draw_rows(&seed, &trial, rows, &scale);
		bool is_wrong = false;
		for (size_t i = 0; i < ROWS; i++) {
			rows[i].verdict = change_judge(&rows[i], &scale);
			if (i != trial.row || trial.factor == 1)
				is_wrong |= change_is_real(&rows[i]);
		}
		outcome.false_alarms += is_wrong;
		outcome.finds +=
			rows[trial.row].verdict == (trial.factor > 1 ? VERDICT_UP : VERDICT_DOWN);
	}
	return outcome;
}

TEST(noise_rarely_makes_any_row_look_real_at_any_rates)
{
	for (unsigned rate = 1; rate <= 8; rate *= 8) {
		struct outcome outcome =
			compare_often((struct trial){ 100, rate, 1, 0, 1, 0 }, 500);
		assert_in_range(outcome.false_alarms, 0, 500 * CHANGE_FALSE_ALARM_PERCENT / 100);
	}
}

TEST(a_machine_of_another_speed_changes_no_row)
{
	static const double speeds[] = { 0.5, 0.8, 1.3, 3 };
	array_for_each(speed, speeds) {
		struct trial trial = { 500, 1, *speed, 0, 1, 0.5 };
		assert_in_range(compare_often(trial, 100).false_alarms, 0, 1);
		trial.drift = 0;
		assert_in_range(compare_often(trial, 20).false_alarms, 5, 20);
	}
}

TEST(a_row_of_250_samples_that_doubles_is_found_and_no_other)
{
	static const double speeds[] = { 0.9, 1, 1.3 };
	array_for_each(speed, speeds) {
		struct outcome outcome =
			compare_often((struct trial){ 500, 1, *speed, 1, 2, 0.5 }, 100);
		assert_in_range(outcome.finds, 95, 100);
		assert_in_range(outcome.false_alarms, 0, 1);
	}
}

TEST(an_improvement_does_not_make_the_other_rows_slower)
{
	struct outcome outcome = compare_often((struct trial){ 500, 2, 1.1, 0, 0.2, 0.5 }, 100);
	assert_int_equal(outcome.finds, 100);
	assert_in_range(outcome.false_alarms, 0, 1);
}

TEST(exact_counts_have_no_noise)
{
	struct change change = { { 1000000, 1000001 }, { 1000000, 1000001 } };
	struct change_scale scale = { .whole = change, .tests = 1000 };
	assert_int_equal(change_judge(&change, &scale), VERDICT_UP);
	scale.is_sampled = true;
	assert_int_equal(change_judge(&change, &scale), VERDICT_NOISE);
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(noise_rarely_makes_any_row_look_real_at_any_rates),
		cmocka_unit_test(a_machine_of_another_speed_changes_no_row),
		cmocka_unit_test(a_row_of_250_samples_that_doubles_is_found_and_no_other),
		cmocka_unit_test(an_improvement_does_not_make_the_other_rows_slower),
		cmocka_unit_test(exact_counts_have_no_noise),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
