#include "engine/import/importer.h"

#include <inttypes.h>
#include <sys/mman.h>
#include <sys/stat.h>

#include "base/clock.h"
#include "base/file.h"
#include "base/input_budget.h"
#include "capture/setting_names.h"
#include "engine/import/deferred.h"
#include "engine/import/local_files.h"
#include "engine/import/record_stream.h"
#include "engine/import/time_order.h"
#include "engine/import/unread.h"
#include "perfabi/generic.h"
#include "record/perf_feed.h"

#define RECORDS_PER_TICK 1024
#define MAX_EXITED_THREADS 512
// A copy of a mapping that has been freed again has only cost time, and counts this much less.
#define FREED_DISCOUNT 64

struct importer {
	struct perf_data data;
	struct first_pass first_pass;
	struct past_recording past;
	struct recorder *recorder;
	VECTOR(uint64_t) frames;
	struct deferred deferred;
	uint64_t unjoined; // samples whose deferred callchain never came
	uint64_t lost_in_rings, lost_in_all;
	pid_t exited[MAX_EXITED_THREADS]; // a ring of thread ids; 0 once an id is reused
	size_t exits;
	struct error *refusal; // once the capture has outgrown the file's budget
	struct string_set by_inode; // the files that had no build id, but were found
};

static void importer_deinit(struct importer *importer)
{
	recorder_destroy(importer->recorder);
	perf_data_deinit(&importer->data);
	error_destroy(importer->refusal);
	vector_free(&importer->frames);
	deferred_deinit(&importer->deferred);
	string_set_free(&importer->by_inode);
}

static struct image *find_image(void *context, const struct target_mapping *mapping,
				uint64_t mapped_ns)
{
	struct importer *importer = context;
	struct image *image = local_image(&importer->data, mapping, mapped_ns);
	if (image && !mapping->build_id.size)
		string_set_add(&importer->by_inode, mapping->path);
	return image;
}

// Few recordings hold the real time. For the rest, this is the latest possible start.
static uint64_t start_in_real_time(const struct perf_data *data,
				   const struct first_pass *first_pass)
{
	if (data->clock_realtime_ns)
		return data->clock_realtime_ns + (first_pass->first_ns - data->clock_ns);
	uint64_t by_file = data->changed_ns -
			   MIN(data->changed_ns, first_pass->last_ns - first_pass->first_ns);
	if (!local_is_same_machine(data))
		return by_file;
	// A copied file is newer than its recording. The boot time gives a second bound: perf's
	// clock counts from this boot or an earlier one, and drifts from ours by under 0.1%.
	uint64_t booted_ns = clock_ns(CLOCK_REALTIME) - now_ns();
	return MIN(by_file,
		   booted_ns + first_pass->first_ns + first_pass->first_ns / 1000 + NS_PER_S);
}

// In call-stack mode, the hardware keeps the open calls and not the last branches.
static bool has_branch_stacks(const struct perf_event_attr *attr)
{
	return attr->sample_type & PERF_SAMPLE_BRANCH_STACK &&
	       !(attr->branch_sample_type & PERF_SAMPLE_BRANCH_CALL_STACK);
}

static void define_event(struct importer *importer, struct perf_data_event *event)
{
	struct recorder *recorder = importer->recorder;
	const char *name = perf_data_event_name(&importer->data, event);
	const struct perf_event_attr *attr = &event->attr;
	const struct generic_event *generic = generic_event_by_code(attr->type, attr->config);
	AUTO_FREE char *code = xasprintf("event-%u-%#" PRIx64, attr->type, (uint64_t)attr->config);
	struct capture_event record = {
		.name = name ?: (generic ? generic->name : code),
		.unit = generic ? generic->unit : "events",
		.frequency_hz = attr->freq ? attr->sample_freq : 0,
		.period = attr->freq ? 0 : attr->sample_period,
		.hardware = attr->type != PERF_TYPE_SOFTWARE && attr->type != PERF_TYPE_TRACEPOINT,
		.user_only = attr->exclude_kernel,
	};
	if (!name && attr->type == PERF_TYPE_TRACEPOINT)
		notes_add(&recorder->notes,
			  "the file lacks the name of %s; where it was recorded, `grep -lx %" PRIu64
			  " /sys/kernel/tracing/events/*/*/id` may find it",
			  code, (uint64_t)attr->config);
	if (has_branch_stacks(attr))
		record.branch_filter = attr->branch_sample_type ?: PERF_SAMPLE_BRANCH_ANY;
	else if (attr->sample_type & PERF_SAMPLE_BRANCH_STACK)
		notes_add(&recorder->notes, "the stacks of --call-graph lbr are not read; record "
					    "with --call-graph dwarf");
	if (!(attr->sample_type & (PERF_SAMPLE_CALLCHAIN | PERF_SAMPLE_STACK_USER)))
		notes_add(&recorder->notes, "perf recorded no callers, so stacks have one frame; "
					    "add --call-graph dwarf");
	event->capture_id = CAPTURE_WRITE(recorder->writer, CAPTURE_EVENT, .event = record);
}

