// OProfile's event specifications, what they stand for, and what reports call them.
#include "../unit.h"
#include "compat/events/count_layout.h"
#include "compat/events/label.h"
#include "compat/events/sampling.h"

#define INTEL(model) "vendor_id\t: GenuineIntel\ncpu family\t: 6\nmodel\t\t: " #model "\n"

static struct op_spec parsed(const char *text, enum op_syntax syntax)
{
	struct op_spec spec;
	assert_ok(op_spec_parse(text, syntax, &spec));
	return spec;
}

TEST(missing_fields_get_their_defaults)
{
	static const char *const cases[][2] = {
		{ "default", OP_DEFAULT_EVENT },
		{ "cpu_clk_unhalted:0x186a0", OP_DEFAULT_EVENT },
		{ "LLC_MISSES:020000:0:0", "LLC_MISSES:8192:0x41:0:1" },
		{ "l2_rqsts:500:miss:1:0", "L2_RQSTS:500:0xf1:1:0" },
		{ "L2_RQSTS:500", "L2_RQSTS:500:0x7f:1:1" },
		{ "timer", "TIMER" },
	};
	array_for_each(pair, cases) {
		struct op_spec spec = parsed((*pair)[0], OP_WITH_COUNT);
		AUTO_FREE char *text = op_spec_format(&spec);
		assert_string_equal(text, (*pair)[1]);
	}
}

TEST(each_mistake_is_named)
{
	static const char *const cases[][2] = {
		{ "", "Cannot find event " },
		{ "CYCLES:", "Invalid count for event CYCLES" },
		{ "CYCLES:-6000", "Invalid count for event CYCLES" },
		{ "CYCLES:09000", "Invalid count for event CYCLES" },
		{ "CYCLES:9223372036854775808", "Invalid count for event CYCLES" },
		{ "TIMER:100001", "Invalid count for event TIMER" },
		{ "CYCLES:5999", "Count 5999 for event CYCLES is below the minimum 6000" },
		{ "CYCLES:6000:miss", "Invalid unit mask miss for event CYCLES" },
		{ "L2_RQSTS:500:0xf0", "Invalid unit mask 0xf0 for event L2_RQSTS" },
		{ "CYCLES:6000:0:2", "Invalid modes for event CYCLES" },
		{ "CYCLES:6000:0:1:1:1", "Invalid modes for event CYCLES" },
		{ "CYCLES:6000:0:0:0", "Event CYCLES would count nothing" },
	};
	array_for_each(pair, cases) {
		AUTO(error_cleanup)
		struct error *err =
			op_spec_parse((*pair)[0], OP_WITH_COUNT, &(struct op_spec){ 0 });
		assert_string_equal(err ? err->cause : "accepted", (*pair)[1]);
	}
}

static size_t event_count(void)
{
	size_t count = 1;
	while (op_events[count].name)
		count++;
	return count;
}

TEST(whatever_is_accepted_reads_back_the_same)
{
	static const char *const fields[] = { "0",    "1", "1",	 "6000", "0x41",
					      "miss", "",  "-1", "\xff" };
	uint64_t seed = 9;
	size_t accepted = 0;
	for (int round = 0; round < 20000; round++) {
		AUTO_BUFFER struct buffer text = { 0 };
		buffer_puts(&text, op_events[random_below(&seed, event_count())].name);
		for (uint64_t left = random_below(&seed, 6); left; left--)
			buffer_printf(&text, ":%s", fields[random_below(&seed, ARRAY_LEN(fields))]);
		struct op_spec spec;
		AUTO(error_cleanup)
		struct error *err = op_spec_parse(buffer_text(&text), OP_WITH_COUNT, &spec);
		if (err)
			continue;
		accepted++;
		AUTO_FREE char *whole = op_spec_format(&spec);
		struct op_spec again = parsed(whole, OP_WITH_COUNT);
		assert_true(again.event == spec.event && again.count == spec.count &&
			    again.mask == spec.mask && again.kernel == spec.kernel &&
			    again.user == spec.user);
	}
	assert_true(accepted > 500);
}

static void assert_native(const char *text, const char *cpuinfo, const char *expected)
{
	AUTO(event_specs_free) struct event_specs natives = { 0 };
	struct op_spec spec = parsed(text, OP_WITHOUT_COUNT);
	struct op_cpu cpu = op_cpu_parse(cpuinfo);
	assert_ok(op_spec_add_native(&spec, &cpu, &natives));
	assert_string_equal(natives.items[0].name, expected);
}

TEST(every_name_stands_for_an_event_of_sondes)
{
	for (const struct op_event *event = op_events; event->name; event++)
		assert_native(event->name, "", event->native);
	assert_native("CYCLES:0:0:1", "", "cycles:u");
	assert_native("CYCLES:0:1:0", "", "cycles:k");
}

