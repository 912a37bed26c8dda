#include "perfabi/branch_filter.h"

// The words are perf's.
static const struct filter_word {
	const char *name;
	uint64_t bit;
} words[] = {
	{ "any", PERF_SAMPLE_BRANCH_ANY },
	{ "any_call", PERF_SAMPLE_BRANCH_ANY_CALL },
	{ "any_ret", PERF_SAMPLE_BRANCH_ANY_RETURN },
	{ "call", PERF_SAMPLE_BRANCH_CALL },
	{ "ind_call", PERF_SAMPLE_BRANCH_IND_CALL },
	{ "ind_jmp", PERF_SAMPLE_BRANCH_IND_JUMP },
	{ "cond", PERF_SAMPLE_BRANCH_COND },
	{ "u", PERF_SAMPLE_BRANCH_USER },
	{ "k", PERF_SAMPLE_BRANCH_KERNEL },
	{ "save_type", 0 }, // always on, and accepted as perf accepts it
};

static const struct filter_word *find_word(const char *name)
{
	array_for_each(word, words) {
		if (string_equal(word->name, name))
			return word;
	}
	return NULL;
}

struct error *branch_filter_parse(const char *list, uint64_t *ret)
{
	AUTO_FREE char *copy = xstrdup(list);
	uint64_t bits = 0;
	for (char *rest = copy, *name; (name = strsep(&rest, ","));) {
		const struct filter_word *word = find_word(name);
		if (!word)
			return error_create(
				EINVAL,
				"use any, any_call, any_ret, call, ind_call, ind_jmp, cond, u or k",
				"unknown branch filter '%s'", name);
		bits |= word->bit;
	}
	if (!(bits & ~PERF_SAMPLE_BRANCH_PLM_ALL))
		bits |= PERF_SAMPLE_BRANCH_ANY;
	*ret = bits | PERF_SAMPLE_BRANCH_TYPE_SAVE;
	return NULL;
}

// The kernel's generic event also counts branches that are not taken. Names are tried first, since
// libpfm4 knows the models that differ. The raw codes serve for CPUs that are newer than libpfm4.
static const struct {
	const char *vendor, *event;
	bool is_hybrid;
} taken_events[] = {
	{ "GenuineIntel", "cpu_core/config=0x20c4/u", true },
	{ "GenuineIntel", "BR_INST_RETIRED:NEAR_TAKEN:u" },
	{ "GenuineIntel", "BR_INST_RETIRED:ALL_TAKEN_BRANCHES:u" },
	{ "GenuineIntel", "r20c4:u" },
	{ "AuthenticAMD", "rc4:u" },
};

struct error *branch_event_find(const struct pmus *pmus, const char *cpuinfo,
				struct event_spec *ret)
{
	array_for_each(known, taken_events) {
		if (!strstr(cpuinfo, known->vendor) || known->is_hybrid != (pmus->cores > 1))
			continue;
		AUTO(error_cleanup) struct error *err = event_spec_parse(pmus, known->event, ret);
		if (!err)
			return NULL;
	}
	return error_create(ENOTSUP, NULL, "no event is known to count this CPU's taken branches");
}
