// Plays an exact trace through a simulated ring of last branches, and checks all that the joiner
// makes of its snapshots against the trace. It prints its figures as JSON, or fails.
//
//	lbr_ring TRACE DEPTH PERIOD HAS_INDEX SKID HIDDEN ODDS SEED [OUTPUT]
//
// An interrupt is requested up to SKID branches late, and up to HIDDEN more are counted while the
// ring is frozen. Unless ODDS is 0, a context switch, a throttling and a lost record each
// happen once in ODDS snapshots. OUTPUT gets the result as a capture.
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>

#include "../unit.h"
#include "engine/perf/lbr_joiner.h"
#include "image/demangle.h"
#include "profile/exact/branch_trace.h"
#include "record/recorder.h"

#define CPUS 3

#define CHECK(condition)                                                       \
	do {                                                                   \
		if (!(condition)) {                                            \
			fprintf(stderr, "%d: not %s\n", __LINE__, #condition); \
			_exit(1);                                              \
		}                                                              \
	} while (0)

struct machine {
	uint64_t depth, period, has_index, skid, hidden, odds, seed;
	VECTOR(struct taken_branch) truth;
	size_t next; // an index in `truth`
	size_t slots[LBR_MAX_DEPTH]; // the ring, as indexes in `truth`
	size_t top, filled;
	uint32_t cpu;
	uint64_t counted[CPUS], due[CPUS];

	struct lbr_joiner joiner;
	struct recorder *recorder; // may be NULL
	size_t end; // the index in `truth` after the joiner's latest output
	uint64_t kept, skipped, gaps, reported[CPUS];
};

// The capture's one task.
static struct task_time self(void)
{
	return (struct task_time){ 0, getpid(), getpid() };
}

static uint64_t up_to(struct machine *m, uint64_t most)
{
	return random_below(&m->seed, most + 1);
}

static bool is_disturbed(struct machine *m)
{
	return m->odds && !random_below(&m->seed, m->odds);
}

static void run(struct machine *m, uint64_t branches, bool is_recorded, bool is_counted)
{
	for (; branches && m->next < m->truth.count; branches--, m->next++) {
		m->counted[m->cpu] += is_counted;
		if (!is_recorded)
			continue;
		m->top = (m->top + 1) % m->depth;
		m->slots[m->top] = m->next;
		m->filled = MIN(m->filled + 1, m->depth);
	}
}

static void check(struct machine *m, const struct branch_excerpt *excerpt, const size_t *indexes)
{
	for (size_t i = 1; i < excerpt->count; i++)
		CHECK(indexes[i] == indexes[i - 1] + 1);
	CHECK(indexes[0] >= m->end);
	if (excerpt->continues_at) {
		CHECK(m->end && indexes[0] == m->end && !excerpt->skipped);
		CHECK(excerpt->continues_at == m->truth.items[m->end - 1].to);
	}
	m->gaps += m->end && !excerpt->continues_at;
	m->end = indexes[excerpt->count - 1] + 1;
	m->kept += excerpt->count;
	m->skipped += excerpt->skipped;
}

static void deliver(struct machine *m)
{
	struct taken_branch branches[LBR_MAX_DEPTH];
	size_t indexes[LBR_MAX_DEPTH];
	for (size_t i = 0; i < m->filled; i++) {
		indexes[i] = m->slots[(m->top + m->depth - m->filled + 1 + i) % m->depth];
		branches[i] = m->truth.items[indexes[i]];
	}
	struct lbr_snapshot snapshot = {
		1, m->cpu, m->counted[m->cpu], m->has_index ? m->top : 0, branches, m->filled
	};
	m->reported[m->cpu] = snapshot.counted;
	struct branch_excerpt excerpt = lbr_joiner_add(&m->joiner, &snapshot);
	if (excerpt.count)
		check(m, &excerpt, indexes + (excerpt.branches - branches));
	if (m->recorder)
		branch_stacks_write(&m->recorder->branch_stacks,
				    tasks_thread(&m->recorder->tasks, self()), &excerpt);
}

static uint64_t until_overflow(const struct machine *m)
{
	return m->due[m->cpu] + m->period - MIN(m->counted[m->cpu], m->due[m->cpu] + m->period);
}

// The kernel wipes the ring, and other tasks leave its top anywhere.
static void switch_context(struct machine *m)
{
	run(m, up_to(m, until_overflow(m)), true, true);
	m->filled = 0;
	m->top = up_to(m, m->depth - 1);
	m->cpu = up_to(m, CPUS - 1);
	lbr_joiner_interrupt(&m->joiner, 1);
}

static void run_to_interrupt(struct machine *m)
{
	if (is_disturbed(m))
		switch_context(m);
	run(m, until_overflow(m) + up_to(m, m->skid), true, true);
	run(m, up_to(m, 3) ? 0 : up_to(m, m->hidden), false, true);
	m->due[m->cpu] += m->period;
	bool is_throttled = is_disturbed(m);
	if (is_throttled)
		lbr_joiner_interrupt(&m->joiner, 1);
	if (is_disturbed(m))
		lbr_joiner_lose(&m->joiner);
	else
		deliver(m);
	if (is_throttled) {
		run(m, up_to(m, 3 * m->depth), up_to(m, 1), false);
		lbr_joiner_interrupt(&m->joiner, 1);
	}
}

static void load(struct machine *m, const char *path)
{
	struct source source = source_of_file(path);
	struct profile_request request = { .sources = { &source, 1 }, .demangle = demangle };
	struct branch_selection all = { .indexes.last = UINT64_MAX };
	AUTO(branch_trace_close) struct branch_trace trace;
	assert_ok(branch_trace_open(&trace, &request, &all));
	for (struct traced_branch branch; branch_trace_next(&trace, &branch);)
		vector_push(&m->truth, (struct taken_branch){ branch.from.address,
							      branch.to.address, branch.kind });
	vector_for_each(mapping, &trace.mappings) {
		const struct capture_image *image = &trace.capture->images.items[mapping->image];
		struct target_mapping same = {
			.start = mapping->start,
			.size = mapping->size,
			.file_offset = mapping->file_offset,
			.path = image->path,
			.executable = true,
			.build_id = image->build_id,
		};
		if (m->recorder)
			tasks_map(&m->recorder->tasks, self(), &same);
	}
}

int main(int argc, char **argv)
{
	struct machine m = { 0 };
	uint64_t *settings[] = { &m.depth,  &m.period, &m.has_index, &m.skid,
				 &m.hidden, &m.odds,   &m.seed };
	CHECK(argc == 9 || argc == 10);
	for (size_t i = 0; i < ARRAY_LEN(settings); i++)
		*settings[i] = strtoull(argv[2 + i], NULL, 10);
	CHECK(m.depth && m.depth <= LBR_MAX_DEPTH);
	m.joiner.depth = m.depth;
	m.period = m.period ?: lbr_period(m.depth);

	AUTO_CLOSE int fd = argv[9] ? open(argv[9], O_WRONLY | O_CREAT | O_TRUNC, 0644) : -1;
	AUTO(capture_writer_cleanup)
	struct capture_writer *writer = argv[9] ? capture_writer_create(fd, argv[9]) : NULL;
	if (writer) {
		m.recorder = recorder_create(writer, "lbr", argv);
		tasks_exec(&m.recorder->tasks, self(), "simulated");
		CAPTURE_WRITE(writer, CAPTURE_EXACT, .exact = { CAPTURE_EXACT_BRANCHES });
	}
	load(&m, argv[1]);
	while (m.next < m.truth.count)
		run_to_interrupt(&m);
	uint64_t tail = lbr_joiner_end(&m.joiner, 1), reported = 0;
	array_for_each(count, m.reported)
		reported += *count;
	CHECK(m.kept + m.skipped + tail == reported);
	printf("{\"branches\": %zu, \"kept\": %" PRIu64 ", \"skipped\": %" PRIu64
	       ", \"gaps\": %" PRIu64 "}\n",
	       m.truth.count, m.kept, m.skipped, m.gaps);

	if (writer) {
		CHECK(recorder_wait_for_names(m.recorder, 30000000000));
		assert_ok(recorder_finish(m.recorder, &(struct capture_end){ 0 }));
	}
	recorder_destroy(m.recorder);
	lbr_joiner_deinit(&m.joiner);
	vector_free(&m.truth);
	return 0;
}
