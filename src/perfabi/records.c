#include "perfabi/records.h"

#define WORD sizeof(uint64_t)

// The fields that sample_id_all appends to every record but a sample. Each takes one word.
#define TRAILER_FIELDS                                                                 \
	(PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID | \
	 PERF_SAMPLE_CPU | PERF_SAMPLE_IDENTIFIER)

// PERF_SAMPLE_BRANCH_COUNTERS, of Linux 6.8: a word for each branch follows the branches.
#define BRANCH_COUNTERS (1U << 19)

// PERF_RECORD_MISC_LOST_SAMPLES_BPF: the samples were dropped on purpose, by perf's --filter.
#define DROPPED_BY_FILTER (1U << 15)

#define MAJOR_BITS 12
#define MINOR_BITS 20
#define LONGEST_BUILD_ID 20

static size_t words_for(uint64_t bits)
{
	return __builtin_popcountll(bits);
}

static uint64_t optional_word(struct reader *r, uint64_t present)
{
	return present ? reader_u64(r) : 0;
}

static struct span read_array(struct reader *r, uint64_t count, size_t item_size)
{
	r->overrun |= count > r->left / item_size;
	return reader_span(r, count * item_size);
}

static void read_task(struct reader *r, struct perf_record *record)
{
	record->pid = reader_u32(r);
	record->tid = reader_u32(r);
}

// Samples and trailers have these fields in the same order, but for the address.
static void read_identity(struct reader *r, uint64_t fields, struct perf_record *record)
{
	if (fields & PERF_SAMPLE_TID)
		read_task(r, record);
	record->time_ns = optional_word(r, fields & PERF_SAMPLE_TIME);
	read_array(r,
		   words_for(fields & (PERF_SAMPLE_ADDR | PERF_SAMPLE_ID | PERF_SAMPLE_STREAM_ID)),
		   WORD);
	record->cpu = (uint32_t)optional_word(r, fields & PERF_SAMPLE_CPU);
}

// The times follow a lone event's value, but come before the values of a group.
static uint64_t read_first_count(struct reader *r, uint64_t format)
{
	uint64_t count = format & PERF_FORMAT_GROUP ? reader_u64(r) : 1;
	uint64_t times = format & (PERF_FORMAT_TOTAL_TIME_ENABLED | PERF_FORMAT_TOTAL_TIME_RUNNING);
	struct reader first = *r;
	read_array(r, words_for(times), WORD);
	if (format & PERF_FORMAT_GROUP)
		first = *r;
	read_array(r, count, (1 + words_for(format & (PERF_FORMAT_ID | PERF_FORMAT_LOST))) * WORD);
	return optional_word(&first, count);
}

static void read_branches(struct reader *r, uint64_t branch_type, struct perf_sample *sample)
{
	uint64_t count = reader_u64(r);
	sample->branch_index =
		branch_type & PERF_SAMPLE_BRANCH_HW_INDEX ? reader_u64(r) : UINT64_MAX;
	sample->branches = read_array(r, count, sizeof(struct perf_branch_entry));
	if (branch_type & BRANCH_COUNTERS)
		read_array(r, count, WORD);
}

static void read_stack(struct reader *r, struct perf_sample *sample)
{
	sample->stack_room = reader_u64(r);
	struct reader room = reader_slice(r, sample->stack_room);
	sample->stack = reader_span(&room, optional_word(r, sample->stack_room));
	r->overrun |= room.overrun;
}

// We use none of the fields that come after the stack.
static void read_sample(struct reader *r, const struct perf_event_attr *attr,
			struct perf_record *record)
{
	struct perf_sample *sample = &record->sample;
	uint64_t fields = attr->sample_type;
	optional_word(r, fields & PERF_SAMPLE_IDENTIFIER);
	sample->ip = optional_word(r, fields & PERF_SAMPLE_IP);
	read_identity(r, fields, record);
	sample->period = fields & PERF_SAMPLE_PERIOD ? reader_u64(r) : attr->sample_period;
	if (fields & PERF_SAMPLE_READ)
		sample->count = read_first_count(r, attr->read_format);
	if (fields & PERF_SAMPLE_CALLCHAIN)
		sample->callchain = read_array(r, reader_u64(r), WORD);
	if (fields & PERF_SAMPLE_RAW)
		reader_skip(r, reader_u32(r));
	if (fields & PERF_SAMPLE_BRANCH_STACK)
		read_branches(r, attr->branch_sample_type, sample);
	sample->register_abi = optional_word(r, fields & PERF_SAMPLE_REGS_USER);
	if (sample->register_abi != PERF_SAMPLE_REGS_ABI_NONE)
		sample->registers = read_array(r, words_for(attr->sample_regs_user), WORD);
	if (fields & PERF_SAMPLE_STACK_USER)
		read_stack(r, sample);
}

