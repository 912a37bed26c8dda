// The sink that counts: instructions by address, and calls and inclusive cost by arc and by calling
// context. A jump to the start of another function is a call, and so is the entry to a signal
// handler. A call through a PLT stub counts for the stub, and again for the real callee.
#pragma once

#include "exact/run_sink.h"
#include "exact/runs.h"

// If there are `toggles`, only what runs inside one of those functions counts. Both are borrowed.
struct run_sink *call_counter_create(struct recorder *recorder, struct function_names toggles);
