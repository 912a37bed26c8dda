#include "engine/import/perf_data.h"

#include <inttypes.h>
#include <limits.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/input_budget.h"

#define PIPE_HEADER_SIZE 16
#define BUILD_ID_HAS_SIZE 0x8000 // in a build id record's `misc`
#define UPDATE_NAME 2
#define TRACING_MAGIC "\x17\x08\x44tracing"
#define NAME_LABEL "name: "
#define ID_LABEL "\nID: "
// Of a format file, as far as its id.
#define LONGEST_HEAD (NAME_MAX + 64)

struct perf_file_section {
	uint64_t offset, size;
};

struct perf_file_header {
	char magic[8];
	uint64_t size, attr_size;
	struct perf_file_section attrs, records, unused;
	uint64_t features[4];
};
_Static_assert(sizeof(struct perf_file_header) == 104, "the header is part of the file format");

enum feature {
	FEATURE_TRACING_DATA = 1,
	FEATURE_BUILD_IDS = 2,
	FEATURE_HOST = 3,
	FEATURE_KERNEL = 4,
	FEATURE_ARCH = 6,
	FEATURE_COMMAND = 11,
	FEATURE_EVENTS = 12,
	FEATURE_DIRECTORY = 24,
	FEATURE_CLOCK = 29,
};

struct error *perf_data_damaged(const struct perf_data *data, uint64_t offset, const char *how)
{
	return error_create(EBADMSG, "copy the file again, or record again",
			    "%s is damaged at byte %" PRIu64 " (%s)", data->name, offset, how);
}

static struct error *unsupported(const struct perf_data *data, uint64_t offset, const char *what,
				 const char *remedy)
{
	return error_create(ENOTSUP, remedy, "%s is not supported: byte %" PRIu64 " shows %s",
			    data->name, offset, what);
}

bool perf_data_read(const struct perf_data *data, uint64_t offset, uint64_t size,
		    struct buffer *out)
{
	if (offset > data->size || size > data->size - offset)
		return false;
	ssize_t got = pread(data->fd, buffer_reserve(out, size), size, (off_t)offset);
	out->size += MAX(got, 0);
	return got == (ssize_t)size;
}

// perf pads its strings, and puts the padded size first.
static const char *read_string(struct perf_data *data, struct reader *r)
{
	struct reader padded = reader_slice(r, reader_u32(r));
	return string_set_intern(&data->strings, reader_string(&padded));
}

// The struct grows with each kernel version. Fields that an older version lacks are 0.
static struct perf_event_attr read_attr(struct reader *r, uint64_t size)
{
	struct perf_event_attr attr = { 0 };
	struct reader stored = reader_slice(r, size);
	r->overrun |= size < PERF_ATTR_SIZE_VER0;
	reader_copy(&stored, &attr, MIN(size, sizeof(attr)));
	return attr;
}

static void add_event(struct perf_data *data, struct perf_event_attr attr, struct reader ids)
{
	vector_push(&data->events, (struct perf_data_event){ attr });
	while (ids.left >= sizeof(uint64_t) && !ids.overrun)
		*id_map_put(&data->event_by_id, reader_u64(&ids)) = data->events.count;
}

static void read_build_id(struct perf_data *data, struct reader *r)
{
	struct perf_event_header header;
	reader_copy(r, &header, sizeof(header));
	struct reader body = reader_slice(r, header.size - sizeof(header));
	struct build_id id = { 20 };
	reader_skip(&body, sizeof(uint32_t)); // which virtual machine
	reader_copy(&body, id.bytes, id.size);
	uint8_t size = (uint8_t)reader_u32(&body);
	if (header.misc & BUILD_ID_HAS_SIZE)
		id.size = MIN(size, id.size);
	const char *path = reader_string(&body);
	r->overrun |= body.overrun;
	if (r->overrun || (header.misc & PERF_RECORD_MISC_CPUMODE_MASK) > PERF_RECORD_MISC_USER)
		return;
	uint32_t index = string_set_add(&data->paths, path);
	if (index >= data->build_ids.count) {
		vector_resize(&data->build_ids, index + 1);
		data->build_ids.items[index] = id;
	} else if (!build_id_equal(&data->build_ids.items[index], &id)) {
		data->build_ids.items[index].size = 0;
	}
}

