#include "record/notes.h"

#include "base/lock.h"
#include "base/resource_limits.h"

#define MAX_NOTES_PER_SERIES 3

void notes_init(struct notes *notes, struct capture_writer *writer)
{
	*notes = (struct notes){ .writer = writer, .lock = PTHREAD_MUTEX_INITIALIZER };
	limit_clear_errno();
}

void notes_deinit(struct notes *notes)
{
	string_set_free(&notes->texts);
	vector_for_each(series, &notes->series)
		string_set_free(&series->texts);
	vector_free(&notes->series);
}

static struct note_series *series_of(struct notes *notes, const char *format)
{
	vector_for_each(series, &notes->series) {
		if (string_equal(series->format, format))
			return series;
	}
	vector_push(&notes->series, (struct note_series){ format });
	return vector_last(&notes->series);
}

// `series` is the format of the note's series, or NULL.
static const char *add(struct notes *notes, const char *series, const char *text)
{
	SCOPED_LOCK(&notes->lock);
	if (!string_set_find(&notes->texts, text) &&
	    (!series ||
	     string_set_add(&series_of(notes, series)->texts, text) <= MAX_NOTES_PER_SERIES)) {
		string_set_add(&notes->texts, text);
		CAPTURE_WRITE(notes->writer, CAPTURE_NOTE, .note = { text });
	}
	return string_set_text(&notes->texts, string_set_find(&notes->texts, text));
}

const char *notes_add(struct notes *notes, const char *format, ...)
{
	AUTO_FREE char *text = FORMATTED(format);
	return add(notes, NULL, text);
}

void notes_add_file(struct notes *notes, const char *format, ...)
{
	AUTO_FREE char *text = FORMATTED(format);
	add(notes, format, text);
}

const char *notes_get(struct notes *notes, size_t index)
{
	SCOPED_LOCK(&notes->lock);
	return index < notes->texts.strings.count ? notes->texts.strings.items[index] : NULL;
}

void notes_finish(struct notes *notes)
{
	int shortage = limit_last_errno();
	if (shortage)
		notes_add(notes, "%s ran out, so names, callers or samples may be missing; %s",
			  shortage == EMFILE ? "descriptors" : "memory", limit_remedy(shortage));
	vector_for_each(series, &notes->series) {
		size_t count = series->texts.strings.count;
		const char *last = string_set_text(&series->texts, count);
		if (count == MAX_NOTES_PER_SERIES + 1)
			notes_add(notes, "%s", last);
		else if (count > MAX_NOTES_PER_SERIES)
			notes_add(notes, "%zu more notes are not listed, such as: %s",
				  count - MAX_NOTES_PER_SERIES, last);
	}
}
