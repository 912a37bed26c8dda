#include "record/names/jit.h"

#include "record/names/jit_evidence.h"
#include "record/names/jit_files.h"
#include "target/procfs/memory.h"

// Cached unwind rules go stale when code is replaced, so they are dropped this often. Meanwhile,
// the unwinder checks the result of each against the stack.
#define RULE_LIFETIME_NS NS_PER_S
// How often to look for a perf map while there is none.
#define SEARCH_NS (NS_PER_MS / 2)
// A jitdump record that comes late may fall between the samples of a frame, which then has no name.
// So frames are renewed after each epoch. Epochs grow with the time recorded, which keeps their
// number logarithmic.
#define MIN_EPOCH_NS (4 * NS_PER_MS)
#define EPOCH_GROWTH 32
// Past either limit, the frames that wait are named by what is known.
#define MAX_WAITING_FRAMES 524288
#define MAX_WATCH_SIZE 131072

// The latest frame of an address.
struct jit_frame {
	uint32_t id;
	uint32_t waiting; // 1 plus its index among the waiting frames, or 0 once it is named
	struct jit_key key;
	uint64_t region, epoch_ns;
};

DEFINE_MAP(jit_frame_map, struct jit_frame)

struct waiting_frame {
	uint32_t id;
	struct jit_samples samples;
	struct jit_region region;
};

struct jit {
	struct jit_host *host; // borrowed
	unsigned users; // its process, and the copies of that
	unsigned references; // one from all its users, and one from the jit of each forked child
	struct jit *parent;

	struct jit_files files; // its pid is 0 in an import
	struct jit_evidence evidence;
	uint64_t time_ns; // of the event
	uint64_t read_ns; // when the files were last read
	uint64_t cleared_ns; // when the unwind table was last cleared
	uint64_t first_epoch_ns, epoch_ns; // when the first and the current one began

	struct unwind_table *table;
	uint32_t image_id, regions;
	struct jit_frame_map frames; // by address << 1 | is_return
	VECTOR(struct waiting_frame) waiting;
};

void jit_host_deinit(struct jit_host *host)
{
	places_deinit(&host->places);
	string_set_free(&host->labels);
}

static size_t read_code(void *context, uint64_t address, void *out, size_t size)
{
	return target_read(((struct jit *)context)->files.pid, address, out, size);
}

// Once the process has ended, its id may be another program's.
static size_t watch_code(void *context, uint64_t address, void *out, size_t size)
{
	struct jit *jit = context;
	return jit->evidence.has_ended ? 0 : read_code(jit, address, out, size);
}

// Naming

static bool has_file(const struct jit *jit)
{
	return jit->evidence.dump || jit->evidence.map;
}

static void name_waiting_frames(void *context);

static void name_before_trim(struct jit *jit, struct code_log *log)
{
	log->before_trim = name_waiting_frames;
	log->context = jit;
}

// Makes sure that the files have been read since `time_ns`.
static void read_files(struct jit *jit, uint64_t time_ns)
{
	struct jit_evidence *evidence = &jit->evidence;
	if (!jit->files.pid || !jit->users || time_ns <= jit->read_ns)
		return;
	if (!evidence->map && time_ns >= jit->files.no_map_ns + SEARCH_NS &&
	    (evidence->map = jit_files_open_map(&jit->files)))
		name_before_trim(jit, &evidence->map->log);
	if (!has_file(jit))
		return;
	bool had_fault = evidence->dump && evidence->dump->fault;
	jit_evidence_refresh(evidence);
	jit->read_ns = evidence->watch.round_ns;
	if (evidence->dump && evidence->dump->fault && !had_fault)
		notes_add_file(jit->host->notes,
			       "generated code may lack names: jit-%d.dump is not read further, "
			       "since %s",
			       jit->files.inner_pid, evidence->dump->fault);
}

// Code that the process's own files do not mention has the name that it had in the parent at the
// fork. A child without files may also go on writing to its parent's, so a later entry there may be
// of either process, and counts only if it is the only one for the address.
static bool locate(struct jit *jit, struct jit_samples samples, struct location *ret)
{
	uint64_t address = samples.address;
	for (; jit->parent && !jit_evidence_count_entries(&jit->evidence, address, 0);
	     jit = jit->parent) {
		struct jit_evidence *evidence = &jit->parent->evidence;
		uint64_t fork_ns = jit->files.born_ns;
		unsigned count = jit_evidence_count_entries(evidence, address, 0);
		if (has_file(jit) || !jit_evidence_count_entries(evidence, address, fork_ns))
			samples.first_ns = samples.last_ns = count ? fork_ns : samples.first_ns;
		else if (count > 1)
			return false;
		if (count)
			jit_evidence_add_sample(evidence, address, samples.first_ns);
	}
	return jit_evidence_locate(&jit->evidence, &samples, ret);
}

