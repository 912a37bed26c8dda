#include "record/tasks/tasks.h"

#include <signal.h>

#include "base/clock.h"
#include "image/jitdump.h"

#define MAX_ANCESTORS 8

static void add_note(void *notes, const char *text)
{
	notes_add(notes, "%s", text);
}

void tasks_init(struct tasks *tasks, struct binary_set *binaries, uint64_t start_ns,
		uint64_t epoch_ns)
{
	*tasks = (struct tasks){
		.binaries = binaries,
		.start_ns = start_ns,
		.epoch_ns = epoch_ns,
		.jit_host = { binaries->notes, &tasks->start_ns,
			      .places.writer = binaries->notes->writer },
		.runtime_host = { .note = add_note, .context = binaries->notes },
	};
}

// Takes `path`.
static void set_program(struct process *process, char *path)
{
	free(process->program);
	process->program = path;
	process->renames++;
}

static struct process *find_process(const struct tasks *tasks, pid_t pid)
{
	struct process **slot = process_map_get(&tasks->processes, pid);
	return slot ? *slot : NULL;
}

struct process_copy *process_copy_acquire(struct process *process)
{
	if (unlikely(!process->copy)) {
		process->copy = xmalloc(sizeof(*process->copy));
		*process->copy = (struct process_copy){
			.process = { .pid = process->pid,
				     .space = address_space_copy(&process->space),
				     .jit = jit_retain(process->jit),
				     .snapshot_ns = process->snapshot_ns },
			.references = 1,
		};
	}
	process->copy->references++;
	return process->copy;
}

void process_copy_release(struct process_copy *copy)
{
	if (!copy || --copy->references)
		return;
	jit_release(copy->process.jit);
	address_space_clear(&copy->process.space);
	free(copy);
}

// Call it whenever the mappings change.
static void drop_copy(struct process *process)
{
	process_copy_release(TAKE(process->copy));
}

struct mapping *tasks_find_original(const struct tasks *tasks, const struct process *copy,
				    const struct mapping *mapping)
{
	const struct process *process = find_process(tasks, copy->pid);
	struct mapping *now =
		process ? address_space_find(&process->space, mapping->code.start) : NULL;
	bool is_same = now && (mapping->binary || process->jit == copy->jit) &&
		       now->binary == mapping->binary && now->time_ns == mapping->time_ns &&
		       now->code.start == mapping->code.start &&
		       now->code.end == mapping->code.end && now->code.bias == mapping->code.bias;
	return is_same ? now : NULL;
}

void tasks_attach_runtime(struct tasks *tasks, struct process *process, struct binary *binary,
			  uint64_t bias)
{
	struct runtime base = { binary->runtime, &tasks->runtime_host, bias };
	if (!runtime_set_attach(&process->runtimes, &base))
		return;
	process->runtime_binaries[process->runtimes.count - 1] = binary;
	if (tasks->watch_runtimes)
		tasks->watch_runtimes(tasks, process);
}

static void detach_runtimes(struct tasks *tasks, struct process *process)
{
	runtime_set_clear(&process->runtimes);
	if (tasks->watch_runtimes)
		tasks->watch_runtimes(tasks, process);
}

void tasks_remove_thread(struct tasks *tasks, pid_t tid)
{
	struct thread **slot = thread_map_get(&tasks->threads, tid);
	if (!slot)
		return;
	struct process *process = (*slot)->process;
	free(*slot);
	thread_map_remove(&tasks->threads, tid);
	if (--process->thread_count)
		return;
	process_map_remove(&tasks->processes, process->pid);
	tasks->inherited -= process->inherited;
	tasks->last_queued = MAX(tasks->last_queued, process->last_queued);
	detach_runtimes(tasks, process);
	drop_copy(process);
	jit_release(process->jit);
	address_space_clear(&process->space);
	address_space_clear(&process->snapshot);
	free(process->program);
	free(process);
}

static void remove_process(struct tasks *tasks, pid_t pid)
{
	tasks_remove_thread(tasks, pid);
	if (!find_process(tasks, pid))
		return;
	map_for_each(slot, &tasks->threads) {
		const struct thread *thread = map_value(&tasks->threads, slot);
		if (thread->process->pid == pid)
			tasks_remove_thread(tasks, thread->tid);
	}
}

void tasks_clear(struct tasks *tasks)
{
	map_for_each(slot, &tasks->threads)
		tasks_remove_thread(tasks, map_value(&tasks->threads, slot)->tid);
	thread_map_free(&tasks->threads);
	process_map_free(&tasks->processes);
	jit_host_deinit(&tasks->jit_host);
	script_functions_deinit(&tasks->runtime_host.functions);
}