TEST(a_raw_l2_event_is_used_only_on_its_own_model)
{
	assert_native("L2_RQSTS:0x41", "", "cache-misses");
	assert_native("L2_RQSTS:miss", INTEL(23), "cache-misses");
	assert_native("L2_RQSTS:miss", INTEL(26), "raa24");
	assert_native("L2_RQSTS:miss", INTEL(60), "r3f24");
	assert_native("L2_RQSTS:0x3f", INTEL(60), "r3f24");
	assert_native("L2_RQSTS:0x3f", INTEL(23), "cache-references");
	assert_native("L2_RQSTS:references", INTEL(60), "rff24");
}

static uint32_t timer_hz(const char *text, double mhz)
{
	struct op_spec spec = parsed(text, OP_WITH_COUNT);
	return op_timer_hz(&spec, &(struct op_cpu){ .mhz = mhz });
}

TEST(a_timer_follows_the_count_of_cycles_up_to_999_hz)
{
	assert_int_equal(timer_hz("default", 3000), 999);
	assert_int_equal(timer_hz("CYCLES:30000000", 3000), 100);
	assert_int_equal(timer_hz("CYCLES:9000000000000", 3000), 1);
	assert_int_equal(timer_hz("CYCLES:30000000", 0), 999);
	assert_int_equal(timer_hz("TIMER", 3000), 999);
	assert_int_equal(timer_hz("TIMER:4000", 3000), 4000);
}

static void assert_label(const char *spec, struct capture_event event, const char *title,
			 const char *header)
{
	struct op_cpu cpu = op_cpu_parse("model\t: 1\nmodel name\t: Chip\ncpu MHz\t\t: 2400.000");
	struct op_label label = op_label_of(spec, &event);
	AUTO_BUFFER struct buffer out = { 0 };
	op_put_header(&out, &cpu, &label, 1);
	assert_string_equal(label.title, title);
	assert_string_equal(buffer_text(&out), header);
}

TEST(reports_name_what_was_really_sampled)
{
	static const char timer[] = "CPU: CPU with timer interrupt, speed 2400 MHz (estimated)\n"
				    "Profiling through timer interrupt\n";
	struct capture_event clock = { "cpu-clock", "nanoseconds", 999 };
	assert_label("TIMER", clock, "TIMER:0", timer);
	assert_label(NULL, clock, "TIMER:0", timer);
	assert_label(OP_DEFAULT_EVENT, clock, "TIMER:0", timer);
	assert_label(OP_DEFAULT_EVENT,
		     (struct capture_event){ "cycles", "cycles", .hardware = true },
		     "CPU_CLK_UNHALTED:100000",
		     "CPU: Chip, speed 2400 MHz (estimated)\n"
		     "Counted CPU_CLK_UNHALTED events (CPU Clocks not Halted) with a unit mask of "
		     "0x00 (No unit mask) count 100000\n");
	assert_label(NULL, (struct capture_event){ "cycles:u", "cycles", 999, true },
		     "CPU_CLK_UNHALTED:0",
		     "CPU: Chip, speed 2400 MHz (estimated)\n"
		     "Counted CPU_CLK_UNHALTED events (CPU Clocks not Halted) with a unit mask of "
		     "0x00 (No unit mask) at 999 Hz\n");
	assert_label(
		"damaged", (struct capture_event){ "a\n", "events", .period = 7 }, "a\n:7",
		"CPU: Chip, speed 2400 MHz (estimated)\n"
		"Counted a\\x0a events (No description) with a unit mask of 0x00 (No unit mask) "
		"count 7\n");
}

TEST(a_count_that_shared_its_counter_is_scaled_and_says_so)
{
	struct op_spec spec = parsed("CYCLES", OP_WITHOUT_COUNT);
	struct count_part parts[] = { { 0, 0, { 1000, 40, 10 } }, { 3, 0, { 0, 40, 0 } } };
	struct count_table table = {
		&spec, { parts, 2 }, COUNT_BY_CPU, "the whole system", 1234e6
	};
	AUTO_BUFFER struct buffer out = { 0 };
	count_table_put(&out, &table);
	count_table_put_brief(&out, &table);
	assert_string_equal(buffer_text(&out),
			    "\nEvents were actively counted for 1.2 seconds.\n"
			    "Event counts (scaled) for the whole system:\n"
			    "\tEvent         CPU       Count                    % time counted\n"
			    "\tCYCLES        0         4,000                    25.00\n"
			    "\tCYCLES        3         0                        0.00\n"
			    "0,CYCLES,4000,25.00\n3,CYCLES,0,0.00\n");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(missing_fields_get_their_defaults),
		cmocka_unit_test(each_mistake_is_named),
		cmocka_unit_test(whatever_is_accepted_reads_back_the_same),
		cmocka_unit_test(every_name_stands_for_an_event_of_sondes),
		cmocka_unit_test(a_raw_l2_event_is_used_only_on_its_own_model),
		cmocka_unit_test(a_timer_follows_the_count_of_cycles_up_to_999_hz),
		cmocka_unit_test(reports_name_what_was_really_sampled),
		cmocka_unit_test(a_count_that_shared_its_counter_is_scaled_and_says_so),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
