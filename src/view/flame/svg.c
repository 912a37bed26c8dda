#include "view/flame/svg.h"

struct error *svg_write(struct output *out UNUSED, const struct profile *profile UNUSED,
			struct buffer *remark UNUSED)
{
	return error_create(ENOSYS, NULL, "TODO");
}
