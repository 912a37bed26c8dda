#include "engine/bpf/engine.h"

struct error *bpf_engine_create(const struct trace_setup *setup UNUSED, struct engine **ret UNUSED)
{
	return error_create(EPERM, "use --engine ptrace", "this build has no BPF engine");
}
