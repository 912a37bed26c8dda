// Lowers the calling thread's wake-up latency, without giving it a larger share of the CPU.
// Children would inherit the settings, so call it after forking the target.
#pragma once

void request_low_latency(void);
