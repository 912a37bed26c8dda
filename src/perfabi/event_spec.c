#include "perfabi/event_spec.h"

#include <ctype.h>
#include <stdio.h>

#include "base/nearest.h"
#include "base/string_set.h"
#include "perfabi/generic.h"
#include "perfabi/pfm.h"

#define MODIFIERS "ukp"
#define MAX_PRECISION 3
#define SYNTAX "write NAME, rHEX or PMU/TERM,.../, then perhaps :u or :k"

static void set_unit(struct event_spec *spec, const char *unit)
{
	snprintf(spec->unit, sizeof(spec->unit), "%s", unit);
}

static bool parse_number(const char *text, int base, uint64_t *ret)
{
	char *end;
	errno = 0;
	*ret = strtoull(text, &end, base);
	return isxdigit((unsigned char)*text) && !*end && !errno;
}

static bool parse_raw(const char *text, uint64_t *ret)
{
	return text[0] == 'r' && parse_number(text + 1, 16, ret);
}

// `pmu` is NULL to leave the choice to the kernel.
static struct event_code generic_code(const struct pmus *pmus, const struct pmu *pmu, uint32_t type,
				      uint64_t config)
{
	if (!pmu || pmus->cores < 2)
		return (struct event_code){ type, { config } };
	struct event_code code = pmu->base_code;
	code.config[0] = config;
	if (type != PERF_TYPE_RAW) {
		code.config[0] |= (uint64_t)code.type << PERF_PMU_TYPE_SHIFT;
		code.type = type;
	}
	return code;
}

static void add_generic(struct event_spec *spec, const struct pmus *pmus, uint32_t type,
			uint64_t config)
{
	vector_for_each(pmu, pmus) {
		if (pmu->is_core && type != PERF_TYPE_SOFTWARE)
			vector_push(&spec->codes, generic_code(pmus, pmu, type, config));
	}
	if (!spec->codes.count)
		vector_push(&spec->codes, generic_code(pmus, NULL, type, config));
}

static struct error *set_field(struct event_spec *spec, const struct pmu *pmu, char *term)
{
	const char *field = strsep(&term, "=");
	uint64_t value = 1;
	if (term && !parse_number(term, 0, &value))
		return error_create(EINVAL, SYNTAX, "bad event %s: %s needs a number", spec->name,
				    field);
	bool is_period = string_equal(field, "period");
	if (!is_period && !string_equal(field, "freq"))
		return pmu_set_field(pmu, field, value, vector_last(&spec->codes));
	if (!value || value > (is_period ? INT64_MAX : INT32_MAX))
		return error_create(ERANGE, NULL, "bad event %s: %s is out of range", spec->name,
				    field);
	spec->period = is_period ? value : 0;
	spec->frequency_hz = is_period ? 0 : value;
	return NULL;
}

static struct error *set_named_event(struct event_spec *spec, const struct pmu *pmu,
				     const char *name, char *terms)
{
	// A value of ? is one that the user has to give.
	for (char *term; (term = strsep(&terms, ","));) {
		if (!ends_with(term, "=?"))
			TRY(set_field(spec, pmu, term));
	}
	AUTO_BUFFER struct buffer text = { 0 };
	if (pmu_read_event(pmu, name, ".unit", &text))
		set_unit(spec, text.data);
	if (pmu_read_event(pmu, name, ".scale", &text))
		spec->scale = strtod(text.data, NULL);
	return NULL;
}

static struct error *add_terms(struct event_spec *spec, const struct pmus *pmus,
			       const struct pmu *pmu, const char *text)
{
	AUTO_FREE char *copy = xstrdup(text);
	AUTO_BUFFER struct buffer named = { 0 };
	vector_push(&spec->codes, pmu->base_code);
	struct event_code *code = vector_last(&spec->codes);
	for (char *rest = copy, *term; *text && (term = strsep(&rest, ","));) {
		struct generic_event generic;
		uint64_t raw;
		if (pmu->is_core && generic_event_find(term, &generic) &&
		    generic.type != PERF_TYPE_SOFTWARE) {
			*code = generic_code(pmus, pmu, generic.type, generic.config);
			set_unit(spec, generic.unit);
		} else if (pmu_read_event(pmu, term, "", &named)) {
			TRY(set_named_event(spec, pmu, term, named.data));
		} else if (parse_raw(term, &raw)) {
			code->config[0] = raw;
		} else {
			TRY(set_field(spec, pmu, term));
		}
	}
	return NULL;
}

