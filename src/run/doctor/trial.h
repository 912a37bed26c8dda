// Does a real run on a busy child, and looks at what it delivers. That a system call is allowed
// proves little: a sandbox may accept the call and then report nothing.
#pragma once

#include "run/mode.h"

// The system call that the child keeps making.
#define TRIAL_SYSCALL "getppid"

// Returns NULL if the capture holds a sample, a system call or an instruction. If it stays empty
// and the run reports no error, the cause is `if_empty`. The caller has one thread.
MUST_USE struct error *trial_run(struct run_mode *mode, const char *if_empty);
