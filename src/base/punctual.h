// Asks the scheduler to wake the calling thread on time, without giving it more of the CPU.
// Children would inherit that, so call it after forking the target.
#pragma once

void become_punctual(void);
