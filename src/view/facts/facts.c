#include "view/facts/facts.h"

#include "base/escape.h"
#include "view/facts/missed.h"
#include "view/text/amount.h"

static struct phrase count_items(const struct profile_facts *facts, uint64_t count)
{
	return phrase_counted(count, facts->measure.item);
}

static void put_counted(struct buffer *out, const struct profile_facts *facts)
{
	const struct exact_facts *exact = &facts->exact;
	if (facts->measure.form->has_calls) {
		buffer_printf(out, "%s and %s", count_items(facts, facts->all.samples).text,
			      phrase_counted(exact->calls, "call").text);
	} else {
		buffer_puts(out, phrase_counted(exact->branches, "branch").text);
		if (exact->from_stacks)
			buffer_printf(out, " from %s",
				      phrase_counted(facts->totals.samples, "sample").text);
		if (facts->all.samples)
			buffer_printf(out, " and %s", count_items(facts, facts->all.samples).text);
	}
	if (exact->was_reset)
		buffer_puts(out, " since they were zeroed");
	// Counts have no times, so a capture that was cut short may not know its duration.
	if (facts->totals.duration_ns)
		buffer_printf(out, "%s in %s", exact->was_reset ? "," : "",
			      phrase_duration(facts->totals.duration_ns).text);
}

static void put_sampled_or_traced(struct buffer *out, const struct profile_facts *facts)
{
	const struct measure *measure = &facts->measure;
	buffer_puts(out, count_items(facts, facts->totals.samples).text);
	if (measure->method == MEASURE_SAMPLED && *measure->name)
		buffer_printf(out, " of %s", measure->name);
	else if (measure_is_time(measure))
		buffer_printf(out, " that took %s,", phrase_duration(facts->all.weight).text);
	if (measure->frequency_hz)
		buffer_printf(out, " at %u Hz", measure->frequency_hz);
	if (measure->period)
		buffer_printf(out, ", one for each %s,", phrase_count(measure->period).text);
	buffer_printf(out, " in %s", phrase_duration(facts->totals.duration_ns).text);
}

static void put_amount(struct buffer *out, const struct profile_facts *facts)
{
	(facts->measure.form->has_counts ? put_counted : put_sampled_or_traced)(out, facts);
	if (facts->measure.method == MEASURE_SIMULATED)
		buffer_puts(out, ", simulated");
}

bool facts_put_ending(struct buffer *out, const struct profile_facts *facts)
{
	const struct capture_end *end = &facts->end;
	if (!capture_command_failed(end) && !capture_command_unfinished(end))
		return false;
	buffer_puts(out, facts->captures.count > 1 ? "a command " : "the command ");
	int signal = (int)(end->exit_status % 128);
	if (end->ending == CAPTURE_ENDING_EXITED)
		buffer_printf(out, "failed with exit status %u", end->exit_status);
	else if (end->ending == CAPTURE_ENDING_KILLED && sigabbrev_np(signal))
		buffer_printf(out, "was killed by SIG%s", sigabbrev_np(signal));
	else if (end->ending == CAPTURE_ENDING_KILLED)
		buffer_printf(out, "was killed by signal %d", signal);
	else if (end->ending == CAPTURE_ENDING_INTERRUPTED)
		buffer_puts(out, "was interrupted");
	else
		buffer_puts(out, "was still running");
	return true;
}

void facts_put_measured(struct buffer *out, const struct profile_facts *facts)
{
	AUTO_BUFFER struct buffer ending = { 0 };
	put_amount(out, facts);
	if (facts_put_ending(&ending, facts))
		buffer_printf(out, ", when %s", buffer_text(&ending));
	if (facts->shows_wakers)
		buffer_puts(out, "; wakers are shown");
}

bool facts_put_stops(struct buffer *out, const struct profile_facts *facts)
{
	const struct capture_end *end = &facts->end;
	if (!end->stopped_ns)
		return false;
	buffer_printf(out, "sonde held threads for %s in all to read their stacks; they ran for %s",
		      phrase_duration(end->stopped_ns).text, phrase_duration(end->cpu_ns).text);
	if (end->stopped_for_runtime)
		buffer_printf(
			out,
			"; %s took the stack of a nearby stop, since the kernel's copy lacks some frames of Python and Go",
			phrase_counted(end->stopped_for_runtime, "sample").text);
	return true;
}

