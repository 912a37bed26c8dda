// fcntl and ioctl, whose last argument is whatever the command says. Both CPUs use the kernel's
// generic command numbers.
#include <asm/termbits.h>
#include <fcntl.h>
#include <linux/fs.h>
#include <linux/perf_event.h>
#include <linux/sockios.h>
#include <sys/ioctl.h>

#include "syscall/types/define.h"

#define COMMAND(value, type) IF_EQUAL(1, value, type)

static const struct type int_in = READS(&type_int), int_out = WRITES(&type_int);

const struct type type_fcntl_cmd = ENUM(
	VALUES(F_, DUPFD, GETFD, SETFD, GETFL, SETFL, GETLK, SETLK, SETLKW, SETOWN, GETOWN, SETSIG,
	       GETSIG, SETOWN_EX, GETOWN_EX, OFD_GETLK, OFD_SETLK, OFD_SETLKW, SETLEASE, GETLEASE,
	       NOTIFY, DUPFD_CLOEXEC, SETPIPE_SZ, GETPIPE_SZ, ADD_SEALS, GET_SEALS),
	VALUE("DUPFD_QUERY", 1027), VALUE("CREATED_QUERY", 1028));

static const struct type descriptor_flags = FLAGS(BITS(FD_, CLOEXEC));
static const struct type seals =
	FLAGS(BITS(F_SEAL_, SEAL, SHRINK, GROW, WRITE, FUTURE_WRITE), BIT("EXEC", 0x20));
static const struct type lock_kind = ENUM_OF_SIZE(2, VALUES(F_, RDLCK, WRLCK, UNLCK));
static const struct type lock =
	STRUCT(24, { "l_type", 0, &lock_kind },
	       { "l_whence", 2, THE(ENUM_OF_SIZE(2, VALUES(SEEK_, SET, CUR, END))) },
	       { "l_start", 8, &type_long }, { "l_len", 16, &type_long });
static const struct type lock_in = READS(&lock), lock_query = UPDATES(&lock);

const struct type type_fcntl_arg = DEPENDS(
	COMMAND(F_GETFD, IGNORED), COMMAND(F_GETFL, IGNORED), COMMAND(F_GETOWN, IGNORED),
	COMMAND(F_GETSIG, IGNORED), COMMAND(F_GETLEASE, IGNORED), COMMAND(F_GETPIPE_SZ, IGNORED),
	COMMAND(F_GET_SEALS, IGNORED), COMMAND(F_SETFD, &descriptor_flags),
	COMMAND(F_SETFL, &type_open_flags), COMMAND(F_DUPFD, &type_int),
	COMMAND(F_DUPFD_CLOEXEC, &type_int), COMMAND(F_SETOWN, &type_int),
	COMMAND(F_SETPIPE_SZ, &type_int), COMMAND(F_SETSIG, &type_signal),
	COMMAND(F_SETLEASE, &lock_kind), COMMAND(F_ADD_SEALS, &seals),
	COMMAND(F_GETLK, &lock_query), COMMAND(F_SETLK, &lock_in), COMMAND(F_SETLKW, &lock_in),
	COMMAND(F_OFD_GETLK, &lock_query), COMMAND(F_OFD_SETLK, &lock_in),
	COMMAND(F_OFD_SETLKW, &lock_in), OTHERWISE(&type_hex));

// A result is a number first, so that scripts can read it: `32770 (RDWR|LARGEFILE)`.
static void put_explained(struct decoder *d, const struct type *type, struct span bytes)
{
	append_unsigned(d->emit.out, number_in(bytes));
	if (!number_in(bytes) && type->target != &type_open_flags)
		return;
	buffer_puts(d->emit.out, " (");
	put_value(d, type->target, bytes);
	buffer_putc(d->emit.out, ')');
}

#define EXPLAINED(flags) THE({ put_explained, 8, .target = (flags) })

const struct type type_fcntl_result =
	DEPENDS(COMMAND(F_DUPFD, &type_fd), COMMAND(F_DUPFD_CLOEXEC, &type_fd),
		COMMAND(F_GETFD, EXPLAINED(&descriptor_flags)),
		COMMAND(F_GETFL, EXPLAINED(&type_open_flags)),
		COMMAND(F_GET_SEALS, EXPLAINED(&seals)), OTHERWISE(&type_long));

