#include "engine/import/survey.h"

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

static void note_type(struct survey *survey, uint32_t type)
{
	survey->has_switches |= type == PERF_RECORD_SWITCH || type == PERF_RECORD_SWITCH_CPU_WIDE;
	survey->has_counts |= type == PERF_RECORD_READ || type == PERF_DATA_STAT;
	bool is_known = type >= PERF_DATA_ATTR ? type <= PERF_DATA_LAST_KNOWN :
						 type && type <= PERF_ABI_RECORD_CALLCHAIN_DEFERRED;
	if (!is_known && !survey->unknown_records++)
		survey->unknown_type = type;
}

static struct error *count_record(struct perf_data *data, struct span bytes, uint64_t offset,
				  struct survey *survey)
{
	note_type(survey, perf_record_header(bytes).type);
	if (perf_record_header(bytes).type >= PERF_DATA_ATTR)
		return perf_data_absorb(data, bytes, offset);
	struct perf_data_event *event;
	struct perf_record record;
	TRY(perf_data_decode(data, bytes, offset, &event, &record));
	if (record.type == PERF_RECORD_MMAP || record.type == PERF_RECORD_MMAP2)
		note_kernel(&survey->kernel, &record);
	if (record.type == PERF_RECORD_SAMPLE) {
		event->samples++;
		survey->samples++;
		if (record.sample.branches.size && perf_sample_branch(&record.sample, 0).cycles)
			survey->has_branch_cycles = true;
	}
	if (has_time(&record)) {
		survey->first_ns = MIN(survey->first_ns ?: UINT64_MAX, record.time_ns);
		survey->last_ns = MAX(survey->last_ns, record.time_ns);
	}
	return NULL;
}

static struct error *count_all(struct perf_data *data, struct survey *survey)
{
	AUTO(record_stream_deinit) struct record_stream stream = { data };
	for (;; survey->records++) {
		struct span bytes;
		TRY(record_stream_next(&stream, &bytes));
		survey->has_hardware_trace = stream.has_hardware_trace;
		if (!bytes.size)
			return data->events.count ?
				       NULL :
				       perf_data_damaged(data, stream.offset, "it has no events");
		TRY(count_record(data, bytes, stream.offset, survey));
	}
}

struct error *survey_take(struct perf_data *data, struct survey *ret)
{
	*ret = (struct survey){ 0 };
	AUTO(error_cleanup) struct error *damage = count_all(data, ret);
	if (damage && damage->code == EFBIG)
		return TAKE(damage);
	// A file that is cut short ends inside a record too, which is not news.
	bool is_explained = data->damage && data->records_end == data->size;
	if (damage && !is_explained) {
		error_destroy(data->damage);
		data->damage = TAKE(damage);
	}
	if (!ret->kernel.build_id.size)
		ret->kernel.build_id = perf_data_build_id(data, PERF_DATA_KERNEL);
	return ret->samples ? NULL : TAKE(data->damage);
}
