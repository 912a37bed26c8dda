#include "engine/perf/ledger.h"

#include <inttypes.h>

#include "base/clock.h"

// In samples. Each CPU and each thread may hold back part of one.
#define LEAST_SHORTFALL 20

void ledger_init(struct ledger *ledger, const struct sampling_setup *setup, const struct plan *plan,
		 const struct sources *sources)
{
	*ledger = (struct ledger){
		.recorder = setup->recorder,
		.sources = sources,
		.own_base_ns = clock_ns(CLOCK_PROCESS_CPUTIME_ID),
		.own_pid = getpid(),
	};
	vector_for_each(planned, &plan->events) {
		const struct event_spec *spec = planned->spec;
		struct capture_event event = {
			.name = setup->wall ? "wall-clock" : spec->name,
			.unit = spec->unit,
			.frequency_hz = planned->frequency_hz,
			.hardware = !event_spec_is_software(spec),
			.user_only = sources_exclude_kernel(sources, ledger->accounts.count),
			.period = planned->period,
			.branch_filter = planned->branch_filter,
		};
		uint32_t id = recorder_event(setup->recorder, event);
		vector_push(&ledger->accounts, (struct account){ spec, id, event.user_only });
	}
}

void ledger_deinit(struct ledger *ledger)
{
	vector_free(&ledger->accounts);
	id_map_free(&ledger->throttled);
}

static bool is_covered(const struct ledger *ledger, const struct perf_record *record)
{
	return record->pid && (pid_t)record->pid != ledger->own_pid;
}

// The idle task has the id 0, and so has every task that we have no id for. The timer leaves the
// idle task out by itself; for other events, all that tells them apart is a user mode.
bool ledger_add_sample(struct ledger *ledger, uint32_t event, const struct perf_record *record)
{
	struct account *account = &ledger->accounts.items[event];
	uint64_t weight = record->sample.period;
	if (likely(is_covered(ledger, record))) {
		account->weight += weight;
		account->samples++;
		return true;
	}
	if (record->pid)
		account->own_weight += weight;
	else if (record->sample.register_abi || event_spec_is_timer(account->spec))
		account->outside_weight += weight;
	else
		account->idle_weight += weight;
	return false;
}

// A throttled event goes on at the next tick, but says so only once its task runs again.
bool ledger_add_throttle(struct ledger *ledger, uint32_t event, const struct perf_record *record)
{
	uint32_t *since_us = id_map_put(&ledger->throttled, key_pair(event, record->cpu));
	uint32_t now_us = record->time_ns / NS_PER_US;
	struct timespec tick = { 0 };
	clock_getres(CLOCK_MONOTONIC_COARSE, &tick);
	if (*since_us)
		ledger->accounts.items[event].throttled_ns +=
			MIN((uint32_t)(now_us - *since_us) * NS_PER_US, timespec_ns(tick));
	// An idle CPU has no ticks, so the kernel soon throttles it, at no cost to any task.
	*since_us = record->type == PERF_RECORD_THROTTLE && is_covered(ledger, record) ? now_us : 0;
	return *since_us;
}

// A reason for unseen time, and how much it explains.
struct blind_spot {
	uint64_t ns;
	const char *cause;
};

static const char *cause_in_kernel(const struct account *account)
{
	return account->spec->exclude_kernel ? "kernel time, left out by :u" :
					       "kernel time, which takes root";
}

// The timer's samples measure what was seen, but nothing measures why the rest was not.
static const char *likely_cause(const struct ledger *ledger, const struct account *account)
{
	const struct recorder *recorder = ledger->recorder;
	if (recorder->tasks.hidden)
		return "in programs that only root may sample, or in the kernel";
	if (account->user_only)
		return cause_in_kernel(account);
	if (account->spec->exclude_user)
		return "user time, left out by :k";
	if (recorder->lost)
		return "mostly in lost samples";
	if (ledger->sources->scope->kind == SCOPE_MACHINE)
		return "interrupts on idle CPUs, and timer delays";
	if (recorder->tasks.births)
		return "each thread's last moments";
	return "start, exit and timer delays";
}

static uint64_t share_of(uint64_t ns, uint64_t part, uint64_t whole)
{
	return whole ? (uint64_t)((double)ns * (double)part / (double)whole) : 0;
}