struct build_id perf_data_build_id(const struct perf_data *data, const char *path)
{
	uint32_t index = string_set_find(&data->paths, path);
	return index ? data->build_ids.items[index] : (struct build_id){ 0 };
}

static void read_command(struct perf_data *data, struct reader *r)
{
	AUTO_BUFFER struct buffer line = { 0 };
	for (uint32_t left = reader_u32(r); left && !r->overrun; left--) {
		buffer_puts(&line, line.size ? " " : "");
		escape_shell(&line, read_string(data, r));
	}
	data->command = string_set_intern(&data->strings, buffer_text(&line));
}

static void read_event_names(struct perf_data *data, struct reader *r)
{
	uint32_t count = reader_u32(r), attr_size = reader_u32(r);
	data->event_names.count = 0;
	for (size_t i = 0; i < count && !r->overrun; i++) {
		reader_skip(r, attr_size);
		uint64_t ids = reader_u32(r);
		const char *name = read_string(data, r);
		reader_skip(r, ids * sizeof(uint64_t));
		vector_push(&data->event_names, *name ? name : NULL);
	}
}

static struct span read_tracefs_file(struct reader *r)
{
	return reader_span(r, reader_u64(r));
}

static void read_format(struct perf_data *data, const char *system, struct span format)
{
	if (!format.size)
		return;
	AUTO_FREE char *head = xstrndup((const char *)format.data, MIN(format.size, LONGEST_HEAD));
	char *id = strstr(head, ID_LABEL);
	if (!id || !starts_with(head, NAME_LABEL))
		return;
	*id = '\0';
	AUTO_FREE char *name = xasprintf("%.*s:%s", NAME_MAX, system, head + strlen(NAME_LABEL));
	*id_map_put(&data->tracepoint_names, strtoull(id + strlen(ID_LABEL), NULL, 10)) =
		string_set_add(&data->strings, name);
}

static void read_system(struct perf_data *data, const char *system, struct reader *r)
{
	for (uint32_t left = reader_u32(r); left && !r->overrun; left--)
		read_format(data, system, read_tracefs_file(r));
}

// An event has only its tracepoint's id. The names are in the "tracing data", which is a copy of
// tracefs's format files. This takes as many as come before any damage.
static void read_tracepoints(struct perf_data *data, struct reader r)
{
	if (!starts_with(reader_string(&r), TRACING_MAGIC)) // and a version
		return;
	reader_skip(&r, 2 + sizeof(uint32_t)); // the byte order, and sizes of a long and a page
	for (int i = 0; i < 2; i++) { // header_page and header_event
		reader_string(&r);
		read_tracefs_file(&r);
	}
	read_system(data, "ftrace", &r);
	for (uint32_t left = reader_u32(&r); left && !r.overrun; left--)
		read_system(data, reader_string(&r), &r);
}

const char *perf_data_event_name(const struct perf_data *data, const struct perf_data_event *event)
{
	size_t index = event - data->events.items;
	const char *name = event->name && *event->name ? event->name : NULL;
	if (!name && index < data->event_names.count)
		name = data->event_names.items[index];
	const uint32_t *tracepoint = id_map_get(&data->tracepoint_names, event->attr.config);
	if (!name && event->attr.type == PERF_TYPE_TRACEPOINT && tracepoint)
		name = string_set_text(&data->strings, *tracepoint);
	return name;
}

static void read_feature(struct perf_data *data, uint64_t feature, struct reader *r)
{
	switch (feature) {
	case FEATURE_TRACING_DATA:
		read_tracepoints(data, *r);
		break;
	case FEATURE_BUILD_IDS:
		while (r->left && !r->overrun)
			read_build_id(data, r);
		break;
	case FEATURE_HOST:
		data->host = read_string(data, r);
		break;
	case FEATURE_KERNEL:
		data->kernel = read_string(data, r);
		break;
	case FEATURE_ARCH:
		data->arch = read_string(data, r);
		break;
	case FEATURE_COMMAND:
		read_command(data, r);
		break;
	case FEATURE_EVENTS:
		read_event_names(data, r);
		break;
	case FEATURE_CLOCK:
		reader_skip(r, 2 * sizeof(uint32_t)); // a version, and which clock
		data->clock_realtime_ns = reader_u64(r);
		data->clock_ns = reader_u64(r);
		break;
	default:
		break;
	}
}

