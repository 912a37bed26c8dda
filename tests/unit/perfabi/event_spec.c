// Event names, against the sysfs of a made-up machine with two kinds of core.
#include "perfabi/event_spec.h"

#include <fcntl.h>
#include <ftw.h>
#include <stdio.h>
#include <sys/stat.h>

#include "../unit.h"
#include "arch/arch.h"
#include "base/file.h"

enum {
	CORE = 4,
	ATOM = 10,
	POWER = 23
};

static const char *const files[][2] = {
	{ "cpu_core/type", "4\n" },
	{ "cpu_core/cpus", "0-3,8\n" },
	{ "cpu_core/format/event", "config:0-7,32-35\n" },
	{ "cpu_core/format/umask", "config:8-15\n" },
	{ "cpu_core/format/inv", "config:23\n" },
	{ "cpu_core/format/ldlat", "config1:0-15\n" },
	{ "cpu_core/events/mem-loads", "event=0xcd,umask=0x1,ldlat=3\n" },
	{ "cpu_atom/type", "10\n" },
	{ "cpu_atom/cpus", "4-7\n" },
	{ "cpu_atom/format/event", "config:0-7\n" },
	{ "cpu_atom/events/mem-loads", "event=0xd0\n" },
	{ "power/type", "23\n" },
	{ "power/cpumask", "0\n" },
	{ "power/format/event", "config:0-7\n" },
	{ "power/events/energy", "event=0x02\n" },
	{ "power/events/energy.unit", "Joules\n" },
	{ "power/events/energy.scale", "2.5e-10\n" },
};

static char folder[] = "/tmp/sonde-pmus-XXXXXX";
static struct pmus pmus;

static int make_machine(void **state UNUSED)
{
	assert_non_null(mkdtemp(folder));
	array_for_each(file, files) {
		AUTO_FREE char *path = xasprintf("%s/%s", folder, (*file)[0]);
		for (char *slash = path + strlen(folder); (slash = strchr(slash + 1, '/'));) {
			AUTO_FREE char *parent = xstrndup(path, slash - path);
			mkdir(parent, 0700);
		}
		AUTO_CLOSE int fd = creat(path, 0600);
		assert_int_equal(file_write_all(fd, (*file)[1], strlen((*file)[1])), 0);
	}
	pmus = pmus_read(folder);
	return setenv("LIBPFM_FORCE_PMU", "skl", true);
}

static int remove_entry(const char *path, const struct stat *st UNUSED, int kind UNUSED,
			struct FTW *where UNUSED)
{
	return remove(path);
}

static int remove_machine(void **state UNUSED)
{
	pmus_free(&pmus);
	return nftw(folder, remove_entry, 4, FTW_DEPTH | FTW_PHYS);
}

static struct event_spec parse(const struct pmus *machine, const char *text)
{
	struct event_spec spec = { 0 };
	assert_ok(event_spec_parse(machine, text, &spec));
	return spec;
}

TEST(names_give_the_kernels_numbers)
{
	static const struct {
		const char *text;
		size_t codes; // how many; the last one is checked
		uint32_t type;
		uint64_t config, config1;
	} cases[] = {
		{ "cycles", 2, PERF_TYPE_HARDWARE, UINT64_C(4) << 32 },
		{ "cpu_atom/instructions/", 1, PERF_TYPE_HARDWARE, UINT64_C(10) << 32 | 1 },
		{ "LLC-store-misses:u", 2, PERF_TYPE_HW_CACHE, UINT64_C(4) << 32 | 0x10102 },
		{ "faults", 1, PERF_TYPE_SOFTWARE, PERF_COUNT_SW_PAGE_FAULTS },
		{ "r20c4", 2, CORE, 0x20c4 },
		{ "cpu/event=0xc4/", 2, CORE, 0xc4 },
		{ "cpu_atom/r1a/", 1, ATOM, 0x1a },
		{ "cpu_core/event=0x1c4,umask=32,inv/k", 1, CORE, 0x1008020c4 },
		{ "mem-loads", 2, CORE, 0x1cd, 3 },
		{ "cpu_core/mem-loads,ldlat=0x30/pp", 1, CORE, 0x1cd, 0x30 },
		{ "power/energy/", 1, POWER, 2 },
	};
	array_for_each(c, cases) {
		AUTO(event_spec_deinit) struct event_spec spec = parse(&pmus, c->text);
		struct perf_event_attr attr = event_spec_attr(&spec, vector_last(&spec.codes));
		assert_int_equal(spec.codes.count, c->codes);
		assert_int_equal(attr.type, c->type);
		assert_int_equal(attr.config, c->config);
		assert_int_equal(attr.config1, c->config1);
	}
}

