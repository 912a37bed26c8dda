// A capture file as a source.
#include "profile/load/request.h"

static struct error *load_file(const struct source *source,
			       UNUSED const struct profile_request *request, struct loader *loader)
{
	AUTO(capture_cleanup) struct capture *capture = NULL;
	TRY(capture_open(source->name, &capture));
	return loader_add_capture(loader, capture);
}

struct source source_of_file(const char *path)
{
	static const struct source_ops ops = { load_file };
	return (struct source){ &ops, path };
}