static void put_uncounted(struct buffer *out, const struct profile_facts *facts, size_t start)
{
	const struct exact_facts *exact = &facts->exact;
	if (exact->without_context)
		buffer_printf(next_clause(out, start), "the outer callers of %s (%s)",
			      count_items(facts, exact->without_context).text,
			      phrase_percent(sum_percent((struct sum){ 1, exact->without_context },
							 facts->all))
				      .text);
	if (exact->from_stacks)
		buffer_puts(next_clause(out, start), "the branches between samples");
	if (!exact->gaps)
		return;
	buffer_puts(next_clause(out, start), phrase_counted(exact->gaps, "gap").text);
	if (exact->skipped)
		buffer_printf(out, ", with %s left out",
			      phrase_counted(exact->skipped, "branch").text);
	if (exact->sample_period)
		buffer_printf(out, " (--sample %s)", phrase_count(exact->sample_period).text);
	if (exact->last)
		buffer_printf(out, " (--last %s)", phrase_count(exact->last).text);
}

bool facts_put_missed(struct buffer *out, const struct profile_facts *facts)
{
	const struct capture_totals *totals = &facts->totals;
	size_t start = out->size;
	uint64_t truncated = facts->exact.from_stacks ? 0 : totals->by_root[CAPTURE_ROOT_TRUNCATED];
	if (truncated) {
		double stacks = (double)(truncated + totals->by_root[CAPTURE_ROOT_WHOLE]);
		buffer_printf(out, "%s (%s)", phrase_counted(truncated, "truncated stack").text,
			      phrase_percent(100 * (double)truncated / stacks).text);
		if (facts->end.cut_by_limit)
			buffer_printf(
				out, ", %s of them because sonde limits how long it stops a thread",
				phrase_count(facts->end.cut_by_limit).text);
	}
	put_uncounted(out, facts, start);
	if (totals->lost)
		buffer_printf(next_clause(out, start), "%s (%s)",
			      phrase_counted(totals->lost, "lost record").text,
			      facts->measure.form->has_syscalls ? "select fewer calls with -e" :
			      facts->measure.period		? "record with a higher -c" :
								  "record with a lower -F");
	if (totals->throttles)
		buffer_printf(next_clause(out, start), "throttled by the kernel %s",
			      phrase_counted(totals->throttles, "time").text);
	missed_put_time(out, facts, start);
	return out->size > start;
}

bool facts_put_other_events(struct buffer *out, const struct profile_facts *facts)
{
	size_t start = out->size;
	vector_for_each(event, &facts->events) {
		if (event->name != facts->measure.name)
			buffer_printf(out, "%s %s (%s)", out->size > start ? "," : "-e chooses",
				      event->name, count_items(facts, event->samples).text);
	}
	return out->size > start;
}

bool facts_follow_time(const struct profile_facts *facts)
{
	return !facts->measure.period && measure_follows_time(&facts->measure);
}

// "12.3% waiting (340 ms)"
static struct phrase state_share(const char *state, struct sum part, struct sum all)
{
	return phrase_printf("%s %s (%s)", phrase_percent(sum_percent(part, all)).text, state,
			     phrase_duration(part.weight).text);
}

bool facts_put_min_wait(struct buffer *out, const struct profile_facts *facts)
{
	if (facts->min_wait_ns)
		buffer_printf(out, "only waits of %s or more have samples",
			      phrase_amount(facts, facts->min_wait_ns).text);
	return facts->min_wait_ns;
}

// The lines that put the samples in context: other events, waiting, idle CPUs, stops, thinning and
// folded frames.
static void put_context(struct buffer *out, const struct screen *screen,
			const struct profile_facts *facts)
{
	const struct capture_end *end = &facts->end;
	AUTO_BUFFER struct buffer line = { 0 };
	if (facts_put_other_events(&line, facts))
		text_paragraph(out, screen, "Events    ", STYLE_BOLD, buffer_text(&line));
	if (facts->exact.branches && !facts->measure.form->has_counts)
		text_labelled(out, screen, "Branches  ",
			      "%s came with the samples; `sonde report --by branch` shows them",
			      phrase_count(facts->exact.branches).text);
	if (facts->all.waiting_samples)
		text_labelled(out, screen, "Threads   ", "%s, %s",
			      state_share("running", sum_running(facts->all), facts->all).text,
			      state_share("waiting", sum_waiting(facts->all), facts->all).text);
	line.size = 0;
	if (facts_put_min_wait(&line, facts))
		text_paragraph(out, screen, "Waits     ", STYLE_BOLD, buffer_text(&line));
	if (end->idle_ns || end->own_ns) {
		struct sum all = { 1, end->cpu_ns + end->idle_ns + end->own_ns };
		text_labelled(out, screen, "CPUs      ", "%s; set apart: %s, %s",
			      state_share("busy", (struct sum){ 1, end->cpu_ns }, all).text,
			      state_share("idle", (struct sum){ 1, end->idle_ns }, all).text,
			      state_share("sonde", (struct sum){ 1, end->own_ns }, all).text);
	}
	line.size = 0;
	if (facts_put_stops(&line, facts))
		text_paragraph(out, screen, "Stops     ", STYLE_BOLD, buffer_text(&line));
	if (end->thinned)
		text_labelled(
			out, screen, "Thinned   ",
			"sonde lowered the rate and skipped %s; the others are counted in their place",
			phrase_counted(end->thinned, "sample").text);
	if (facts->has_folded_frames)
		text_paragraph(out, screen, "Folded    ", STYLE_BOLD, FACTS_FOLDED_FRAMES);
}