// The caller gives it a thread.
static struct process *add_process(struct tasks *tasks, pid_t pid, const char *comm,
				   uint64_t born_ns)
{
	struct process *process = xmalloc(sizeof(*process));
	// It may have the id of one that has ended, whose stacks must be stored first.
	*process = (struct process){ .pid = pid,
				     .born_ns = born_ns,
				     .last_queued = tasks->last_queued };
	comm_copy(process->comm, comm);
	return *process_map_put(&tasks->processes, pid) = process;
}

static struct thread *add_thread(struct tasks *tasks, struct process *process, pid_t tid,
				 const char *comm)
{
	struct thread *thread = xmalloc(sizeof(*thread));
	*thread = (struct thread){ .tid = tid, .process = process };
	comm_copy(thread->comm, comm);
	process->thread_count++;
	tasks_remove_thread(tasks, tid); // its exit was lost
	return *thread_map_put(&tasks->threads, tid) = thread;
}

static uint64_t identity_of(const struct target_mapping *mapped)
{
	uint64_t base = mapped->inode ? mapped->start - mapped->file_offset : 0;
	return (kh_str_hash_func(mapped->path) + base) * 0x9e3779b97f4a7c15 ^ mapped->inode ^
	       mapped->device << 40;
}

// [vsyscall] is only emulated by the kernel.
static bool is_code(const struct target_mapping *mapped)
{
	return mapped->executable && !string_equal(mapped->path, "[vsyscall]");
}

static struct jit *create_jit(struct tasks *tasks, const struct process *process,
			      struct jit *parent)
{
	if (tasks->binaries->past)
		return jit_create_nameless(&tasks->jit_host, parent);
	return jit_create(&tasks->jit_host, process->pid, parent,
			  process->born_ns ? process->born_ns - tasks->epoch_ns + tasks->start_ns :
					     0);
}

// A process through which to look for the files of this one. If it has ended, an ancestor is likely
// to have the same root directory. Whatever is found there is checked by its build id or inode.
static pid_t living_relative(const struct tasks *tasks, const struct process *process)
{
	const struct process *ancestor = tasks->binaries->past || !process->parent ? NULL : process;
	for (int depth = 0; ancestor && depth < MAX_ANCESTORS; depth++) {
		if (kill(ancestor->pid, 0) == 0 || errno != ESRCH)
			return ancestor->pid;
		ancestor = find_process(tasks, ancestor->parent);
	}
	return process->pid;
}

// A region goes on where the kernel has grown a mapping, or changed the protection of a part.
static void resolve_generated(struct tasks *tasks, struct process *process,
			      const struct target_mapping *mapped, struct mapping *mapping)
{
	if (!process->jit)
		process->jit = create_jit(tasks, process, NULL);
	const struct mapping *old =
		address_space_find(&process->space, mapping->code.start) ?:
			address_space_find(&process->space, mapping->code.end - 1);
	mapping->region = jit_map(process->jit, mapped, old && !old->binary ? &old->region : NULL);
	mapping->code.table = jit_table(process->jit);
	mapping->code.is_generated = true;
}

static struct mapping resolve_mapping(struct tasks *tasks, struct process *process,
				      uint64_t time_ns, const struct target_mapping *mapped)
{
	struct mapping mapping = {
		.code = { .start = mapped->start, .end = mapped->start + mapped->size },
		.file_offset = mapped->file_offset,
		.time_ns = time_ns,
		.identity = identity_of(mapped),
	};
	if (!jitdump_pid_in_path(mapped->path))
		mapping.binary =
			binary_for_mapping(tasks->binaries, living_relative(tasks, process), mapped,
					   tasks->epoch_ns + time_ns);
	uint64_t address = mapped->file_offset;
	if (mapping.binary && mapping.binary->image &&
	    !image_address_of(mapping.binary->image, mapped->file_offset, mapped->size, &address))
		mapping.binary = NULL;

	if (mapping.binary) {
		mapping.code.bias = mapped->start - address;
		mapping.code.table = mapping.binary->table;
		if (mapping.binary->runtime)
			tasks_attach_runtime(tasks, process, mapping.binary, mapping.code.bias);
	} else {
		resolve_generated(tasks, process, mapped, &mapping);
	}
	process->is_loading = false;
	return mapping;
}

struct reload {
	struct tasks *tasks;
	struct process *process;
	uint64_t time_ns;
};

