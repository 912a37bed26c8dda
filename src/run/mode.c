#include "run/mode.h"

static const char *unsupported(const struct engine_row *row, const struct run_mode *mode,
			       const struct scope *scope)
{
	return row->unsupported ? row->unsupported(mode, scope) : NULL;
}

static const struct engine_row *requested_engine(const struct run_mode *mode)
{
	const struct engine_row *row = mode->ops->engines;
	while (!string_equal(row->name, mode->requested))
		row++;
	return row;
}

const char *run_mode_unsupported(const struct run_mode *mode, const struct scope *scope)
{
	return mode->requested ? unsupported(requested_engine(mode), mode, scope) : NULL;
}

const struct engine_row *run_mode_next_engine(const struct run_mode *mode,
					      const struct scope *scope,
					      const struct engine_row *row)
{
	for (; row->name; row++) {
		if (!unsupported(row, mode, scope) &&
		    (!row->is_automatic || row->is_automatic(mode, scope)))
			return row;
	}
	return NULL;
}

// Takes the error of the engine in `row`, and adds the option that rules out the next engine.
static struct error *explain_no_fallback(const struct run_mode *mode, const struct scope *scope,
					 const struct engine_row *row, struct error *failure)
{
	AUTO(error_cleanup) struct error *err = failure;
	const char *option = row[1].cannot_replace ? unsupported(&row[1], mode, scope) : NULL;
	if (!option)
		return TAKE(err);
	return error_create(err->code, err->remedy, row[1].cannot_replace, option, err->cause);
}

// Tries the engine in `row`, and then those that may replace it.
static struct error *start_from(struct run_mode *mode, struct recording *recording,
				const struct engine_row *row)
{
	mode->chosen = row;
	AUTO(error_cleanup) struct error *first = mode->ops->start(mode, recording);
	enum fallback fallback = first && row->fallback ? row->fallback(first) : FALLBACK_NONE;
	if (fallback == FALLBACK_NONE || mode->requested)
		return TAKE(first);
	const struct engine_row *next = run_mode_next_engine(mode, recording->scope, row + 1);
	if (!next)
		return explain_no_fallback(mode, recording->scope, row, TAKE(first));

	AUTO(error_cleanup) struct error *second = start_from(mode, recording, next);
	if (second && next->both_failed && !string_equal(first->cause, second->cause))
		return error_create(second->code, second->remedy, next->both_failed, first->cause,
				    second->cause);
	if (!second && fallback == FALLBACK_WITH_NOTE && mode->chosen == next)
		notes_add(&recording->recorder->notes, next->fallback_note, first->cause);
	return TAKE(second);
}

struct error *run_mode_start(struct run_mode *mode, struct recording *recording)
{
	if (mode->requested)
		return start_from(mode, recording, requested_engine(mode));
	return start_from(mode, recording,
			  run_mode_next_engine(mode, recording->scope, mode->ops->engines));
}
