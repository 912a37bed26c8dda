#include "image/jitdump.h"

#include <sys/stat.h>

#include "base/reader.h"

#define MAGIC 0x4a695444
#define LAST_VERSION 2
#define FLAG_CPU_COUNTER 1
#define HEADER_SIZE 40
#define RECORD_HEADER_SIZE 16
#define LOAD_NAME_AT 56

#define CHUNK_SIZE KIB(64) // a longer name is cut to fit
#define MAX_LINE_TABLE_SIZE MIB(1)
#define MAX_BATCH 16384
// For the error in converting the CPU's counter, and for the time that a write may take.
#define CLOCK_SLACK_NS (20 * NS_PER_MS)
// The counter's rate is known to one part in this many, so the error grows with a record's age.
#define COUNTER_PRECISION 1000
// perf puts each function in an ELF file, just after a header of this size. V8 and LLVM add it to
// the addresses in their line tables, and other writers do not.
#define ELF_HEADER_SHIFT 64

enum record_kind {
	RECORD_LOAD,
	RECORD_MOVE,
	RECORD_LINES,
	RECORD_CLOSE,
};

struct code_change {
	struct code_entry entry; // it owns its name, and its serial is its place in the file
	uint64_t moved_from; // or 0 for a load
};

// The changes that one pass has read. They are sorted before they are logged, since a writer that
// buffers them may not keep them in order.
struct batch {
	VECTOR(struct code_change) changes;
	size_t name_bytes;
	uint64_t file_size;
	struct jitdump_clock clock;
	bool is_closed;
};

pid_t jitdump_pid_in_path(const char *path)
{
	const char *name = base_name(path);
	if (!starts_with(name, "jit-"))
		return 0;
	char *rest;
	long pid = strtol(name + strlen("jit-"), &rest, 10);
	bool is_dump = string_equal(rest, ".dump") || string_equal(rest, ".dump (deleted)");
	return is_dump && pid > 0 && pid <= INT32_MAX ? (pid_t)pid : 0;
}

struct jitdump *jitdump_create(int fd, uint64_t born_ns, jitdump_clock_reader *read_clock,
			       void *context)
{
	struct jitdump dump = {
		.fd = fd,
		.born_ns = born_ns,
		.read_clock = read_clock,
		.context = context,
	};
	return xmemdup(&dump, sizeof(dump));
}

void jitdump_destroy(struct jitdump *dump)
{
	if (!dump)
		return;
	code_log_deinit(&dump->log);
	buffer_free(&dump->scratch);
	fd_cleanup(&dump->fd);
	free(dump);
}

static struct reader read_at(const struct jitdump *dump, uint64_t offset, void *out, size_t size)
{
	ssize_t got = pread(dump->fd, out, size, (off_t)offset);
	return reader_of(out, MAX(got, 0));
}

// Line tables

struct line_table {
	uint64_t address, count;
	struct reader rows;
};

struct line_row {
	uint64_t offset; // from the start of the code, with any shift
	uint32_t line;
	const char *file;
};

// It lasts until the next call.
static struct line_table read_line_table(struct jitdump *dump, uint64_t offset)
{
	uint32_t header[2] = { 0 }; // the kind and the size
	if (offset)
		read_at(dump, offset, header, sizeof(header));
	if (header[0] != RECORD_LINES || header[1] > MAX_LINE_TABLE_SIZE)
		return (struct line_table){ 0 };
	struct reader r =
		read_at(dump, offset, buffer_reserve(&dump->scratch, header[1]), header[1]);
	reader_skip(&r, RECORD_HEADER_SIZE);
	uint64_t address = reader_u64(&r), count = reader_u64(&r);
	return (struct line_table){ address, count, r };
}

// False for a row that makes no sense. Some versions of V8 write tables that are partly garbage.
static bool read_row(struct line_table *table, uint64_t code_size, struct line_row *row)
{
	row->offset = reader_u64(&table->rows) - table->address;
	row->line = reader_u32(&table->rows);
	reader_u32(&table->rows); // the column
	const char *file = reader_string(&table->rows);
	if (!string_equal(file, "\xff")) // which stands for the file of the previous row
		row->file = file;
	for (; *file; file++) {
		if ((uint8_t)*file < ' ')
			return false;
	}
	return !table->rows.overrun && row->file &&
	       (row->offset <= code_size || row->offset - code_size <= ELF_HEADER_SHIFT);
}

// Nothing says whether a table is shifted, but most have a row that fits only one way.
static enum jitdump_shift shift_of(struct line_table table, uint64_t code_size)
{
	bool needs_no_shift = false, needs_shift = false;
	struct line_row row = { 0 };
	for (uint64_t i = 0; i < table.count; i++) {
		if (!read_row(&table, code_size, &row))
			return JITDUMP_SHIFT_UNKNOWN;
		needs_no_shift |= row.offset < ELF_HEADER_SHIFT;
		needs_shift |= row.offset > code_size;
	}
	if (needs_shift == needs_no_shift)
		return JITDUMP_SHIFT_UNKNOWN;
	return needs_shift ? JITDUMP_SHIFTED : JITDUMP_UNSHIFTED;
}

