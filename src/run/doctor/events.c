#include "run/doctor/events.h"

#include <fnmatch.h>

#include "engine/perf/probe.h"

struct event_trials {
	const char *pattern;
	event_finding_visitor *visit;
	void *context;
	struct pmus pmus;
	struct error *denial;
	bool is_done;
};

static struct error *try_event(const struct pmus *pmus, struct event_finding *finding)
{
	AUTO(event_spec_deinit) struct event_spec spec = { 0 };
	uint64_t count = 0;
	TRY(event_spec_parse(pmus, finding->name, &spec));
	struct error *refusal = probe_event(&spec, false, &count);
	finding->fired = count;
	TRY(refusal);
	finding->counts = true;
	TRY(probe_event(&spec, true, NULL));
	finding->samples = true;
	return NULL;
}

static bool matches(const char *pattern, const char *name, const char *kind)
{
	return !pattern || string_equal(pattern, kind) || strcasestr(name, pattern) ||
	       fnmatch(pattern, name, FNM_CASEFOLD) == 0;
}

static void visit_event(void *context, const char *name, const char *kind, const char *description)
{
	struct event_trials *trials = context;
	if (trials->is_done || !matches(trials->pattern, name, kind))
		return;
	struct event_finding finding = { name, kind, description };
	AUTO(error_cleanup)
	struct error *refusal = trials->denial ? NULL : try_event(&trials->pmus, &finding);
	if (trials->denial || refusal)
		finding.reason = (trials->denial ?: refusal)->cause;
	trials->is_done = !trials->visit(trials->context, &finding);
}

struct error *doctor_try_events(const char *pattern, event_finding_visitor *visit, void *context)
{
	struct event_trials trials = { pattern, visit, context, pmus_read(PMU_FOLDER),
				       probe_access() };
	event_spec_each(&trials.pmus, visit_event, &trials);
	pmus_free(&trials.pmus);
	return trials.denial;
}
