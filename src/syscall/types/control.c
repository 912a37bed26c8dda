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

// l_pid is filled in only when a query finds the lock taken.
static void put_lock(struct arg_decoder *d, const struct type *type, struct span bytes)
{
	bool has_holder = d->on_exit && number_in(part_of(bytes, 0, 2)) != F_UNLCK;
	put_struct(d, type, has_holder ? bytes : part_of(bytes, 0, offsetof(struct flock, l_pid)));
}

static const struct type lock = {
	put_lock,
	28,
	.elastic = true,
	.fields = FIELDS({ "l_type", 0, &lock_kind },
			 { "l_whence", 2, THE(ENUM_OF_SIZE(2, VALUES(SEEK_, SET, CUR, END))) },
			 { "l_start", 8, &type_long }, { "l_len", 16, &type_long },
			 { "l_pid", 24, &type_int }),
};
static const struct type owner = STRUCT(
	8, { "type", 0, THE(ENUM(VALUES(F_OWNER_, TID, PID, PGRP))) }, { "pid", 4, &type_int });
static const struct type notices =
	FLAGS(BITS(DN_, ACCESS, MODIFY, CREATE, DELETE, RENAME, ATTRIB, MULTISHOT));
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
	COMMAND(F_OFD_SETLKW, &lock_in), COMMAND(F_SETOWN_EX, THE(READS(&owner))),
	COMMAND(F_GETOWN_EX, THE(WRITES(&owner))), COMMAND(F_NOTIFY, &notices),
	OTHERWISE(&type_hex));

const struct type type_fcntl_result =
	DEPENDS(COMMAND(F_DUPFD, &type_fd), COMMAND(F_DUPFD_CLOEXEC, &type_fd),
		COMMAND(F_GETFD, THE(EXPLAINED(&descriptor_flags))),
		COMMAND(F_GETFL, THE(EXPLAINED(&type_open_flags))),
		COMMAND(F_GET_SEALS, THE(EXPLAINED(&seals))), OTHERWISE(&type_long));

// ioctl requests have no common prefix to drop, and VALUES() would expand their names as macros.
// They are printed as flags so that an unknown request is in hexadecimal, which shows its fields.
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
// clang-format off
#define CHOICE(mask, name) { #name, name, mask }
// clang-format on
static const struct type terminal = STRUCT(
	16,
	{ "c_iflag", 0,
	  THE(FLAGS(MODE(IGNBRK), MODE(BRKINT), MODE(IGNPAR), MODE(PARMRK), MODE(INPCK),
		    MODE(ISTRIP), MODE(INLCR), MODE(IGNCR), MODE(ICRNL), MODE(IXON), MODE(IXANY),
		    MODE(IXOFF), MODE(IMAXBEL), MODE(IUTF8))) },
	{ "c_oflag", 4,
	  THE(FLAGS(MODE(OPOST), MODE(ONLCR), MODE(OCRNL), MODE(ONOCR), MODE(ONLRET))) },
	{ "c_cflag", 8,
	  THE(FLAGS(CHOICE(CBAUD, B9600), CHOICE(CBAUD, B19200), CHOICE(CBAUD, B38400),
		    CHOICE(CBAUD, B57600), CHOICE(CBAUD, B115200), CHOICE(CSIZE, CS7),
		    CHOICE(CSIZE, CS8), MODE(CSTOPB), MODE(CREAD), MODE(PARENB), MODE(PARODD),
		    MODE(HUPCL), MODE(CLOCAL), MODE(CRTSCTS))) },
	{ "c_lflag", 12,
	  THE(FLAGS(MODE(ISIG), MODE(ICANON), MODE(ECHO), MODE(ECHOE), MODE(ECHOK), MODE(ECHONL),
		    MODE(NOFLSH), MODE(TOSTOP), MODE(ECHOCTL), MODE(ECHOKE), MODE(IEXTEN))) });
static const struct type terminal_in = READS(&terminal), terminal_out = WRITES(&terminal);
static const struct type window =
	STRUCT(4, { "ws_row", 0, &type_ushort }, { "ws_col", 2, &type_ushort });

// A plan has few rules, so the commands that set a terminal share them.
const struct type type_ioctl_arg =
	DEPENDS(COMMAND(TCGETS, &terminal_out), COMMAND(TCGETS2, &terminal_out),
		IF_BITS(1, ~(TCSETS ^ TCSETSW), TCSETS, &terminal_in),
		IF_BITS(1, ~_IOC_NRMASK, TCSETS2 & ~_IOC_NRMASK, &terminal_in),
		COMMAND(TCSETSF, &terminal_in), COMMAND(TIOCGWINSZ, THE(WRITES(&window))),
		COMMAND(TIOCSWINSZ, THE(READS(&window))), COMMAND(TIOCGPGRP, &int_out),
		COMMAND(TIOCSPGRP, &int_in), COMMAND(TIOCGPTN, &int_out),
		COMMAND(TIOCSPTLCK, &int_in), COMMAND(TIOCGPTPEER, &type_open_flags),
		COMMAND(FIONREAD, &int_out), COMMAND(FIONBIO, &int_in), COMMAND(FICLONE, &type_fd),
		COMMAND(FIOCLEX, IGNORED), COMMAND(FIONCLEX, IGNORED), COMMAND(TIOCNOTTY, IGNORED),
		COMMAND(TIOCEXCL, IGNORED), OTHERWISE(&type_hex));

const struct type type_ioctl_result =
	DEPENDS(COMMAND(TIOCGPTPEER, &type_fd), OTHERWISE(&type_long));
