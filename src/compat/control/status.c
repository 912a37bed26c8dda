// opcontrol --status: the settings, and then what OProfile's /dev/oprofile holds, under the same
// names.
#include <inttypes.h>
#include <sys/sysinfo.h>

#include "base/escape.h"
#include "compat/control/profiler.h"

static void put_text(struct buffer *out, const char *label, const char *value)
{
	buffer_printf(out, "%s: ", label);
	escape_text(out, value && *value ? value : "none");
	buffer_putc(out, '\n');
}

static void put_settings(struct buffer *out, const struct settings_file *settings)
{
	static const char *const separations[] = { "library", "kernel", "thread", "cpu" };
	static const char *const optional[][2] = {
		{ "Buffer size", OP_BUFFER_SIZE },
		{ "CPU buffer watershed", OP_BUFFER_WATERSHED },
		{ "CPU buffer size", OP_CPU_BUFFER_SIZE },
		{ "Cgroup", OP_CGROUP },
	};
	struct op_setup setup = op_settings_setup(settings);
	put_text(out, "Session-dir", op_settings_dir(settings));
	for (size_t i = 0; i < setup.event_count; i++) {
		AUTO_FREE char *label = xasprintf("Event %zu", i);
		put_text(out, label, setup.events[i]);
	}
	buffer_puts(out, setup.separate ? "Separate options:" : "Separate options: none");
	for (size_t bit = 0; bit < ARRAY_LEN(separations); bit++) {
		if (setup.separate >> bit & 1)
			buffer_printf(out, " %s", separations[bit]);
	}
	buffer_putc(out, '\n');
	put_text(out, "vmlinux file", setup.vmlinux);
	put_text(out, "Image filter", setup.images);
	buffer_printf(out, "Call-graph depth: %u\n", setup.callgraph);
	array_for_each(line, optional) {
		const char *value = settings_get(settings, (*line)[1]);
		if (value && *value && !string_equal(value, "0"))
			put_text(out, (*line)[0], value);
	}
}

// Returns whether it is a hardware counter.
static bool put_counter(struct buffer *out, size_t index, const char *text)
{
	struct op_spec spec;
	AUTO(error_cleanup) struct error *err = op_spec_parse(text, OP_WITH_COUNT, &spec);
	if (err)
		return false;
	buffer_printf(out, "%zu/enabled: 1\n%zu/event: %s\n", index, index, spec.event->name);
	if (spec.event->kind != OP_EVENT_TIMER)
		buffer_printf(out, "%zu/count: %" PRIu64 "\n%zu/unit_mask: %u\n", index, spec.count,
			      index, spec.mask);
	buffer_printf(out, "%zu/kernel: %d\n%zu/user: %d\n", index, spec.kernel, index, spec.user);
	return spec.event->kind != OP_EVENT_TIMER && spec.event->kind != OP_EVENT_SOFTWARE;
}

static void put_device(struct buffer *out, const struct settings_file *status)
{
	static const char *const per_cpu[][2] = {
		{ "sample_received", DAEMON_CPU_SAMPLES },
		{ "sample_lost_overflow", DAEMON_CPU_LOST },
		{ "backtrace_aborted", DAEMON_CPU_TRUNCATED },
	};
	struct op_setup setup = op_settings_setup(status);
	uint64_t ring_size = settings_number(status, DAEMON_RING_SIZE);
	size_t cpus = sysconf(_SC_NPROCESSORS_CONF);
	buffer_putc(out, '\n');
	put_text(out, "Sampling", settings_get(status, DAEMON_RATES));
	if (settings_get(status, DAEMON_STALL_CAUSE))
		put_text(out, "Waiting, since it", settings_get(status, DAEMON_STALL_CAUSE));
	buffer_printf(out, "enable: %d\nbacktrace_depth: %u\npointer_size: %zu\n",
		      profiler_is(status, DAEMON_RECORDING), setup.callgraph, sizeof(void *));
	buffer_printf(out, "buffer_size: %" PRIu64 " bytes\ncpu_buffer_size: %" PRIu64 " bytes\n",
		      ring_size * get_nprocs(), ring_size);
	bool has_counter = false;
	for (size_t i = 0; i < setup.event_count; i++)
		has_counter |= put_counter(out, i, setup.events[i]);
	struct op_cpu cpu = op_cpu_here();
	put_text(out, "cpu_type", has_counter ? cpu.name : "timer");
	buffer_printf(out, "stats/event_lost_overflow: %" PRIu64 "\n",
		      settings_number(status, DAEMON_LOST));
	for (size_t i = 0; i < cpus; i++) {
		array_for_each(count, per_cpu) {
			AUTO_FREE char *name = xasprintf((*count)[1], i);
			buffer_printf(out, "stats/cpu%zu/%s: %" PRIu64 "\n", i, (*count)[0],
				      settings_number(status, name));
		}
	}
}

void profiler_put_status(struct buffer *out, const struct settings_file *settings,
			 const struct settings_file *status)
{
	if (status->count)
		buffer_printf(out, "Daemon %s: pid %" PRIu64 "\n",
			      profiler_is(status, DAEMON_RECORDING) ? "running" : "paused",
			      settings_number(status, DAEMON_PID));
	else
		buffer_puts(out, "Daemon not running\n");
	put_settings(out, settings);
	if (status->count)
		put_device(out, status);
}
