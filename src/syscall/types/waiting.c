// Time, and the ways to wait: polling and futexes.
#include <linux/futex.h>
#include <poll.h>
#include <sys/epoll.h>
#include <sys/eventfd.h>
#include <sys/stat.h>
#include <sys/time.h>
#include <sys/timerfd.h>
#include <sys/timex.h>

#include "syscall/types/define.h"

const struct type type_timespec =
	STRUCT(16, { "tv_sec", 0, &type_long }, { "tv_nsec", 8, &type_long });
const struct type type_timeval =
	STRUCT(16, { "tv_sec", 0, &type_long }, { "tv_usec", 8, &type_long });
const struct type type_itimerspec =
	STRUCT(32, { "it_interval", 0, &type_timespec }, { "it_value", 16, &type_timespec });
const struct type type_itimerval =
	STRUCT(32, { "it_interval", 0, &type_timeval }, { "it_value", 16, &type_timeval });

static void put_file_time(struct arg_decoder *d, const struct type *type UNUSED, struct span bytes)
{
	uint64_t nanoseconds = number_in(part_of(bytes, 8, 8));
	if (nanoseconds == UTIME_NOW || nanoseconds == UTIME_OMIT)
		emit_word(&d->emit, nanoseconds == UTIME_NOW ? "NOW" : "OMIT");
	else
		put_value(d, &type_timespec, bytes);
}

const struct type type_file_times = ARRAY(THE({ put_file_time, 16 }), 32);
const struct type type_timeval_pair = ARRAY(&type_timeval, 32);
const struct type type_utimbuf =
	STRUCT(16, { "actime", 0, &type_long }, { "modtime", 8, &type_long });
const struct type type_tms =
	STRUCT(32, { "tms_utime", 0, &type_long }, { "tms_stime", 8, &type_long },
	       { "tms_cutime", 16, &type_long }, { "tms_cstime", 24, &type_long });

const struct type type_timezone =
	STRUCT(8, { "tz_minuteswest", 0, &type_int }, { "tz_dsttime", 4, &type_int });

static const struct type adjustments =
	FLAGS(VALUES(ADJ_, OFFSET_SINGLESHOT, OFFSET_SS_READ),
	      BITS(ADJ_, OFFSET, FREQUENCY, MAXERROR, ESTERROR, STATUS, TIMECONST, TAI, SETOFFSET,
		   MICRO, NANO, TICK));
static const struct type clock_status =
	FLAGS(BITS(STA_, PLL, PPSFREQ, PPSTIME, FLL, INS, DEL, UNSYNC, FREQHOLD, PPSSIGNAL,
		   PPSJITTER, PPSWANDER, PPSERROR, CLOCKERR, NANO, MODE, CLK));
const struct type type_timex = STRUCT(
	56, { "modes", 0, &adjustments }, { "offset", 8, &type_long }, { "freq", 16, &type_long },
	{ "maxerror", 24, &type_long }, { "esterror", 32, &type_long },
	{ "status", 40, &clock_status }, { "constant", 48, &type_long });
const struct type type_clock_state =
	EXPLAINED(THE(ENUM(VALUES(TIME_, OK, INS, DEL, OOP, WAIT, ERROR))));

const struct type type_clock = ENUM(
	VALUES(CLOCK_, REALTIME, MONOTONIC, PROCESS_CPUTIME_ID, THREAD_CPUTIME_ID, MONOTONIC_RAW,
	       REALTIME_COARSE, MONOTONIC_COARSE, BOOTTIME, REALTIME_ALARM, BOOTTIME_ALARM, TAI));
const struct type type_itimer = ENUM(VALUES(ITIMER_, REAL, VIRTUAL, PROF));
const struct type type_timer_flags = FLAGS(BITS(TFD_TIMER_, ABSTIME, CANCEL_ON_SET));
const struct type type_eventfd_flags = FLAGS(BITS(EFD_, SEMAPHORE, NONBLOCK, CLOEXEC));

static const struct type poll_events = FLAGS_OF_SIZE(
	2, BITS(POLL, IN, PRI, OUT, ERR, HUP, NVAL, RDNORM, RDBAND, WRNORM, WRBAND, RDHUP));

// On entry, revents is whatever the last call left there.
static void put_pollfd(struct arg_decoder *d, const struct type *type UNUSED, struct span bytes)
{
	const char *outer = emit_open(&d->emit, '{');
	emit_key(&d->emit, "fd");
	put_value(d, &type_int, bytes);
	emit_key(&d->emit, d->on_exit ? "revents" : "events");
	put_value(d, &poll_events, part_of(bytes, d->on_exit ? 6 : 4, 2));
	emit_close(&d->emit, '}', outer);
}

const struct type type_pollfd = { put_pollfd, 8 };

static void put_fd_set(struct arg_decoder *d, const struct type *type UNUSED, struct span bytes)
{
	put_bit_numbers(d, bytes, (uint32_t)d->call->args[0]);
}

const struct type type_fd_set = { put_fd_set, FD_SETSIZE / 8, .elastic = true, .in_bits = true };

