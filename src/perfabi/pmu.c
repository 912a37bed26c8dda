#include "perfabi/pmu.h"

#include <dirent.h>
#include <inttypes.h>

#include "base/cpus.h"
#include "base/file.h"

static const char *const config_names[] = { "config", "config1", "config2" };

static bool read_cpus(const char *path, const char *file, cpu_set_t *cpus)
{
	AUTO_BUFFER struct buffer list = { 0 };
	if (file_read(&list, "%s/%s", path, file) < 0)
		return false;
	unsigned long first, last;
	for (char *rest = buffer_text(&list); range_list_next(&rest, &first, &last);) {
		for (; first <= last && first < CPU_SETSIZE; first++)
			CPU_SET(first, cpus);
	}
	return true;
}

// Hidden files, and attributes of an event such as NAME.unit, have a dot.
static int has_no_dot(const struct dirent *entry)
{
	return !strchr(entry->d_name, '.');
}

static int is_visible(const struct dirent *entry)
{
	return entry->d_name[0] != '.';
}

static void add_pmu(struct pmus *pmus, const char *folder, const char *name)
{
	AUTO_FREE char *path = xasprintf("%s/%s", folder, name);
	AUTO_FREE char *type_path = xasprintf("%s/type", path);
	long type = file_read_number(type_path, -1);
	struct pmu pmu = { .name = base_name(path), .base_code.type = type };
	bool lists_cpus = read_cpus(path, "cpus", &pmu.base_code.cpus);
	if (type < 0 ||
	    (lists_cpus && !CPU_COUNT(&pmu.base_code.cpus))) // its cores are all offline
		return;
	pmu.is_core = lists_cpus || string_equal(name, "cpu");
	pmu.base_code.is_uncore = !pmu.is_core && read_cpus(path, "cpumask", &pmu.base_code.cpus);
	pmu.path = TAKE(path);
	pmus->cores += pmu.is_core;
	vector_push(pmus, pmu);
}

struct pmus pmus_read(const char *folder)
{
	struct pmus pmus = { 0 };
	AUTO_FREE struct dirent **entries = NULL;
	int count = scandir(folder, &entries, is_visible, versionsort);
	for (int i = 0; i < count; i++) {
		add_pmu(&pmus, folder, entries[i]->d_name);
		free(entries[i]);
	}
	vector_for_each(pmu, &pmus) {
		if (pmu->is_core && pmus.cores == 1)
			CPU_ZERO(&pmu->base_code.cpus);
	}
	return pmus;
}

void pmus_free(struct pmus *pmus)
{
	vector_for_each(pmu, pmus)
		free(pmu->path);
	vector_free(pmus);
}

const struct pmu *pmus_find(const struct pmus *pmus, const char *name)
{
	vector_for_each(pmu, pmus) {
		if (string_equal(pmu->name, name))
			return pmu;
	}
	return NULL;
}

bool pmu_read_event(const struct pmu *pmu, const char *name, const char *suffix, struct buffer *out)
{
	out->size = 0;
	if (strpbrk(name, "./") || file_read(out, "%s/events/%s%s", pmu->path, name, suffix) < 0)
		return false;
	out->size = strcspn(buffer_text(out), "\n");
	return *buffer_text(out);
}

void pmu_each_event(const struct pmu *pmu, event_visitor *visit, void *context)
{
	AUTO_FREE char *folder = xasprintf("%s/events", pmu->path);
	AUTO_FREE struct dirent **entries = NULL;
	AUTO_BUFFER struct buffer terms = { 0 };
	int count = scandir(folder, &entries, has_no_dot, versionsort);
	for (int i = 0; i < count; i++) {
		AUTO_FREE char *name = xasprintf("%s/%s/", pmu->name, entries[i]->d_name);
		if (pmu_read_event(pmu, entries[i]->d_name, "", &terms))
			visit(context, name, "pmu", terms.data);
		free(entries[i]);
	}
}

static uint64_t *config_named(struct event_code *code, const char *name)
{
	for (size_t i = 0; name && i < ARRAY_LEN(config_names); i++) {
		if (string_equal(name, config_names[i]))
			return &code->config[i];
	}
	return NULL;
}

// A field's file reads like "config:0-7,32-35". The value's low bits go to the first range.
struct error *pmu_set_field(const struct pmu *pmu, const char *field, uint64_t value,
			    struct event_code *code)
{
	uint64_t *config = config_named(code, field), left = value;
	if (config) {
		*config = value;
		return NULL;
	}
	AUTO_FREE char *format = file_text("%s/format/%s", pmu->path, field);
	char *ranges = format;
	config = config_named(code, strsep(&ranges, ":"));
	if (!config || !ranges)
		return error_create(EINVAL, "see its folder in " PMU_FOLDER,
				    "the %s PMU has no event or field named '%s'", pmu->name,
				    field);
	for (unsigned long bit, last; range_list_next(&ranges, &bit, &last);) {
		for (; bit <= last && bit < 64; bit++, left >>= 1)
			*config = (*config & ~(UINT64_C(1) << bit)) | (left & 1) << bit;
	}
	if (left)
		return error_create(ERANGE, "see its folder in " PMU_FOLDER,
				    "%#" PRIx64 " is too large for the field '%s' of the %s PMU",
				    value, field, pmu->name);
	return NULL;
}
