// The text that `perf script --header` prints for samples with call chains, in its default fields.
#include <inttypes.h>

#include "base/clock.h"
#include "base/escape.h"
#include "profile/waits.h"
#include "view/export/common.h"
#include "view/export/replay.h"
#include "view/export/writer.h"
#include "view/text/text.h"

// A pseudo-frame, such as [truncated].
#define MARK(name) "\t               0 " name " ([unknown])\n"

// Readers take a line that starts with '#' for a comment, and one with a space for a frame. They
// drop a frame whose name starts with '('.
static void put_word(struct buffer *out, const char *word, const char *bad_starts)
{
	if (*word && strchr(bad_starts, *word))
		buffer_printf(out, "\\x%02x", *word++);
	escape_text(out, word);
}

static void put_symbol(struct buffer *out, const struct profile_function *function)
{
	const char *anonymous = function->language ? "(anonymous)" : "(anonymous namespace)";
	const char *name = function->name;
	if (starts_with(name, anonymous)) {
		buffer_puts(out, "{anonymous}");
		escape_text(out, name + strlen(anonymous));
	} else {
		put_word(out, name, "( ");
	}
}

// Readers also drop a frame with a space in its path, and know the kernel by perf's name for it.
static void put_path(struct buffer *out, const struct profile_image *image)
{
	AUTO_BUFFER struct buffer path = { 0 };
	escape_text(&path,
		    string_equal(image->path, "[kernel]") ? "[kernel.kallsyms]" : image->path);
	for (const char *at = buffer_text(&path); *at; at++) {
		if (*at == ' ')
			buffer_puts(out, "\\x20");
		else
			buffer_putc(out, *at);
	}
}

static void put_place(void *context, struct buffer *out, uint32_t id)
{
	const struct profile *profile = context;
	if (!id)
		return buffer_puts(out, MARK("[truncated]"));
	const struct profile_place *place = &profile->places.items[id];
	const struct profile_function *real =
		profile_function_at(profile, profile_outermost(profile, id));
	const struct profile_image *image = &profile->images.items[real->image];
	// perf subtracts 1 from a return address only in the user frames, which it unwinds itself.
	uint64_t address =
		image->kind == CAPTURE_IMAGE_KERNEL ? place->address : export_address(place);
	buffer_printf(out, "\t%16" PRIx64 " ", address);
	put_symbol(out, profile_function_at(profile, id));
	// Readers strip one +0x suffix. A name such as libc.so+0x1234 needs a second, to stay
	// whole.
	if (!real->mangled || (real->start && real->start <= address))
		buffer_printf(out, "+0x%" PRIx64, address - MIN(real->start, address));
	buffer_puts(out, " (");
	if (place->outer)
		buffer_puts(out, "inlined");
	else
		put_path(out, image);
	buffer_puts(out, ")\n");
}

// The text that starts each task's samples, by its id. The set owns the strings.
static const char **name_tasks(const struct profile *profile, struct string_set *set)
{
	const char **names = xcalloc(profile->tasks.count, sizeof(*names));
	AUTO_BUFFER struct buffer text = { 0 };
	for (size_t i = 0; i < profile->tasks.count; i++) {
		const struct profile_task *task = &profile->tasks.items[i];
		text.size = 0;
		put_word(&text, *task->comm ? task->comm : "[unnamed]", "# ");
		buffer_printf(&text, " %5u ", task->tid);
		names[i] = string_set_intern(set, buffer_text(&text));
	}
	return names;
}

static void put_header(struct buffer *out, const struct profile *profile)
{
	AUTO(string_set_free) struct string_set comments = export_header_lines(profile);
	buffer_puts(out, "# ========\n");
	vector_for_each(line, &comments.strings)
		buffer_printf(out, "# %s\n", *line);
	buffer_puts(out, "# ========\n#\n");
}

static void put_time_and_weight(struct buffer *out, const struct replay_sample *sample)
{
	text_put_padded(out, sample->time_ns / NS_PER_S, 5, ' ');
	buffer_putc(out, '.');
	text_put_padded(out, sample->time_ns % NS_PER_S / NS_PER_US, 6, '0');
	buffer_puts(out, ": ");
	text_put_padded(out, sample->weight, 10, ' ');
}

struct error *perf_script_write(struct output *out, const struct profile *profile,
				struct buffer *notes)
{
	TRY(replay_check(profile, "perf-script"));
	AUTO(string_set_free) struct string_set strings = { 0 };
	AUTO_FREE const char **tasks = name_tasks(profile, &strings);
	AUTO_BUFFER struct buffer event = { 0 };
	buffer_putc(&event, ' ');
	escape_text(&event, profile->facts.measure.name);
	buffer_puts(&event, ": \n");

	put_header(&out->text, profile);
	AUTO(resampled_free) struct resampled resampled = resample_timeline(profile, false);
	export_note_weights(notes, &resampled);
	AUTO(replay_free)
	struct replay replay = replay_start(&resampled.profile, put_place, (void *)profile);
	for (struct replay_sample sample; output_drain(out) && replay_next(&replay, &sample);) {
		buffer_puts(&out->text, tasks[sample.entry->task]);
		put_time_and_weight(&out->text, &sample);
		buffer_put(&out->text, event.data, event.size);
		if (sample.moment->is_waiting && waits_get_frame(profile))
			buffer_puts(&out->text, MARK("[waiting]"));
		replay_put_stack(&replay, &out->text, &sample);
		buffer_putc(&out->text, '\n');
	}
	return NULL;
}
