#include "runtime/go/go.h"

static struct runtime_file *probe(struct image *image UNUSED)
{
	return NULL;
}

const struct runtime_ops go_runtime = { "go", .probe = probe };
