// The executor that single-steps a thread, and decodes each instruction as it comes. It is slow but
// simple, which makes it the reference for testing the translator.
#include "engine/exact/tracer/executor.h"
#include "target/procfs/memory.h"

#define LONGEST_RUN 128
#define TRAP_BIT SIGNAL_BIT(SIGTRAP)

struct reserved {
	uint64_t address;
	size_t size; // 0 for nothing
	uint8_t bytes[16];
};

// Emulates load-exclusive and store-exclusive. Every step clears the CPU's reservation, so a
// stepped store-exclusive always fails and its retry loop never ends. We track the reservation
// instead, and make the store if memory still holds what the thread loaded.
struct reservation {
	struct exclusive next; // the instruction that is being stepped, if `pending` has a size
	struct reserved pending, loaded;
};

struct stepped_thread {
	uint64_t start, pc;
	uint8_t lengths[LONGEST_RUN];
	size_t count; // of instructions from `start` to `pc`
	struct transfer next; // the instruction at `pc`
	struct reservation reservation;
	bool blocks_trap;
};

struct stepped_space {
	struct id_map known; // run ids plus 1, by a hash of the run's description
	bool has_new_code;
};

static void take_registers(const struct exclusive *access, const struct thread_state *state,
			   uint8_t *bytes)
{
	for (size_t i = 0; i < access->count; i++) {
		if (access->data[i] >= 0)
			memcpy(bytes + i * access->size, &state->words[access->data[i]],
			       access->size);
	}
}

// Before each step. `code` starts at the pc.
static void reservation_before(struct reservation *reservation, struct code code,
			       const struct thread_state *state)
{
	const struct arch *arch = arch_native();
	struct exclusive *next = &reservation->next;
	reservation->pending = (struct reserved){ 0 };
	if (!arch->decode_exclusive || !arch->decode_exclusive(code, code.address, next))
		return;
	reservation->pending.address = state->words[next->address] & arch->address_mask;
	reservation->pending.size = (size_t)next->size * next->count;
	take_registers(next, state, reservation->pending.bytes);
}

static bool emulate_store(const struct reserved *loaded, const struct reserved *stored,
			  struct tracee *tracee)
{
	uint8_t current[sizeof(loaded->bytes)];
	size_t size = stored->size;
	return loaded->address == stored->address && loaded->size == size &&
	       tracee_await_other_steps(tracee) &&
	       target_read(tracee->tid, stored->address, current, size) == size &&
	       memcmp(current, loaded->bytes, size) == 0 &&
	       target_write(tracee->tid, stored->address, stored->bytes, size);
}

// After each step. If it changes the thread's registers, it changes `state` too.
static void reservation_after(struct reservation *reservation, struct tracee *tracee,
			      struct thread_state *state)
{
	const struct exclusive *access = &reservation->next;
	struct reserved *loaded = &reservation->loaded;
	if (!reservation->pending.size)
		return;
	if (!access->is_store) {
		// Read memory too, since a load into the zero register leaves no value.
		*loaded = reservation->pending;
		target_read(tracee->tid, loaded->address, loaded->bytes, loaded->size);
		return take_registers(access, state, loaded->bytes);
	}
	if (access->failed >= 0 && state->words[access->failed] &&
	    emulate_store(loaded, &reservation->pending, tracee)) {
		state->words[access->failed] = 0;
		tracee_set_state(tracee, state);
	}
	loaded->size = 0;
}

static void log_run(struct executor *executor UNUSED, struct task *task, uint32_t id, uint64_t sp)
{
	reporter_words(&task->stream, (uint32_t[]){ id, sp }, task_log_words(task, id));
}

static void end_run(struct executor *executor, struct task *task, struct transfer branch,
		    uint64_t sp)
{
	struct stepped_thread *s = task->data;
	uint64_t key = s->start;
	for (size_t i = 0; i < s->count; i++)
		key = (key ^ key >> 29 ^ s->lengths[i]) * 0x9e3779b97f4a7c15;
	key ^= branch.target << 8 | branch.kind;

	uint32_t *id = id_map_put(&((struct stepped_space *)task->space->data)->known, key);
	if (!*id) {
		struct code_run run = { s->start,
					branch.target,
					reporter_lengths(&task->stream, s->lengths, s->count),
					.count = s->count,
					.kind = branch_kind_of(branch.kind),
					.is_indirect = branch.is_indirect };
		*id = 1 + reporter_run(&task->stream, run);
	}
	s->count = 0;
	log_run(executor, task, *id - 1, sp);
}