static void begin_capture(struct importer *importer, struct capture_writer *writer)
{
	const struct perf_data *data = &importer->data;
	const struct first_pass *first_pass = &importer->first_pass;
	importer->past = (struct past_recording){
		.arch = arch_by_name(data->arch),
		.find_image = find_image,
		.context = importer,
		.kernel_start = first_pass->kernel.start,
		.kernel_size = local_kernel_is(&first_pass->kernel) ? first_pass->kernel.size : 0,
	};
	struct capture_meta meta = {
		.engine = "import",
		.command = *data->command ? data->command : data->name,
		.host = *data->host ? data->host : "unknown",
		.kernel = *data->kernel ? data->kernel : "unknown",
		.arch = *data->arch ? data->arch : "unknown",
		.monotonic_ns = first_pass->first_ns,
		.realtime_ns = start_in_real_time(data, first_pass),
	};
	struct recorder *recorder = recorder_create_past(writer, meta, &importer->past);
	importer->recorder = recorder;
	recorder->binaries.kernel->build_id = first_pass->kernel.build_id;
	if (data->damage) { // always the first note
		notes_add(&recorder->notes, "%s; this is the part that could be read",
			  data->damage->cause);
		CAPTURE_WRITE(writer, CAPTURE_SETTING,
			      .setting = { CAPTURE_SETTING_DAMAGED_SOURCE, "1" });
	}
	unread_note(&recorder->notes, data, first_pass);
	// Reports show the first event, so events without samples, such as a dummy, are left out.
	vector_for_each(event, &data->events) {
		if (event->samples || (!first_pass->samples && event == data->events.items))
			define_event(importer, event);
	}
}

// With a precise event the callchain starts at the interrupt, a little after the sample's address.
static struct span starting_at(struct importer *importer, uint64_t ip, struct span frames)
{
	vector_resize(&importer->frames, MAX(frames.size / sizeof(ip), 1));
	if (frames.size)
		memcpy(importer->frames.items, frames.data, frames.size);
	importer->frames.items[0] = ip;
	return (struct span){ (uint8_t *)importer->frames.items,
			      importer->frames.count * sizeof(ip) };
}

// Whether the kernel would have given a user stack, had there been one.
static bool looked_for_user_stack(const struct perf_event_attr *attr, const struct raw_stack *raw)
{
	size_t limit = attr->sample_max_stack ?: PERF_MAX_STACK_DEPTH;
	return attr->sample_type & PERF_SAMPLE_CALLCHAIN && !attr->exclude_callchain_user &&
	       raw->kernel_frames.size / sizeof(uint64_t) < limit;
}

static struct recorded_stack record_stack(struct importer *importer, struct thread *thread,
					  uint64_t time_ns, const struct perf_event_attr *attr,
					  const struct perf_sample *sample,
					  const struct span *deferred_frames)
{
	struct stacks *stacks = &importer->recorder->stacks;
	if (sample->in_guest) { // its addresses mean nothing in the host
		uint32_t frame = stacks_frame(stacks, stacks->binaries->unknown, sample->ip);
		return (struct recorded_stack){ stacks_add_frame(stacks, CAPTURE_ROOT_TRUNCATED,
								 frame),
						CAPTURE_ROOT_TRUNCATED };
	}
	bool has_copy = attr->sample_type & PERF_SAMPLE_STACK_USER && importer->past.arch;
	struct registers registers = { 0 };
	struct raw_stack raw = raw_stack_from_perf(
		sample, attr, has_copy ? importer->past.arch : NULL, &registers);
	raw.user_frames =
		deferred_frames ? *deferred_frames : perf_sample_frames(sample, PERF_CONTEXT_USER);
	struct span *innermost = sample->in_kernel ? &raw.kernel_frames : &raw.user_frames;
	if (attr->sample_type & PERF_SAMPLE_IP)
		*innermost = starting_at(importer, sample->ip, *innermost);
	raw.is_partial = has_copy ? !raw.registers && sample->register_abi :
				    deferred_frames || !looked_for_user_stack(attr, &raw);
	return recorder_stack(importer->recorder, thread, time_ns, &raw);
}

