// What a socket's level and a number stand for: an option, or the control message that mirrors it.
#include <linux/netlink.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <sys/socket.h>

#include "syscall/types/define.h"

#include <linux/errqueue.h> // needs struct timespec from the headers above

const struct type type_socket_level =
	ENUM(VALUES(SOL_, SOCKET, IP, TCP, UDP, IPV6, ICMPV6, RAW, PACKET, NETLINK, ALG, TLS, XDP));

static const struct type socket_option =
	ENUM(VALUES(SO_, DEBUG, REUSEADDR, TYPE, ERROR, DONTROUTE, BROADCAST, SNDBUF, RCVBUF,
		    SNDBUFFORCE, RCVBUFFORCE, KEEPALIVE, OOBINLINE, PRIORITY, LINGER, REUSEPORT,
		    PASSCRED, PEERCRED, RCVLOWAT, SNDLOWAT, RCVTIMEO, SNDTIMEO, BINDTODEVICE,
		    ATTACH_FILTER, DETACH_FILTER, TIMESTAMP, TIMESTAMPNS, TIMESTAMPING, ACCEPTCONN,
		    PEERSEC, PASSSEC, MARK, PROTOCOL, DOMAIN, BUSY_POLL, INCOMING_CPU, ATTACH_BPF,
		    COOKIE, PEERGROUPS, ZEROCOPY, NO_CHECK, LOCK_FILTER, RXQ_OVFL, PEEK_OFF,
		    MAX_PACING_RATE, ATTACH_REUSEPORT_CBPF, ATTACH_REUSEPORT_EBPF, MEMINFO,
		    INCOMING_NAPI_ID, TXTIME, BINDTOIFINDEX, NETNS_COOKIE),
	     VALUE("PASSPIDFD", 76), VALUE("PEERPIDFD", 77), VALUE("PASSRIGHTS", 83));
static const struct type ip_option = ENUM(VALUES(
	IP_, TOS, TTL, HDRINCL, OPTIONS, PKTINFO, MTU_DISCOVER, RECVERR, RECVTTL, RECVTOS, MTU,
	FREEBIND, TRANSPARENT, BIND_ADDRESS_NO_PORT, MULTICAST_IF, MULTICAST_TTL, MULTICAST_LOOP,
	ADD_MEMBERSHIP, DROP_MEMBERSHIP, ORIGDSTADDR, RETOPTS, MINTTL, MULTICAST_ALL, UNICAST_IF));
static const struct type ipv6_option = ENUM(VALUES(
	IPV6_, UNICAST_HOPS, MULTICAST_IF, MULTICAST_HOPS, MULTICAST_LOOP, JOIN_GROUP, LEAVE_GROUP,
	MTU_DISCOVER, MTU, RECVERR, V6ONLY, RECVPKTINFO, PKTINFO, RECVHOPLIMIT, HOPLIMIT,
	RECVTCLASS, TCLASS, CHECKSUM, DONTFRAG, ORIGDSTADDR, TRANSPARENT, FREEBIND, UNICAST_IF));
static const struct type tcp_option = ENUM(
	VALUES(TCP_, NODELAY, MAXSEG, CORK, KEEPIDLE, KEEPINTVL, KEEPCNT, SYNCNT, LINGER2,
	       DEFER_ACCEPT, WINDOW_CLAMP, INFO, QUICKACK, CONGESTION, USER_TIMEOUT, FASTOPEN,
	       NOTSENT_LOWAT, FASTOPEN_CONNECT, ULP, MD5SIG, REPAIR, SAVE_SYN, SAVED_SYN, INQ));
static const struct type udp_option = ENUM(VALUES(UDP_, CORK, ENCAP, SEGMENT, GRO));
static const struct type netlink_option =
	ENUM(VALUES(NETLINK_, ADD_MEMBERSHIP, DROP_MEMBERSHIP, PKTINFO, NO_ENOBUFS,
		    LIST_MEMBERSHIPS, CAP_ACK, EXT_ACK, GET_STRICT_CHK));

