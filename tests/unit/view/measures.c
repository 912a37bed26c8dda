// The views work from a profile's measure and its sources' labels, whatever those are.
#include "../unit.h"
#include "image/demangle.h"
#include "profile/load/load.h"
#include "view/export/format.h"
#include "view/report/info.h"
#include "view/report/report.h"

// No view has heard of this one.
static const struct measure misses = {
	.name = "D1mr",
	.unit_name = "misses",
	.method = MEASURE_SIMULATED,
	.form = &form_calls,
	.item = "miss",
	.short_item = "miss",
	.heading = "Misses",
	.is_count = true,
	.symbol = "D1mr",
};

static struct profile *load_stored_calls(struct labels labels)
{
	int folder = (int)(base_name(__FILE__) - (const char *)__FILE__);
	AUTO_FREE char *path = xasprintf("%.*s../../stored/0.1.0/calls.data", folder, __FILE__);
	struct source source = source_of_path(path);
	source.labels = labels;
	struct profile_request request = { .sources = { &source, 1 }, .demangle = demangle };
	struct profile *profile = NULL;
	assert_ok(profile_load(&request, &profile));
	return profile;
}

static void assert_speaks_of_misses(struct buffer *text)
{
	assert_non_null(strstr(buffer_text(text), " misses"));
	assert_non_null(strstr(buffer_text(text), "simulated"));
	assert_null(strcasestr(buffer_text(text), "instruction"));
	assert_null(strstr(buffer_text(text), "events: Ir"));
	buffer_free(text);
}

TEST(a_new_measure_needs_no_change_to_a_view)
{
	AUTO(profile_cleanup) struct profile *profile = load_stored_calls((struct labels){ 0 });
	profile->facts.measure = misses;
	struct output out = { .fd = -1 }; // it never holds enough to be written
	AUTO(rows_free) struct rows rows = rows_sum(profile, ROW_FUNCTION);
	struct screen screen = { .width = 100 };
	report_write_text(&out, &(struct report){ { profile, &rows, rows.count }, screen });
	assert_speaks_of_misses(&out.text);
	info_put_text(&out.text, &screen, profile);
	assert_speaks_of_misses(&out.text);

	const char *const files[] = { "a.callgrind", "a.svg", "a.speedscope", "a.firefox.json" };
	array_for_each(file, files) {
		AUTO_BUFFER struct buffer notes = { 0 };
		assert_ok(export_format_of_path(*file)->write(&out, profile, &notes));
		assert_speaks_of_misses(&out.text);
	}
}

TEST(a_source_gives_its_labels_to_its_captures_and_its_host_to_their_tasks)
{
	char service[] = "billing";
	struct label labels[] = { { "service", service }, { "host", "web-7" } };
	AUTO(profile_cleanup)
	struct profile *profile = load_stored_calls((struct labels){ labels, 2 });
	service[0] = '\0'; // the profile has its own copy
	const struct profile_capture *capture = profile->facts.captures.items;
	assert_int_equal(capture->labels.count, 2);
	assert_string_equal(capture->labels.items[0].key, "service");
	assert_string_equal(capture->labels.items[0].value, "billing");
	assert_string_equal(profile->tasks.items[1].host, "web-7");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(a_new_measure_needs_no_change_to_a_view),
		cmocka_unit_test(
			a_source_gives_its_labels_to_its_captures_and_its_host_to_their_tasks),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