// Adds the event from each PMU that names it.
static struct error *add_from_any_pmu(struct event_spec *spec, const struct pmus *pmus,
				      const char *name, const char *terms)
{
	AUTO_BUFFER struct buffer named = { 0 };
	vector_for_each(pmu, pmus) {
		if (pmu_read_event(pmu, name, "", &named))
			TRY(add_terms(spec, pmus, pmu, terms));
	}
	return NULL;
}

static void collect_name(void *names, const char *name, const char *kind UNUSED,
			 const char *description UNUSED)
{
	string_set_add(names, name);
}

static void suggest(struct error *err, const struct pmus *pmus, const char *name)
{
	AUTO(string_set_free) struct string_set names = { 0 };
	struct nearest nearest = { .word = name };
	event_spec_each(pmus, collect_name, &names);
	vector_for_each(known, &names.strings)
		nearest_offer(&nearest, *known);
	if (!nearest.match)
		return;
	AUTO_FREE char *cause = err->cause;
	err->cause = xasprintf("%s (did you mean %s?)", cause, nearest.match);
}

static struct error *add_from_pfm(struct event_spec *spec, const struct pmus *pmus,
				  const char *name)
{
	struct event_code code;
	struct error *err = pfm_encode(name, &code);
	if (err && err->code == ENOENT)
		suggest(err, pmus, name);
	if (err)
		return err;
	vector_for_each(pmu, pmus) {
		if (pmu->base_code.type == code.type) {
			code.cpus = pmu->base_code.cpus;
			code.is_uncore = pmu->base_code.is_uncore;
		}
	}
	vector_push(&spec->codes, code);
	return NULL;
}

static struct error *add_name(struct event_spec *spec, const struct pmus *pmus, const char *name)
{
	struct generic_event generic;
	uint64_t raw;
	if (generic_event_find(name, &generic)) {
		add_generic(spec, pmus, generic.type, generic.config);
		set_unit(spec, generic.unit);
		spec->needs_kernel |= generic.in_kernel;
		if (generic.in_kernel && spec->exclude_kernel)
			return error_create(EINVAL, "drop the :u", "%s happen only in the kernel",
					    generic.name);
	} else if (parse_raw(name, &raw)) {
		add_generic(spec, pmus, PERF_TYPE_RAW, raw);
	} else {
		TRY(add_from_any_pmu(spec, pmus, name, name));
	}
	return spec->codes.count ? NULL : add_from_pfm(spec, pmus, name);
}

// Before the slashes is a PMU, or else an event that takes only a rate: cycles/period=1000/.
static struct error *add_with_terms(struct event_spec *spec, const struct pmus *pmus,
				    const char *name, char *terms)
{
	const struct pmu *pmu = pmus_find(pmus, name);
	if (pmu)
		return add_terms(spec, pmus, pmu, terms);
	if (string_equal(name, "cpu") && pmus->cores) {
		vector_for_each(core, pmus) {
			if (core->is_core)
				TRY(add_terms(spec, pmus, core, terms));
		}
		return NULL;
	}
	if (strchr(terms, ',') || (!starts_with(terms, "period=") && !starts_with(terms, "freq=")))
		return error_create(ENOENT, "they are listed in " PMU_FOLDER,
				    "this machine has no PMU named '%s'", name);
	TRY(add_name(spec, pmus, name));
	return set_field(spec, NULL, terms);
}