static const struct type epoll_events =
	FLAGS(BITS(EPOLL, IN, PRI, OUT, ERR, HUP, RDNORM, RDBAND, WRNORM, WRBAND, RDHUP, EXCLUSIVE,
		   WAKEUP, ONESHOT, ET));

// x86-64 packs it, to match i386.
const struct type type_epoll_event = {
	LAID_OUT(12, { "events", 0, &epoll_events }, { "data", 4, &type_hex }),
	.on_aarch64 = THE(STRUCT(16, { "events", 0, &epoll_events }, { "data", 8, &type_hex })),
};
const struct type type_epoll_op = ENUM(VALUES(EPOLL_CTL_, ADD, DEL, MOD));
const struct type type_epoll_ctl_event =
	DEPENDS(IF_EQUAL(1, EPOLL_CTL_DEL, IGNORED), OTHERWISE(THE(READS(&type_epoll_event))));

#define OPERATION_MASK (FUTEX_PRIVATE_FLAG - 1)
#define OP(name, type) IF_BITS(1, OPERATION_MASK, FUTEX_##name, type)

const struct type type_futex_op =
	FLAGS(CHOICES(OPERATION_MASK, FUTEX_, WAIT, WAKE, REQUEUE, CMP_REQUEUE, WAKE_OP, LOCK_PI,
		      UNLOCK_PI, TRYLOCK_PI, WAIT_BITSET, WAKE_BITSET, WAIT_REQUEUE_PI,
		      CMP_REQUEUE_PI, LOCK_PI2),
	      BITS(FUTEX_, PRIVATE_FLAG), BIT("CLOCK_REALTIME", FUTEX_CLOCK_REALTIME));
const struct type type_futex_bitset = FLAGS(VALUES(FUTEX_BITSET_, MATCH_ANY));
const struct type type_futex2_flags =
	FLAGS({ "U8", 0, 3 }, { "U16", 1, 3 }, { "U32", 2, 3 }, { "U64", 3, 3 }, BIT("NUMA", 4),
	      BIT("MPOL", 8), BIT("PRIVATE", FUTEX_PRIVATE_FLAG));
const struct type type_futex_waiter =
	STRUCT(24, { "val", 0, &type_ulong }, { "uaddr", 8, &type_address },
	       { "flags", 16, &type_futex2_flags });
const struct type type_futex_waiter_pair = ARRAY(&type_futex_waiter, 48);

// FUTEX_WAKE_OP changes the second futex, and wakes its waiters if the old value passes a test.
static void put_wake_op(struct arg_decoder *d, const struct type *type, struct span bytes)
{
	uint32_t op = number_in(bytes);
	// The arguments have 12 bits and a sign.
	int32_t parts[] = { op >> 28, (int32_t)(op << 8) >> 20, op >> 24 & 15,
			    (int32_t)(op << 20) >> 20 };
	put_struct(d, type, (struct span){ (const uint8_t *)parts, sizeof(parts) });
}

static const struct type wake_op = {
	put_wake_op,
	4,
	.fields = FIELDS({ "op", 0,
			   THE(FLAGS(CHOICES(7, FUTEX_OP_, SET, ADD, OR, ANDN, XOR),
				     BITS(FUTEX_OP_, OPARG_SHIFT))) },
			 { "oparg", 4, &type_int },
			 { "cmp", 8, THE(ENUM(VALUES(FUTEX_OP_CMP_, EQ, NE, LT, LE, GT, GE))) },
			 { "cmparg", 12, &type_int }),
};

static const struct type timeout = READS(&type_timespec);

const struct type type_futex_val =
	DEPENDS(OP(LOCK_PI, IGNORED), OP(LOCK_PI2, IGNORED), OP(UNLOCK_PI, IGNORED),
		OP(TRYLOCK_PI, IGNORED), OTHERWISE(&type_uint));
// Operations on two futexes pass a second count in the place of the timeout.
const struct type type_futex_timeout =
	DEPENDS(OP(WAIT, &timeout), OP(WAIT_BITSET, &timeout), OP(WAIT_REQUEUE_PI, &timeout),
		OP(LOCK_PI, &timeout), OP(LOCK_PI2, &timeout), OP(REQUEUE, &type_uint),
		OP(CMP_REQUEUE, &type_uint), OP(CMP_REQUEUE_PI, &type_uint),
		OP(WAKE_OP, &type_uint), OTHERWISE(IGNORED));
const struct type type_futex_uaddr2 =
	DEPENDS(OP(REQUEUE, &type_address), OP(CMP_REQUEUE, &type_address),
		OP(CMP_REQUEUE_PI, &type_address), OP(WAIT_REQUEUE_PI, &type_address),
		OP(WAKE_OP, &type_address), OTHERWISE(IGNORED));
const struct type type_futex_val3 =
	DEPENDS(OP(WAIT_BITSET, &type_futex_bitset), OP(WAKE_BITSET, &type_futex_bitset),
		OP(CMP_REQUEUE, &type_uint), OP(CMP_REQUEUE_PI, &type_uint), OP(WAKE_OP, &wake_op),
		OTHERWISE(IGNORED));