static void put_command(struct buffer *out, const struct screen *screen,
			const struct profile_facts *facts)
{
	static const char label[] = "Command   ";
	AUTO_BUFFER struct buffer line = { 0 };
	escape_text(&line, facts->meta.command);
	if (facts->captures.count > 1)
		buffer_printf(&line, "%s (%zu captures)",
			      facts->commands_differ ? " and others" : "", facts->captures.count);
	AUTO_BUFFER struct buffer fitted = { 0 };
	text_fit(&fitted, screen, buffer_text(&line), screen->width - strlen(label));
	text_paragraph(out, screen, label, STYLE_BOLD, buffer_text(&fitted));
}

static void put_ending(struct buffer *out, const struct screen *screen,
		       const struct profile_facts *facts)
{
	AUTO_BUFFER struct buffer line = { 0 };
	if (!facts_put_ending(&line, facts))
		return;
	bool has_failed = capture_command_failed(&facts->end);
	buffer_printf(&line, ", so this %s only part of its work", has_failed ? "may be" : "is");
	text_paragraph(out, screen, "Ended     ", has_failed ? STYLE_HOT : STYLE_BOLD,
		       buffer_text(&line));
}

static void put_selected_branches(struct buffer *out, const struct screen *screen,
				  const struct profile *profile)
{
	uint64_t branches = profile->exact.selected_branches;
	if (branches == profile->facts.exact.branches &&
	    profile->selected.samples == profile->facts.all.samples)
		return;
	AUTO_BUFFER struct buffer line = { 0 };
	buffer_puts(&line, phrase_counted(branches, "branch").text);
	if (profile->facts.all.samples)
		buffer_printf(&line, " and %s",
			      count_items(&profile->facts, profile->selected.samples).text);
	text_labelled(out, screen, "Selected  ", "%s; the shares below are of these",
		      buffer_text(&line));
}

void facts_put_header(struct buffer *out, const struct screen *screen,
		      const struct profile *profile, size_t max_notes)
{
	const struct profile_facts *facts = &profile->facts;
	put_command(out, screen, facts);

	AUTO_BUFFER struct buffer line = { 0 };
	put_amount(&line, facts);
	text_labelled(out, screen, "Measured  ", "%s (%s engine)", buffer_text(&line),
		      facts->meta.engine);
	put_ending(out, screen, facts);
	put_context(out, screen, facts);

	line.size = 0;
	if (facts_put_missed(&line, facts))
		text_paragraph(out, screen, "Missed    ", STYLE_WARM, buffer_text(&line));
	else if (!facts->damage.count)
		text_paragraph(out, screen, "Missed    ", STYLE_BOLD,
			       facts->measure.form->has_counts ?
				       "nothing in user space" :
				       "no truncated stacks, no lost records");
	vector_for_each(damage, &facts->damage) {
		AUTO_FREE char *text = xasprintf("%s; this is the part before that, and some of it "
						 "may lack names",
						 (*damage)->cause);
		text_paragraph(out, screen, "Warning   ", STYLE_HOT, text);
	}
	for (size_t i = 0; i < MIN(facts->notes.count, max_notes); i++) {
		if (i + 1 == max_notes && facts->notes.count > max_notes)
			text_labelled(out, screen, "Note      ", "`sonde info` shows %zu more",
				      facts->notes.count - i);
		else
			text_labelled(out, screen, "Note      ", "%s", facts->notes.items[i]);
	}

	if (facts->measure.form->has_branch_trace)
		put_selected_branches(out, screen, profile);
	else if (facts->shows_wakers)
		text_labelled(
			out, screen, "Wakers    ",
			"%s of waits (%s of all waiting), each under the stack that ended it",
			phrase_amount(facts, profile->selected.weight).text,
			phrase_percent(sum_percent(profile->selected, sum_waiting(facts->all)))
				.text);
	else if (!profile_is_whole(profile))
		text_labelled(out, screen, "Selected  ",
			      "%s (%s of all); the shares below are of these",
			      count_items(facts, profile->selected.samples).text,
			      phrase_percent(sum_percent(profile->selected, facts->all)).text);
}

