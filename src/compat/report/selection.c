#include "compat/report/selection.h"

#include "compat/tool.h"

#define NO_SAMPLES "No sample found: Please specify a session containing "
#define TOO_STRICT "no sample files found: profile specification too strict ?"

void op_print_once(struct string_set *printed, const char *format, ...)
{
	AUTO_FREE char *text = FORMATTED(format);
	if (!string_set_find(printed, text))
		tool_say("%s", string_set_intern(printed, text));
}

struct error *selection_no_samples(void)
{
	return error_create(ENOENT, NULL, NO_SAMPLES);
}

struct error *selection_too_strict(void)
{
	return error_create(ENOENT, NULL, TOO_STRICT);
}

int selection_finish(struct error *err)
{
	bool has_second_line = err && string_equal(err->cause, NO_SAMPLES);
	if (err && string_equal(err->cause, TOO_STRICT))
		cli_set_prefix("error: ");
	int status = cli_finish(err);
	if (has_second_line)
		tool_say("sample data.");
	return status;
}

void selected_event_deinit(struct selected_event *event)
{
	vector_free(&event->slices);
	vector_free(&event->attributions);
	profile_destroy(event->profile);
}

void selection_deinit(struct selection *selection)
{
	vector_for_each(event, &selection->events)
		selected_event_deinit(event);
	vector_free(&selection->events);
	vector_free(&selection->slices);
	vector_free(&selection->search.search_dirs);
	vector_free(&selection->search.base_dirs);
	vector_free(&selection->search.roots);
	string_set_free(&selection->strings);
	free(selection->dir);
}

const char *selection_symbol_name(const struct profile *profile, uint32_t function)
{
	const struct profile_function *f = &profile->functions.items[function];
	return f->mangled ? f->name : profile->images.items[f->image].path;
}

static bool is_listed(const struct term *names, const struct profile *profile, uint32_t function)
{
	const char *mangled = profile->functions.items[function].mangled;
	vector_for_each(name, names) {
		if (string_equal(name->text, selection_symbol_name(profile, function)) ||
		    (mangled && string_equal(name->text, mangled)))
			return true;
	}
	return false;
}

bool selection_wants(const struct selection_options *options, const struct profile *profile,
		     uint32_t function)
{
	return (!options->included.count || is_listed(&options->included, profile, function)) &&
	       !is_listed(&options->excluded, profile, function);
}
