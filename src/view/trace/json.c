// A JSON object on a line for each event. A call has exactly one, however long it blocks.
#include <sys/wait.h>

#include "base/json.h"
#include "view/trace/line.h"

// `task` may be 0.
static struct json begin(const struct trace_line *line, const char *type, uint64_t time_ns,
			 uint32_t task_id)
{
	const struct capture_task *task = &line->capture->tasks.items[task_id];
	struct json json = json_start(line->out, JSON_SPACED);
	json_text(&json, "type", type);
	json_uint(&json, "time_ns", trace_line_time(line, time_ns));
	if (task_id) {
		json_uint(&json, "pid", task->pid);
		json_uint(&json, "tid", task->tid);
		json_text(&json, "comm", task->comm);
	}
	return json;
}

// For a name from our own tables, which needs no escaping.
static void put_name(struct json *json, const char *key, void (*put)(struct buffer *, int),
		     int number)
{
	json_put_quote(json_next(json, key));
	put(json->out, number);
	json_put_quote(json->out);
}

static void put_outcome(struct json *json, const struct syscall_call *call)
{
	int code = trace_errno_of(call);
	if (call->returned)
		json_int(json, "result", code ? -1 : call->result);
	else
		json_null(json, "result");
	if (code)
		put_name(json, "errno", trace_put_errno, code);
	else
		json_null(json, "errno");
}

static void put_syscall(const struct trace_line *line, const struct capture_record *any)
{
	const struct capture_syscall *record = &any->syscall;
	if (record->state == CAPTURE_SYSCALL_OPEN)
		return;
	struct syscall_call call = trace_call_of(record);
	struct buffer *out = line->out;
	struct json json = begin(line, "syscall", record->time_ns, record->task);
	json_uint(&json, "duration_ns", record->duration_ns);
	json_put_quote(json_next(&json, "name"));
	syscall_put_name(out, call.abi, call.number);
	json_put_quote(out);
	syscall_put_args_json(json_next(&json, "args"), &call);
	put_outcome(&json, &call);

	json_array(&json, "stack");
	bool truncated = trace_stacks_put_json(line->stacks, &json, line->capture, record->stack);
	json_end(&json);
	json_bool(&json, "truncated", truncated);
	json_finish(&json);
}

static void put_signal(const struct trace_line *line, const struct capture_record *record)
{
	struct json json = begin(line, "signal", record->signal.time_ns, record->signal.task);
	put_name(&json, "signal", syscall_put_signal, (int)record->signal.number);
	AUTO_BUFFER struct buffer info = { 0 };
	if (record->signal.siginfo.size)
		syscall_put_siginfo(&info, record->signal.siginfo);
	json_text(&json, "info", info.size ? buffer_text(&info) : NULL);
	json_finish(&json);
}

static void put_exit(const struct trace_line *line, const struct capture_record *record)
{
	struct json json = begin(line, "exit", record->exit.time_ns, record->exit.task);
	int status = (int)record->exit.status;
	bool killed = WIFSIGNALED(status);
	json_uint(&json, "status", killed ? 128 + WTERMSIG(status) : WEXITSTATUS(status));
	if (killed)
		put_name(&json, "signal", syscall_put_signal, WTERMSIG(status));
	else
		json_null(&json, "signal");
	json_bool(&json, "core_dumped", killed && WCOREDUMP(status));
	json_finish(&json);
}

static void put_loss(const struct trace_line *line, const struct capture_record *record)
{
	struct json json = begin(line, "lost", record->loss.time_ns, 0);
	json_uint(&json, "count", record->loss.count);
	json_finish(&json);
}

trace_line_writer *const trace_json_writers[CAPTURE_KIND_LIMIT] = {
	[CAPTURE_SYSCALL] = put_syscall,
	[CAPTURE_SIGNAL] = put_signal,
	[CAPTURE_EXIT] = put_exit,
	[CAPTURE_LOSS] = put_loss,
};