// `at` is the place of its entry in the table of sections.
static struct error *read_section(struct perf_data *data, uint64_t feature, uint64_t at)
{
	AUTO_BUFFER struct buffer bytes = { 0 };
	struct perf_file_section section;
	if (!perf_data_read(data, at, sizeof(section), &bytes))
		return perf_data_damaged(data, at, "the table of sections is cut short");
	memcpy(&section, bytes.data, sizeof(section));
	bytes.size = 0;
	if (!perf_data_read(data, section.offset, section.size, &bytes))
		return perf_data_damaged(data, at, "a section lies outside the file");
	struct reader r = reader_of(bytes.data, bytes.size);
	read_feature(data, feature, &r);
	if (r.overrun && section.size)
		return perf_data_damaged(data, section.offset, "a section is malformed");
	return NULL;
}

// A table after the records has a section for each feature bit that is set. After a damaged
// section, the others are still read.
static struct error *read_features(struct perf_data *data, uint64_t features)
{
	struct error *first = NULL;
	for (uint64_t at = data->records_end; features; features &= features - 1) {
		AUTO(error_cleanup)
		struct error *err = read_section(data, __builtin_ctzll(features), at);
		first = first ?: TAKE(err);
		at += sizeof(struct perf_file_section);
	}
	return first;
}

static struct error *read_events(struct perf_data *data, const struct perf_file_header *header)
{
	AUTO_BUFFER struct buffer table = { 0 };
	if (!perf_data_read(data, header->attrs.offset, header->attrs.size, &table))
		return perf_data_damaged(data, offsetof(struct perf_file_header, attrs),
					 "the events lie outside the file");
	uint64_t unread = data->size; // caps the ids of all events together at the file's size
	for (struct reader r = reader_of(table.data, table.size); r.left;) {
		uint64_t offset = header->attrs.offset + table.size - r.left;
		struct perf_file_section section;
		struct perf_event_attr attr = read_attr(&r, header->attr_size - sizeof(section));
		reader_copy(&r, &section, sizeof(section));
		AUTO_BUFFER struct buffer ids = { 0 };
		if (r.overrun || section.size > unread ||
		    !perf_data_read(data, section.offset, section.size, &ids))
			return perf_data_damaged(data, offset, "an event is malformed");
		unread -= section.size;
		add_event(data, attr, reader_of(ids.data, ids.size));
	}
	return NULL;
}

static struct error *read_sections(struct perf_data *data, const struct perf_file_header *header)
{
	const size_t features_at = offsetof(struct perf_file_header, features);
	if (header->features[0] >> FEATURE_DIRECTORY & 1)
		return unsupported(data, features_at + FEATURE_DIRECTORY / 8,
				   "that its samples are in other files",
				   "record without --threads");
	TRY(read_events(data, header));
	struct perf_file_section records = header->records;
	if (records.offset < header->size || records.offset > data->size)
		return perf_data_damaged(data, offsetof(struct perf_file_header, records),
					 "the records lie outside the file");
	data->records_start = records.offset;
	if (!records.size) {
		data->damage =
			perf_data_damaged(data, offsetof(struct perf_file_header, records.size),
					  "perf did not finish it");
	} else if (records.size > data->size - records.offset) {
		data->damage = perf_data_damaged(data, data->size, "it is cut short");
	} else {
		data->records_end = records.offset + records.size;
		data->damage = read_features(data, header->features[0]);
	}
	return NULL;
}

static struct error *check_magic(const struct perf_data *data,
				 const struct perf_file_header *header)
{
	if (!data->size)
		return error_create(ENODATA, "make one with `perf record`", "%s is empty",
				    data->name);
	if (!memcmp(header->magic, "2ELIFREP", sizeof(header->magic)))
		return unsupported(data, 0, "that a big-endian machine wrote it",
				   "read it with perf");
	if (!memcmp(header->magic, "PERFFILE", sizeof(header->magic)))
		return unsupported(data, 0, "the first version of perf's format",
				   "record with a newer perf");
	if (memcmp(header->magic, "PERFILE2", sizeof(header->magic)) != 0)
		return error_create(EINVAL, "name a file that `perf record` wrote",
				    "%s is not a perf recording: byte 0 has no PERFILE2 mark",
				    data->name);
	return NULL;
}

