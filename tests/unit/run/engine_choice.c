// The choice of an engine from a mode's table, with made-up engines that fail on demand.
#include "../unit.h"
#include "run/mode.h"

struct fake_mode {
	struct run_mode mode;
	int failures[3]; // an errno value for each engine, or 0 if it works
	bool needs_fast; // an option is in use that only the first engine serves
	struct buffer tried;
};

static enum fallback by_code(const struct error *err)
{
	return err->code == EPERM  ? FALLBACK_SILENT :
	       err->code == ENOSYS ? FALLBACK_WITH_NOTE :
				     FALLBACK_NONE;
}

static const char *needs_fast(const struct run_mode *mode, const struct scope *scope UNUSED)
{
	return ((const struct fake_mode *)mode)->needs_fast ? "-x" : NULL;
}

static bool for_commands(const struct run_mode *mode UNUSED, const struct scope *scope)
{
	return scope->kind == SCOPE_COMMAND;
}

static const struct engine_row engines[] = {
	{ "fast", .fallback = by_code },
	{ "plain", .unsupported = needs_fast, .is_automatic = for_commands, .fallback = by_code,
	  .fallback_note = "plain, as %s", .both_failed = "%s, and %s",
	  .cannot_replace = "%s needs fast: %s" },
	{ "slow", .unsupported = needs_fast, .fallback_note = "slow, as %s" },
	{ 0 },
};

static struct error *start(struct run_mode *mode, struct recording *recording)
{
	struct fake_mode *fake = (struct fake_mode *)mode;
	int code = fake->failures[mode->chosen - engines];
	recording_begin(recording, mode->chosen->name);
	buffer_printf(&fake->tried, "%s; ", mode->chosen->name);
	return code ? error_create(code, NULL, "%s failed", mode->chosen->name) : NULL;
}

// `expected` has the engines that were tried, and then the error, the only note, or "ok".
static void check(struct fake_mode fake, enum scope_kind kind, const char *expected)
{
	static const struct run_mode_ops ops = { engines, start };
	struct scope scope = { kind, .cgroup = "/group" };
	AUTO(recording_deinit)
	struct recording recording = { &scope, scope_words(&scope, NULL), .file.fd = -1 };
	fake.mode.ops = &ops;
	AUTO(error_cleanup) struct error *err = run_mode_start(&fake.mode, &recording);
	buffer_puts(&fake.tried, err					  ? err->cause :
				 notes_get(&recording.recorder->notes, 0) ?:
									    "ok");
	assert_string_equal(buffer_text(&fake.tried), expected);
	assert_null(notes_get(&recording.recorder->notes, 1));
	buffer_free(&fake.tried);
}

#define CHECK(expected, ...) check((struct fake_mode){ __VA_ARGS__ }, SCOPE_COMMAND, expected)

TEST(the_first_engine_that_works_is_chosen)
{
	CHECK("fast; ok", .failures = { 0 });
	CHECK("fast; plain; plain, as fast failed", .failures = { ENOSYS });
	CHECK("fast; plain; slow; slow, as plain failed", .failures = { ENOSYS, ENOSYS });
}

TEST(an_expected_failure_leaves_no_note)
{
	CHECK("fast; plain; ok", .failures = { EPERM });
}

TEST(a_failure_that_no_other_engine_can_help_is_final)
{
	CHECK("fast; fast failed", .failures = { ESRCH });
	CHECK("fast; plain; fast failed, and plain failed", .failures = { ENOSYS, ESRCH });
}

TEST(a_named_engine_is_the_only_one_tried)
{
	CHECK("plain; ok", .mode.requested = "plain");
	CHECK("fast; fast failed", .mode.requested = "fast", .failures = { ENOSYS });
}

TEST(an_option_that_rules_out_the_fallback_is_named)
{
	CHECK("fast; -x needs fast: fast failed", .failures = { EPERM }, .needs_fast = true);
}

TEST(an_engine_that_does_not_suit_the_scope_is_tried_only_by_name)
{
	check((struct fake_mode){ .failures = { ENOSYS } }, SCOPE_CGROUP,
	      "fast; slow; slow, as fast failed");
	check((struct fake_mode){ .mode.requested = "plain" }, SCOPE_CGROUP, "plain; ok");
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(the_first_engine_that_works_is_chosen),
		cmocka_unit_test(an_expected_failure_leaves_no_note),
		cmocka_unit_test(a_failure_that_no_other_engine_can_help_is_final),
		cmocka_unit_test(a_named_engine_is_the_only_one_tried),
		cmocka_unit_test(an_option_that_rules_out_the_fallback_is_named),
		cmocka_unit_test(an_engine_that_does_not_suit_the_scope_is_tried_only_by_name),
	};
	return cmocka_run_group_tests(tests, NULL, NULL);
}