// These have no common prefix to drop, and no name of theirs may reach VALUES() as a macro. They
// are flags only so that an unknown one is in hexadecimal, which shows its parts.
#define REQUEST(name) VALUE(#name, (uint32_t)name)
const struct type type_ioctl_cmd = FLAGS(
	REQUEST(TCGETS), REQUEST(TCSETS), REQUEST(TCSETSW), REQUEST(TCSETSF), REQUEST(TCGETS2),
	REQUEST(TCSETS2), REQUEST(TCSETSW2), REQUEST(TCSETSF2), REQUEST(TCSBRK), REQUEST(TCXONC),
	REQUEST(TCFLSH), REQUEST(TIOCEXCL), REQUEST(TIOCSCTTY), REQUEST(TIOCNOTTY),
	REQUEST(TIOCGPGRP), REQUEST(TIOCSPGRP), REQUEST(TIOCGSID), REQUEST(TIOCOUTQ),
	REQUEST(TIOCSTI), REQUEST(TIOCGWINSZ), REQUEST(TIOCSWINSZ), REQUEST(TIOCGPTN),
	REQUEST(TIOCSPTLCK), REQUEST(TIOCGPTPEER), REQUEST(TIOCMGET), REQUEST(TIOCMSET),
	REQUEST(FIONREAD), REQUEST(FIONBIO), REQUEST(FIOASYNC), REQUEST(FIOCLEX), REQUEST(FIONCLEX),
	REQUEST(FICLONE), REQUEST(FICLONERANGE), REQUEST(FIDEDUPERANGE), REQUEST(FITRIM),
	REQUEST(FS_IOC_GETFLAGS), REQUEST(FS_IOC_SETFLAGS), REQUEST(FS_IOC_FSGETXATTR),
	REQUEST(BLKGETSIZE64), REQUEST(BLKSSZGET), REQUEST(BLKDISCARD), REQUEST(SIOCGIFCONF),
	REQUEST(SIOCGIFNAME), REQUEST(SIOCGIFINDEX), REQUEST(SIOCGIFFLAGS), REQUEST(SIOCSIFFLAGS),
	REQUEST(SIOCGIFADDR), REQUEST(SIOCGIFNETMASK), REQUEST(SIOCGIFHWADDR), REQUEST(SIOCGIFMTU),
	REQUEST(SIOCGIFTXQLEN), REQUEST(SIOCETHTOOL), REQUEST(PERF_EVENT_IOC_ENABLE),
	REQUEST(PERF_EVENT_IOC_DISABLE), REQUEST(PERF_EVENT_IOC_RESET),
	REQUEST(PERF_EVENT_IOC_SET_OUTPUT), REQUEST(PERF_EVENT_IOC_ID),
	REQUEST(PERF_EVENT_IOC_SET_BPF));

#define MODE(name) BIT(#name, name)
static const struct type terminal = STRUCT(
	16, { "c_iflag", 0, &type_hex32 }, { "c_oflag", 4, &type_hex32 },
	{ "c_cflag", 8, &type_hex32 },
	{ "c_lflag", 12,
	  THE(FLAGS(MODE(ISIG), MODE(ICANON), MODE(ECHO), MODE(ECHOE), MODE(ECHOK), MODE(ECHONL),
		    MODE(NOFLSH), MODE(TOSTOP), MODE(ECHOCTL), MODE(ECHOKE), MODE(IEXTEN))) });
static const struct type terminal_in = READS(&terminal), terminal_out = WRITES(&terminal);
static const struct type window =
	STRUCT(4, { "ws_row", 0, &type_ushort }, { "ws_col", 2, &type_ushort });

const struct type type_ioctl_arg =
	DEPENDS(COMMAND(TCGETS, &terminal_out), COMMAND(TCGETS2, &terminal_out),
		COMMAND(TCSETS, &terminal_in), COMMAND(TCSETSW, &terminal_in),
		COMMAND(TCSETSF, &terminal_in), COMMAND(TIOCGWINSZ, THE(WRITES(&window))),
		COMMAND(TIOCSWINSZ, THE(READS(&window))), COMMAND(TIOCGPGRP, &int_out),
		COMMAND(TIOCSPGRP, &int_in), COMMAND(TIOCGPTN, &int_out),
		COMMAND(TIOCSPTLCK, &int_in), COMMAND(TIOCGPTPEER, &type_open_flags),
		COMMAND(FIONREAD, &int_out), COMMAND(FIONBIO, &int_in), COMMAND(FICLONE, &type_fd),
		COMMAND(FIOCLEX, IGNORED), COMMAND(FIONCLEX, IGNORED), COMMAND(TIOCNOTTY, IGNORED),
		COMMAND(TIOCEXCL, IGNORED), OTHERWISE(&type_hex));

const struct type type_ioctl_result =
	DEPENDS(COMMAND(TIOCGPTPEER, &type_fd), OTHERWISE(&type_long));
