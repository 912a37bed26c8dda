#include "engine/perf/buffers/ring_set.h"

#include <sys/ioctl.h>

#include "base/clock.h"
#include "base/cpus.h"
#include "engine/perf/buffers/reader_threads.h"
#include "target/procfs/proc.h"

// A sample takes 64 KiB however short its stack is, so 8 MiB lasts for 128 samples.
#define LARGEST_RING MIB(8)
#define FULL_SIZE_CPUS 8 // more CPUs than this get smaller rings
#define SLOW_FRACTION 4
#define SMALLEST_RING KIB(64)
#define MIN_SAMPLES_IN_RING 8
// Starting and ending a process takes under 1 KiB of the side-band ring.
#define SIDE_BAND_FRACTION 8
// The kernel grants this much without `ulimit -l`, so samples and side-band records share one ring.
#define LARGEST_SHARED_RING KIB(512)

static void close_rings_from(struct ring_set *rings, size_t first)
{
	for (; rings->merge.cursors.count > first; rings->merge.cursors.count--) {
		ring_deinit(&vector_last(&rings->merge.cursors)->ring);
		close(vector_last(&rings->merge.cursors)->fd);
	}
}

// Events can share a ring only if they share a clock.
static void set_clock(struct perf_event_attr *attr)
{
	attr->use_clockid = true;
	attr->clockid = CLOCK_MONOTONIC;
}

// Gives ENOBUFS if a smaller ring might do.
static struct error *add_ring(struct ring_set *rings, struct ring_cursor cursor, size_t size)
{
	struct perf_event_attr attr = event_dummy();
	attr.disabled = attr.watermark = true;
	attr.wakeup_watermark = size / 4;
	set_clock(&attr);
	cursor.fd = event_open(&attr, 0, cursor.cpu);
	if (cursor.fd < 0)
		return event_access_error(-cursor.fd);
	vector_push(&rings->merge.cursors, cursor);
	int code = -ring_init(&vector_last(&rings->merge.cursors)->ring, cursor.fd, size);
	return code ? ring_error(code) : NULL;
}

static struct error *add_rings_of_cpu(struct ring_set *rings, int cpu, size_t size)
{
	bool shares = size <= LARGEST_SHARED_RING;
	struct ring_cursor samples = { .cpu = cpu, .has_samples = true, .has_side_band = shares };
	struct ring_cursor side_band = { .cpu = cpu, .has_side_band = true };
	if (shares || scope_has_cpu(rings->set->scope, cpu))
		TRY(add_ring(rings, samples, size));
	return shares ? NULL : add_ring(rings, side_band, size / SIDE_BAND_FRACTION);
}

// Halves `*size` until each of the CPUs gets rings of that size, or none does.
static struct error *add_rings(struct ring_set *rings, const int *cpus, size_t count, size_t *size,
			       size_t smallest)
{
	for (size_t first = rings->merge.cursors.count;; *size /= 2) {
		AUTO(error_cleanup) struct error *err = NULL;
		for (size_t i = 0; i < count && !err; i++)
			err = add_rings_of_cpu(rings, cpus[i], *size);
		if (err)
			close_rings_from(rings, first);
		if (!err || err->code != ENOBUFS || *size <= smallest)
			return TAKE(err);
	}
}

static struct error *add_first_rings(struct ring_set *rings, size_t largest)
{
	AUTO(cpu_list_free) struct cpu_list cpus = cpus_online();
	rings->ring_size = largest;
	while (rings->ring_size > MIB(1) &&
	       rings->ring_size * cpus.count > FULL_SIZE_CPUS * largest)
		rings->ring_size /= 2;
	return add_rings(rings, cpus.items, cpus.count, &rings->ring_size, SMALLEST_RING);
}

// Each CPU that comes online raises the kernel's allowance by enough for a shared ring.
static struct error *ensure_rings(struct ring_set *rings, int cpu)
{
	vector_for_each(cursor, &rings->merge.cursors) {
		if (cursor->cpu == cpu)
			return NULL;
	}
	size_t size = rings->ring_size;
	return add_rings(rings, &cpu, 1, &size, MAX(SMALLEST_RING, 2UL * rings->merge.stack_copy));
}

struct error *ring_set_probe_ring_size(size_t *ret_size)
{
	struct event_set none = { .scope = &(struct scope){ 0 } };
	AUTO(ring_set_deinit) struct ring_set rings = { .set = &none };
	TRY(add_first_rings(&rings, LARGEST_RING));
	*ret_size = rings.ring_size;
	return NULL;
}

