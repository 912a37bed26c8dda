#include "compat/events/cpu.h"

#include <stdio.h>
#include <sys/utsname.h>

#include "base/file.h"

#define TOP_SPEED_KHZ "/sys/devices/system/cpu/cpu0/cpufreq/cpuinfo_max_freq"
#define NAME_SETTING "CPU_NAME"
#define SPEED_SETTING "CPU_MHZ"

// Intel's models of family 6: Nehalem and Westmere; Haswell, Broadwell and the Skylakes.
static const uint8_t nehalems[] = { 0x1a, 0x1e, 0x1f, 0x2e, 0x25, 0x2c, 0x2f };
static const uint8_t haswells[] = { 0x3c, 0x3f, 0x45, 0x46, 0x3d, 0x47, 0x4f, 0x56,
				    0x4e, 0x5e, 0x55, 0x8e, 0x9e, 0xa5, 0xa6 };

// The value runs to the end of its line. It is empty if there is no such key.
static const char *field(const char *cpuinfo, const char *key)
{
	for (const char *line = cpuinfo; *line; line = strchrnul(line, '\n'), line += !!*line) {
		if (!starts_with(line, key))
			continue;
		const char *colon = line + strlen(key) + strspn(line + strlen(key), " \t");
		if (*colon == ':')
			return colon + 1 + strspn(colon + 1, " ");
	}
	return "";
}

static uint8_t l2_miss_mask(const char *cpuinfo)
{
	if (!starts_with(field(cpuinfo, "vendor_id"), "GenuineIntel") ||
	    strtol(field(cpuinfo, "cpu family"), NULL, 10) != 6)
		return 0;
	int model = (int)strtol(field(cpuinfo, "model"), NULL, 10);
	if (memchr(nehalems, model, sizeof(nehalems)))
		return OP_NEHALEM_L2_MISS;
	return memchr(haswells, model, sizeof(haswells)) ? OP_HASWELL_L2_MISS : 0;
}

static double speed(const char *text)
{
	double mhz = strtod(text, NULL);
	return mhz > 0 && mhz < 1e6 ? mhz : 0;
}

struct op_cpu op_cpu_parse(const char *cpuinfo)
{
	struct op_cpu cpu = {
		.name = "unknown",
		.mhz = speed(field(cpuinfo, "cpu MHz")),
		.is_amd = starts_with(field(cpuinfo, "vendor_id"), "AuthenticAMD"),
		.l2_miss_mask = l2_miss_mask(cpuinfo),
	};
	const char *name = field(cpuinfo, "model name");
	int length = (int)strcspn(name, "\n");
	if (length)
		snprintf(cpu.name, sizeof(cpu.name), "%.*s", length, name);
	return cpu;
}

struct op_cpu op_cpu_here(void)
{
	AUTO_FREE char *cpuinfo = file_text("/proc/cpuinfo");
	struct op_cpu cpu = op_cpu_parse(cpuinfo);
	// On Arm, cpuinfo names no model. Its speed is the current one, which may be an idle CPU's.
	struct utsname system;
	if (string_equal(cpu.name, "unknown") && uname(&system) == 0)
		snprintf(cpu.name, sizeof(cpu.name), "%s generic", system.machine);
	long top_khz = file_read_number(TOP_SPEED_KHZ, 0);
	if (top_khz > 0)
		cpu.mhz = (double)top_khz / 1000;
	return cpu;
}

void op_cpu_write(const struct op_cpu *cpu, struct settings_file *settings)
{
	AUTO_FREE char *mhz = xasprintf("%.3f", cpu->mhz);
	settings_set(settings, NAME_SETTING, cpu->name);
	settings_set(settings, SPEED_SETTING, mhz);
}

struct op_cpu op_cpu_of(const struct capture *capture)
{
	const char *name = capture_setting(capture, NAME_SETTING), *host = capture->meta.host;
	struct utsname system;
	if (!name && host && uname(&system) == 0 && string_equal(host, system.nodename))
		return op_cpu_here();
	struct op_cpu cpu = { .mhz = speed(capture_setting(capture, SPEED_SETTING) ?: "") };
	snprintf(cpu.name, sizeof(cpu.name), "%s", name && *name ? name : "unknown");
	return cpu;
}
