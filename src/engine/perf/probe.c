#include "engine/perf/probe.h"

#include "base/clock.h"
#include "engine/perf/event.h"
#include "engine/perf/ring.h"

// Even a CPU of 100 MHz overflows this period ten times before our patience ends.
#define PERIOD_CYCLES 100000
#define PATIENCE_NS (10 * NS_PER_MS)

static bool holds_sample(struct ring *ring)
{
	ring_refresh(ring);
	for (struct span record; (record = ring_peek(ring)).size; ring_consume(ring, record.size)) {
		struct reader r = reader_at(record, 0);
		if (reader_u32(&r) == PERF_RECORD_SAMPLE)
			return true;
	}
	return false;
}

static bool spin_until_sample(struct ring *ring)
{
	uint64_t deadline = clock_ns(CLOCK_THREAD_CPUTIME_ID) + PATIENCE_NS;
	do {
		for (int round = 0; round < 10000; round++) {
			if (holds_sample(ring))
				return true;
		}
	} while (clock_ns(CLOCK_THREAD_CPUTIME_ID) < deadline);
	return false;
}

struct error *probe_cycles(void)
{
	struct perf_event_attr attr = {
		.type = PERF_TYPE_HARDWARE,
		.config = PERF_COUNT_HW_CPU_CYCLES,
		.sample_period = PERIOD_CYCLES,
		.sample_type = PERF_SAMPLE_IP,
		.exclude_kernel = true,
		.exclude_hv = true,
	};
	AUTO_CLOSE int fd = event_open(&attr, 0, -1);
	if (fd == -ENOENT || fd == -ENODEV)
		return error_create(-fd, NULL, "this machine has no cycle counter");
	if (fd == -EOPNOTSUPP)
		return error_create(-fd, NULL, "the cycle counter cannot take samples");
	if (fd < 0)
		return error_create(-fd, NULL, "the cycle counter does not open (%m)");

	AUTO(ring_deinit) struct ring ring = { 0 };
	int code = -ring_init(&ring, fd, getpagesize());
	if (code)
		return error_create(code, NULL, "the cycle counter gets no buffer (%m)");
	if (!spin_until_sample(&ring))
		return error_create(ETIME, NULL, "the cycle counter opens but never fires");
	return NULL;
}
