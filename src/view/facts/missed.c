#include "view/facts/missed.h"

#include "base/clock.h"
#include "view/text/amount.h"

// CPU time and samples come from different clocks, so a smaller gap between them means nothing.
#define MIN_UNSEEN_PERCENT 0.05
// Less than this is within the noise of most profiles.
#define MIN_NOTABLE_PERCENT 2
#define MIN_LISTED_PERCENT 1
// Less CPU time than this gives too few samples for a profile, whatever else goes wrong.
#define MIN_PROFILE_NS (20 * NS_PER_MS)

static double percent_of(uint64_t part, uint64_t whole)
{
	return whole ? 100 * (double)part / (double)whole : 0;
}

struct cause_share {
	enum capture_cause cause;
	uint64_t ns;
};

// Takes the largest cause out of `rest`.
static struct cause_share next_share(struct unseen *rest)
{
	enum capture_cause cause = unseen_main_cause(rest);
	struct cause_share share = { cause, rest->ns[cause] };
	rest->ns[cause] = 0;
	return share;
}

// A capture may give unseen time without splitting it by cause.
static struct unseen split_unseen(const struct profile_facts *facts)
{
	struct unseen unseen = facts->unseen;
	uint64_t total_ns = facts->end.unseen_ns;
	unseen.ns[CAUSE_UNEXPLAINED] += total_ns - MIN(unseen_total_ns(&unseen), total_ns);
	return unseen;
}

static void put_causes(struct buffer *out, const struct profile_facts *facts)
{
	struct unseen rest = split_unseen(facts);
	for (const char *joint = ": ";; joint = ", ") {
		struct cause_share share = next_share(&rest);
		const struct cause_words *words = &cause_words[share.cause];
		double percent = percent_of(share.ns, facts->end.cpu_ns);
		if (*joint == ',' && percent < MIN_LISTED_PERCENT)
			return;
		buffer_printf(out, "%s%s %s", joint, phrase_percent(percent).text, words->phrase);
		// The count of lost records comes with a remedy of its own.
		if (words->remedy && share.cause != CAUSE_LOST)
			buffer_printf(out, " (%s)", words->remedy);
	}
}

static bool is_notable(const struct capture_end *end)
{
	// In a program that mostly waits, a few missing samples are judged against all its time.
	bool is_few = end->thread_ns && end->unseen_ns < MIN_PROFILE_NS;
	return percent_of(end->unseen_ns, is_few ? end->thread_ns : end->cpu_ns) >=
	       MIN_NOTABLE_PERCENT;
}

// Whether kernel samples are missing for lack of permission, and not because of a modifier such as
// :u. It is false for events other than time, since the ptrace engine cannot sample those.
static bool kernel_was_denied(const struct profile_facts *facts)
{
	return string_equal(facts->meta.engine, "perf") && measure_follows_time(&facts->measure) &&
	       !strpbrk(facts->measure.name, ":/");
}

static void put_unseen(struct buffer *out, const struct profile_facts *facts, size_t start)
{
	const struct capture_end *end = &facts->end;
	double percent = percent_of(end->unseen_ns, end->cpu_ns);
	if (facts->measure.user_only && !end->cpu_ns && !facts->measure.form->has_counts)
		buffer_printf(next_clause(out, start), "all time in the kernel%s",
			      kernel_was_denied(facts) ? " (run as root, or with --engine ptrace)" :
							 "");
	if (percent < MIN_UNSEEN_PERCENT)
		return;
	buffer_printf(next_clause(out, start), "%s of CPU time unseen",
		      phrase_percent(percent).text);
	if (!unseen_total_ns(&facts->unseen)) {
		// The capture has at most a phrase for the cause, and so no remedy.
		if (end->unseen_cause)
			buffer_printf(out, " (%s)", end->unseen_cause);
	} else if (!is_notable(end)) {
		buffer_puts(out, " (too little to matter)");
	} else {
		buffer_puts(out, ", so in no function's share");
		put_causes(out, facts);
	}
}

