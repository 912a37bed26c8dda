// A JSON object on a line for each event. A call has exactly one, however long it blocks.
#include <sys/wait.h>

#include "syscall/decode.h"
#include "view/text/fields.h"
#include "view/trace/line.h"

// `task` may be 0.
static struct fields begin(const struct trace_line *line, const char *type, uint64_t time_ns,
			   uint32_t task_id)
{
	const struct capture_task *task = &line->capture->tasks.items[task_id];
	struct fields fields = { line->out, FIELDS_JSON };
	buffer_putc(line->out, '{');
	fields_text(&fields, "type", type);
	fields_number(&fields, "time_ns", trace_line_time(line, time_ns));
	if (task_id) {
		fields_number(&fields, "pid", task->pid);
		fields_number(&fields, "tid", task->tid);
		fields_text(&fields, "comm", task->comm);
	}
	return fields;
}

// For a name from our own tables, which needs no escaping.
static void put_name(struct fields *fields, const char *key, void (*put)(struct buffer *, int),
		     int number)
{
	fields_key(fields, key);
	buffer_putc(fields->out, '"');
	put(fields->out, number);
	buffer_putc(fields->out, '"');
}

static void put_outcome(struct fields *fields, const struct syscall_call *call)
{
	bool failed = call->returned && syscall_failed(call->result);
	fields_key(fields, "result");
	if (call->returned)
		buffer_put_signed(fields->out, failed ? -1 : call->result);
	else
		buffer_puts(fields->out, "null");
	if (failed)
		put_name(fields, "errno", trace_put_errno, (int)-call->result);
	else
		fields_text(fields, "errno", NULL);
}

static void put_syscall(const struct trace_line *line, const struct capture_record *any)
{
	const struct capture_syscall *record = &any->syscall;
	if (record->state == CAPTURE_SYSCALL_OPEN)
		return;
	struct syscall_call call = trace_call_of(record);
	struct buffer *out = line->out;
	struct fields fields = begin(line, "syscall", record->time_ns, record->task);
	fields_number(&fields, "duration_ns", record->duration_ns);
	fields_key(&fields, "name");
	buffer_putc(out, '"');
	syscall_put_name(out, call.abi, call.number);
	buffer_putc(out, '"');
	fields_key(&fields, "args");
	syscall_put_args_json(out, &call);
	put_outcome(&fields, &call);
	fields_key(&fields, "stack");
	buffer_putc(out, '[');
	bool truncated = trace_stacks_put(line->stacks, out, line->capture, record->stack);
	buffer_putc(out, ']');
	fields_flag(&fields, "truncated", truncated);
	buffer_puts(out, "}\n");
}

static void put_signal(const struct trace_line *line, const struct capture_record *record)
{
	struct fields fields = begin(line, "signal", record->signal.time_ns, record->signal.task);
	put_name(&fields, "signal", syscall_put_signal, (int)record->signal.number);
	AUTO_BUFFER struct buffer info = { 0 };
	if (record->signal.siginfo.size)
		syscall_put_siginfo(&info, record->signal.siginfo);
	fields_text(&fields, "info", info.size ? buffer_text(&info) : NULL);
	buffer_puts(line->out, "}\n");
}

static void put_exit(const struct trace_line *line, const struct capture_record *record)
{
	struct fields fields = begin(line, "exit", record->exit.time_ns, record->exit.task);
	int status = (int)record->exit.status;
	bool killed = WIFSIGNALED(status);
	fields_number(&fields, "status", killed ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
	if (killed)
		put_name(&fields, "signal", syscall_put_signal, WTERMSIG(status));
	else
		fields_text(&fields, "signal", NULL);
	fields_flag(&fields, "core_dumped", killed && WCOREDUMP(status));
	buffer_puts(line->out, "}\n");
}

static void put_loss(const struct trace_line *line, const struct capture_record *record)
{
	struct fields fields = begin(line, "lost", record->loss.time_ns, 0);
	fields_number(&fields, "count", record->loss.count);
	buffer_puts(line->out, "}\n");
}

trace_line_writer *const trace_json_writers[CAPTURE_KIND_LIMIT] = {
	[CAPTURE_SYSCALL] = put_syscall,
	[CAPTURE_SIGNAL] = put_signal,
	[CAPTURE_EXIT] = put_exit,
	[CAPTURE_LOSS] = put_loss,
};
