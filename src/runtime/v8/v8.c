#include "runtime/v8/v8.h"

static struct runtime_file *probe(struct image *image UNUSED)
{
	return NULL;
}

const struct runtime_ops v8_runtime = { "javascript", .probe = probe };
