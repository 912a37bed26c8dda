#include "view/diff/gate_reasons.h"

#include "view/diff/describe.h"
#include "view/facts/facts.h"

static const struct {
	const char *name, *remedy;
	const char *predicate; // follows the name of a capture; NULL if the text varies
} kinds[] = {
	[CAVEAT_CUT_SHORT] = { "cut_short", "record it again", "stops early" },
	[CAVEAT_COMMAND_FAILED] = { "command_failed",
				    "mend it and record again; if that status is normal, record "
				    "`sh -c 'COMMAND || true'`" },
	[CAVEAT_EMPTY] = { "empty", "record for longer", "is empty" },
	[CAVEAT_FIXED_TIME] = { "fixed_time",
				"record a command to its end, or give --normalize: none if the work was "
				"equal, duration if the load was, or total to compare shares",
				"does not end with the work that it measures, so slower code "
				"may have done less work at the same cost" },
	[CAVEAT_IMPORTED] = { "imported", "if both runs did all their work, give --normalize none",
			      "is from perf, which does not record how the command ended" },
	[CAVEAT_GAPS] = { "gaps", "`sonde info` tells why; compare samples from `sonde record`",
			  "has gaps, in which nothing was counted" },
	[CAVEAT_THROTTLED] = { "throttled", "record at a lower rate",
			       "lacks the time for which the kernel throttled sampling" },
	[CAVEAT_MOSTLY_MISSED] = { "missed", "mend that, and record again" },
	[CAVEAT_KERNEL_SAMPLES] = { "kernel_samples", "record both as the same user",
				    "has samples of the kernel, and the other capture has not" },
	[CAVEAT_ZEROED] = { "zeroed", "count the same part of both runs",
			    "had its counts zeroed, and the other capture had not" },
	[CAVEAT_ENGINES] = { "engines", "record both as the same user, with the same --engine" },
	[CAVEAT_ARCHITECTURES] = { "architectures", "record both on the same kind of machine" },
	[CAVEAT_MISSED] = { "missed", "mend that, and record again" },
	[CAVEAT_INTERRUPTS] = { "interrupts",
				"record again on a quieter machine, or leave out the kernel with "
				"-e cpu-clock:u" },
	[CAVEAT_DRIFT] = { "drift", "say with --drift how much this machine's speed varies, or "
				    "compare exact counts from `sonde calls`" },
	[CAVEAT_FEW_SAMPLES] = { "few_samples",
				 "record for longer or at a higher rate, say with --drift how much "
				 "this machine's speed varies, or compare exact counts from `sonde "
				 "calls`" },
};

static void put_missed(struct buffer *out, const struct profile_facts *facts)
{
	AUTO_BUFFER struct buffer missed = { 0 };
	if (facts_put_missed(&missed, facts))
		buffer_printf(out, ": %s", buffer_text(&missed));
}

static void put_failure(struct buffer *out, const struct profile_facts *facts)
{
	buffer_puts(out, "is of a run in which ");
	if (!facts_put_ending(out, facts))
		buffer_printf(out, "the command failed with exit status %u",
			      facts->end.exit_status);
}

static void put_caveat_of_side(struct buffer *out, const struct diff *diff, struct caveat caveat)
{
	const struct profile_facts *facts = &diff->request.profiles[caveat.side]->facts;
	buffer_printf(out, "%s ", diff->request.names[caveat.side]);
	if (kinds[caveat.kind].predicate)
		return buffer_puts(out, kinds[caveat.kind].predicate);
	switch (caveat.kind) {
	case CAVEAT_COMMAND_FAILED:
		return put_failure(out, facts);
	case CAVEAT_INTERRUPTS:
		return buffer_printf(out,
				     "has %.1f%% more cost in interrupts, which other programs "
				     "may have caused",
				     caveat.percent);
	case CAVEAT_MOSTLY_MISSED:
		buffer_printf(out, "missed %s of the run", phrase_percent(caveat.percent).text);
		return put_missed(out, facts);
	default:
		buffer_printf(out, "missed enough to %s a regression of %.1f%%",
			      caveat.side == AFTER ? "hide" : "give the appearance of",
			      caveat.percent);
		return put_missed(out, facts);
	}
}

static void put_caveat_of_both(struct buffer *out, const struct diff *diff, const struct gate *gate,
			       struct caveat caveat)
{
	const struct capture_meta *a = &diff->request.profiles[BEFORE]->facts.meta;
	const struct capture_meta *b = &diff->request.profiles[AFTER]->facts.meta;
	const char *const *names = diff->request.names;
	switch (caveat.kind) {
	case CAVEAT_ENGINES:
		return buffer_printf(out, "%s is from the %s engine, and %s from the %s engine",
				     names[BEFORE], a->engine, names[AFTER], b->engine);
	case CAVEAT_ARCHITECTURES:
		return buffer_printf(out, "%s ran on %s, and %s on %s", names[BEFORE], a->arch,
				     names[AFTER], b->arch);
	case CAVEAT_DRIFT:
		buffer_printf(
			out,
			"slower code or a slower machine could explain a regression of %.1f%%: ",
			caveat.percent);
		return diff_put_regression(out, diff, &gate->regression);
	default:
		buffer_printf(out, "the samples neither prove nor exclude one of up to %.1f%%",
			      caveat.percent);
		if (diff->request.normal == DIFF_NORMAL_TOTAL)
			return buffer_puts(out, " in a function's share");
		buffer_puts(out, ": chance could explain that the whole went ");
		return diff_put_change(out, diff, &diff->scale.whole);
	}
}

static struct gate_reason reason_of_caveat(const struct diff *diff, const struct gate *gate,
					   struct caveat caveat)
{
	AUTO_BUFFER struct buffer cause = { 0 };
	if (caveat.side == SIDES)
		put_caveat_of_both(&cause, diff, gate, caveat);
	else
		put_caveat_of_side(&cause, diff, caveat);
	return (struct gate_reason){ kinds[caveat.kind].name, caveat.side,
				     error_create(ENODATA, kinds[caveat.kind].remedy,
						  "cannot check for a regression: %s",
						  buffer_text(&cause)) };
}

static struct gate_reason reason_of_regression(const struct diff *diff, const struct gate *gate)
{
	const struct regression *regression = &gate->regression;
	const char *remedy = "if the machine or the amount of work differs, see --normalize";
	AUTO_BUFFER struct buffer cause = { 0 };
	diff_put_regression(&cause, diff, regression);
	struct error *err = error_create(ERANGE, regression->function ? NULL : remedy,
					 "a regression of %.*f%% is above the limit of %g%%: %s",
					 regression->percent < 1 ? 4 : 1, regression->percent,
					 gate->limit_percent, buffer_text(&cause));
	return (struct gate_reason){ "regression", SIDES, err };
}

struct gate_reasons gate_reasons_of(const struct diff *diff, const struct gate *gate)
{
	struct gate_reasons reasons = { 0 };
	if (gate->result == GATE_REGRESSION)
		vector_push(&reasons, reason_of_regression(diff, gate));
	vector_for_each(caveat, &gate->caveats)
		vector_push(&reasons, reason_of_caveat(diff, gate, *caveat));
	return reasons;
}

void gate_reasons_free(struct gate_reasons *reasons)
{
	vector_for_each(reason, reasons)
		error_destroy(reason->error);
	vector_free(reasons);
}
