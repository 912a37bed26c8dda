// Making processes, waiting for them, and their limits and settings.
#include <linux/ioprio.h>
#include <linux/sched.h>
#include <linux/seccomp.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/random.h>
#include <sys/resource.h>
#include <sys/wait.h>

#include "syscall/types/define.h"

#define CLONE_BITS                                                                                 \
	BITS(CLONE_, VM, FS, FILES, SIGHAND, PIDFD, PTRACE, VFORK, PARENT, THREAD, NEWNS, SYSVSEM, \
	     SETTLS, PARENT_SETTID, CHILD_CLEARTID, DETACHED, UNTRACED, CHILD_SETTID, NEWCGROUP,   \
	     NEWUTS, NEWIPC, NEWUSER, NEWPID, NEWNET, IO)

const struct type type_clone3_flags = FLAGS_OF_SIZE(8, CLONE_BITS, BITS(CLONE_, NEWTIME),
						    BIT("CLEAR_SIGHAND", CLONE_CLEAR_SIGHAND),
						    BIT("INTO_CGROUP", CLONE_INTO_CGROUP));
const struct type type_namespaces = FLAGS(CLONE_BITS, BITS(CLONE_, NEWTIME));

// The low byte is the signal that the parent gets when the child ends.
static void put_clone_flags(struct arg_decoder *d, const struct type *type UNUSED,
			    struct span bytes)
{
	uint64_t flags = number_in(bytes);
	emit_quote(&d->emit);
	bool any = append_flags(d->emit.out, type_namespaces.names, flags & ~CSIGNAL);
	if (any && (flags & CSIGNAL))
		buffer_putc(d->emit.out, '|');
	if (!any || (flags & CSIGNAL))
		append_signal(d->emit.out, flags & CSIGNAL);
	emit_quote(&d->emit);
}

const struct type type_clone_flags = { put_clone_flags, 4 };

#define ADDRESS_IF_ANY(flags) DEPENDS(IF_BITS(0, flags, 0, IGNORED), OTHERWISE(&type_address))
const struct type type_clone_parent_tid = ADDRESS_IF_ANY(CLONE_PARENT_SETTID | CLONE_PIDFD);
const struct type type_clone_child_tid = ADDRESS_IF_ANY(CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID);
const struct type type_clone_tls = ADDRESS_IF_ANY(CLONE_SETTLS);

// The C library fills in addresses that its flags do not ask for.
static void put_clone_args(struct arg_decoder *d, const struct type *type, struct span bytes)
{
	struct clone_args args = { 0 };
	struct reader r = reader_at(bytes, 0);
	reader_copy(&r, &args, bytes.size);
	if (!(args.flags & CLONE_PIDFD))
		args.pidfd = 0;
	if (!(args.flags & CLONE_PARENT_SETTID))
		args.parent_tid = 0;
	if (!(args.flags & (CLONE_CHILD_SETTID | CLONE_CHILD_CLEARTID)))
		args.child_tid = 0;
	put_struct(d, type, (struct span){ (const uint8_t *)&args, bytes.size });
}

#define CLONE(member, ...)                                                \
	{                                                                 \
#member, offsetof(struct clone_args, member), __VA_ARGS__ \
	}
const struct type type_clone_args = {
	put_clone_args,
	sizeof(struct clone_args),
	.elastic = true,
	.fields =
		FIELDS(CLONE(flags, &type_clone3_flags), CLONE(pidfd, &type_address, IF_SET),
		       CLONE(child_tid, &type_address, IF_SET),
		       CLONE(parent_tid, &type_address, IF_SET), CLONE(exit_signal, &type_signal),
		       CLONE(stack, &type_address, IF_SET), CLONE(stack_size, &type_ulong, IF_SET),
		       CLONE(tls, &type_address, IF_SET), CLONE(set_tid, &type_address, IF_SET),
		       CLONE(set_tid_size, &type_ulong, IF_SET), CLONE(cgroup, &type_int, IF_SET)),
};

static void put_wait_status(struct arg_decoder *d, const struct type *type UNUSED,
			    struct span bytes)
{
	struct emitter *e = &d->emit;
	int status = number_in(bytes);
	const char *outer = emit_open(e, '{');
	if (WIFEXITED(status)) {
		emit_key(e, "exited");
		buffer_put_decimal(e->out, WEXITSTATUS(status));
	} else if (WIFCONTINUED(status)) {
		emit_key(e, "continued");
		buffer_puts(e->out, "true");
	} else if (WIFSTOPPED(status)) {
		emit_key(e, "stopped");
		put_number(d, &type_signal, WSTOPSIG(status));
		put_fields(d, FIELDS({ "ptrace_event", 2, &type_ushort, IF_SET }), bytes);
	} else {
		emit_key(e, "killed");
		put_number(d, &type_signal, WTERMSIG(status));
		if (WCOREDUMP(status)) {
			emit_key(e, "core_dumped");
			buffer_puts(e->out, "true");
		}
	}
	emit_close(e, '}', outer);
}

