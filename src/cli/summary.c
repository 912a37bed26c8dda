#include "cli/summary.h"

#include "base/escape.h"
#include "cli/options/reading.h"
#include "view/facts/facts.h"
#include "view/facts/missed.h"
#include "view/report/table.h"

#define SUMMARY_ROWS 5

static void summarize(const struct profile *profile, const char *path)
{
	AUTO_BUFFER struct buffer line = { 0 };
	facts_put_measured(&line, &profile->facts);
	cli_say("%s, saved in %s", buffer_text(&line), path);
	reading_say_other_events(profile);
	line.size = 0;
	if (facts_put_missed(&line, &profile->facts))
		cli_say("missed: %s", buffer_text(&line));
	if (!profile->selected.samples) {
		if (facts_follow_time(&profile->facts) &&
		    !missed_explains_silence(&profile->facts) &&
		    !capture_command_failed(&profile->facts.end))
			cli_say("%s",
				profile->facts.meta.command[0] == '-' ?
					"the target used too little CPU time; record for longer, or with --wall" :
					"the command used too little CPU time; run it for longer, or raise -F");
		return;
	}

	AUTO(rows_free) struct rows rows = rows_sum(profile, ROW_FUNCTION);
	rows_sort(&rows, false);
	struct table table = { profile, &rows };
	while (table.count < MIN(rows.count, SUMMARY_ROWS) && rows.items[table.count].self.samples)
		table.count++;
	struct screen screen = reading_screen(STDERR_FILENO, NULL);
	struct output out = { STDERR_FILENO, "standard error" };
	table_write(&out, &screen, &table);
	error_destroy(output_flush(&out));

	line.size = 0;
	if (!string_equal(path, DEFAULT_CAPTURE)) {
		buffer_puts(&line, path[0] == '-' ? " ./" : " ");
		escape_shell(&line, path);
	}
	if (profile->facts.exact.kind == EXACT_BRANCHES)
		cli_say("see the hot branches with `sonde report%s`, or all with `sonde branches -i%s`",
			buffer_text(&line), line.size ? line.data : " " DEFAULT_CAPTURE);
	else
		cli_say("see more with `sonde report%s`; add --tree for the calls",
			buffer_text(&line));
}

void print_record_summary(const char *path)
{
	AUTO(reading_request_deinit) struct profile_request request = { 0 };
	AUTO(profile_cleanup) struct profile *profile = NULL;
	vector_push(&request.paths, path);
	AUTO(error_cleanup) struct error *err = reading_load(&request, &profile);
	if (err)
		cli_warn(err);
	else
		summarize(profile, path);
}