// Some kernels, such as 6.1, leave the build id flag on the records of all events once one event
// has asked for it. But perf also sets it correctly, in records that it synthesises. So the bytes
// decide: a hash almost never has as many zero bits as a device number and a 32-bit generation.
static bool has_build_id(const struct perf_event_attr *attr, uint16_t misc,
			 const struct perf_mmap *as_inode)
{
	bool is_inode = !(as_inode->major >> MAJOR_BITS) && !(as_inode->minor >> MINOR_BITS) &&
			as_inode->generation <= UINT32_MAX;
	return misc & PERF_RECORD_MISC_MMAP_BUILD_ID && (attr->build_id || !is_inode);
}

// What MMAP2 has and MMAP lacks.
static void read_file_identity(struct reader *r, const struct perf_event_attr *attr, uint16_t misc,
			       struct perf_mmap *mmap)
{
	struct reader identity = *r;
	struct perf_mmap as_inode = *mmap;
	as_inode.major = reader_u32(r);
	as_inode.minor = reader_u32(r);
	as_inode.inode = reader_u64(r);
	as_inode.generation = reader_u64(r);
	if (has_build_id(attr, misc, &as_inode)) {
		uint8_t size = (uint8_t)reader_u32(&identity);
		mmap->build_id.size = MIN(size, LONGEST_BUILD_ID);
		reader_copy(&identity, mmap->build_id.bytes, mmap->build_id.size);
	} else {
		*mmap = as_inode;
	}
	reader_skip(r, WORD); // protection and flags
}

static void read_mmap(struct reader *r, const struct perf_event_attr *attr, uint32_t type,
		      uint16_t misc, struct perf_mmap *mmap)
{
	mmap->start = reader_u64(r);
	mmap->size = reader_u64(r);
	mmap->file_offset = reader_u64(r);
	if (type == PERF_RECORD_MMAP2)
		read_file_identity(r, attr, misc, mmap);
	mmap->path = reader_string(r);
	mmap->is_data = misc & PERF_RECORD_MISC_MMAP_DATA;
}

static void read_side_band_record(struct reader *r, const struct perf_event_attr *attr,
				  uint16_t misc, struct perf_record *record)
{
	switch (record->type) {
	case PERF_RECORD_MMAP:
	case PERF_RECORD_MMAP2:
		read_task(r, record);
		read_mmap(r, attr, record->type, misc, &record->mmap);
		break;
	case PERF_RECORD_COMM:
		read_task(r, record);
		record->comm.name = reader_string(r);
		record->comm.is_exec = misc & PERF_RECORD_MISC_COMM_EXEC;
		break;
	case PERF_RECORD_FORK:
	case PERF_RECORD_EXIT:
		record->pid = reader_u32(r);
		record->parent.pid = reader_u32(r);
		record->tid = reader_u32(r);
		record->parent.tid = reader_u32(r);
		break;
	case PERF_RECORD_LOST:
		reader_skip(r, WORD); // the event's id
		record->lost = reader_u64(r);
		break;
	case PERF_RECORD_LOST_SAMPLES:
		record->lost = optional_word(r, !(misc & DROPPED_BY_FILTER));
		break;
	case PERF_ABI_RECORD_CALLCHAIN_DEFERRED:
		record->deferred.cookie = reader_u64(r);
		record->deferred.frames = read_array(r, reader_u64(r), WORD);
		break;
	default:
		break;
	}
}

