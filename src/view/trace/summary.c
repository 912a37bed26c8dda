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
	vector_for_each(stats, &summary->all_stats)
		vector_free(&stats->by_code);
	id_map_free(&summary->thread_ids);
	key_map_free(&summary->stats_ids);
	vector_free(&summary->threads);
	vector_free(&summary->all_stats);
}

static struct trace_call_stats *stats_for(struct trace_summary *summary,
					  const struct capture_task *task,
					  const struct capture_syscall *call)
{
	uint32_t *slot = id_map_put(&summary->thread_ids, key_pair(task->pid, task->tid));
	uint32_t thread = find_or_add_index(&summary->threads, slot, (struct trace_thread){ 0 });
	slot = key_map_put(&summary->stats_ids, (struct key){ thread, call->abi, call->number });
	return find_or_add(
		&summary->all_stats, slot,
		(struct trace_call_stats){ thread, call->abi, call->number, .min_ns = UINT64_MAX });
}

static double mean_ns(const struct trace_call_stats *stats)
{
	return stats->calls ? (double)stats->total_ns / (double)stats->calls : 0;
}

static void count_error(struct trace_call_stats *stats, int code)
{
	stats->errors++;
	vector_for_each(errors, &stats->by_code) {
		if (errors->code == code) {
			errors->count++;
			return;
		}
	}
	vector_push(&stats->by_code, (struct trace_errors){ code, 1 });
}

void trace_summary_add(struct trace_summary *summary, const struct capture *capture,
		       const struct capture_syscall *call)
{
	if (call->state == CAPTURE_SYSCALL_OPEN)
		return;
	struct trace_call_stats *stats =
		stats_for(summary, &capture->tasks.items[call->task], call);
	struct trace_thread *thread = &summary->threads.items[stats->thread];
	thread->task = MAX(thread->task, call->task);
	thread->calls++;
	summary->calls++;

	// Welford's update, which stays exact where a sum of squares would cancel.
	double from_old_mean = (double)call->duration_ns - mean_ns(stats);
	stats->calls++;
	stats->total_ns += call->duration_ns;
	stats->squares += from_old_mean * ((double)call->duration_ns - mean_ns(stats));
	stats->min_ns = MIN(stats->min_ns, call->duration_ns);
	stats->max_ns = MAX(stats->max_ns, call->duration_ns);
	if (call->state == CAPTURE_SYSCALL_RETURNED && syscall_failed(call->result))
		count_error(stats, (int)-call->result);
}

// What perf calls stddev: the standard error of the mean, as a share of the mean.
static double stddev_percent(const struct trace_call_stats *stats)
{
	double calls = (double)stats->calls;
	if (stats->calls < 2 || !stats->total_ns)
		return 0;
	return 100 * sqrt(MAX(stats->squares, 0) / (calls - 1) / calls) / mean_ns(stats);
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

static void put_stats_text(struct buffer *out, const struct trace_call_stats *stats,
			   bool with_errnos)
{
	buffer_puts(out, "   ");
	size_t start = out->size;
	syscall_put_name(out, stats->abi, stats->number);
	text_pad(out, NAME_WIDTH - MIN(out->size - start, NAME_WIDTH));
	buffer_printf(out, " %8" PRIu64 " %7" PRIu64 " %9.3f %9.3f %9.3f %9.3f %7.2f%%\n",
		      stats->calls, stats->errors, (double)stats->total_ns / NS_PER_MS,
		      (double)stats->min_ns / NS_PER_MS, mean_ns(stats) / NS_PER_MS,
		      (double)stats->max_ns / NS_PER_MS, stddev_percent(stats));
	for (size_t i = 0; with_errnos && i < stats->by_code.count; i++) {
		text_pad(out, NAME_WIDTH + strlen("       "));
		trace_put_errno(out, stats->by_code.items[i].code);
		buffer_printf(out, ": %" PRIu64 "\n", stats->by_code.items[i].count);
	}
}

static void put_stats_json(struct buffer *out, const struct trace_call_stats *stats,
			   const struct capture_task *task)
{
	AUTO_BUFFER struct buffer name = { 0 };
	syscall_put_name(&name, stats->abi, stats->number);
	struct json json = json_start(out, JSON_SPACED);
	json_text(&json, "type", "summary");
	json_uint(&json, "pid", task->pid);
	json_uint(&json, "tid", task->tid);
	json_text(&json, "comm", task->comm);
	json_text(&json, "name", buffer_text(&name));
	json_uint(&json, "calls", stats->calls);
	json_uint(&json, "errors", stats->errors);
	json_uint(&json, "total_ns", stats->total_ns);
	json_uint(&json, "min_ns", stats->min_ns);
	json_uint(&json, "max_ns", stats->max_ns);
	json_object(&json, "errnos");
	vector_for_each(errors, &stats->by_code) {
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
static int compare_stats(const void *left, const void *right)
{
	const struct trace_call_stats *a = left, *b = right;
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
	vector_for_each(stats, &summary->all_stats) {
		stats->thread_calls = summary->threads.items[stats->thread].calls;
		vector_sort(&stats->by_code, compare_errors);
	}
	vector_sort(&summary->all_stats, compare_stats);
	if (!style->json)
		buffer_printf(&out->text, "\n Summary of events:\n%s",
			      summary->calls ? "" : "\n no system calls\n");
	if (!style->json && capture->totals.lost)
		put_losses_text(&out->text, capture);
	vector_for_each(stats, &summary->all_stats) {
		const struct capture_task *task =
			&capture->tasks.items[summary->threads.items[stats->thread].task];
		if (style->json) {
			put_stats_json(&out->text, stats, task);
		} else {
			if (stats == summary->all_stats.items || stats->thread != stats[-1].thread)
				put_thread_text(&out->text, &style->screen, task,
						stats->thread_calls, summary->calls);
			put_stats_text(&out->text, stats, style->summary_errnos);
		}
		output_drain(out);
	}
}
