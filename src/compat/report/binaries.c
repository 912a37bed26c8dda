#include "compat/report/binaries.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "target/procfs/proc.h"

void op_binaries_init(struct op_binaries *binaries, const struct selection *selection)
{
	struct artifact_search *search = &binaries->search;
	*search = selection->search;
	proc_raise_file_limit();
	vector_for_each(slice, &selection->slices) {
		struct stat st;
		if (stat(slice->path, &st) == 0)
			search->end_ns = MAX(search->end_ns, timespec_ns(st.st_mtim));
	}
	vector_for_each(event, &selection->events)
		vector_push(&binaries->events, (struct artifacts){ event->profile, search });
}

void op_binaries_deinit(struct op_binaries *binaries)
{
	vector_for_each(artifacts, &binaries->events)
		artifacts_deinit(artifacts);
	vector_free(&binaries->events);
	vector_free(&binaries->search.given_binaries);
	string_set_free(&binaries->printed);
}

void op_binaries_warn(struct op_binaries *binaries, struct artifacts *artifacts, uint32_t image)
{
	const struct error *problem = artifacts_binary(artifacts, image)->problem;
	if (problem && problem->code == ENOENT)
		op_print_once(&binaries->printed, "warning: %s could not be found.",
			      artifacts->profile->images.items[image].path);
	else if (problem && problem->code == EPERM)
		op_print_once(&binaries->printed,
			      "warning: %s; name it in the specification, or its folder with -p",
			      problem->cause);
	else if (problem)
		op_print_once(&binaries->printed, "warning: %s", problem->cause);
}