static void name_frame(struct jit *jit, const struct waiting_frame *frame)
{
	const struct jit_region *region = &frame->region;
	AUTO_FREE char *region_name = NULL;
	struct location location;
	if (!locate(jit, frame->samples, &location)) {
		region_name =
			region->label ?
				xasprintf(CAPTURE_UNNAMED_REGION "%s]",
					  string_set_text(&jit->host->labels, region->label)) :
				xasprintf(CAPTURE_UNNAMED_REGION "%u]", region->number);
		location_init(&location, region_name, region->start, region->size);
	}
	// With -X perf, Python gives each function a trampoline, which would repeat its frame.
	location.is_runtime = starts_with(location.levels[0].name ?: "", "py::");
	places_write(&jit->host->places, frame->id, jit->image_id, &location);
}

static void name_waiting_frames(void *context)
{
	struct jit *jit = context;
	if (!jit->waiting.count)
		return;
	vector_for_each(frame, &jit->waiting)
		name_frame(jit, frame);
	vector_free(&jit->waiting);
	jit_frame_map_free(&jit->frames);
}

// Returns whether the process or an ancestor has a file.
static bool read_all_files(struct jit *jit, uint64_t time_ns)
{
	bool has_any = false;
	for (; jit; jit = jit->parent) {
		read_files(jit, time_ns);
		has_any |= has_file(jit);
	}
	return has_any;
}

// After an exit or an exec, the process's mappings are gone.
static bool has_ended(struct jit *jit)
{
	uint8_t byte;
	if (jit->waiting.count)
		return !read_code(jit, vector_last(&jit->waiting)->samples.address, &byte, 1);
	return proc_has_ended(jit->files.pid);
}

// Events lag, so a process whose memory cannot be read may have ended before its exit is reported.
static void notice_ends(struct jit *jit)
{
	for (; jit; jit = jit->parent) {
		if (!jit->evidence.dump || jit->evidence.has_ended)
			continue;
		AUTO_FREE char *program = proc_program(jit->files.pid);
		jit->evidence.has_ended = !program;
		if (!program)
			read_files(jit, now_ns());
	}
}

void jit_name_frames(struct jit *jit)
{
	if (!jit || !jit->waiting.count)
		return;
	read_all_files(jit, now_ns());
	name_waiting_frames(jit);
}

// Lifetime

struct jit *jit_create_nameless(struct jit_host *host, const struct jit *parent)
{
	struct jit jit = {
		.host = host,
		.users = 1,
		.references = 1,
		.files.tmp_fd = -1,
		.regions = parent ? parent->regions : 0,
	};
	return xmemdup(&jit, sizeof(jit));
}

struct jit *jit_create(struct jit_host *host, pid_t pid, struct jit *parent, uint64_t born_ns)
{
	struct jit *jit = jit_create_nameless(host, parent);
	jit_files_init(&jit->files, pid, born_ns);
	jit->evidence.watch = (struct code_watch){ watch_code, jit, clock_ns };
	jit->table = unwind_table_create_live(arch_native(), read_code, jit);
	jit->parent = parent;
	if (parent)
		parent->references++;
	read_all_files(parent, born_ns); // or its unread lines could not be told from later ones
	return jit;
}

struct jit *jit_retain(struct jit *jit)
{
	if (jit)
		jit->users++;
	return jit;
}

void jit_release(struct jit *jit)
{
	if (!jit)
		return;
	if (jit->users == 1 && (jit->waiting.count || jit->references > 1)) {
		jit->evidence.has_ended |= has_ended(jit);
		notice_ends(jit->parent);
		read_all_files(jit, now_ns());
		name_waiting_frames(jit);
	}
	if (--jit->users)
		return;
	jit_frame_map_free(&jit->frames);
	unwind_table_destroy(TAKE(jit->table));
	jit_files_deinit(&jit->files);

	// The evidence stays for as long as a descendant may inherit names from it.
	while (jit && !--jit->references) {
		struct jit *parent = jit->parent;
		jit_evidence_deinit(&jit->evidence);
		free(jit);
		jit = parent;
	}
}

// Mappings

static void open_dump(struct jit *jit, const struct target_mapping *mapping)
{
	// A forked child has its parent's file mapped too.
	if (!jit->files.pid || jit->evidence.dump ||
	    jitdump_pid_in_path(mapping->path) != jit->files.inner_pid)
		return;
	jit->evidence.dump = jit_files_open_dump(&jit->files, mapping);
	jit->read_ns = 0;
	if (jit->evidence.dump)
		name_before_trim(jit, &jit->evidence.dump->log);
	else
		notes_add_file(jit->host->notes,
			       "generated code may lack names: %s was deleted or unreadable, or "
			       "belongs to another user",
			       mapping->path);
}

