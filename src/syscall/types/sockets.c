// Sockets: their kinds, addresses and options.
#include <arpa/inet.h>
#include <linux/netlink.h>
#include <netinet/tcp.h>
#include <netinet/udp.h>
#include <sys/socket.h>

#include "syscall/layout.h"
#include "syscall/types/define.h"

#define FAMILIES                                                                                \
	VALUES(AF_, UNSPEC, UNIX, INET, INET6, NETLINK, PACKET, KEY, RDS, CAN, TIPC, BLUETOOTH, \
	       ALG, VSOCK, XDP)
const struct type type_family = ENUM_OF_SIZE(2, FAMILIES);
const struct type type_socket_type =
	FLAGS(CHOICES(0xf, SOCK_, STREAM, DGRAM, RAW, RDM, SEQPACKET, DCCP, PACKET),
	      BITS(SOCK_, NONBLOCK, CLOEXEC));

static const struct type ip_protocol =
	ENUM(VALUES(IPPROTO_, IP, ICMP, TCP, UDP, IPV6, ICMPV6, SCTP, UDPLITE, RAW, MPTCP));
static const struct type netlink_protocol =
	ENUM(VALUES(NETLINK_, ROUTE, SOCK_DIAG, XFRM, SELINUX, AUDIT, CONNECTOR, NETFILTER,
		    KOBJECT_UEVENT, GENERIC));

const struct type type_protocol =
	DEPENDS(IF_EQUAL(0, AF_INET, &ip_protocol), IF_EQUAL(0, AF_INET6, &ip_protocol),
		IF_EQUAL(0, AF_NETLINK, &netlink_protocol), OTHERWISE(&type_int));
const struct type type_shutdown_how = ENUM(VALUES(SHUT_, RD, WR, RDWR));
const struct type type_msg_flags =
	FLAGS(BITS(MSG_, OOB, PEEK, DONTROUTE, CTRUNC, TRUNC, DONTWAIT, EOR, WAITALL, CONFIRM,
		   ERRQUEUE, NOSIGNAL, MORE, WAITFORONE, ZEROCOPY, FASTOPEN, CMSG_CLOEXEC));

static void put_port(struct decoder *d, const struct type *type UNUSED, struct span bytes)
{
	append_unsigned(d->emit.out, ntohs(number_in(bytes)));
}

static void put_ip(struct decoder *d, const struct type *type, struct span bytes)
{
	struct in6_addr address;
	struct reader r = reader_at(bytes, 0);
	reader_copy(&r, &address, type->size);
	char text[INET6_ADDRSTRLEN];
	emit_word(&d->emit,
		  inet_ntop(type->size == 4 ? AF_INET : AF_INET6, &address, text, sizeof(text)));
}

static int family_of(struct span sockaddr)
{
	return number_in(part_of(sockaddr, 0, sizeof(sa_family_t)));
}

struct span sockaddr_path(struct span sockaddr)
{
	return before_nul(part_of(sockaddr, sizeof(sa_family_t),
				  family_of(sockaddr) == AF_UNIX ? SOCKADDR_MAX_SIZE : 0));
}

// A name in the abstract namespace starts with a NUL, and may hold more.
static void put_unix_name(struct decoder *d, const struct type *type UNUSED, struct span bytes)
{
	emit_string(&d->emit, before_nul(bytes).size ? before_nul(bytes) : bytes);
}

static const struct type port = { put_port, 2 };

// The last is for any other family.
static const struct address_layout {
	int family;
	const struct field *fields;
} address_layouts[] = {
	{ AF_UNIX, FIELDS({ "path", 2, THE({ put_unix_name, 108, .elastic = true }) }) },
	{ AF_INET, FIELDS({ "addr", 4, THE({ put_ip, 4 }) }, { "port", 2, &port }) },
	{ AF_INET6, FIELDS({ "addr", 8, THE({ put_ip, 16 }) }, { "port", 2, &port },
			   { "scope_id", 24, &type_uint, IF_SET }) },
	{ AF_NETLINK, FIELDS({ "pid", 4, &type_uint }, { "groups", 8, &type_hex32 }) },
	{ AF_PACKET, FIELDS({ "protocol", 2, &port }, { "ifindex", 4, &type_int }) },
	{ AF_VSOCK, FIELDS({ "cid", 8, &type_uint }, { "port", 4, &type_uint }) },
	{ AF_UNSPEC,
	  FIELDS({ "data", 2, THE({ put_bytes, SOCKADDR_MAX_SIZE, .elastic = true }), IF_SET }) },
};

static void put_sockaddr(struct decoder *d, const struct type *type, struct span bytes)
{
	const struct address_layout *layout = address_layouts;
	while (layout->family != AF_UNSPEC && layout->family != family_of(bytes))
		layout++;
	const char *outer = emit_open(&d->emit, '{');
	put_fields(d, type->fields, bytes);
	put_fields(d, layout->fields, bytes);
	emit_close(&d->emit, '}', outer);
}