const struct type type_rusage = GROWING_STRUCT(
	144, { "ru_utime", 0, &type_timeval }, { "ru_stime", 16, &type_timeval },
	{ "ru_maxrss", 32, &type_long }, { "ru_minflt", 64, &type_long, IN_JSON },
	{ "ru_majflt", 72, &type_long, IN_JSON }, { "ru_inblock", 88, &type_long, IN_JSON },
	{ "ru_oublock", 96, &type_long, IN_JSON }, { "ru_nvcsw", 128, &type_long, IN_JSON },
	{ "ru_nivcsw", 136, &type_long, IN_JSON });
const struct type type_rusage_who = ENUM(VALUES(RUSAGE_, SELF, CHILDREN, THREAD));

#define IF_REAPED(type) POINTER(type, ON_EXIT, .how = SYSCALL_FIXED, .needs_result = true)
const struct type type_wait_status = IF_REAPED(THE({ put_wait_status, 4 }));
const struct type type_wait_rusage = IF_REAPED(&type_rusage);

#define WAIT_BITS BITS(W, NOHANG, EXITED, CONTINUED, NOWAIT), BITS(__W, NOTHREAD, ALL, CLONE)
const struct type type_wait4_options = FLAGS(WAIT_BITS, BITS(W, UNTRACED));
const struct type type_waitid_options = FLAGS(WAIT_BITS, BITS(W, STOPPED));
const struct type type_waitid_kind = ENUM(VALUES(P_, ALL, PID, PGID, PIDFD));

static void put_limit(struct arg_decoder *d, const struct type *type UNUSED, struct span bytes)
{
	if (number_in(bytes) == RLIM64_INFINITY)
		emit_word(&d->emit, "INFINITY");
	else
		buffer_put_decimal(d->emit.out, number_in(bytes));
}

static const struct type limit = { put_limit, 8 };
const struct type type_rlimit = STRUCT(16, { "rlim_cur", 0, &limit }, { "rlim_max", 8, &limit });
const struct type type_resource =
	ENUM(VALUES(RLIMIT_, CPU, FSIZE, DATA, STACK, CORE, RSS, NPROC, NOFILE, MEMLOCK, AS, LOCKS,
		    SIGPENDING, MSGQUEUE, NICE, RTPRIO, RTTIME));

const struct type type_priority_kind = ENUM(VALUES(PRIO_, PROCESS, PGRP, USER));
const struct type type_sched_policy =
	FLAGS(CHOICES(0xff, SCHED_, NORMAL, FIFO, RR, BATCH, IDLE, DEADLINE), { "EXT", 7, 0xff },
	      BITS(SCHED_, RESET_ON_FORK));
const struct type type_sched_param = STRUCT(4, { "sched_priority", 0, &type_int });
const struct type type_sched_policy_result = EXPLAINED(&type_sched_policy);
const struct type type_sched_attr = STRUCT(
	48, { "sched_policy", 4, &type_sched_policy },
	{ "sched_flags", 8,
	  THE(FLAGS(BITS(SCHED_FLAG_, RESET_ON_FORK, RECLAIM, DL_OVERRUN, KEEP_POLICY, KEEP_PARAMS,
			 UTIL_CLAMP_MIN, UTIL_CLAMP_MAX))) },
	{ "sched_nice", 16, &type_int }, { "sched_priority", 20, &type_uint },
	{ "sched_runtime", 24, &type_ulong, IF_SET }, { "sched_deadline", 32, &type_ulong, IF_SET },
	{ "sched_period", 40, &type_ulong, IF_SET });
const struct type type_ioprio_kind = ENUM(VALUES(IOPRIO_WHO_, PROCESS, PGRP, USER));
// The bits that are left are the level within the class.
const struct type type_ioprio =
	FLAGS({ "RT", 1 << 13, 7 << 13 }, { "BE", 2 << 13, 7 << 13 }, { "IDLE", 3 << 13, 7 << 13 });
const struct type type_personality =
	FLAGS(VALUE("QUERY", UINT32_MAX), CHOICES(PER_MASK, PER_, LINUX, LINUX32),
	      BITS(, UNAME26, ADDR_NO_RANDOMIZE, MMAP_PAGE_ZERO, ADDR_COMPAT_LAYOUT,
		   READ_IMPLIES_EXEC, ADDR_LIMIT_32BIT, ADDR_LIMIT_3GB));

static void put_cpus(struct arg_decoder *d, const struct type *type UNUSED, struct span bytes)
{
	put_bit_numbers(d, bytes, 8 * bytes.size);
}

const struct type type_cpu_set = { put_cpus, 1024, .elastic = true };