struct error *perf_data_init(struct perf_data *data, int fd, const char *name)
{
	*data = (struct perf_data){ .fd = fd, .name = name };
	data->host = data->kernel = data->arch = data->command = "";
	struct stat st;
	struct perf_file_header header = { 0 };
	if (fstat(fd, &st) < 0 || pread(fd, &header, sizeof(header), 0) < 0)
		return error_create(errno, NULL, "cannot read %s: %m", name);
	data->size = data->records_end = st.st_size;
	data->budget = input_budget_for(data->size);
	data->changed_ns = timespec_ns(st.st_mtim);
	TRY(check_magic(data, &header));
	if (data->size < MAX(header.size, PIPE_HEADER_SIZE) && header.size <= sizeof(header))
		return perf_data_damaged(data, data->size, "it ends inside its header");
	if (header.size == sizeof(header))
		return read_sections(data, &header);
	if (header.size != PIPE_HEADER_SIZE)
		return perf_data_damaged(data, offsetof(struct perf_file_header, size),
					 "the header has an unknown size");
	data->records_start = PIPE_HEADER_SIZE;
	return NULL;
}

void perf_data_deinit(struct perf_data *data)
{
	error_destroy(data->damage);
	vector_free(&data->events);
	id_map_free(&data->event_by_id);
	vector_free(&data->event_names);
	id_map_free(&data->tracepoint_names);
	string_set_free(&data->strings);
	string_set_free(&data->paths);
	vector_free(&data->build_ids);
}

static struct perf_data_event *event_with_id(const struct perf_data *data, uint64_t id)
{
	const uint32_t *number = id_map_get(&data->event_by_id, id);
	return number ? &data->events.items[*number - 1] : NULL;
}

// In pipe mode, the tracing data follows its record. perf writes it only once.
static void read_tracing_data(struct perf_data *data, uint64_t offset, uint64_t size)
{
	AUTO_BUFFER struct buffer bytes = { 0 };
	if (!data->has_tracing_data && perf_data_read(data, offset, size, &bytes))
		read_tracepoints(data, reader_of(bytes.data, bytes.size));
	data->has_tracing_data = true;
}

struct error *perf_data_read_metadata(struct perf_data *data, struct span record, uint64_t offset)
{
	struct reader r = reader_at(record, sizeof(uint64_t));
	uint32_t type = perf_record_header(record).type;
	if (type == PERF_DATA_ATTR) {
		struct reader size = reader_at(record, sizeof(uint64_t) + sizeof(uint32_t));
		struct perf_event_attr attr = read_attr(&r, reader_u32(&size));
		if (!r.overrun)
			add_event(data, attr, r);
	} else if (type == PERF_DATA_FEATURE) {
		uint64_t feature = reader_u64(&r);
		if (r.left)
			read_feature(data, feature, &r);
	} else if (type == PERF_DATA_TRACING_DATA) {
		read_tracing_data(data, offset + record.size, reader_u32(&r));
	} else if (type == PERF_DATA_BUILD_ID) {
		r = reader_at(record, 0);
		read_build_id(data, &r);
	} else if (type == PERF_DATA_EVENT_UPDATE && reader_u64(&r) == UPDATE_NAME) {
		struct perf_data_event *event = event_with_id(data, reader_u64(&r));
		if (event)
			event->name = string_set_intern(&data->strings, reader_string(&r));
	}
	return r.overrun ? perf_data_damaged(data, offset, "a record of the header is malformed") :
			   NULL;
}

struct error *perf_data_decode(const struct perf_data *data, struct span bytes, uint64_t offset,
			       struct perf_data_event **ret_event, struct perf_record *ret)
{
	// perf makes all events keep the id in the same place. Records that perf synthesised have
	// the id 0, and the layout of the first event.
	struct perf_data_event *event = data->events.items;
	if (!event)
		return perf_data_damaged(data, offset, "a record comes before any event");
	uint64_t id = data->events.count > 1 ? perf_record_event_id(&event->attr, bytes) : 0;
	struct perf_data_event *named = event_with_id(data, id);
	*ret_event = named ?: event;
	if (!perf_record_decode(&(*ret_event)->attr, bytes, ret))
		return perf_data_damaged(data, offset, "a record is too short for its fields");
	if (id && !named && ret->type == PERF_RECORD_SAMPLE)
		return perf_data_damaged(data, offset, "a sample is of no known event");
	return NULL;
}
