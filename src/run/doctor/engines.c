#include "run/doctor/engines.h"

#include "arch/arch.h"
#include "run/modes/counting.h"
#include "run/modes/exact.h"
#include "run/modes/sampling.h"
#include "run/modes/tracing.h"

// `working` is a set of NEEDS() bits.
static const char *first_engine(const struct run_mode *mode, enum target_kind kind,
				unsigned working)
{
	static const enum scope_kind scopes[] = { SCOPE_COMMAND, SCOPE_PROCESSES, SCOPE_MACHINE };
	const struct scope scope = { scopes[kind] };
	// To attach takes more of ptrace than to launch, and the machine takes more of perf events.
	if (kind == TARGET_MACHINE || (kind == TARGET_ATTACHED && !(working & NEEDS(ATTACH))))
		working &= ~NEEDS(LAUNCH);
	if (kind == TARGET_MACHINE && !(working & NEEDS(WHOLE_CPUS)))
		working &= ~NEEDS(TIMER);
	for (const struct engine_row *row = mode->ops->engines;
	     (row = run_mode_next_engine(mode, &scope, row)); row++) {
		if (!(row->needs & ~working))
			return row->name;
	}
	return mode->ops == &counting_ops && kind == TARGET_COMMAND ? "rusage" : NULL;
}

void doctor_forecast_engines(struct findings *findings)
{
	const struct {
		const char *command;
		const struct run_mode *mode;
	} users[ARRAY_LEN(findings->forecasts)] = {
		{ "calls", &(struct exact_mode){ { &exact_ops }, .counts_calls = true }.mode },
		{ "record", &(struct sampling_mode){ { &sampling_ops } }.mode },
		{ "stat", &(struct counting_mode){ { &counting_ops } }.mode },
		{ "trace", &(struct tracing_mode){ { &tracing_ops } }.mode },
	};
	unsigned working = arch_native()->translator ? NEEDS(TRANSLATOR) : 0;
	for (size_t id = 0; id < FACILITY_COUNT; id++)
		working |= (unsigned)(findings->of[id].state < FINDING_FAILS) << id;
	for (size_t i = 0; i < ARRAY_LEN(users); i++) {
		struct engine_forecast *forecast = &findings->forecasts[i];
		forecast->command = users[i].command;
		for (enum target_kind kind = 0; kind < TARGET_KINDS; kind++)
			forecast->engines[kind] = first_engine(users[i].mode, kind, working);
	}
}
