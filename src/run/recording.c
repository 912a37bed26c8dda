#include "run/recording.h"

#include "capture/account.h"

void recording_begin(struct recording *recording, const char *engine_name)
{
	if (recording->scope->omissions)
		omissions_free(recording->scope->omissions);
	recorder_destroy(recording->recorder);
	capture_writer_destroy(recording->writer);
	recording->writer = capture_writer_create(recording->file.fd, recording->file.name);
	if (recording->observe)
		recording->mirror = capture_writer_mirror(recording->writer, recording->observe,
							  recording->observer);
	recording->recorder = recorder_create(recording->writer, engine_name, recording->words);
	recording->recorder->is_shown_live = recording->observe;
	recording->recorder->tasks.jit_host.names_at_once = recording->observe;
	const struct settings_file *settings = recording->settings;
	for (size_t i = 0; settings && i < settings->count; i++)
		CAPTURE_WRITE(recording->writer, CAPTURE_SETTING,
			      .setting = { settings->items[i].name, settings->items[i].value });
}

void recording_deinit(struct recording *recording)
{
	engine_destroy(recording->engine);
	recorder_destroy(recording->recorder);
	capture_writer_destroy(recording->writer);
	capture_output_deinit(&recording->file);
	for (char **word = recording->words; word && *word; word++)
		free(*word);
	free(recording->words);
}

void recording_stop_engine(struct recording *recording, struct capture_end *end)
{
	if (recording->engine)
		recording->engine->ops->stop(recording->engine, end);
	// The duration and the ending already describe the whole recording.
	struct capture_end last = *end;
	capture_end_add(end, &(struct capture){ .end = recording->earlier });
	end->duration_ns = last.duration_ns;
	end->exit_status = last.exit_status;
	end->ending = last.ending;
}

void recording_remove_engine(struct recording *recording)
{
	struct capture_end end = { .duration_ns = recorder_now_ns(recording->recorder),
				   .ending = CAPTURE_ENDING_OUTLIVED };
	recording_stop_engine(recording, &end);
	recording->earlier = end;
	engine_destroy(TAKE(recording->engine));
}

const char *const scope_kind_options[] = {
	[SCOPE_PROCESSES] = "-p",
	[SCOPE_THREADS] = "-t",
	[SCOPE_CGROUP] = "--cgroup",
	[SCOPE_MACHINE] = "-a",
};

static char *join(const struct id_list *list)
{
	struct buffer text = { 0 };
	vector_for_each(id, list)
		buffer_printf(&text, "%s%d", text.size ? "," : "", *id);
	buffer_text(&text);
	return text.data;
}

char **scope_words(const struct scope *scope, char *const command[])
{
	VECTOR(char *) words = { 0 };
	if (scope->kind != SCOPE_COMMAND)
		vector_push(&words, xstrdup(scope_kind_options[scope->kind]));
	if (scope->kind == SCOPE_CGROUP)
		vector_push(&words, xstrdup(scope->cgroup));
	if (scope->ids.count)
		vector_push(&words, join(&scope->ids));
	if (scope->cpus.count) {
		vector_push(&words, xstrdup("-C"));
		vector_push(&words, join(&scope->cpus));
	}
	for (char *const *word = command; word && *word; word++)
		vector_push(&words, xstrdup(*word));
	vector_push(&words, NULL);
	return words.items;
}