static void decode_next(struct task *task, const struct thread_state *state)
{
	struct stepped_thread *s = task->data;
	uint8_t bytes[LONGEST_INSTRUCTION];
	size_t size = target_read(task->tracee->tid, s->pc, bytes, sizeof(bytes));
	struct code code = { { bytes, size }, s->pc };
	reservation_before(&s->reservation, code, state);
	if (!s->count)
		s->start = s->pc;
	if (!arch_native()->decode_transfer(code, s->pc, &s->next))
		s->next = (struct transfer){ .kind = TRANSFER_PLAIN };
	task->tracee->resume_mode = s->next.kind == TRANSFER_SYSCALL ? RESUME_SYSCALL : RESUME_STEP;
}

// The program has pushed its flags at `sp`, and must not find the single-step flag among them.
static void hide_step_flag(pid_t tid, uint64_t sp)
{
	unsigned bit = arch_native()->step_flag_bit;
	uint64_t address = sp + bit / 8;
	uint8_t byte;
	if (target_read(tid, address, &byte, 1) == 1)
		target_write(tid, address, &(uint8_t){ byte & ~(1U << bit % 8) }, 1);
}

// The instruction at `pc` has run.
static void advance(struct executor *executor, struct task *task, struct thread_state *state)
{
	struct stepped_thread *s = task->data;
	uint64_t pc = state_pc(state), sp = state_sp(state);
	reservation_after(&s->reservation, task->tracee, state);
	// For an instruction that we could not decode, the change of pc gives the length.
	s->lengths[s->count++] = s->next.length ?: pc - s->pc;
	bool is_branch = s->next.kind != TRANSFER_PLAIN && s->next.kind != TRANSFER_SYSCALL &&
			 (s->next.kind != TRANSFER_CONDITIONAL || pc == s->next.target);
	if (is_branch || s->count == LONGEST_RUN)
		end_run(executor, task, is_branch ? s->next : (struct transfer){ 0 }, sp);
	if (s->next.saves_flags)
		hide_step_flag(task->tracee->tid, sp);
	task->pc = s->pc = pc;
}

static enum enter_result enter(struct executor *executor UNUSED, struct task *task,
			       struct thread_state *state, struct buffer *why UNUSED)
{
	struct stepped_thread *s = task->data = task->data ?: xcalloc(1, sizeof(*s));
	struct stepped_space *space = task->space->data;
	if (!space || space->has_new_code)
		task_read_mappings(task);
	space = task->space->data = space ?: xcalloc(1, sizeof(*space));
	space->has_new_code = false;

	// If a step's signal were blocked, the kernel would reset its handler.
	uint64_t mask = tracee_signal_mask(task->tracee);
	s->blocks_trap = mask & TRAP_BIT;
	if (s->blocks_trap)
		tracee_set_signal_mask(task->tracee, mask & ~TRAP_BIT);
	s->pc = state_pc(state);
	decode_next(task, state);
	return ENTER_OK;
}

static bool consume_signal(struct executor *executor, struct task *task, const siginfo_t *info)
{
	const struct stepped_thread *s = task->data;
	const struct thread_state *state = tracee_state(task->tracee);
	if (!signal_is_step(info))
		return false;
	// A repeated string instruction stops after each iteration, but counts once.
	if (state && (state_pc(state) != s->pc || s->next.kind != TRANSFER_PLAIN)) {
		struct thread_state after = *state;
		advance(executor, task, &after);
		decode_next(task, &after);
	}
	return true;
}

static bool leave(struct executor *executor, struct task *task, struct thread_state *state,
		  bool at_call UNUSED)
{
	struct stepped_thread *s = task->data;
	if (state_pc(state) != s->pc)
		advance(executor, task, state);
	if (s->count)
		end_run(executor, task, (struct transfer){ 0 }, 0);
	if (s->blocks_trap)
		tracee_set_signal_mask(task->tracee, tracee_signal_mask(task->tracee) | TRAP_BIT);
	task->tracee->resume_mode = RESUME_SYSCALL;
	return false;
}

static bool remap(struct space *space, uint64_t start UNUSED, uint64_t size UNUSED,
		  bool may_add_code)
{
	struct stepped_space *stepped = space->data;
	if (stepped && may_add_code) {
		stepped->has_new_code = true;
		id_map_free(&stepped->known);
		reporter_new_code(&space->runs);
	}
	return true;
}

static void release_task(struct executor *executor UNUSED, struct task *task)
{
	free(TAKE(task->data));
}

static void release_space(struct executor *executor UNUSED, struct space *space,
			  struct tracee *tracee UNUSED)
{
	if (space->data)
		id_map_free(&((struct stepped_space *)space->data)->known);
	free(TAKE(space->data));
}

struct executor *stepper_create(struct reporter *reporter)
{
	static const struct executor_ops ops = {
		.enter = enter,
		.leave = leave,
		.consume_signal = consume_signal,
		.log = log_run,
		.remap = remap,
		.release_task = release_task,
		.release_space = release_space,
	};
	return xmemdup(&(struct executor){ &ops, reporter, .is_stepper = true },
		       sizeof(struct executor));
}
