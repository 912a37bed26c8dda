// The CPU, as OProfile's reports name it. A slice holds that of the machine which recorded it.
#pragma once

#include "compat/setup.h"

#define OP_NEHALEM_L2_MISS 0xaa
#define OP_HASWELL_L2_MISS 0x3f

struct op_cpu {
	char name[96]; // any bytes; never empty
	double mhz; // 0 if unknown
	bool is_amd;
	uint8_t l2_miss_mask; // of its own L2_RQSTS event; 0 if we know of none
};

struct op_cpu op_cpu_here(void);
// From the text of /proc/cpuinfo.
struct op_cpu op_cpu_parse(const char *cpuinfo);

void op_cpu_write(const struct op_cpu *cpu, struct settings_file *settings);
// For a capture that does not say: this machine's if it was recorded here, or else an unknown one.
struct op_cpu op_cpu_of(const struct capture *capture);
