#include "runtime/hotspot/hotspot.h"

static struct runtime_file *probe(struct image *image UNUSED)
{
	return NULL;
}

const struct runtime_ops hotspot_runtime = { "java", .probe = probe };
