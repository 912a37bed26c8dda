#include "view/trace/summary.h"

#include <inttypes.h>
#include <math.h>

#include "base/clock.h"
#include "base/escape.h"
#include "base/json.h"
#include "view/trace/call.h"

#define NAME_WIDTH 17

void trace_summary_deinit(struct trace_summary *summary)
{
	vector_for_each(tally, &summary->tallies)
		vector_free(&tally->by_code);
	id_map_free(&summary->thread_ids);
	key_map_free(&summary->tally_ids);
	vector_free(&summary->threads);
	vector_free(&summary->tallies);
}

static struct trace_tally *tally_for(struct trace_summary *summary, const struct capture_task *task,
				     const struct capture_syscall *call)
{
	uint32_t *thread = id_map_put(&summary->thread_ids, key_pair(task->pid, task->tid));
	if (!*thread) {
		vector_push(&summary->threads, (struct trace_thread){ 0 });
		*thread = summary->threads.count;
	}
	uint32_t *id =
		key_map_put(&summary->tally_ids, (struct key){ *thread, call->abi, call->number });
	if (!*id) {
		vector_push(&summary->tallies,
			    (struct trace_tally){ *thread - 1, call->abi, call->number,
						  .least_ns = UINT64_MAX });
		*id = summary->tallies.count;
	}
	return &summary->tallies.items[*id - 1];
}

static double mean_ns(const struct trace_tally *tally)
{
	return tally->calls ? (double)tally->total_ns / (double)tally->calls : 0;
}

static void count_error(struct trace_tally *tally, int code)
{
	tally->errors++;
	vector_for_each(errors, &tally->by_code) {
		if (errors->code == code) {
			errors->count++;
			return;
		}
	}
	vector_push(&tally->by_code, (struct trace_errors){ code, 1 });
}

void trace_summary_add(struct trace_summary *summary, const struct capture *capture,
		       const struct capture_syscall *call)
{
	if (call->state == CAPTURE_SYSCALL_OPEN)
		return;
	struct trace_tally *tally = tally_for(summary, &capture->tasks.items[call->task], call);
	struct trace_thread *thread = &summary->threads.items[tally->thread];
	thread->task = MAX(thread->task, call->task);
	thread->calls++;
	summary->calls++;

	// Welford's update, which stays exact where a sum of squares would cancel.
	double from_old_mean = (double)call->duration_ns - mean_ns(tally);
	tally->calls++;
	tally->total_ns += call->duration_ns;
	tally->squares += from_old_mean * ((double)call->duration_ns - mean_ns(tally));
	tally->least_ns = MIN(tally->least_ns, call->duration_ns);
	tally->most_ns = MAX(tally->most_ns, call->duration_ns);
	if (call->state == CAPTURE_SYSCALL_RETURNED && syscall_failed(call->result))
		count_error(tally, (int)-call->result);
}

// What perf calls stddev: the standard error of the mean, as a share of the mean.
static double spread_percent(const struct trace_tally *tally)
{
	double calls = (double)tally->calls;
	if (tally->calls < 2 || !tally->total_ns)
		return 0;
	return 100 * sqrt(MAX(tally->squares, 0) / (calls - 1) / calls) / mean_ns(tally);
}

static void put_thread_text(struct buffer *out, const struct screen *screen,
			    const struct capture_task *task, uint64_t calls, uint64_t all_calls)
{
	buffer_puts(out, "\n ");
	text_style(out, screen, STYLE_BOLD);
	escape_text(out, task->comm);
	buffer_printf(out, " (%u)", task->tid);
	text_style(out, screen, NULL);
	buffer_printf(out, ", %" PRIu64 " events, %.1f%%\n\n", calls,
		      100 * (double)calls / (double)all_calls);
	buffer_puts(
		out,
		"   syscall              calls  errors     total       min       avg       max   stddev\n"
		"                                         (msec)    (msec)    (msec)    (msec)      (%)\n"
		"   ----------------- --------  ------ --------- --------- --------- ---------   ------\n");
}

