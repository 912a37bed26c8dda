#include "engine/import/tracepoints.h"

#include <limits.h>

#define MAGIC "\x17\x08\x44tracing"
#define NAME_LABEL "name: "
#define ID_LABEL "\nID: "
// Of a format file, as far as its id.
#define LONGEST_HEAD (NAME_MAX + 64)

static struct span read_file(struct reader *r)
{
	return reader_span(r, reader_u64(r));
}

static void read_format(struct tracepoints *tracepoints, const char *system, struct span format)
{
	if (!format.size)
		return;
	AUTO_FREE char *head = xstrndup((const char *)format.data, MIN(format.size, LONGEST_HEAD));
	char *id = strstr(head, ID_LABEL);
	if (!id || !starts_with(head, NAME_LABEL))
		return;
	*id = '\0';
	AUTO_FREE char *name = xasprintf("%.*s:%s", NAME_MAX, system, head + strlen(NAME_LABEL));
	*id_map_put(&tracepoints->by_id, strtoull(id + strlen(ID_LABEL), NULL, 10)) =
		string_set_add(&tracepoints->names, name);
}

static void read_system(struct tracepoints *tracepoints, const char *system, struct reader *r)
{
	for (uint32_t left = reader_u32(r); left && !r->overrun; left--)
		read_format(tracepoints, system, read_file(r));
}

void tracepoints_read(struct tracepoints *tracepoints, struct reader data)
{
	if (!starts_with(reader_string(&data), MAGIC)) // and a version
		return;
	reader_skip(&data, 2 + sizeof(uint32_t)); // the byte order, and sizes of a long and a page
	for (int i = 0; i < 2; i++) { // header_page and header_event
		reader_string(&data);
		read_file(&data);
	}
	read_system(tracepoints, "ftrace", &data);
	for (uint32_t left = reader_u32(&data); left && !data.overrun; left--)
		read_system(tracepoints, reader_string(&data), &data);
}

const char *tracepoints_name(const struct tracepoints *tracepoints, uint64_t id)
{
	const uint32_t *name = id_map_get(&tracepoints->by_id, id);
	return name ? string_set_text(&tracepoints->names, *name) : NULL;
}

void tracepoints_free(struct tracepoints *tracepoints)
{
	id_map_free(&tracepoints->by_id);
	string_set_free(&tracepoints->names);
}
