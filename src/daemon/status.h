// The status of a daemon, which every reply holds as NAME=VALUE settings, beside the settings that
// go into each slice. Counts run from the daemon's start.
#pragma once

#include "session/settings.h"

#define DAEMON_PID "PID"
#define DAEMON_STATE "STATE" // one of the next three
#define DAEMON_RECORDING "recording"
#define DAEMON_PAUSED "paused"
#define DAEMON_STALLED "stalled" // it cannot record, and keeps trying
#define DAEMON_STALL_CAUSE "TROUBLE" // why it is stalled
#define DAEMON_STARTED_NS "STARTED_NS" // by the real-time clock
#define DAEMON_RECORDED_NS "RECORDED_NS"
#define DAEMON_SCOPE "SCOPE" // a cgroup's directory; absent for the machine
#define DAEMON_RATES "RATES" // "cpu-clock at 19 Hz"
#define DAEMON_MAX_SIZE "MAX_SIZE"
#define DAEMON_RING_SIZE "RING_SIZE" // for the samples of each CPU, in bytes
#define DAEMON_SAMPLES "SAMPLES"
#define DAEMON_IN_KERNEL "IN_KERNEL"
#define DAEMON_TRUNCATED "TRUNCATED"
#define DAEMON_LOST "LOST"
#define DAEMON_CPU_SAMPLES "CPU_%zu_SAMPLES"
#define DAEMON_CPU_TRUNCATED "CPU_%zu_TRUNCATED"
#define DAEMON_CPU_LOST "CPU_%zu_LOST"
#define DAEMON_NOTE "NOTE_" // and a number