const struct type type_sockaddr = { put_sockaddr, SOCKADDR_MAX_SIZE, .elastic = true,
				    .fields = FIELDS({ "family", 0, &type_family }) };

const struct type type_socket_level =
	ENUM(VALUES(SOL_, SOCKET, IP, TCP, UDP, IPV6, ICMPV6, RAW, PACKET, NETLINK, ALG, TLS, XDP));

static const struct type socket_option = ENUM(VALUES(
	SO_, DEBUG, REUSEADDR, TYPE, ERROR, DONTROUTE, BROADCAST, SNDBUF, RCVBUF, SNDBUFFORCE,
	RCVBUFFORCE, KEEPALIVE, OOBINLINE, PRIORITY, LINGER, REUSEPORT, PASSCRED, PEERCRED,
	RCVLOWAT, SNDLOWAT, RCVTIMEO, SNDTIMEO, BINDTODEVICE, ATTACH_FILTER, DETACH_FILTER,
	TIMESTAMP, TIMESTAMPNS, TIMESTAMPING, ACCEPTCONN, PEERSEC, PASSSEC, MARK, PROTOCOL, DOMAIN,
	BUSY_POLL, INCOMING_CPU, ATTACH_BPF, COOKIE, PEERGROUPS, ZEROCOPY));
static const struct type ip_option =
	ENUM(VALUES(IP_, TOS, TTL, HDRINCL, OPTIONS, PKTINFO, MTU_DISCOVER, RECVERR, RECVTTL,
		    RECVTOS, MTU, FREEBIND, TRANSPARENT, BIND_ADDRESS_NO_PORT, MULTICAST_IF,
		    MULTICAST_TTL, MULTICAST_LOOP, ADD_MEMBERSHIP, DROP_MEMBERSHIP));
static const struct type ipv6_option = ENUM(VALUES(
	IPV6_, UNICAST_HOPS, MULTICAST_IF, MULTICAST_HOPS, MULTICAST_LOOP, JOIN_GROUP, LEAVE_GROUP,
	MTU_DISCOVER, MTU, RECVERR, V6ONLY, RECVPKTINFO, PKTINFO, RECVHOPLIMIT, TCLASS));
static const struct type tcp_option =
	ENUM(VALUES(TCP_, NODELAY, MAXSEG, CORK, KEEPIDLE, KEEPINTVL, KEEPCNT, SYNCNT, LINGER2,
		    DEFER_ACCEPT, WINDOW_CLAMP, INFO, QUICKACK, CONGESTION, USER_TIMEOUT, FASTOPEN,
		    NOTSENT_LOWAT, FASTOPEN_CONNECT, ULP));
static const struct type udp_option = ENUM(VALUES(UDP_, CORK, ENCAP, SEGMENT, GRO));
static const struct type netlink_option =
	ENUM(VALUES(NETLINK_, ADD_MEMBERSHIP, DROP_MEMBERSHIP, PKTINFO, NO_ENOBUFS,
		    LIST_MEMBERSHIPS, CAP_ACK, EXT_ACK, GET_STRICT_CHK));

#define LEVEL(name, type) IF_EQUAL(1, SOL_##name, type)
const struct type type_socket_option =
	DEPENDS(LEVEL(SOCKET, &socket_option), LEVEL(IP, &ip_option), LEVEL(IPV6, &ipv6_option),
		LEVEL(TCP, &tcp_option), LEVEL(UDP, &udp_option), LEVEL(NETLINK, &netlink_option),
		OTHERWISE(&type_int));

// Any other option's value is an int if it has that size, and otherwise bytes.
static const struct option_value {
	int level, option;
	const struct type *type;
} option_values[] = {
	{ SOL_SOCKET, SO_TYPE, &type_socket_type },
	{ SOL_SOCKET, SO_RCVTIMEO, &type_timeval },
	{ SOL_SOCKET, SO_SNDTIMEO, &type_timeval },
	{ SOL_SOCKET, SO_LINGER,
	  THE(STRUCT(8, { "l_onoff", 0, &type_int }, { "l_linger", 4, &type_int })) },
	{ SOL_SOCKET, SO_PEERCRED,
	  THE(STRUCT(12, { "pid", 0, &type_int }, { "uid", 4, &type_uint },
		     { "gid", 8, &type_uint })) },
	{ SOL_SOCKET, SO_BINDTODEVICE, &type_chars },
	{ SOL_TCP, TCP_CONGESTION, &type_chars },
};

static void put_option_value(struct decoder *d, const struct type *type UNUSED, struct span bytes)
{
	const struct type *value = bytes.size == sizeof(int) ? &type_int : &type_bytes;
	array_for_each(known, option_values) {
		if (known->level == (int)d->call->args[1] &&
		    known->option == (int)d->call->args[2] &&
		    (known->type->elastic || known->type->size == bytes.size))
			value = known->type;
	}
	put_value(d, value, bytes);
}

const struct type type_option_value = { put_option_value, 64, .elastic = true };
