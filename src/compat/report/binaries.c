#include "compat/report/binaries.h"

#include <sys/stat.h>

#include "base/clock.h"
#include "compat/tool.h"

void op_binaries_init(struct op_binaries *binaries, const struct selection *selection)
{
	struct search *search = &binaries->search;
	*search = selection->search;
	cli_raise_file_limit();
	vector_for_each(slice, &selection->slices) {
		struct stat st;
		if (stat(slice->path, &st) == 0)
			search->end_ns = MAX(search->end_ns, timespec_ns(st.st_mtim));
	}
	vector_for_each(event, &selection->events)
		vector_push(&binaries->events, (struct originals){ event->profile, search });
}

void op_binaries_deinit(struct op_binaries *binaries)
{
	vector_for_each(originals, &binaries->events)
		artifacts_deinit(originals);
	vector_free(&binaries->events);
	vector_free(&binaries->search.given_binaries);
	string_set_free(&binaries->printed);
}

void op_binaries_warn(struct op_binaries *binaries, struct originals *originals, uint32_t image)
{
	const struct error *trouble = artifacts_binary(originals, image)->trouble;
	if (trouble && trouble->code == ENOENT)
		op_print_once(&binaries->printed, "warning: %s could not be found.",
			      originals->profile->images.items[image].path);
	else if (trouble && trouble->code == EPERM)
		op_print_once(&binaries->printed,
			      "warning: %s; name it in the specification, or its folder with -p",
			      trouble->cause);
	else if (trouble)
		op_print_once(&binaries->printed, "warning: %s", trouble->cause);
}
