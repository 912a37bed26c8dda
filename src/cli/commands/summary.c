#include "cli/commands/summary.h"

#include "cli/options/reading.h"
#include "view/status/summary.h"

void print_record_summary(const char *path)
{
	AUTO(reading_request_deinit) struct profile_request request = { 0 };
	AUTO(profile_cleanup) struct profile *profile = NULL;
	vector_push(&request.sources, source_of_file(path));
	struct screen screen = reading_screen(STDERR_FILENO, NULL);
	if (!cli_finish(reading_load(&request, &profile)))
		summary_print(profile, path, DEFAULT_CAPTURE, &screen, cli_say);
}
