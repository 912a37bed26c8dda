// What BPF programs need to know of a process's runtimes, in order to copy their state at the same
// instant as a stack. It is compiled for those programs too.
#pragma once

#include "runtime/go/layout.h"
#include "runtime/python/layout.h"

// A runtime that the process lacks has a zeroed member.
struct runtime_request {
	struct go_request go;
	struct python_request python;
};