static void reload_mapping(void *context, const struct target_mapping *mapped)
{
	const struct reload *reload = context;
	if (!is_code(mapped))
		return;
	struct mapping mapping =
		resolve_mapping(reload->tasks, reload->process, reload->time_ns, mapped);
	address_space_insert(&reload->process->snapshot, &mapping);
}

static void rename_thread(struct thread *thread, const char *comm)
{
	if (string_equal(thread->comm, comm))
		return;
	comm_copy(thread->comm, comm);
	thread->id = 0;
	if (thread->tid == thread->process->pid) {
		comm_copy(thread->process->comm, comm);
		thread->process->renames++;
	}
}

// If the process has ended, all its mappings become ambiguous: no names are better than wrong ones.
static void reload_process(struct tasks *tasks, struct thread *thread, uint64_t time_ns)
{
	struct process *process = thread->process;
	struct reload reload = { tasks, process, time_ns };
	struct proc_status status;
	if (proc_read_status(thread->tid, &status))
		rename_thread(thread, status.comm);
	char *program = proc_program(thread->tid);
	if (program)
		set_program(process, program);
	address_space_clear(&process->snapshot);
	process->snapshot_ns = now_ns() - tasks->start_ns;
	proc_each_mapping(thread->tid, reload_mapping, &reload);
	address_space_reconcile(&process->space, &process->snapshot);
	drop_copy(process);
	process->is_stale = false;
}

static void adopt_snapshot(struct process *process)
{
	address_space_reconcile(&process->space, &process->snapshot);
	address_space_clear(&process->space);
	process->space = process->snapshot;
	process->snapshot = (struct address_space){ 0 };
	process->snapshot_ns = 0;
	drop_copy(process);
}

struct mapping *process_find_mapping(const struct process *process, uint64_t address)
{
	struct mapping *mapping = address_space_find(&process->space, address);
	return unlikely(process->snapshot_ns) && mapping && mapping->is_ambiguous ? NULL : mapping;
}

static struct thread *discover_thread(struct tasks *tasks, struct task_time event)
{
	struct proc_status status = { .comm = "[unknown]" };
	struct process *process = find_process(tasks, event.pid);
	if (tasks->binaries->past) {
		process = process ?:
				    add_process(tasks, event.pid, event.pid ? status.comm : "swapper",
						0);
		return add_thread(tasks, process, event.tid, process->comm);
	}
	if (!process) {
		proc_read_status(event.pid, &status);
		process = add_process(tasks, event.pid, status.comm, 0);
		process->is_stale = true;
	}
	bool lives = proc_read_status(event.tid, &status);
	return add_thread(tasks, process, event.tid, lives ? status.comm : process->comm);
}

struct thread *tasks_add_existing(struct tasks *tasks, struct task_time event)
{
	struct thread **slot = thread_map_get(&tasks->threads, event.tid);
	bool is_known = slot && (*slot)->process->pid == event.pid;
	return likely(is_known) ? *slot : discover_thread(tasks, event);
}

struct thread *tasks_thread(struct tasks *tasks, struct task_time event)
{
	struct thread *thread = tasks_add_existing(tasks, event);
	if (unlikely(thread->process->is_stale))
		reload_process(tasks, thread, event.time_ns);
	if (unlikely(thread->process->snapshot_ns) && event.time_ns >= thread->process->snapshot_ns)
		adopt_snapshot(thread->process);
	return thread;
}

uint32_t tasks_thread_id(struct tasks *tasks, struct thread *thread)
{
	const struct process *process = thread->process;
	if (likely(thread->id && thread->process_renames == process->renames))
		return thread->id;
	thread->process_renames = process->renames;
	return thread->id = CAPTURE_WRITE(tasks->binaries->notes->writer, CAPTURE_TASK,
					  .task = { process->pid, thread->tid, thread->comm,
						    process->comm, process->program });
}

static void inherit_code(struct tasks *tasks, struct process *child, const struct process *parent,
			 uint64_t time_ns)
{
	child->program = parent->program ? xstrdup(parent->program) : NULL;
	child->inherited = parent->space.mappings.count;
	tasks->inherited += child->inherited;
	tasks->ever_inherited += child->inherited;
	if (parent->jit)
		child->jit = create_jit(tasks, child, parent->jit);
	for (size_t i = 0; i < parent->runtimes.count; i++)
		tasks_attach_runtime(tasks, child, parent->runtime_binaries[i],
				     parent->runtimes.runtimes[i]->bias);
	vector_for_each(original, &parent->space.mappings) {
		// Read /proc only if necessary: by now the child may well run another program.
		child->is_stale |= parent->snapshot_ns && original->is_ambiguous;
		struct mapping copy = *original;
		copy.time_ns = time_ns;
		copy.stored = false;
		if (!copy.binary)
			copy.code.table = jit_table(child->jit);
		vector_push(&child->space.mappings, copy);
	}
}