#define LEVEL(name, type) IF_EQUAL(1, SOL_##name, type)
const struct type type_socket_option =
	DEPENDS(LEVEL(SOCKET, &socket_option), LEVEL(IP, &ip_option), LEVEL(IPV6, &ipv6_option),
		LEVEL(TCP, &tcp_option), LEVEL(UDP, &udp_option), LEVEL(NETLINK, &netlink_option),
		OTHERWISE(&type_int));

static void put_errno(struct arg_decoder *d, const struct type *type UNUSED, struct span bytes)
{
	const char *name = errno_name(number_in(bytes));
	if (name)
		emit_word(&d->emit, name);
	else
		put_value(d, &type_int, bytes);
}

static void put_ints(struct arg_decoder *d, const struct type *type UNUSED, struct span bytes)
{
	put_counted(d, &type_int, part_of(bytes, 0, SYSCALL_MAX_ITEMS * sizeof(int)),
		    bytes.size / sizeof(int));
}

static const struct type error_number = { put_errno, 4 }, ints = { put_ints, .elastic = true };
static const struct type credentials =
	STRUCT(12, { "pid", 0, &type_int }, { "uid", 4, &type_uint }, { "gid", 8, &type_uint });
static const struct type ip_group =
	GROWING_STRUCT(12, { "multiaddr", 0, &type_ipv4 }, { "address", 4, &type_ipv4 },
		       { "ifindex", 8, &type_int });
static const struct type ipv6_interface =
	STRUCT(20, { "addr", 0, &type_ipv6 }, { "ifindex", 16, &type_int });
static const struct type queued_error = GROWING_STRUCT(
	44, { "errno", 0, &error_number },
	{ "origin", 4,
	  THE(ENUM_OF_SIZE(1, VALUES(SO_EE_ORIGIN_, NONE, LOCAL, ICMP, ICMP6, TXSTATUS, ZEROCOPY,
				     TXTIME))) },
	{ "type", 5, &type_byte }, { "code", 6, &type_byte }, { "info", 8, &type_uint },
	{ "data", 12, &type_uint }, { "offender", 16, &type_sockaddr, IF_SET });
static const struct type connection = GROWING_STRUCT(
	sizeof(struct tcp_info),
	{ "state", 0,
	  THE(ENUM_OF_SIZE(1, VALUES(TCP_, ESTABLISHED, SYN_SENT, SYN_RECV, FIN_WAIT1, FIN_WAIT2,
				     TIME_WAIT, CLOSE, CLOSE_WAIT, LAST_ACK, LISTEN, CLOSING))) },
	{ "snd_mss", offsetof(struct tcp_info, tcpi_snd_mss), &type_uint },
	{ "unacked", offsetof(struct tcp_info, tcpi_unacked), &type_uint },
	{ "rtt", offsetof(struct tcp_info, tcpi_rtt), &type_uint },
	{ "snd_cwnd", offsetof(struct tcp_info, tcpi_snd_cwnd), &type_uint },
	{ "total_retrans", offsetof(struct tcp_info, tcpi_total_retrans), &type_uint });

struct meaning {
	int level, number;
	const struct type *type; // NULL ends a list
};

static const struct meaning options[] = {
	{ SOL_SOCKET, SO_TYPE, &type_socket_type },
	{ SOL_SOCKET, SO_ERROR, &error_number },
	{ SOL_SOCKET, SO_RCVTIMEO, &type_timeval },
	{ SOL_SOCKET, SO_SNDTIMEO, &type_timeval },
	{ SOL_SOCKET, SO_LINGER,
	  THE(STRUCT(8, { "l_onoff", 0, &type_int }, { "l_linger", 4, &type_int })) },
	{ SOL_SOCKET, SO_PEERCRED, &credentials },
	{ SOL_SOCKET, SO_PEERGROUPS, &ints },
	{ SOL_SOCKET, SO_PEERSEC, &type_chars },
	{ SOL_SOCKET, SO_BINDTODEVICE, &type_chars },
	{ SOL_SOCKET, SO_COOKIE, &type_ulong },
	{ SOL_SOCKET, SO_ATTACH_FILTER,
	  THE(STRUCT(16, { "len", 0, &type_ushort }, { "filter", 8, &type_address })) },
	{ SOL_IP, IP_ADD_MEMBERSHIP, &ip_group },
	{ SOL_IP, IP_DROP_MEMBERSHIP, &ip_group },
	{ SOL_IPV6, IPV6_JOIN_GROUP, &ipv6_interface },
	{ SOL_IPV6, IPV6_LEAVE_GROUP, &ipv6_interface },
	{ SOL_TCP, TCP_INFO, &connection },
	{ SOL_TCP, TCP_CONGESTION, &type_chars },
	{ SOL_TCP, TCP_ULP, &type_chars },
	{ 0 },
};