static void put_replaced(struct buffer *out, const struct profile_facts *facts, size_t start)
{
	const struct capture_end *end = &facts->end;
	double percent = percent_of(end->replaced, sum_running(facts->all).samples);
	// Samples of other events are never replaced.
	if (percent < MIN_LISTED_PERCENT || !measure_follows_time(&facts->measure))
		return;
	buffer_printf(
		next_clause(out, start),
		"%s (%s) had stacks too deep for the kernel to copy, so sonde stopped the thread and used the stack that it had then",
		phrase_counted(end->replaced, "sample").text, phrase_percent(percent).text);
	if (end->replaced_in_kernel)
		buffer_printf(out, ", so %s that were in the kernel count as the calling function",
			      phrase_count(end->replaced_in_kernel).text);
}

static void put_missed_stops(struct buffer *out, const struct profile_facts *facts, size_t start)
{
	uint64_t count = facts->end.missed_stop_for_runtime;
	double percent = percent_of(count, sum_running(facts->all).samples);
	if (percent >= MIN_LISTED_PERCENT && measure_follows_time(&facts->measure))
		buffer_printf(
			next_clause(out, start),
			"%s (%s) with unknown script frames, since the thread had ended or gone to sleep before sonde could stop it (record as root)",
			phrase_counted(count, "sample").text, phrase_percent(percent).text);
}

static void put_thread_time(struct buffer *out, const struct profile_facts *facts, size_t start)
{
	const struct capture_end *end = &facts->end;
	// The threads' lifetimes may be unknown.
	uint64_t all_ns = end->thread_ns ?: facts->all.weight + end->queued_ns + end->stackless_ns;
	double queued = percent_of(end->queued_ns, all_ns);
	double stackless = percent_of(end->stackless_ns, all_ns);
	if (queued >= MIN_NOTABLE_PERCENT)
		buffer_printf(next_clause(out, start),
			      "%s of thread time queued for a CPU, "
			      "which is neither running nor waiting",
			      phrase_percent(queued).text);
	if (stackless < MIN_LISTED_PERCENT)
		return;
	buffer_printf(next_clause(out, start), "%s of thread time in waits ",
		      phrase_percent(stackless).text);
	if (facts->min_wait_ns)
		buffer_printf(out, "under %s (see --min-wait) or otherwise without a stack",
			      phrase_amount(facts, facts->min_wait_ns).text);
	else
		buffer_printf(out, "whose stack sonde could not read%s",
			      facts->has_wakes ? "" : " in time");
}

void missed_put_time(struct buffer *out, const struct profile_facts *facts, size_t start)
{
	put_replaced(out, facts, start);
	put_missed_stops(out, facts, start);
	put_unseen(out, facts, start);
	put_thread_time(out, facts, start);
}

static void put_cause_list(struct json *json, const struct profile_facts *facts)
{
	struct unseen rest = split_unseen(facts);
	json_array(json, "unseen");
	for (struct cause_share share; (share = next_share(&rest)).ns;) {
		json_object(json, NULL);
		json_text(json, "cause", cause_words[share.cause].key);
		json_uint(json, "ns", share.ns);
		json_text(json, "text", cause_words[share.cause].phrase);
		json_text(json, "remedy", cause_words[share.cause].remedy);
		json_end(json);
	}
	json_end(json);
}

void missed_put_json(struct json *json, const struct profile_facts *facts)
{
	const struct capture_end *end = &facts->end;
	json_uint(json, "unseen_ns", end->unseen_ns);
	json_text(json, "unseen_cause", end->unseen_cause);
	put_cause_list(json, facts);
	json_uint(json, "replaced", end->replaced);
	json_uint(json, "replaced_in_kernel", end->replaced_in_kernel);
	json_uint(json, "stopped_for_runtime", end->stopped_for_runtime);
	json_uint(json, "missed_stop_for_runtime", end->missed_stop_for_runtime);
	json_uint(json, "cut_by_limit", end->cut_by_limit);
	json_uint(json, "stopped_ns", end->stopped_ns);
	json_uint(json, "thread_ns", end->thread_ns);
	json_uint(json, "queued_ns", end->queued_ns);
	json_uint(json, "stackless_ns", end->stackless_ns);
}

bool missed_explains_no_samples(const struct profile_facts *facts)
{
	return facts->end.unseen_ns >= MIN_PROFILE_NS;
}