// The name of a memfd or of named anonymous memory; NULL for any other mapping.
static char *label_of(const struct target_mapping *mapping)
{
	const char *path = mapping->path;
	if (starts_with(path, "[anon:"))
		return xstrndup(path + 1, strcspn(path + 1, "]"));
	return starts_with(path, "/memfd:") ? proc_plain_path(path + 1) : NULL;
}

struct jit_region jit_map(struct jit *jit, const struct target_mapping *mapping,
			  const struct jit_region *old)
{
	struct jit_region region = { mapping->start, mapping->size };
	if (jitdump_pid_in_path(mapping->path)) {
		open_dump(jit, mapping);
		return region;
	}
	AUTO_FREE char *label = label_of(mapping);
	region.label = string_set_add(&jit->host->labels, label);
	if (!label)
		region.number = old && old->number ? old->number : ++jit->regions;
	return region;
}

// Frames

struct unwind_table *jit_table(struct jit *jit)
{
	return jit->table;
}

void jit_set_time(struct jit *jit, uint64_t time_ns)
{
	jit->time_ns = *jit->host->start_ns + time_ns;
	if (jit->table && jit->time_ns >= jit->cleared_ns + RULE_LIFETIME_NS) {
		unwind_table_clear(jit->table);
		jit->cleared_ns = jit->time_ns;
	}
}

uint64_t jit_date_code(struct jit *jit, uint64_t address, uint64_t met_ns)
{
	read_files(jit, met_ns);
	if (!has_file(jit))
		return met_ns;
	code_watch_look(&jit->evidence.watch, address, met_ns);
	// New code runs straight after its line is written, so the line nearly always seems later.
	bool has_one_line =
		!jit->evidence.dump && jit_evidence_count_entries(&jit->evidence, address, 0) == 1;
	return has_one_line ? now_ns() : met_ns;
}

uint32_t jit_image_id(struct jit *jit)
{
	if (!jit->image_id)
		jit->image_id = CAPTURE_WRITE(jit->host->places.writer, CAPTURE_IMAGE,
					      .image = { CAPTURE_IMAGE_ANONYMOUS, "[jit]" });
	return jit->image_id;
}

static uint64_t epoch_of(struct jit *jit, struct jit_key key)
{
	uint64_t time_ns = jit->time_ns;
	if (!jit->evidence.dump || key.flags & JIT_KEY_FINAL)
		return 0;
	jit->first_epoch_ns = jit->first_epoch_ns ?: time_ns;
	if (time_ns >= jit->epoch_ns + MIN_EPOCH_NS &&
	    time_ns - jit->epoch_ns >= (time_ns - jit->first_epoch_ns) / EPOCH_GROWTH)
		jit->epoch_ns = time_ns;
	// Code was put in place at about the time of an early sample, so that shares no frame.
	return key.flags & JIT_KEY_EARLY || time_ns < jit->epoch_ns ? time_ns : jit->epoch_ns;
}

uint32_t jit_frame_id(struct jit *jit, const struct jit_region *region, uint64_t address,
		      bool is_return)
{
	if (unlikely(jit->waiting.count >= MAX_WAITING_FRAMES ||
		     jit->evidence.watch.size >= MAX_WATCH_SIZE)) {
		jit_name_frames(jit);
		jit_frame_map_free(&jit->frames);
		code_watch_clear(&jit->evidence.watch);
		jit->evidence.unwatched_ns = jit->time_ns;
	}
	uint64_t time_ns = jit->time_ns;
	bool has_any_file = read_all_files(jit, time_ns);
	struct jit_key key = jit_evidence_add_sample(&jit->evidence, address - is_return, time_ns);
	uint64_t epoch_ns = epoch_of(jit, key);
	struct jit_frame *frame = jit_frame_map_put(&jit->frames, address << 1 | is_return);
	if (frame->id && frame->region == jit_region_key(region) && frame->epoch_ns == epoch_ns &&
	    memcmp(&frame->key, &key, sizeof(key)) == 0) {
		if (frame->waiting) {
			struct jit_samples *samples =
				&jit->waiting.items[frame->waiting - 1].samples;
			samples->first_ns = MIN(samples->first_ns, time_ns);
			samples->last_ns = MAX(samples->last_ns, time_ns);
		}
		return frame->id;
	}

	uint32_t id = CAPTURE_WRITE(jit->host->places.writer, CAPTURE_FRAME,
				    .frame = { jit_image_id(jit), address, is_return });
	*frame = (struct jit_frame){ id, 0, key, jit_region_key(region), epoch_ns };
	struct waiting_frame waiting = { id, { address - is_return, time_ns, time_ns }, *region };
	bool is_final = key.flags & JIT_KEY_FINAL && (key.record || !jit->parent || !has_any_file);
	if (is_final || jit->host->names_at_once) {
		if (!is_final && !key.version)
			notice_ends(jit);
		name_frame(jit, &waiting);
	} else {
		vector_push(&jit->waiting, waiting);
		frame->waiting = jit->waiting.count;
	}
	return id;
}