// `deferred_frames` is NULL unless the sample had a cookie in place of its user frames.
static void import_sample(struct importer *importer, const struct perf_data_event *event,
			  const struct perf_record *record, const struct span *deferred_frames)
{
	struct recorder *recorder = importer->recorder;
	const struct perf_event_attr *attr = &event->attr;
	struct thread *thread =
		tasks_thread(&recorder->tasks, task_time_from_perf(recorder, record));
	struct capture_sample sample =
		sample_from_perf(recorder, thread, event->capture_id, record);
	if (attr->freq && !(attr->sample_type & PERF_SAMPLE_PERIOD))
		sample.weight = 1;
	recorder_sample(recorder, sample,
			record_stack(importer, thread, sample.time_ns, attr, &record->sample,
				     deferred_frames));
	if (has_branch_stacks(attr) && !record->sample.in_guest)
		perf_feed_branches(recorder, thread, attr, record);
}

// A thread is still sampled after its exit record, so it is forgotten only many exits later.
static void import_exit(struct importer *importer, pid_t tid)
{
	pid_t *oldest = &importer->exited[importer->exits++ % MAX_EXITED_THREADS];
	if (*oldest > 0) {
		deferred_give_up(&importer->deferred, *oldest);
		tasks_remove_thread(&importer->recorder->tasks, *oldest);
	}
	*oldest = tid;
}

static void cancel_exit(struct importer *importer, pid_t tid)
{
	array_for_each(exited, importer->exited)
		*exited = *exited == tid ? 0 : *exited;
}

static void import_record(struct importer *importer, const struct perf_data_event *event,
			  struct perf_record *record, struct span bytes)
{
	uint64_t cookie;
	switch (record->type) {
	case PERF_RECORD_SAMPLE:
		if (!event->capture_id) // the file has changed since the first pass
			return;
		if (perf_sample_is_deferred(&record->sample, &cookie))
			return deferred_hold(&importer->deferred, record->tid, cookie, bytes);
		return import_sample(importer, event, record, NULL);
	case PERF_ABI_RECORD_CALLCHAIN_DEFERRED:
		return deferred_join(&importer->deferred, record->tid, record->deferred.cookie,
				     record->deferred.frames);
	case PERF_RECORD_EXIT:
		return import_exit(importer, (pid_t)record->tid);
	case PERF_RECORD_FORK:
	case PERF_RECORD_COMM: // a thread that calls exec takes its leader's id
		cancel_exit(importer, (pid_t)record->tid);
		// The frames that come next would be those of another program, or another thread.
		if (record->type == PERF_RECORD_FORK || record->comm.is_exec)
			deferred_give_up(&importer->deferred, record->tid);
		break;
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		if (!record->mmap.build_id.size)
			record->mmap.build_id =
				perf_data_build_id(&importer->data, record->mmap.path);
		break;
	case PERF_RECORD_LOST:
		importer->lost_in_rings += record->lost;
		break;
	case PERF_RECORD_LOST_SAMPLES:
		if (perf_record_has_time(record))
			break;
		// Without a time it is perf's closing total, which includes the losses above.
		importer->lost_in_all += record->lost;
		return;
	default:
		break;
	}
	perf_feed_change(importer->recorder, record);
}

// Limits memory, as a small record can cause a copy of every mapping or thousands of frames.
static void check_budget(struct importer *importer)
{
	const struct recorder *recorder = importer->recorder;
	const struct perf_data *data = &importer->data;
	uint64_t copies =
		recorder->tasks.inherited + recorder->tasks.ever_inherited / FREED_DISCOUNT;
	if (copies * sizeof(struct mapping) + capture_writer_footprint(recorder->writer) +
		    importer->deferred.held_bytes >
	    data->budget)
		importer->refusal = input_budget_error(data->name, data->budget);
}

static void import_if_allowed(struct importer *importer, const struct perf_data_event *event,
			      struct perf_record *record, struct span bytes)
{
	if (importer->refusal)
		return;
	import_record(importer, event, record, bytes);
	check_budget(importer);
}

static void deliver(void *context, struct span bytes)
{
	struct importer *importer = context;
	struct perf_data_event *event;
	struct perf_record record;
	AUTO(error_cleanup)
	struct error *err = perf_data_decode(&importer->data, bytes, 0, &event, &record);
	if (!err)
		import_if_allowed(importer, event, &record, bytes);
}

