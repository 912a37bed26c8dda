#include "run/modes/exact.h"

#include "arch/translator.h"
#include "engine/perf/lbr.h"
#include "exact/count/counter.h"

enum {
	ENGINE_LBR,
	ENGINE_TRANSLATOR,
	ENGINE_STEP,
};

static const char *needs_software(const struct run_mode *mode, const struct scope *scope UNUSED)
{
	const struct exact_mode *exact = (const struct exact_mode *)mode;
	return exact->counts_calls	? "sonde calls" :
	       exact->log.last		? "--last" :
	       exact->log.max_size	? "--max-size" :
	       exact->log.toggles.count ? "--toggle-collect" :
	       exact->setup.starts_off	? "--instr-atstart" :
					  NULL;
}

// The CPU's branch records have gaps, which do no harm if only excerpts are wanted.
static bool wants_excerpts(const struct run_mode *mode, const struct scope *scope UNUSED)
{
	return ((const struct exact_mode *)mode)->log.sample_period;
}

// The translator keeps the same excerpts, only more slowly.
static enum fallback after_lbr(const struct error *err UNUSED)
{
	return FALLBACK_SILENT;
}

static enum fallback after_translator(const struct error *err UNUSED)
{
	return arch_native()->translator ? FALLBACK_NONE : FALLBACK_WITH_NOTE;
}

static const struct engine_row engines[] = {
	[ENGINE_LBR] = { "lbr", .needs = NEEDS(BRANCHES), .unsupported = needs_software,
			 .is_automatic = wants_excerpts, .fallback = after_lbr },
	[ENGINE_TRANSLATOR] = { "exact", .needs = NEEDS(LAUNCH) | NEEDS(EXACT) | NEEDS(TRANSLATOR),
				.fallback = after_translator },
	[ENGINE_STEP] = { "step", .needs = NEEDS(LAUNCH) | NEEDS(EXACT),
			  .fallback_note = "%s, so the program is stepped, "
					   "some ten thousand times slower than it runs" },
	{ 0 },
};

static struct error *start_lbr(struct exact_mode *exact, struct recording *recording)
{
	recording_begin(recording, exact->mode.chosen->name);
	struct lbr_setup setup = { recording->recorder, recording->scope,
				   exact->log.sample_period };
	struct error *err = lbr_create(setup, &recording->engine);
	if (err && err->code == ENOTSUP)
		err->remedy = "`sonde branches -- COMMAND` needs no hardware";
	return err;
}

static struct error *start(struct run_mode *mode, struct recording *recording)
{
	struct exact_mode *exact = (struct exact_mode *)mode;
	if (mode->chosen == &engines[ENGINE_LBR])
		return start_lbr(exact, recording);
	exact->setup.steps = mode->chosen == &engines[ENGINE_STEP];
	if (!exact->setup.steps && !arch_native()->translator)
		return error_create(ENOTSUP, "use --engine step", "there is no translator for %s",
				    arch_native()->name);
	exact->setup.scope = recording->scope;
	// This forks, so it comes before the recorder and its threads.
	TRY(exact_create(&exact->setup, &recording->engine));
	recording_begin(recording, mode->chosen->name);
	exact->log.toggles.has_matched = &exact->toggle_has_run;
	exact->sink = exact->counts_calls ?
			      call_counter_create(recording->recorder, exact->log.toggles) :
			      branch_log_create(recording->recorder, exact->log);
	exact->control = control_server_create(recording);
	return exact_start(recording->engine, recording->recorder, exact->sink);
}

static bool tick(struct run_mode *mode)
{
	struct exact_mode *exact = (struct exact_mode *)mode;
	if (exact->control)
		control_server_serve(exact->control);
	return exact->sink && exact->sink->is_full;
}

static void stopped(struct run_mode *mode, struct recording *recording)
{
	struct exact_mode *exact = (struct exact_mode *)mode;
	exact->has_refused = exact->sink && exact_status(recording->engine).has_refused;
	control_server_destroy(TAKE(exact->control));
	if (exact->log.toggles.count && !exact->toggle_has_run)
		notes_add(&recording->recorder->notes,
			  "nothing ran inside a function that --toggle-collect names; "
			  "it may be misspelled, inlined or stripped");
}

static void release(struct run_mode *mode)
{
	struct exact_mode *exact = (struct exact_mode *)mode;
	control_server_destroy(exact->control);
	run_sink_destroy(exact->sink);
}

const struct run_mode_ops exact_ops = { engines, start, tick, stopped, .release = release };

uint64_t exact_mode_branches(const struct exact_mode *exact, const struct recording *recording)
{
	return exact->sink && !exact->counts_calls ? branch_log_count(exact->sink) :
						     recording->recorder->branch_stacks.branches;
}
