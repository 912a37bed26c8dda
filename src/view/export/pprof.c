#include "view/export/pprof.h"

struct error *pprof_write(struct output *out UNUSED, const struct profile *profile UNUSED,
			  struct buffer *remark UNUSED)
{
	return error_create(ENOSYS, NULL, "TODO");
}