static void deliver_deferred(void *context, struct span bytes, struct span user_frames)
{
	struct importer *importer = context;
	struct perf_data_event *event;
	struct perf_record record;
	AUTO(error_cleanup)
	struct error *err = perf_data_decode(&importer->data, bytes, 0, &event, &record);
	if (err || importer->refusal)
		return;
	importer->unjoined += !user_frames.size && !record.sample.registers.size;
	import_sample(importer, event, &record, &user_frames);
	check_budget(importer);
}

static struct error *import_all(struct importer *importer)
{
	AUTO(record_stream_deinit) struct record_stream stream = { &importer->data };
	AUTO(time_order_deinit)
	struct time_order order = { deliver, importer, importer->data.budget };
	for (uint64_t i = 0; i < importer->first_pass.records && !importer->refusal; i++) {
		struct span bytes;
		if (i % RECORDS_PER_TICK == 0)
			TRY(recorder_tick(importer->recorder));
		TRY(record_stream_next(&stream, &bytes));
		uint32_t type = perf_record_header(bytes).type;
		if (type == PERF_DATA_FINISHED_ROUND)
			time_order_end_round(&order);
		if (type >= PERF_DATA_ATTR)
			continue;
		struct perf_data_event *event;
		struct perf_record record;
		TRY(perf_data_decode(&importer->data, bytes, stream.offset, &event, &record));
		if (perf_record_has_time(&record)) {
			time_order_add(&order, record.time_ns, bytes);
		} else {
			record.time_ns = 0;
			import_if_allowed(importer, event, &record, bytes);
		}
	}
	time_order_finish(&order);
	deferred_finish(&importer->deferred);
	return TAKE(importer->refusal);
}

static struct error *import_file(int fd, const char *name, struct capture_writer *writer,
				 import_listener *listener)
{
	AUTO(importer_deinit) struct importer importer = { 0 };
	importer.deferred = (struct deferred){ deliver_deferred, &importer };
	TRY(perf_data_init(&importer.data, fd, name));
	TRY(first_pass_run(&importer.data, &importer.first_pass));
	begin_capture(&importer, writer);
	TRY(import_all(&importer));

	struct recorder *recorder = importer.recorder;
	struct capture_end end = { importer.first_pass.last_ns - importer.first_pass.first_ns };
	uint64_t unplaced =
		importer.lost_in_all - MIN(importer.lost_in_all, importer.lost_in_rings);
	recorder_loss(recorder,
		      (struct capture_loss){ end.duration_ns, CAPTURE_LOSS_OVERFLOW, unplaced });
	if (recorder->gapped_callchains)
		notes_add(&recorder->notes,
			  "callers may be skipped in %" PRIu64 " of the stacks, where code has no "
			  "frame pointer; record with --call-graph dwarf",
			  recorder->gapped_callchains);
	if (importer.unjoined)
		notes_add(&recorder->notes,
			  "the deferred user callchains of %" PRIu64
			  " of the samples never came, as "
			  "happens in exec and exit or when records are lost; those stacks are "
			  "truncated",
			  importer.unjoined);
	unread_note_files(recorder, &importer.past, &importer.by_inode);
	TRY(recorder_finish(recorder, &end));
	for (size_t i = 0; notes_get(&recorder->notes, i); i++)
		listener(notes_get(&recorder->notes, i), i == 0 && importer.data.damage);
	return NULL;
}

struct error *import_perf_data(int fd, struct span start, const char *name,
			       struct capture_writer *writer, import_listener *listener)
{
	struct stat st = { 0 };
	fstat(fd, &st);
	if (S_ISDIR(st.st_mode))
		return error_create(EISDIR, "name a file; perf writes one unless it has --threads",
				    "cannot read %s: %m", name);
	if (S_ISREG(st.st_mode) && lseek(fd, 0, SEEK_CUR) == (off_t)start.size)
		return import_file(fd, name, writer, listener);
	AUTO_CLOSE int copy = file_spool(fd, start.data, start.size);
	if (copy < 0)
		return error_create(-copy, "set TMPDIR to a folder with room, or save it first",
				    "cannot make a temporary copy of %s: %m", name);
	return import_file(copy, name, writer, listener);
}

struct error *import_to_temporary(int fd, struct span start, const char *name,
				  import_listener *listener, int *ret_fd)
{
	AUTO_CLOSE int memory = memfd_create("capture", MFD_CLOEXEC);
	if (memory < 0)
		return error_create(errno, "convert it with `sonde import`",
				    "cannot hold %s in memory: %m", name);
	AUTO(capture_writer_cleanup)
	struct capture_writer *writer = capture_writer_create(memory, "a temporary capture");
	TRY(import_perf_data(fd, start, name, writer, listener));
	*ret_fd = take_fd(&memory);
	return NULL;
}
