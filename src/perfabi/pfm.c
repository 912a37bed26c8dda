#include "perfabi/pfm.h"

#include <dlfcn.h>
// It has its own copy of <linux/perf_event.h>, which must stay out of this file.
#include <perfmon/pfmlib_perf_event.h>

// Loaded on demand: relocating its tables would slow every start of sonde.
static struct {
	typeof(pfm_initialize) *initialize;
	typeof(pfm_strerror) *strerror;
	typeof(pfm_get_os_event_encoding) *encode;
	typeof(pfm_get_pmu_info) *pmu_info;
	typeof(pfm_get_event_info) *event_info;
	typeof(pfm_get_event_attr_info) *attr_info;
	typeof(pfm_get_event_next) *next;
} library;

static bool load(void)
{
	void *handle = dlopen("libpfm.so.4", RTLD_LAZY);
	if (!handle)
		return false;
	library.initialize = dlsym(handle, "pfm_initialize");
	library.strerror = dlsym(handle, "pfm_strerror");
	library.encode = dlsym(handle, "pfm_get_os_event_encoding");
	library.pmu_info = dlsym(handle, "pfm_get_pmu_info");
	library.event_info = dlsym(handle, "pfm_get_event_info");
	library.attr_info = dlsym(handle, "pfm_get_event_attr_info");
	library.next = dlsym(handle, "pfm_get_event_next");
	return library.initialize && library.strerror && library.encode && library.pmu_info &&
	       library.event_info && library.attr_info && library.next &&
	       library.initialize() == PFM_SUCCESS;
}

static bool is_ready(void)
{
	static bool tried, loaded;
	if (!tried)
		loaded = load();
	tried = true;
	return loaded;
}

struct error *pfm_encode(const char *name, struct event_code *ret)
{
	if (!is_ready())
		return error_create(ENOENT, "install libpfm4 for this CPU's own events",
				    "unknown event %s", name);
	struct perf_event_attr attr = { 0 };
	pfm_perf_encode_arg_t request = { .attr = &attr, .size = sizeof(request) };
	int result = library.encode(name, PFM_PLM0 | PFM_PLM3, PFM_OS_PERF_EVENT, &request);
	if (result == PFM_ERR_NOTFOUND)
		return error_create(ENOENT, "`sonde events` lists them", "unknown event %s", name);
	if (result != PFM_SUCCESS)
		return error_create(EINVAL, "`sonde events` lists the forms that it has",
				    "bad event %s: %s", name, library.strerror(result));
	if (attr.exclude_user || attr.exclude_kernel)
		return error_create(EINVAL, "put :u or :k last", "bad event %s", name);
	*ret = (struct event_code){ attr.type, { attr.config, attr.config1, attr.config2 } };
	return NULL;
}

static void visit_event(const pfm_pmu_info_t *pmu, int index, event_visitor *visit, void *context)
{
	pfm_event_info_t event = { .size = sizeof(event) };
	if (library.event_info(index, PFM_OS_PERF_EVENT, &event) != PFM_SUCCESS)
		return;
	// Only the core's events are unambiguous without their PMU.
	AUTO_FREE char *name = pmu->type == PFM_PMU_TYPE_CORE ?
				       xstrdup(event.name) :
				       xasprintf("%s::%s", pmu->name, event.name);
	bool has_masks = false;
	for (int i = 0; i < event.nattrs; i++) {
		pfm_event_attr_info_t mask = { .size = sizeof(mask) };
		if (library.attr_info(index, i, PFM_OS_PERF_EVENT, &mask) != PFM_SUCCESS ||
		    mask.type != PFM_ATTR_UMASK)
			continue;
		AUTO_FREE char *full = xasprintf("%s:%s", name, mask.name);
		visit(context, full, "vendor", mask.desc);
		has_masks = true;
	}
	if (!has_masks)
		visit(context, name, "vendor", event.desc);
}

void pfm_each(event_visitor *visit, void *context)
{
	for (pfm_pmu_t id = PFM_PMU_NONE; is_ready() && id < PFM_PMU_MAX; id++) {
		pfm_pmu_info_t pmu = { .size = sizeof(pmu) };
		if (library.pmu_info(id, &pmu) != PFM_SUCCESS || !pmu.is_present ||
		    pmu.type == PFM_PMU_TYPE_OS_GENERIC)
			continue;
		for (int index = pmu.first_event; index >= 0; index = library.next(index))
			visit_event(&pmu, index, visit, context);
	}
}