static struct blind_spot find_unseen(const struct ledger *ledger, const struct account *account,
				     struct event_totals totals, struct cpu_time time)
{
	const struct scope *scope = ledger->sources->scope;
	bool has_usage = scope->kind == SCOPE_COMMAND && scope->launch->ended;
	bool is_timer = event_spec_is_timer(account->spec);
	uint64_t cpu_ns = time.busy_ns;
	uint64_t tracked_ns = sources_read(ledger->sources, TRACKER).running_ns;
	uint64_t waited_ns = totals.enabled_ns - MIN(totals.running_ns, totals.enabled_ns);
	bool is_everywhere =
		!CPU_COUNT(&account->spec->codes.items[0].cpus) || account->spec->codes.count > 1;
	uint64_t elsewhere_ns = is_everywhere ? 0 : tracked_ns - MIN(totals.enabled_ns, tracked_ns);
	const struct blind_spot spots[] = {
		{ share_of(cpu_ns, waited_ns, tracked_ns), "multiplexed: too few counters" },
		{ share_of(cpu_ns, elsewhere_ns, tracked_ns), "on cores that lack this event" },
		{ account->throttled_ns, "throttled: sample less often" },
		{ share_of(cpu_ns, account->outside_weight,
			   account->outside_weight + account->weight),
		  "in tasks outside this PID namespace" },
		{ account->user_only && has_usage && !is_timer ? scope->launch->system_ns : 0,
		  cause_in_kernel(account) },
	};
	struct blind_spot worst = spots[0];
	uint64_t sum_ns = 0;
	array_for_each(spot, spots) {
		worst = spot->ns > worst.ns ? *spot : worst;
		sum_ns += spot->ns;
	}
	if (!is_timer)
		return (struct blind_spot){ MIN(sum_ns, cpu_ns), sum_ns ? worst.cause : NULL };
	uint64_t unseen_ns = cpu_ns - MIN(account->weight, cpu_ns);
	return (struct blind_spot){
		unseen_ns > time.error_ns ? unseen_ns : 0,
		sum_ns > unseen_ns / 2 ? worst.cause : likely_cause(ledger, account),
	};
}

static void explain_silence(struct notes *notes, const struct account *account,
			    struct event_totals totals)
{
	const char *name = account->spec->name;
	if (totals.enabled_ns && !totals.running_ns)
		notes_add(notes, "%s delivered no samples: it never got a counter", name);
	else if (!totals.count)
		notes_add(notes, "%s delivered no samples: it %s", name,
			  event_spec_is_software(account->spec) ?
				  "never happened" :
				  "never happened, or this CPU does not count it");
	else if (!account->own_weight && !account->outside_weight)
		notes_add(notes, "%s delivered no samples, with a count of %" PRIu64 "; lower -c",
			  name, totals.count);
}

// A counter can go on counting after its interrupts have ceased.
static void explain_shortfall(struct notes *notes, const struct account *account, uint64_t count)
{
	uint64_t sampled = account->weight + account->own_weight + account->outside_weight +
			   account->idle_weight;
	uint64_t period = account->weight / account->samples;
	if (sampled < count / 2 && (count - sampled) / LEAST_SHORTFALL > period)
		notes_add(notes,
			  "the samples of %s stand for only %" PRIu64
			  "%% of its count: threads were "
			  "too short, records were lost, or the counter stopped firing",
			  account->spec->name, share_of(100, sampled, count));
}

static uint64_t own_time_ns(const struct ledger *ledger)
{
	const struct account *first = &ledger->accounts.items[0];
	if (event_spec_is_timer(first->spec) && !first->user_only && !first->spec->exclude_user)
		return first->own_weight;
	const struct scope *scope = ledger->sources->scope;
	bool covers_us = first->own_weight || (scope->kind == SCOPE_MACHINE && !scope->cpus.count);
	return covers_us ? clock_ns(CLOCK_PROCESS_CPUTIME_ID) - ledger->own_base_ns : 0;
}

void ledger_close(struct ledger *ledger, struct cpu_time time, struct capture_end *end)
{
	struct recorder *recorder = ledger->recorder;
	// The kernel reports a loss along with the next record, so it never reports the last one.
	uint64_t lost = sources_read(ledger->sources, TRACKER).lost;
	for (uint32_t event = 0; event < ledger->accounts.count; event++)
		lost += sources_read(ledger->sources, event).lost;
	recorder_loss(recorder, (struct capture_loss){ end->duration_ns, CAPTURE_LOSS_OVERFLOW,
						       lost - MIN(recorder->lost, lost) });

	uint64_t own_ns = own_time_ns(ledger);
	end->own_ns = MIN(own_ns, time.busy_ns);
	end->idle_ns = time.idle_ns;
	end->cpu_ns = time.busy_ns -= end->own_ns;
	for (uint32_t event = 0; event < ledger->accounts.count; event++) {
		const struct account *account = &ledger->accounts.items[event];
		const struct event_spec *spec = account->spec;
		struct event_totals totals = sources_read(ledger->sources, event);
		struct blind_spot unseen = find_unseen(ledger, account, totals, time);
		CAPTURE_WRITE(recorder->writer, CAPTURE_TALLY,
			      .tally = { account->id, totals.count, unseen.ns, unseen.cause });
		if (!event) {
			end->unseen_ns = unseen.ns;
			end->unseen_cause = unseen.cause;
		}
		if (event_spec_is_timer(spec))
			continue;
		if (!account->weight)
			explain_silence(&recorder->notes, account, totals);
		else
			explain_shortfall(&recorder->notes, account, totals.count);
		if (account->user_only && !spec->exclude_kernel &&
		    ledger->sources->scope->kind != SCOPE_COMMAND)
			notes_add(&recorder->notes,
				  "%s in the kernel are not sampled: that takes root", spec->name);
	}
}