#define SECURITY_MESSAGE 3 // SCM_SECURITY, which older C libraries lack

static const struct meaning messages[] = {
	{ SOL_SOCKET, SCM_RIGHTS, &ints },
	{ SOL_SOCKET, SCM_CREDENTIALS, &credentials },
	{ SOL_SOCKET, SECURITY_MESSAGE, &type_chars },
	{ SOL_SOCKET, SCM_TIMESTAMP, &type_timeval },
	{ SOL_SOCKET, SCM_TIMESTAMPNS, &type_timespec },
	{ SOL_SOCKET, SCM_TIMESTAMPING, THE(ARRAY(&type_timespec, 48)) },
	{ SOL_IP, IP_PKTINFO,
	  THE(STRUCT(12, { "ifindex", 0, &type_int }, { "spec_dst", 4, &type_ipv4 },
		     { "addr", 8, &type_ipv4 })) },
	{ SOL_IP, IP_TOS, &type_byte },
	{ SOL_IP, IP_RECVERR, &queued_error },
	{ SOL_IP, IP_ORIGDSTADDR, &type_sockaddr },
	{ SOL_IPV6, IPV6_PKTINFO, &ipv6_interface },
	{ SOL_IPV6, IPV6_RECVERR, &queued_error },
	{ SOL_IPV6, IPV6_ORIGDSTADDR, &type_sockaddr },
	{ SOL_UDP, UDP_SEGMENT, &type_ushort },
	{ 0 },
};

#define LONGEST_VALUE 128

// A value that the list lacks is an int if it has that size, and otherwise bytes.
static const struct type *type_of(const struct meaning *list, int level, int number, size_t size)
{
	for (; list->type; list++) {
		if (list->level == level && list->number == number &&
		    (list->type->elastic || list->type->size == size))
			return list->type;
	}
	return size == sizeof(int) ? &type_int : &type_bytes;
}

static void put_option_value(struct arg_decoder *d, const struct type *type UNUSED,
			     struct span bytes)
{
	put_value(d, type_of(options, d->call->args[1], d->call->args[2], bytes.size), bytes);
}

const struct type type_option_value = { put_option_value, LONGEST_VALUE, .elastic = true };

static const struct type socket_message =
	ENUM(VALUES(SCM_, RIGHTS, CREDENTIALS, TIMESTAMP, TIMESTAMPNS, TIMESTAMPING, TXTIME),
	     VALUE("SECURITY", SECURITY_MESSAGE), VALUE("PIDFD", 4));

static void put_control_message(struct arg_decoder *d, const struct type *type UNUSED,
				struct span bytes)
{
	uint32_t level = number_in(part_of(bytes, 8, 4)), number = number_in(part_of(bytes, 12, 4));
	struct span data = part_of(bytes, 16, SIZE_MAX);
	const struct type *value = type_of(messages, level, number, data.size);
	const struct syscall_call as_option = { .args[1] = level };
	const struct type *name = level == SOL_SOCKET ?
					  &socket_message :
					  type_resolve(&type_socket_option, &as_option);

	const char *outer = emit_open(&d->emit, '{');
	put_fields(d, FIELDS({ "cmsg_level", 8, &type_socket_level }, { "cmsg_type", 12, name }),
		   bytes);
	emit_key(&d->emit, "cmsg_data");
	if (value == &type_bytes)
		put_counted(d, value, part_of(data, 0, LONGEST_VALUE), data.size);
	else
		put_value(d, value, data);
	emit_close(&d->emit, '}', outer);
}

const struct type type_control_message = { put_control_message, .elastic = true,
					   .record = { 0, 8 } };