void tasks_fork(struct tasks *tasks, struct task_time parent, struct task_time child)
{
	if (child.pid != parent.pid)
		remove_process(tasks, child.pid); // its exit was lost
	const struct thread *creator = tasks_thread(tasks, parent);
	struct process *process = creator->process;
	if (child.pid != parent.pid) {
		process = add_process(tasks, child.pid, creator->comm,
				      tasks->epoch_ns + child.time_ns);
		process->parent = parent.pid;
		inherit_code(tasks, process, creator->process, child.time_ns);
	}
	add_thread(tasks, process, child.tid, creator->comm);
	tasks->births++;
}

// Whichever thread called exec now has the process's id, and the others are gone.
void tasks_exec(struct tasks *tasks, struct task_time event, const char *comm)
{
	const struct process *before = find_process(tasks, event.pid);
	pid_t parent = before ? before->parent : 0;
	remove_process(tasks, event.pid);
	struct process *process =
		add_process(tasks, event.pid, comm, tasks->epoch_ns + event.time_ns);
	process->is_loading = process->is_starting = true;
	process->parent = parent;
	add_thread(tasks, process, event.pid, comm);
}

void tasks_rename(struct tasks *tasks, struct task_time event, const char *comm)
{
	rename_thread(tasks_thread(tasks, event), comm);
}

void tasks_map(struct tasks *tasks, struct task_time event, const struct target_mapping *mapping)
{
	if (string_equal(mapping->path, "[vsyscall]"))
		return;
	struct process *process = tasks_thread(tasks, event)->process;
	struct mapping resolved = resolve_mapping(tasks, process, event.time_ns, mapping);
	address_space_insert(&process->space, &resolved);
	drop_copy(process);
	// The kernel maps a program before its loader, and /proc lists it first.
	if (!process->program && resolved.binary && resolved.binary->path[0] == '/')
		set_program(process, xstrdup(resolved.binary->path));
}

struct mapping_scan {
	struct tasks *tasks;
	struct task_time event;
	const struct address_space *known;
	bool differs;
};

static void map_if_new(void *context, const struct target_mapping *mapped)
{
	struct mapping_scan *scan = context;
	if (!is_code(mapped))
		return;
	const struct mapping *known = address_space_find(scan->known, mapped->start);
	if (known && known->identity == identity_of(mapped) &&
	    known->code.end >= mapped->start + mapped->size)
		return;
	tasks_map(scan->tasks, scan->event, mapped);
	scan->differs = true;
}

bool tasks_read_mappings(struct tasks *tasks, struct task_time event)
{
	struct mapping_scan scan = { tasks, event, &tasks_thread(tasks, event)->process->space };
	proc_each_mapping(event.tid, map_if_new, &scan);
	return scan.differs;
}

void tasks_exit(struct tasks *tasks, struct task_time event)
{
	// The kernel hides a privileged program from perf events by reporting an exit inside its
	// exec.
	const struct process *process = find_process(tasks, event.pid);
	if (process && process->is_loading && !process->is_stale) {
		tasks->hidden++;
		notes_add_file(tasks->binaries->notes,
			       "%s and its children were not sampled: the kernel hides a program "
			       "that is setuid, setgid or unreadable; record as root, or run a "
			       "plain copy",
			       process->comm);
	}
	tasks_remove_thread(tasks, event.tid);
}

static void mark_binaries(const struct address_space *space)
{
	vector_for_each(mapping, &space->mappings) {
		if (mapping->binary)
			mapping->binary->is_mapped = true;
	}
}

void tasks_release_binaries(struct tasks *tasks)
{
	if (!binary_set_has_grown(tasks->binaries))
		return;
	map_for_each(slot, &tasks->processes) {
		const struct process *process = map_value(&tasks->processes, slot);
		mark_binaries(&process->space);
		mark_binaries(&process->snapshot);
		for (size_t i = 0; i < process->runtimes.count; i++)
			process->runtime_binaries[i]->is_mapped = true;
	}
	binary_set_sweep(tasks->binaries);
}

void tasks_name_generated_code(struct tasks *tasks)
{
	map_for_each(slot, &tasks->processes)
		jit_name_frames(map_value(&tasks->processes, slot)->jit);
}

void tasks_mark_stale(struct tasks *tasks)
{
	map_for_each(slot, &tasks->processes)
		map_value(&tasks->processes, slot)->is_stale = true;
}