static struct error *connect_to_ring(struct ring_set *rings, struct event_descriptor *descriptor)
{
	bool is_side_band = pmu_event_of(rings->set, descriptor)->event == SIDE_BAND;
	TRY(ensure_rings(rings, descriptor->cpu));
	vector_for_each(cursor, &rings->merge.cursors) {
		uint64_t id;
		if (cursor->cpu != descriptor->cpu ||
		    !(is_side_band ? cursor->has_side_band : cursor->has_samples))
			continue;
		if (ioctl(descriptor->fd, PERF_EVENT_IOC_ID, &id) == 0 &&
		    ioctl(descriptor->fd, PERF_EVENT_IOC_SET_OUTPUT, cursor->fd) == 0)
			*id_map_put(&rings->merge.descriptor_of_id, id) =
				descriptor - rings->set->descriptors.items + 1;
		else if (errno != ENODEV) // its thread has ended
			return error_create(ENOSYS, NULL,
					    "cannot connect a perf event to its buffer: %s",
					    strerror(errno));
	}
	return NULL;
}

static struct error *connect_to_rings_from(struct ring_set *rings, size_t first)
{
	for (size_t i = first; i < rings->set->descriptors.count; i++)
		TRY(connect_to_ring(rings, &rings->set->descriptors.items[i]));
	return NULL;
}

// The kernel limits a sample to just under 64 KiB. Eight of those would fill the largest shared
// ring to its last bytes, and leave no room for side-band records.
static size_t largest_copy(size_t ring_size)
{
	return ring_size == LARGEST_SHARED_RING ? KIB(60) : ring_size / MIN_SAMPLES_IN_RING;
}

struct error *ring_set_open(struct ring_set *rings, bool is_slow)
{
	struct event_set *set = rings->set;
	size_t largest = (set->program_fd ? LARGEST_SHARED_RING : LARGEST_RING) /
			 (is_slow ? SLOW_FRACTION : 1);
	rings->merge =
		(struct ring_merge){ set, .clock_offset_ns = proc_clock_offset_ns(getpid(), 0) };
	TRY(add_first_rings(rings, largest));
	vector_for_each(pmu_event, &set->pmu_events) {
		struct perf_event_attr *attr = &pmu_event->attr;
		set_clock(attr);
		attr->sample_id_all = true;
		attr->sample_type |= PERF_SAMPLE_IDENTIFIER | PERF_SAMPLE_TID | PERF_SAMPLE_TIME;
		attr->sample_stack_user =
			MIN(attr->sample_stack_user, largest_copy(rings->ring_size));
		rings->merge.stack_copy = MAX(rings->merge.stack_copy, attr->sample_stack_user);
	}
	set->per_cpu = set->has_rings = true;
	TRY(event_set_open(set, true));
	TRY(connect_to_rings_from(rings, 0));
	if (rings->ring_size < largest && !set->program_fd)
		rings->readers = reader_threads_create(&rings->merge);
	return NULL;
}

void ring_set_deinit(struct ring_set *rings)
{
	reader_threads_destroy(TAKE(rings->readers));
	close_rings_from(rings, 0);
	vector_free(&rings->merge.cursors);
	vector_free(&rings->merge.unread);
	vector_free(&rings->polls);
	id_map_free(&rings->merge.descriptor_of_id);
	id_map_free(&rings->reporters);
}

static struct error *extend_to_cpu(void *context, int cpu)
{
	struct ring_set *rings = context;
	size_t first = rings->set->descriptors.count;
	if (rings->readers)
		reader_threads_pause(rings->readers);
	AUTO(error_cleanup)
	struct error *partial = event_set_add_cpu(rings->set, cpu, &rings->recorder->tasks);
	struct error *err = connect_to_rings_from(rings, first);
	if (rings->readers)
		reader_threads_resume(rings->readers);
	event_set_start_from(rings->set, first);
	rings->missed_side_band = true;
	return err ?: TAKE(partial);
}

void ring_set_finish(struct ring_set *rings)
{
	AUTO_FREE char *missed = hotplug_finish(&rings->set->hotplug);
	if (missed)
		notes_add(&rings->recorder->notes, "%s", missed);
}

static bool await_records(struct ring_set *rings, int wake_fd, uint64_t timeout_ns)
{
	struct timespec timeout = timespec_of(timeout_ns);
	rings->polls.count = 0;
	vector_push(&rings->polls, (struct pollfd){ wake_fd, POLLIN });
	if (rings->samples_fd)
		vector_push(&rings->polls, (struct pollfd){ rings->samples_fd, POLLIN });
	if (rings->readers) {
		vector_push(&rings->polls,
			    (struct pollfd){ reader_threads_fd(rings->readers), POLLIN });
	} else {
		vector_for_each(cursor, &rings->merge.cursors)
			vector_push(&rings->polls, (struct pollfd){ cursor->fd, POLLIN });
	}
	return ppoll(rings->polls.items, rings->polls.count, &timeout, NULL) > 0 &&
	       rings->polls.items[0].revents;
}

// A ring that is too full for a sample usually has room for side-band records. Checking that takes
// a read of each descriptor, so it is skipped after an attach, which can have very many.
static bool side_band_lost_nothing(const struct event_set *set)
{
	return (!set->scope->ids.count || set->is_filtered) &&
	       set->pmu_events.items[0].attr.read_format & PERF_FORMAT_LOST &&
	       !event_set_read(set, SIDE_BAND).lost;
}

static uint64_t reporter_key(uint32_t tid, uint32_t pmu_event, int cpu)
{
	return key_pair(tid, pmu_event * cpus_possible() + cpu);
}