TEST(each_cpu_has_one_code_of_a_generic_event)
{
	AUTO(event_spec_deinit) struct event_spec spec = parse(&pmus, "cycles");
	for (int cpu = 0; cpu <= 8; cpu++) {
		assert_int_equal(event_code_runs_on(&spec.codes.items[0], cpu), cpu / 4 == 1);
		assert_int_equal(event_code_runs_on(&spec.codes.items[1], cpu), cpu / 4 != 1);
	}
	assert_true(event_spec_is_cycles(&spec));

	AUTO(event_spec_deinit) struct event_spec plain = parse(&(struct pmus){ 0 }, "cycles");
	assert_int_equal(plain.codes.count, 1);
	assert_int_equal(plain.codes.items[0].config[0], PERF_COUNT_HW_CPU_CYCLES);
	assert_true(event_code_runs_on(&plain.codes.items[0], 99));
}

TEST(a_list_is_split_outside_slashes)
{
	AUTO(event_specs_free) struct event_specs specs = { 0 };
	assert_ok(event_specs_add(&specs, &pmus, "cs,cpu_core/event=1,period=7/:kp,energy,cs"));
	assert_int_equal(specs.count, 3);
	const struct event_spec *raw = &specs.items[1], *energy = &specs.items[2];
	assert_true(raw->period == 7 && raw->exclude_user && raw->precision == 1);
	assert_true(energy->codes.items[0].is_uncore && energy->scale == 2.5e-10);
	assert_string_equal(energy->unit, "Joules");
}

TEST(a_vendors_name_goes_through_libpfm)
{
	// The library has only the tables of the CPU family that it was built for.
	if (!string_equal(arch_native()->name, "x86_64"))
		skip();
	struct event_spec spec = parse(&pmus, "br_inst_retired.near_taken:u");
	assert_int_equal(spec.codes.items[0].config[0] & 0xffff, 0x20c4);
	assert_true(spec.exclude_kernel && !event_code_runs_on(&spec.codes.items[0], 4));
	event_spec_deinit(&spec);
}

TEST(mistakes_are_refused)
{
	static const char *const texts[] = {
		"",
		"r",
		"rxyz",
		"r11112222333344445",
		"cycles:",
		"cycles:z",
		"{cycles}",
		"cpu_core/event=1",
		"/event=1/",
		"power/rate/",
		"power/event=256/",
		"power/event=-1/",
		"power/event=/",
		"cs/period=0/",
		"cs/event=1/",
		"power/energy/x",
		"L1-icache-stores",
	};
	array_for_each(text, texts) {
		AUTO(event_spec_deinit) struct event_spec spec = { 0 };
		AUTO(error_cleanup) struct error *err = event_spec_parse(&pmus, *text, &spec);
		if (!err)
			fail_msg("%s was accepted", *text);
	}
}

TEST(any_text_is_refused_or_has_a_code)
{
	static const char *const pieces[] = { "/",	"/",	 ",",	     ":",      "=",
					      "u",	"r1",	 "0x7",	     "cycles", "cpu",
					      "period", "event", "cpu_core", "energy", "power" };
	for (uint64_t round = 0, seed = 1; round < 500; round++) {
		AUTO_BUFFER struct buffer text = { 0 };
		for (uint64_t left = 1 + random_below(&seed, 7); left--;)
			buffer_puts(&text, pieces[random_below(&seed, ARRAY_LEN(pieces))]);
		AUTO(event_specs_free) struct event_specs specs = { 0 };
		AUTO(error_cleanup)
		struct error *err = event_specs_add(&specs, &pmus, buffer_text(&text));
		assert_true(err || specs.count);
		vector_for_each(spec, &specs)
			assert_true(spec->codes.count);
	}
}

int main(void)
{
	const struct CMUnitTest tests[] = {
		cmocka_unit_test(names_give_the_kernels_numbers),
		cmocka_unit_test(each_cpu_has_one_code_of_a_generic_event),
		cmocka_unit_test(a_list_is_split_outside_slashes),
		cmocka_unit_test(a_vendors_name_goes_through_libpfm),
		cmocka_unit_test(mistakes_are_refused),
		cmocka_unit_test(any_text_is_refused_or_has_a_code),
	};
	return cmocka_run_group_tests(tests, make_machine, remove_machine);
}