void jitdump_locate(struct jitdump *dump, const struct code_entry *entry, uint64_t address,
		    struct location *ret)
{
	location_init(ret, entry->name, entry->start, entry->size);
	struct line_table table = read_line_table(dump, entry->lines_at);
	enum jitdump_shift shift = shift_of(table, entry->size) ?: dump->line_shift;
	if (!shift)
		return;
	uint64_t offset =
		address - entry->start + (shift == JITDUMP_SHIFTED ? ELF_HEADER_SHIFT : 0);
	struct line_row row = { 0 }, best = { 0 };
	for (uint64_t i = 0; i < table.count; i++) {
		if (!read_row(&table, entry->size, &row))
			return;
		if (row.offset <= offset && row.offset >= best.offset)
			best = row;
	}
	if (best.line && *best.file) {
		ret->levels[0].file = best.file;
		ret->levels[0].line = best.line;
	}
}

bool jitdump_read_code(const struct jitdump *dump, const struct code_entry *entry, uint64_t address,
		       void *out, size_t size)
{
	return entry->code_at &&
	       read_at(dump, entry->code_at + address - entry->start, out, size).left == size;
}

// Records

// `body` is the first part of a record of `size` bytes, after its header.
static void parse_load(struct jitdump *dump, struct batch *batch, struct reader body, uint32_t size,
		       struct code_entry entry)
{
	reader_skip(&body, 2 * sizeof(uint32_t) + sizeof(uint64_t)); // pid, tid and vma
	entry.start = reader_u64(&body);
	entry.size = reader_u64(&body);
	reader_u64(&body); // the index
	if (body.overrun || !body.left || !*body.pos)
		return;
	entry.name = xstrndup((const char *)body.pos, body.left);
	size_t length = strlen(entry.name), code_at = LOAD_NAME_AT + length + 1;
	if (length < body.left && entry.size <= size - code_at)
		entry.code_at = dump->offset + code_at;
	entry.lines_at = dump->lines_for == entry.start ? dump->lines_at : 0;
	dump->lines_at = 0;
	if (entry.lines_at && !dump->line_shift)
		dump->line_shift = shift_of(read_line_table(dump, entry.lines_at), entry.size);
	batch->name_bytes += length;
	vector_push(&batch->changes, (struct code_change){ entry });
}

static void parse_move(struct batch *batch, struct reader body, struct code_entry entry)
{
	reader_skip(&body, 2 * sizeof(uint32_t) + sizeof(uint64_t)); // pid, tid and vma
	uint64_t from = reader_u64(&body);
	entry.start = reader_u64(&body);
	entry.size = reader_u64(&body);
	if (!body.overrun && from)
		vector_push(&batch->changes, (struct code_change){ entry, from });
}

static uint64_t time_of(const struct jitdump *dump, const struct jitdump_clock *clock,
			uint64_t timestamp)
{
	if (!dump->uses_counter)
		return timestamp - clock->offset_ns;
	double time_ns = (double)clock->now_ns +
			 (double)(int64_t)(timestamp - clock->counter) * clock->ns_per_count;
	return time_ns < 1 ? 1 : time_ns < 0x1p63 ? (uint64_t)time_ns : UINT64_MAX;
}

// Such a record is left from an earlier process, and may yet be overwritten.
static bool predates_process(const struct jitdump *dump, uint64_t now_ns, uint64_t time_ns)
{
	uint64_t error_ns = dump->uses_counter ? (now_ns - time_ns) / COUNTER_PRECISION : 0;
	return time_ns < dump->born_ns && dump->born_ns - time_ns > CLOCK_SLACK_NS + error_ns;
}

// `r` starts at the record, and may lack its end. False if the record cannot be used, or not yet.
static bool parse_record(struct jitdump *dump, struct batch *batch, struct reader *r)
{
	uint32_t kind = reader_u32(r), size = reader_u32(r);
	uint64_t time_ns = time_of(dump, &batch->clock, reader_u64(r));
	// A size of 0 is in space that the writer has only reserved.
	if (r->overrun || !size || size > batch->file_size - dump->offset)
		return false;
	bool is_timed = kind == RECORD_LOAD || kind == RECORD_MOVE;
	if (size < RECORD_HEADER_SIZE)
		dump->fault = "it is damaged";
	else if (is_timed && time_ns > batch->clock.now_ns + CLOCK_SLACK_NS)
		dump->fault = "its timestamps are not from the clock that it names";
	if (dump->fault || (is_timed && predates_process(dump, batch->clock.now_ns, time_ns)))
		return false;

	struct reader body = reader_slice(r, MIN(size - RECORD_HEADER_SIZE, r->left));
	struct code_entry entry = { .written_ns = time_ns, .serial = batch->changes.count };
	if (kind == RECORD_LOAD) {
		parse_load(dump, batch, body, size, entry);
	} else if (kind == RECORD_MOVE) {
		parse_move(batch, body, entry);
	} else if (kind == RECORD_LINES) {
		dump->lines_at = dump->offset;
		dump->lines_for = reader_u64(&body);
	}
	batch->is_closed = kind == RECORD_CLOSE;
	dump->is_buffered |= is_timed && time_ns + CLOCK_SLACK_NS < dump->read_ns;
	dump->offset += size;
	return true;
}

