#include "view/export/sysprof.h"

struct error *sysprof_write(struct output *out UNUSED, const struct profile *profile UNUSED,
			    struct buffer *remark UNUSED)
{
	return error_create(ENOSYS, NULL, "TODO");
}