// Scripts that read only the notes must still learn that a capture was cut short.
static void put_notes(struct json *json, const struct profile_facts *facts)
{
	json_array(json, "notes");
	vector_for_each(note, &facts->notes)
		json_text(json, NULL, *note);
	vector_for_each(damage, &facts->damage)
		json_text(json, NULL, (*damage)->cause);
	json_end(json);
}

static void put_events(struct json *json, const struct profile_facts *facts)
{
	json_array(json, "events");
	vector_for_each(event, &facts->events) {
		json_object(json, NULL);
		json_text(json, "event", event->name);
		json_uint(json, "samples", event->samples);
		json_end(json);
	}
	json_end(json);
}

void facts_put_json(struct json *json, const struct profile_facts *facts)
{
	static const char *const endings[CAPTURE_ENDING_LIMIT] = {
		[CAPTURE_ENDING_EXITED] = "exited",
		[CAPTURE_ENDING_KILLED] = "killed",
		[CAPTURE_ENDING_INTERRUPTED] = "interrupted",
		[CAPTURE_ENDING_OUTLIVED] = "outlived",
		[CAPTURE_ENDING_NO_COMMAND] = "no_command",
	};
	const struct capture_totals *totals = &facts->totals;
	json_text(json, "command", facts->meta.command);
	json_text(json, "ending", endings[facts->end.ending]);
	json_uint(json, "exit_status", facts->end.exit_status);
	json_bool(json, "failed", capture_command_failed(&facts->end));
	json_text(json, "engine", facts->meta.engine);
	json_text(json, "event", facts->measure.name);
	json_text(json, "unit", facts->measure.unit_name);
	json_uint(json, "frequency_hz", facts->measure.frequency_hz);
	json_uint(json, "period", facts->measure.period);
	json_bool(json, "hardware", facts->measure.hardware);
	json_bool(json, "user_only", facts->measure.user_only);
	json_uint(json, "samples", totals->samples);
	json_uint(json, "weight", facts->all.weight);
	if (facts->all.waiting_samples) {
		json_uint(json, "waiting", facts->all.waiting_samples);
		json_uint(json, "waiting_weight", facts->all.waiting_weight);
	}
	json_bool(json, "has_wakes", facts->has_wakes);
	json_uint(json, "min_wait_ns", facts->min_wait_ns);
	json_bool(json, "wakers", facts->shows_wakers);
	json_bool(json, "folded_frames", facts->has_folded_frames);
	json_uint(json, "instructions",
		  facts->measure.unit == UNIT_INSTRUCTIONS ? facts->all.samples : 0);
	json_uint(json, "calls", facts->exact.calls);
	json_uint(json, "without_context", facts->exact.without_context);
	json_uint(json, "branches", facts->exact.branches);
	json_uint(json, "skipped_branches", facts->exact.skipped);
	json_uint(json, "gaps", facts->exact.gaps);
	json_uint(json, "complete_stacks", totals->by_root[CAPTURE_ROOT_WHOLE]);
	json_uint(json, "truncated_stacks", totals->by_root[CAPTURE_ROOT_TRUNCATED]);
	json_uint(json, "kernel_only", totals->by_root[CAPTURE_ROOT_KERNEL_ONLY]);
	json_uint(json, "lost", totals->lost);
	json_uint(json, "throttles", totals->throttles);
	json_uint(json, "thinned", facts->end.thinned);
	json_uint(json, "duration_ns", totals->duration_ns);
	json_uint(json, "cpu_ns", facts->end.cpu_ns);
	missed_put_json(json, facts);
	json_uint(json, "idle_ns", facts->end.idle_ns);
	json_uint(json, "own_ns", facts->end.own_ns);
	put_events(json, facts);
	json_uint(json, "captures", facts->captures.count);
	json_bool(json, "cut_short", facts->damage.count);
	put_notes(json, facts);
}