static bool set_modifiers(struct event_spec *spec, const char *letters)
{
	if (letters[strspn(letters, MODIFIERS)])
		return false;
	bool user = strchr(letters, 'u'), kernel = strchr(letters, 'k');
	spec->exclude_user = kernel && !user;
	spec->exclude_kernel = user && !kernel;
	spec->needs_kernel = kernel;
	for (; *letters && spec->precision < MAX_PRECISION; letters++)
		spec->precision += *letters == 'p';
	return true;
}

static struct error *parse(struct event_spec *spec, const struct pmus *pmus)
{
	AUTO_FREE char *copy = xstrdup(spec->name);
	char *rest = copy, *name = strsep(&rest, "/"), *terms = strsep(&rest, "/");
	if (name[0] == '{')
		return error_create(EINVAL, "list the events without braces",
				    "groups of events are not supported");
	if (!*name || (terms && (!rest || !set_modifiers(spec, rest + (*rest == ':')))))
		return error_create(EINVAL, SYNTAX, "bad event '%s'", spec->name);
	if (terms)
		return add_with_terms(spec, pmus, name, terms);
	// Any other colon is part of a libpfm4 name.
	char *colon = strrchr(name, ':');
	if (colon && colon[1] && set_modifiers(spec, colon + 1))
		*colon = '\0';
	AUTO_FREE char *stem = xstrndup(name, strcspn(name, ":"));
	if (strchr(name, ':') && generic_event_find(stem, &(struct generic_event){ 0 }))
		return error_create(EINVAL, "the modifiers are u, k and p", "bad event '%s'",
				    spec->name);
	return add_name(spec, pmus, name);
}

struct error *event_spec_parse(const struct pmus *pmus, const char *text, struct event_spec *ret)
{
	struct event_spec spec = { .name = xstrdup(text), .unit = "events", .scale = 1 };
	struct error *err = parse(&spec, pmus);
	if (err)
		event_spec_deinit(&spec);
	else
		*ret = spec;
	return err;
}

void event_spec_deinit(struct event_spec *spec)
{
	free(TAKE(spec->name));
	vector_free(&spec->codes);
}

// Commas between slashes separate an event's terms, not events.
static size_t first_length(const char *list)
{
	size_t length = 0;
	for (bool in_terms = false; list[length] && (in_terms || list[length] != ','); length++)
		in_terms ^= list[length] == '/';
	return length;
}

struct error *event_specs_add(struct event_specs *specs, const struct pmus *pmus, const char *list)
{
	do {
		AUTO_FREE char *text = xstrndup(list, first_length(list));
		list += strlen(text);
		bool is_new = true;
		vector_for_each(known, specs)
			is_new &= !string_equal(known->name, text);
		if (!is_new)
			continue;
		vector_reserve(specs, specs->count + 1);
		TRY(event_spec_parse(pmus, text, &specs->items[specs->count]));
		specs->count++;
	} while (*list++);
	return NULL;
}

void event_specs_free(struct event_specs *specs)
{
	vector_for_each(spec, specs)
		event_spec_deinit(spec);
	vector_free(specs);
}

void event_spec_each(const struct pmus *pmus, event_visitor *visit, void *context)
{
	generic_event_each(visit, context);
	vector_for_each(pmu, pmus)
		pmu_each_event(pmu, visit, context);
	pfm_each(visit, context);
}

struct perf_event_attr event_spec_attr(const struct event_spec *spec, const struct event_code *code)
{
	return (struct perf_event_attr){
		.type = code->type,
		.config = code->config[0],
		.config1 = code->config[1],
		.config2 = code->config[2],
		.exclude_user = spec->exclude_user,
		.exclude_kernel = spec->exclude_kernel,
		// PMUs outside the core refuse to exclude anything.
		.exclude_hv = spec->exclude_user || spec->exclude_kernel,
	};
}

bool event_spec_is(const struct event_spec *spec, uint32_t type, uint64_t config)
{
	const struct event_code *code = &spec->codes.items[0];
	return code->type == type && (code->config[0] & PERF_HW_EVENT_MASK) == config;
}