const struct type type_prctl_option =
	ENUM(VALUES(PR_, SET_PDEATHSIG, GET_PDEATHSIG, GET_DUMPABLE, SET_DUMPABLE, GET_KEEPCAPS,
		    SET_KEEPCAPS, SET_NAME, GET_NAME, GET_SECCOMP, SET_SECCOMP, CAPBSET_READ,
		    CAPBSET_DROP, GET_TSC, SET_TSC, GET_SECUREBITS, SET_SECUREBITS, SET_TIMERSLACK,
		    GET_TIMERSLACK, TASK_PERF_EVENTS_DISABLE, TASK_PERF_EVENTS_ENABLE, MCE_KILL,
		    SET_MM, SET_PTRACER, SET_CHILD_SUBREAPER, GET_CHILD_SUBREAPER, SET_NO_NEW_PRIVS,
		    GET_NO_NEW_PRIVS, GET_TID_ADDRESS, SET_THP_DISABLE, GET_THP_DISABLE,
		    CAP_AMBIENT, SVE_SET_VL, SVE_GET_VL, GET_SPECULATION_CTRL, SET_SPECULATION_CTRL,
		    PAC_RESET_KEYS, SET_TAGGED_ADDR_CTRL, GET_TAGGED_ADDR_CTRL,
		    SET_SYSCALL_USER_DISPATCH, SCHED_CORE, SET_VMA),
	     VALUE("SET_MDWE", 65), VALUE("GET_MDWE", 66));

// Options are known here by how many arguments they take; any other shows all four.
#define OPTION(name, type) IF_EQUAL(0, PR_##name, type)
#define TAKING_NONE                                                                 \
	OPTION(GET_DUMPABLE, IGNORED), OPTION(GET_KEEPCAPS, IGNORED),               \
		OPTION(GET_SECCOMP, IGNORED), OPTION(GET_SECUREBITS, IGNORED),      \
		OPTION(GET_TIMERSLACK, IGNORED), OPTION(GET_NO_NEW_PRIVS, IGNORED), \
		OPTION(GET_THP_DISABLE, IGNORED)
#define TAKING_A_NUMBER(type)                                                               \
	OPTION(SET_DUMPABLE, type), OPTION(SET_KEEPCAPS, type), OPTION(CAPBSET_READ, type), \
		OPTION(CAPBSET_DROP, type), OPTION(SET_SECUREBITS, type),                   \
		OPTION(SET_TIMERSLACK, type), OPTION(SET_PTRACER, type),                    \
		OPTION(SET_CHILD_SUBREAPER, type), OPTION(SET_NO_NEW_PRIVS, type)

static const struct type thread_name = { put_chars, 16, .elastic = true };

const struct type type_prctl_arg2 = DEPENDS(
	TAKING_NONE, OPTION(CAPBSET_READ, &type_capability), OPTION(CAPBSET_DROP, &type_capability),
	TAKING_A_NUMBER(&type_long), OPTION(SET_NAME, &type_string),
	OPTION(GET_NAME, THE(WRITES(&thread_name))), OPTION(SET_PDEATHSIG, &type_signal),
	OPTION(GET_PDEATHSIG, THE(WRITES(&type_signal))),
	OPTION(GET_CHILD_SUBREAPER, THE(WRITES(&type_int))), OTHERWISE(&type_hex));
const struct type type_prctl_arg3 = DEPENDS(
	TAKING_NONE, TAKING_A_NUMBER(IGNORED), OPTION(SET_NAME, IGNORED), OPTION(GET_NAME, IGNORED),
	OPTION(SET_PDEATHSIG, IGNORED), OPTION(GET_PDEATHSIG, IGNORED),
	OPTION(GET_CHILD_SUBREAPER, IGNORED), OTHERWISE(&type_hex));
const struct type type_prctl_arg4 =
	DEPENDS(OPTION(SET_SECCOMP, IGNORED), OTHERWISE(&type_prctl_arg3));

const struct type type_arch_prctl_option =
	FLAGS(VALUE("SET_GS", 0x1001), VALUE("SET_FS", 0x1002), VALUE("GET_FS", 0x1003),
	      VALUE("GET_GS", 0x1004), VALUE("GET_CPUID", 0x1011), VALUE("SET_CPUID", 0x1012),
	      VALUE("GET_XCOMP_SUPP", 0x1021), VALUE("GET_XCOMP_PERM", 0x1022),
	      VALUE("REQ_XCOMP_PERM", 0x1023));
const struct type type_seccomp_op =
	ENUM(VALUES(SECCOMP_, SET_MODE_STRICT, SET_MODE_FILTER, GET_ACTION_AVAIL, GET_NOTIF_SIZES));
const struct type type_seccomp_flags =
	DEPENDS(IF_EQUAL(0, SECCOMP_SET_MODE_FILTER,
			 THE(FLAGS(BITS(SECCOMP_FILTER_FLAG_, TSYNC, LOG, SPEC_ALLOW, NEW_LISTENER,
					TSYNC_ESRCH, WAIT_KILLABLE_RECV)))),
		OTHERWISE(&type_hex32));
const struct type type_random_flags = FLAGS(BITS(GRND_, NONBLOCK, RANDOM, INSECURE));

const struct type type_utsname = STRUCT(
	5 * 65, { "sysname", 0, &type_uts_name }, { "nodename", 65, &type_uts_name },
	{ "release", 2 * 65, &type_uts_name }, { "version", 3 * 65, &type_uts_name, IN_JSON },
	{ "machine", 4 * 65, &type_uts_name });
const struct type type_sysinfo =
	STRUCT(82, { "uptime", 0, &type_long }, { "totalram", 32, &type_ulong },
	       { "freeram", 40, &type_ulong }, { "procs", 80, &type_ushort });
