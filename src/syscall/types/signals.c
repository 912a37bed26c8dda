// Signals, which both CPUs number and lay out alike.
#include <signal.h>

#include "syscall/types/define.h"

// The kernel's range. The C library keeps the first few for itself, and moves SIGRTMIN past them.
#define FIRST_REALTIME 32
#define LAST_SIGNAL 64

static bool is_signal(int number)
{
	return number >= 1 && number <= LAST_SIGNAL;
}

// The name without `SIG`.
static void append_short_name(struct buffer *out, int signal)
{
	if (signal < FIRST_REALTIME) {
		buffer_puts(out, signal == SIGIO ? "IO" : sigabbrev_np(signal));
	} else {
		buffer_puts(out, "RT_");
		buffer_put_decimal(out, signal - FIRST_REALTIME);
	}
}

void append_signal(struct buffer *out, int number)
{
	if (is_signal(number)) {
		buffer_puts(out, "SIG");
		append_short_name(out, number);
	} else {
		buffer_put_signed(out, number);
	}
}

static void put_signal(struct arg_decoder *d, const struct type *type UNUSED, struct span bytes)
{
	int number = number_in(bytes);
	if (is_signal(number))
		emit_quote(&d->emit);
	append_signal(d->emit.out, number);
	if (is_signal(number))
		emit_quote(&d->emit);
}

static void put_member(struct arg_decoder *d, const struct type *type UNUSED, struct span bytes)
{
	emit_quote(&d->emit);
	append_short_name(d->emit.out, number_in(bytes) + 1);
	emit_quote(&d->emit);
}

static void put_signals(struct arg_decoder *d, const struct type *type UNUSED, struct span bytes)
{
	put_set(d, THE({ put_member, 4 }), number_in(bytes), LAST_SIGNAL);
}

const struct type type_signal = { put_signal, 4 }, type_sigset = { put_signals, 8 };
const struct type type_signal_result = EXPLAINED(&type_signal);
const struct type type_pidfd_signal_flags =
	FLAGS(BIT("THREAD", 1), BIT("THREAD_GROUP", 2), BIT("PROCESS_GROUP", 4));
const struct type type_sigmask_how = ENUM(VALUES(SIG_, BLOCK, UNBLOCK, SETMASK));

static const struct type handler = FLAGS_OF_SIZE(8, VALUE("DFL", 0), VALUE("IGN", 1));
static const struct type action_flags =
	FLAGS(BITS(SA_, NOCLDSTOP, NOCLDWAIT, SIGINFO, ONSTACK, RESTART, NODEFER, RESETHAND),
	      BIT("RESTORER", 0x04000000));

const struct type type_sigaction =
	STRUCT(32, { "sa_handler", 0, &handler }, { "sa_mask", 24, &type_sigset },
	       { "sa_flags", 8, &action_flags }, { "sa_restorer", 16, &type_address, IN_JSON });
const struct type type_sigaltstack = STRUCT(
	24, { "ss_sp", 0, &type_address },
	{ "ss_flags", 8, THE(FLAGS(BITS(SS_, ONSTACK, DISABLE), BIT("AUTODISARM", 1u << 31))) },
	{ "ss_size", 16, &type_ulong });
const struct type type_sigevent = STRUCT(
	16, { "sigev_notify", 12, THE(ENUM(VALUES(SIGEV_, SIGNAL, NONE, THREAD, THREAD_ID))) },
	{ "sigev_signo", 8, &type_signal }, { "sigev_value", 0, &type_hex });

// What a siginfo_t holds past its code depends on who sent the signal.
#define CODE(...)                                 \
	{                                         \
		"code", 8, THE(ENUM(__VA_ARGS__)) \
	}
#define GENERAL_CODE                                                         \
	CODE(VALUES(SI_, USER, KERNEL, QUEUE, TIMER, MESGQ, ASYNCIO, TKILL), \
	     VALUE("SIGIO", (uint32_t)SI_SIGIO))
