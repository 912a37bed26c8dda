// Explains why the kernel refuses one event or scope, although it allows perf events in general.
// These errors avoid the codes EACCES, EPERM and ENOSYS, which mean that all events are denied.
#pragma once

#include "perfabi/event_spec.h"
#include "target/scope.h"

// In each, `code` is the errno value of a failed open.

// A phrase that follows the event's name, such as "is unsupported by this CPU".
ALLOCATES struct error *refusal_of_event(int code, const struct event_spec *spec, bool sampling);
// A phrase too: the event is useless without kernel mode, which this user may not measure.
ALLOCATES struct error *refusal_of_kernel(void);
// A phrase too, or NULL: an uncore event can be counted only for the whole machine.
struct error *refusal_of_uncore(const struct event_code *code, const struct scope *scope);

// `target` is the process or thread, if the scope names any. `spec` may be NULL.
ALLOCATES struct error *refusal_of_scope(int code, const struct scope *scope, pid_t target,
					 const struct event_spec *spec);
ALLOCATES struct error *refusal_of_descriptors(size_t threads, size_t needed);

// Puts the event's name before a phrase. It takes ownership of `phrase`.
ALLOCATES struct error *refusal_named(const struct event_spec *spec, struct error *phrase);