static void put_tally_text(struct buffer *out, const struct trace_tally *tally, bool with_errnos)
{
	buffer_puts(out, "   ");
	size_t start = out->size;
	syscall_put_name(out, tally->abi, tally->number);
	text_pad(out, NAME_WIDTH - MIN(out->size - start, NAME_WIDTH));
	buffer_printf(out, " %8" PRIu64 " %7" PRIu64 " %9.3f %9.3f %9.3f %9.3f %7.2f%%\n",
		      tally->calls, tally->errors, (double)tally->total_ns / NS_PER_MS,
		      (double)tally->least_ns / NS_PER_MS, mean_ns(tally) / NS_PER_MS,
		      (double)tally->most_ns / NS_PER_MS, spread_percent(tally));
	for (size_t i = 0; with_errnos && i < tally->by_code.count; i++) {
		text_pad(out, NAME_WIDTH + strlen("       "));
		trace_put_errno(out, tally->by_code.items[i].code);
		buffer_printf(out, ": %" PRIu64 "\n", tally->by_code.items[i].count);
	}
}

static void put_tally_json(struct buffer *out, const struct trace_tally *tally,
			   const struct capture_task *task)
{
	AUTO_BUFFER struct buffer name = { 0 };
	syscall_put_name(&name, tally->abi, tally->number);
	struct json json = json_start(out, JSON_SPACED);
	json_text(&json, "type", "summary");
	json_uint(&json, "pid", task->pid);
	json_uint(&json, "tid", task->tid);
	json_text(&json, "comm", task->comm);
	json_text(&json, "name", buffer_text(&name));
	json_uint(&json, "calls", tally->calls);
	json_uint(&json, "errors", tally->errors);
	json_uint(&json, "total_ns", tally->total_ns);
	json_uint(&json, "min_ns", tally->least_ns);
	json_uint(&json, "max_ns", tally->most_ns);
	json_object(&json, "errnos");
	vector_for_each(errors, &tally->by_code) {
		name.size = 0;
		trace_put_errno(&name, errors->code);
		json_uint(&json, buffer_text(&name), errors->count);
	}
	json_end(&json);
	json_finish(&json);
}

static void put_losses_text(struct buffer *out, const struct capture *capture)
{
	uint64_t lost = capture->totals.lost;
	buffer_printf(
		out,
		"\n missed: %s (%.1f%% of all), so these counts are too low;\n " TRACE_LOSS_REMEDY
		"\n",
		phrase_counted(lost, "lost event").text,
		100 * (double)lost / (double)(lost + capture->totals.samples));
}

// The busiest thread first, and within it the call that took longest.
static int compare_tallies(const void *left, const void *right)
{
	const struct trace_tally *a = left, *b = right;
	if (a->thread != b->thread)
		return COMPARE(b->thread_calls, a->thread_calls) ?: COMPARE(a->thread, b->thread);
	return COMPARE(b->total_ns, a->total_ns) ?:
		       COMPARE(key_pair(a->abi, a->number), key_pair(b->abi, b->number));
}

static int compare_errors(const void *left, const void *right)
{
	const struct trace_errors *a = left, *b = right;
	return COMPARE(b->count, a->count) ?: COMPARE(a->code, b->code);
}

void trace_summary_write(struct trace_summary *summary, struct output *out,
			 const struct trace_style *style, const struct capture *capture)
{
	vector_for_each(tally, &summary->tallies) {
		tally->thread_calls = summary->threads.items[tally->thread].calls;
		vector_sort(&tally->by_code, compare_errors);
	}
	vector_sort(&summary->tallies, compare_tallies);
	if (!style->json)
		buffer_printf(&out->text, "\n Summary of events:\n%s",
			      summary->calls ? "" : "\n no system calls\n");
	if (!style->json && capture->totals.lost)
		put_losses_text(&out->text, capture);
	vector_for_each(tally, &summary->tallies) {
		const struct capture_task *task =
			&capture->tasks.items[summary->threads.items[tally->thread].task];
		if (style->json) {
			put_tally_json(&out->text, tally, task);
		} else {
			if (tally == summary->tallies.items || tally->thread != tally[-1].thread)
				put_thread_text(&out->text, &style->screen, task,
						tally->thread_calls, summary->calls);
			put_tally_text(&out->text, tally, style->summary_errnos);
		}
		output_drain(out);
	}
}