#define SENDER                        \
	{ "pid", 16, &type_int },     \
	{                             \
		"uid", 20, &type_uint \
	}
#define FAULT(...) FIELDS(CODE(__VA_ARGS__), { "addr", 16, &type_address })
#define CHILD(status)                                                                           \
	FIELDS(CODE(VALUES(CLD_, EXITED, KILLED, DUMPED, TRAPPED, STOPPED, CONTINUED)), SENDER, \
	       { "status", 24, status })

// The first that matches is taken. A signal of 0 matches any.
static const struct cause {
	int signal, first_code, last_code;
	const struct type_field *fields;
} causes[] = {
	{ 0, SI_USER, SI_USER, FIELDS(GENERAL_CODE, SENDER) },
	{ 0, SI_TKILL, SI_TKILL, FIELDS(GENERAL_CODE, SENDER) },
	{ 0, SI_QUEUE, SI_QUEUE, FIELDS(GENERAL_CODE, SENDER, { "value", 24, &type_int }) },
	{ 0, SI_TIMER, SI_TIMER,
	  FIELDS(GENERAL_CODE, { "timer", 16, &type_int }, { "overrun", 20, &type_int }) },
	{ SIGCHLD, CLD_EXITED, CLD_EXITED, CHILD(&type_int) },
	{ SIGCHLD, CLD_KILLED, CLD_CONTINUED, CHILD(&type_signal) },
	{ SIGSEGV, 1, SI_KERNEL - 1,
	  FAULT(VALUES(SEGV_, MAPERR, ACCERR, BNDERR, PKUERR, MTEAERR, MTESERR)) },
	{ SIGBUS, 1, SI_KERNEL - 1,
	  FAULT(VALUES(BUS_, ADRALN, ADRERR, OBJERR, MCEERR_AR, MCEERR_AO)) },
	{ SIGILL, 1, SI_KERNEL - 1,
	  FAULT(VALUES(ILL_, ILLOPC, ILLOPN, ILLADR, ILLTRP, PRVOPC, PRVREG, COPROC, BADSTK)) },
	{ SIGFPE, 1, SI_KERNEL - 1,
	  FAULT(VALUES(FPE_, INTDIV, INTOVF, FLTDIV, FLTOVF, FLTUND, FLTRES, FLTINV, FLTSUB)) },
	{ SIGTRAP, 1, SI_KERNEL - 1, FAULT(VALUES(TRAP_, BRKPT, TRACE, BRANCH, HWBKPT)) },
	{ SIGIO, 1, SI_KERNEL - 1,
	  FIELDS(CODE(VALUES(POLL_, IN, OUT, MSG, ERR, PRI, HUP)), { "fd", 24, &type_int }) },
	{ SIGSYS, 1, SI_KERNEL - 1,
	  FIELDS(CODE(VALUE("SECCOMP", 1), VALUE("USER_DISPATCH", 2)),
		 { "addr", 16, &type_address }, { "syscall", 24, &type_int }) },
	{ 0, INT32_MIN, INT32_MAX, FIELDS(GENERAL_CODE) },
};

static void put_siginfo(struct arg_decoder *d, const struct type *type, struct span bytes)
{
	int signal = number_in(part_of(bytes, 0, 4)), code = number_in(part_of(bytes, 8, 4));
	const struct cause *cause = causes;
	while ((cause->signal && cause->signal != signal) || code < cause->first_code ||
	       code > cause->last_code)
		cause++;

	const char *outer = emit_open(&d->emit, '{');
	if (type->fields)
		put_fields(d, type->fields, bytes);
	if (signal) // else waitid found no child, and there is nothing more
		put_fields(d, cause->fields, bytes);
	emit_close(&d->emit, '}', outer);
}

const struct type type_signal_cause = { put_siginfo, 32 };
const struct type type_siginfo = { put_siginfo, 32,
				   .fields = FIELDS({ "signo", 0, &type_signal }) };