static bool holds_record(struct reader r)
{
	size_t left = r.left;
	reader_u32(&r);
	return left >= RECORD_HEADER_SIZE && reader_u32(&r) <= left;
}

// Returns whether it stopped only because the batch is full.
static bool read_batch(struct jitdump *dump, struct batch *batch)
{
	AUTO_FREE uint8_t *chunk = xmalloc(CHUNK_SIZE);
	struct reader r = { 0 };
	while (dump->offset < batch->file_size) {
		if (batch->changes.count == MAX_BATCH || batch->name_bytes > MIB(16))
			return true;
		if (!holds_record(r))
			r = read_at(dump, dump->offset, chunk, CHUNK_SIZE);
		if (!parse_record(dump, batch, &r))
			break;
	}
	return false;
}

static void log_change(struct jitdump *dump, struct code_change change)
{
	struct code_entry entry = change.entry;
	entry.absent_ns = entry.written_ns = dump->latest_ns =
		MAX(dump->latest_ns, entry.written_ns);
	const struct code_entry *old =
		change.moved_from ?
			code_log_find(&dump->log, change.moved_from, UINT64_MAX).before :
			NULL;
	if (old && old->start == change.moved_from && old->size == entry.size) {
		struct code_entry vacated = entry;
		vacated.start = old->start;
		entry.name = old->name;
		entry.code_at = old->code_at;
		entry.lines_at = old->lines_at;
		code_log_add(&dump->log, vacated);
	}
	code_log_add(&dump->log, entry);
}

static int compare_changes(const void *left, const void *right)
{
	const struct code_entry *a = left, *b = right;
	return COMPARE(a->written_ns, b->written_ns) ?: COMPARE(a->serial, b->serial);
}

static void start_afresh(struct jitdump *dump)
{
	uint64_t time_ns = ++dump->latest_ns;
	code_log_vacate_all(&dump->log,
			    (struct code_entry){ .absent_ns = time_ns, .written_ns = time_ns });
	dump->complete_ns = time_ns;
	dump->offset = dump->lines_at = 0;
}

// False if there is no header, or not yet. It starts afresh if the file was rewritten.
static bool read_header(struct jitdump *dump, uint64_t file_size)
{
	uint8_t bytes[HEADER_SIZE];
	struct reader r = read_at(dump, 0, bytes, sizeof(bytes));
	uint32_t magic = reader_u32(&r), version = reader_u32(&r), size = reader_u32(&r);
	reader_skip(&r, 3 * sizeof(uint32_t)); // the CPU, padding and the pid
	// Many writers take this timestamp from another clock than their records'.
	uint64_t created = reader_u64(&r), flags = reader_u64(&r);
	if (dump->offset && (file_size < dump->offset || created != dump->created))
		start_afresh(dump);
	if (dump->offset)
		return true;
	if (r.overrun || !magic || (magic == MAGIC && size > file_size))
		return false;
	if (magic != MAGIC || size < HEADER_SIZE)
		dump->fault = "it is not a jitdump file";
	else if (version > LAST_VERSION || flags & ~(uint64_t)FLAG_CPU_COUNTER)
		dump->fault = "its format is newer than sonde";
	dump->offset = size;
	dump->created = created;
	dump->uses_counter = flags & FLAG_CPU_COUNTER;
	return !dump->fault;
}

void jitdump_refresh(struct jitdump *dump)
{
	struct stat st;
	if (dump->fault || fstat(dump->fd, &st) < 0 || !read_header(dump, st.st_size))
		return;
	struct batch batch = { .file_size = st.st_size };
	dump->read_clock(dump->context, dump->uses_counter, &batch.clock);
	for (bool has_more = dump->offset < batch.file_size; has_more;) {
		batch.changes.count = batch.name_bytes = 0;
		has_more = read_batch(dump, &batch);
		vector_sort(&batch.changes, compare_changes);
		vector_for_each(change, &batch.changes) {
			code_log_trim(&dump->log);
			log_change(dump, *change);
			free((char *)change->entry.name);
		}
		dump->complete_ns = batch.is_closed ? UINT64_MAX : dump->latest_ns;
	}
	vector_free(&batch.changes);
	dump->is_unfinished = dump->offset < batch.file_size;
	uint64_t age_ns = batch.clock.realtime_ns - timespec_ns(st.st_mtim);
	dump->modified_ns = batch.clock.now_ns - MIN(batch.clock.now_ns, age_ns);
	dump->read_ns = batch.clock.now_ns;
}