// Thread ids are reused.
static void forget_thread(struct ring_set *rings, uint32_t tid)
{
	for (uint32_t pmu_event = 0; pmu_event < rings->set->pmu_events.count; pmu_event++) {
		for (int cpu = 0; cpu < cpus_possible(); cpu++)
			id_map_remove(&rings->reporters, reporter_key(tid, pmu_event, cpu));
	}
}

// A thread's descriptors are opened in order, so a child that inherited one has all earlier ones.
static void close_batch_up_to(struct event_set *set, size_t index)
{
	uint32_t batch = set->descriptors.items[index].batch;
	for (size_t i = index + 1; i-- && set->descriptors.items[i].batch == batch;)
		event_descriptor_close(&set->descriptors.items[i]);
}

// A thread that starts during an attach may or may not have inherited its creator's events, and the
// kernel does not say which. So it gets events of its own as well. If its samples then arrive
// through two descriptors, the newer one is redundant and is closed. This must see every record.
static bool is_duplicate(struct ring_set *rings, struct event_descriptor *descriptor,
			 const struct perf_record *record)
{
	struct event_set *set = rings->set;
	if (likely(!set->late_threads))
		return false;
	if (record->type == PERF_RECORD_EXIT)
		forget_thread(rings, record->tid);
	if (record->type != PERF_RECORD_SAMPLE)
		return false;
	if (descriptor->fd < 0)
		return true;

	uint32_t own = descriptor - set->descriptors.items + 1;
	uint32_t *reporter =
		id_map_put(&rings->reporters,
			   reporter_key(record->tid, descriptor->pmu_event, descriptor->cpu));
	uint32_t other = *reporter;
	if (!other || other == own || set->descriptors.items[other - 1].fd < 0) {
		*reporter = own;
		return false;
	}
	*reporter = MIN(own, other);
	close_batch_up_to(set, MAX(own, other) - 1);
	return true;
}

static bool deliver(void *context, const struct ring_record *record)
{
	struct ring_set *rings = context;
	struct event_set *set = rings->set;
	const struct perf_record *decoded = &record->decoded;
	struct event_descriptor *descriptor =
		record->descriptor ? &set->descriptors.items[record->descriptor - 1] : NULL;
	// A thread that starts between the opening of an event and the attaching of its program
	// inherits no program. It gets events of its own, like any that starts during an attach.
	if (set->program_fd && decoded->type == PERF_RECORD_SAMPLE)
		return true;
	bool is_full_marker = !record->bytes.size;
	if (unlikely(is_full_marker)) // exits may be among the lost, so thread ids may be reused
		id_map_free(&rings->reporters);
	// A loss is passed on with the side-band event if mappings may have been lost, and
	// otherwise with a sampled event.
	const struct pmu_event *side_band = &set->pmu_events.items[0];
	const struct pmu_event *any_sampled = vector_last(&set->pmu_events);
	bool is_overflow = decoded->type == PERF_RECORD_LOST && record->has_side_band &&
			   (descriptor || is_full_marker);
	if (unlikely(is_overflow) && side_band_lost_nothing(set))
		rings->handle(rings->context, any_sampled, decoded);
	else if (!descriptor || is_overflow)
		rings->handle(rings->context, side_band, decoded);
	else if (!is_duplicate(rings, descriptor, decoded))
		rings->handle(rings->context, pmu_event_of(set, descriptor), decoded);
	return true;
}

const struct pmu_event *ring_set_event_of(struct ring_set *rings, uint64_t id,
					  const struct perf_record *record)
{
	const uint32_t *index = id_map_get(&rings->merge.descriptor_of_id, id);
	struct event_descriptor *descriptor =
		index ? &rings->set->descriptors.items[*index - 1] : NULL;
	return descriptor && !is_duplicate(rings, descriptor, record) ?
		       pmu_event_of(rings->set, descriptor) :
		       NULL;
}

void ring_set_refresh(struct ring_set *rings)
{
	if (unlikely(rings->missed_side_band))
		deliver(rings, &(struct ring_record){ .decoded.type = PERF_RECORD_LOST });
	rings->missed_side_band = false;
	if (!rings->readers)
		merge_refresh(&rings->merge);
}

void ring_set_deliver_until(struct ring_set *rings, uint64_t time_ns)
{
	merge_until(&rings->merge, time_ns, deliver, rings);
}

void ring_set_drain(struct ring_set *rings)
{
	uint64_t horizon_ns = now_ns();
	ring_set_refresh(rings);
	if (rings->readers)
		reader_threads_drain(rings->readers, deliver, rings);
	else
		ring_set_deliver_until(rings, horizon_ns);
}

bool ring_set_wait(struct ring_set *rings, int wake_fd, uint64_t timeout_ns, bool *ended)
{
	bool woken = await_records(rings, wake_fd, timeout_ns);
	*ended |= event_set_pump(rings->set);
	hotplug_follow(&rings->set->hotplug, extend_to_cpu, rings);
	return woken;
}
