#include "engine/import/first_pass.h"

#include <stdio.h>

#include "engine/import/record_stream.h"

// perf describes the kernel as a mapping, whose path ends in the name of a symbol and whose offset
// is that symbol's address.
static void note_kernel(struct kernel_text *kernel, const struct perf_record *record)
{
	const struct perf_mmap *mmap = &record->mmap;
	if ((pid_t)record->pid != -1 || !starts_with(mmap->path, PERF_DATA_KERNEL))
		return;
	*kernel = (struct kernel_text){ mmap->start, mmap->size, "", mmap->file_offset,
					mmap->build_id };
	snprintf(kernel->symbol, sizeof(kernel->symbol), "%s",
		 mmap->path + strlen(PERF_DATA_KERNEL));
}

static void note_type(struct first_pass *first_pass, uint32_t type)
{
	first_pass->has_switches |=
		type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE;
	first_pass->has_counts |= type == PERF_RECORD_READ || type == PERF_DATA_STAT;
	bool is_known = type >= PERF_DATA_ATTR ? type <= PERF_DATA_LAST_KNOWN :
						 type && type <= PERF_ABI_RECORD_CALLCHAIN_DEFERRED;
	if (!is_known && !first_pass->unknown_records++)
		first_pass->unknown_type = type;
}

static struct error *count_record(struct perf_data *data, struct span bytes, uint64_t offset,
				  struct first_pass *first_pass)
{
	note_type(first_pass, perf_record_header(bytes).type);
	if (perf_record_header(bytes).type >= PERF_DATA_ATTR)
		return perf_data_read_metadata(data, bytes, offset);
	struct perf_data_event *event;
	struct perf_record record;
	TRY(perf_data_decode(data, bytes, offset, &event, &record));
	if (record.type == PERF_RECORD_MMAP || record.type == PERF_RECORD_MMAP2)
		note_kernel(&first_pass->kernel, &record);
	if (record.type == PERF_RECORD_SAMPLE) {
		event->samples++;
		first_pass->samples++;
		if (record.sample.branches.size && perf_sample_branch(&record.sample, 0).cycles)
			first_pass->has_branch_cycles = true;
	}
	if (perf_record_has_time(&record)) {
		first_pass->first_ns = MIN(first_pass->first_ns ?: UINT64_MAX, record.time_ns);
		first_pass->last_ns = MAX(first_pass->last_ns, record.time_ns);
	}
	return NULL;
}

static struct error *count_all(struct perf_data *data, struct first_pass *first_pass)
{
	AUTO(record_stream_deinit) struct record_stream stream = { data };
	for (;; first_pass->records++) {
		struct span bytes;
		TRY(record_stream_next(&stream, &bytes));
		first_pass->has_hardware_trace = stream.has_hardware_trace;
		if (!bytes.size)
			return data->events.count ?
				       NULL :
				       perf_data_damaged(data, stream.offset, "it has no events");
		TRY(count_record(data, bytes, stream.offset, first_pass));
	}
}

struct error *first_pass_run(struct perf_data *data, struct first_pass *ret)
{
	*ret = (struct first_pass){ 0 };
	AUTO(error_cleanup) struct error *damage = count_all(data, ret);
	if (damage && damage->code == EFBIG)
		return TAKE(damage);
	// A truncated file also ends inside a record. Keep the first message, which says more.
	bool is_explained = data->damage && data->records_end == data->size;
	if (damage && !is_explained) {
		error_destroy(data->damage);
		data->damage = TAKE(damage);
	}
	if (!ret->kernel.build_id.size)
		ret->kernel.build_id = perf_data_build_id(data, PERF_DATA_KERNEL);
	return ret->samples ? NULL : TAKE(data->damage);
}
