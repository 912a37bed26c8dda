#include "engine/exact/stepper/reservation.h"

#include "target/procfs/memory.h"

static void take_registers(const struct exclusive *access, const struct thread_state *state,
			   uint8_t *bytes)
{
	for (size_t i = 0; i < access->count; i++) {
		if (access->data[i] >= 0)
			memcpy(bytes + i * access->size, &state->words[access->data[i]],
			       access->size);
	}
}

void reservation_before(struct reservation *reservation, struct code code,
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

static bool store(const struct reserved *loaded, const struct reserved *stored,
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

void reservation_after(struct reservation *reservation, struct tracee *tracee,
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
	    store(loaded, &reservation->pending, tracee)) {
		state->words[access->failed] = 0;
		tracee_set_state(tracee, state);
	}
	loaded->size = 0;
}