bool perf_record_decode(const struct perf_event_attr *attr, struct span bytes,
			struct perf_record *ret)
{
	struct reader r = reader_at(bytes, 0);
	struct perf_event_header header;
	reader_copy(&r, &header, sizeof(header));
	memset(ret, 0, sizeof(*ret));
	ret->type = header.type;
	if (header.type == PERF_RECORD_SAMPLE) {
		unsigned mode = header.misc & PERF_RECORD_MISC_CPUMODE_MASK;
		ret->sample.in_kernel = mode != PERF_RECORD_MISC_USER;
		ret->sample.in_guest = mode == PERF_RECORD_MISC_GUEST_KERNEL ||
				       mode == PERF_RECORD_MISC_GUEST_USER;
		read_sample(&r, attr, ret);
		return !r.overrun;
	}
	uint64_t trailer = attr->sample_id_all ? attr->sample_type & TRAILER_FIELDS : 0;
	struct reader body = reader_slice(&r, r.left - words_for(trailer) * WORD);
	read_identity(&r, trailer, ret);
	read_side_band_record(&body, attr, header.misc, ret);
	return !r.overrun && !body.overrun;
}

uint64_t perf_record_identifier(struct span bytes)
{
	bool is_sample = perf_record_header(bytes).type == PERF_RECORD_SAMPLE;
	struct reader r = reader_at(bytes, is_sample ? WORD : MAX(bytes.size, 2 * WORD) - WORD);
	return reader_u64(&r);
}

uint64_t perf_record_event_id(const struct perf_event_attr *attr, struct span bytes)
{
	const uint64_t before =
		PERF_SAMPLE_IP | PERF_SAMPLE_TID | PERF_SAMPLE_TIME | PERF_SAMPLE_ADDR;
	const uint64_t after = PERF_SAMPLE_STREAM_ID | PERF_SAMPLE_CPU;
	uint64_t fields = attr->sample_type;
	bool is_sample = perf_record_header(bytes).type == PERF_RECORD_SAMPLE;
	if (!is_sample && !attr->sample_id_all)
		return 0;
	if (fields & PERF_SAMPLE_IDENTIFIER)
		return perf_record_identifier(bytes);
	struct reader r =
		reader_at(bytes, is_sample ? (1 + words_for(fields & before)) * WORD :
					     bytes.size - (1 + words_for(fields & after)) * WORD);
	return optional_word(&r, fields & PERF_SAMPLE_ID);
}

bool perf_sample_registers(const struct perf_sample *sample, const struct arch *arch, uint64_t mask,
			   struct registers *ret)
{
	struct reader r = reader_at(sample->registers, 0);
	ret->known = 0;
	for (uint64_t left = mask; left; left &= left - 1) {
		int bit = __builtin_ctzll(left), number = arch->perf_to_dwarf[bit] - 1;
		uint64_t value = reader_u64(&r);
		if (bit == arch->perf_pc) {
			ret->pc = value;
		} else if (number >= 0) {
			ret->value[number] = value;
			ret->known |= UINT32_C(1) << number;
		}
	}
	return !r.overrun && mask >> arch->perf_pc & 1;
}

struct span perf_sample_frames(const struct perf_sample *sample, uint64_t context)
{
	struct reader r = reader_at(sample->callchain, 0);
	while (r.left && reader_u64(&r) != context)
		continue;
	struct span frames = { r.pos, 0 };
	while (r.left && reader_u64(&r) < PERF_CONTEXT_MAX)
		frames.size += WORD;
	return frames;
}

bool perf_sample_is_deferred(const struct perf_sample *sample, uint64_t *ret_cookie)
{
	for (struct reader r = reader_at(sample->callchain, 0); r.left;) {
		if (reader_u64(&r) == PERF_ABI_CONTEXT_USER_DEFERRED) {
			*ret_cookie = reader_u64(&r);
			return true;
		}
	}
	return false;
}

struct perf_branch_entry perf_sample_branch(const struct perf_sample *sample, size_t index)
{
	struct perf_branch_entry entry;
	struct reader r = reader_at(sample->branches, index * sizeof(entry));
	reader_copy(&r, &entry, sizeof(entry));
	return entry;
}
