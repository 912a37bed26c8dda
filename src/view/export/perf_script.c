#include "view/export/perf_script.h"

struct error *perf_script_write(struct output *out UNUSED, const struct profile *profile UNUSED,
				struct buffer *remark UNUSED)
{
	return error_create(ENOSYS, NULL, "TODO");
}
