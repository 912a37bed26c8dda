#include "runtime/python/python.h"

static struct runtime_file *probe(struct image *image UNUSED)
{
	return NULL;
}

const struct runtime_ops python_runtime = { "python", .probe = probe };
