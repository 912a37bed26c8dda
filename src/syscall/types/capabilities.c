// The capabilities of a thread.
#include <linux/capability.h>

#include "syscall/types/define.h"

const struct type type_capability = ENUM(
	VALUES(CAP_, CHOWN, DAC_OVERRIDE, DAC_READ_SEARCH, FOWNER, FSETID, KILL, SETGID, SETUID,
	       SETPCAP, LINUX_IMMUTABLE, NET_BIND_SERVICE, NET_BROADCAST, NET_ADMIN, NET_RAW,
	       IPC_LOCK, IPC_OWNER, SYS_MODULE, SYS_RAWIO, SYS_CHROOT, SYS_PTRACE, SYS_PACCT,
	       SYS_ADMIN, SYS_BOOT, SYS_NICE, SYS_RESOURCE, SYS_TIME, SYS_TTY_CONFIG, MKNOD, LEASE,
	       AUDIT_WRITE, AUDIT_CONTROL, SETFCAP, MAC_OVERRIDE, MAC_ADMIN, SYSLOG, WAKE_ALARM,
	       BLOCK_SUSPEND, AUDIT_READ, PERFMON, BPF, CHECKPOINT_RESTORE));

const struct type type_capability_header = STRUCT(
	8,
	{ "version", 0, THE(FLAGS(VALUES(_LINUX_CAPABILITY_, VERSION_1, VERSION_2, VERSION_3))) },
	{ "pid", 4, &type_int });

// The low halves of the three sets come first. Version 1 has no high ones.
static void put_sets(struct arg_decoder *d, const struct type *type UNUSED, struct span bytes)
{
	static const char *const names[] = { "effective", "permitted", "inheritable" };
	struct span header = find_copy(d->call, SYSCALL_COPY_ON_ENTRY, d->call->args[0]);
	bool is_narrow = number_in(part_of(header, 0, 4)) == _LINUX_CAPABILITY_VERSION_1;

	const char *outer = emit_open(&d->emit, '{');
	for (size_t i = 0; i < ARRAY_LEN(names); i++) {
		uint64_t high = is_narrow ? 0 : number_in(part_of(bytes, 12 + 4 * i, 4));
		emit_key(&d->emit, names[i]);
		put_set(d, &type_capability, number_in(part_of(bytes, 4 * i, 4)) | high << 32,
			CAP_CHECKPOINT_RESTORE + 1);
	}
	emit_close(&d->emit, '}', outer);
}

const struct type type_capability_sets = { put_sets, 24 };
