// Sockets: their kinds and addresses.
#include <arpa/inet.h>
#include <linux/if_packet.h>
#include <linux/netlink.h>
#include <sys/socket.h>

#include "syscall/model/layout.h"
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

static void put_port(struct arg_decoder *d, const struct type *type UNUSED, struct span bytes)
{
	buffer_put_decimal(d->emit.out, ntohs(number_in(bytes)));
}

static void put_ip(struct arg_decoder *d, const struct type *type, struct span bytes)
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
static void put_unix_name(struct arg_decoder *d, const struct type *type UNUSED, struct span bytes)
{
	emit_string(&d->emit, before_nul(bytes).size ? before_nul(bytes) : bytes);
}

static const struct type port = { put_port, 2 };
const struct type type_ipv4 = { put_ip, 4 }, type_ipv6 = { put_ip, 16 };

// Its length comes first.
static void put_link_address(struct arg_decoder *d, const struct type *type UNUSED,
			     struct span bytes)
{
	struct span address = part_of(bytes, 1, bytes.data[0]);
	emit_quote(&d->emit);
	for (size_t i = 0; i < address.size; i++)
		buffer_printf(d->emit.out, "%s%02x", i ? ":" : "", address.data[i]);
	if (!address.size)
		buffer_putc(d->emit.out, '0');
	emit_quote(&d->emit);
}

static const struct type packet_kind =
	ENUM_OF_SIZE(1, VALUES(PACKET_, HOST, BROADCAST, MULTICAST, OTHERHOST, OUTGOING, LOOPBACK));

// The last is for any other family.
static const struct address_layout {
	int family;
	const struct type_field *fields;
} address_layouts[] = {
	{ AF_UNIX, FIELDS({ "path", 2, THE({ put_unix_name, 108, .elastic = true }) }) },
	{ AF_INET, FIELDS({ "addr", 4, &type_ipv4 }, { "port", 2, &port }) },
	{ AF_INET6, FIELDS({ "addr", 8, &type_ipv6 }, { "port", 2, &port },
			   { "scope_id", 24, &type_uint, IF_SET }) },
	{ AF_NETLINK, FIELDS({ "pid", 4, &type_uint }, { "groups", 8, &type_hex32 }) },
	{ AF_PACKET,
	  FIELDS({ "protocol", 2, &port }, { "ifindex", 4, &type_int },
		 { "pkttype", 10, &packet_kind, IF_SET },
		 { "addr", 11, THE({ put_link_address, 9, .elastic = true }), IF_SET }) },
	{ AF_VSOCK, FIELDS({ "cid", 8, &type_uint }, { "port", 4, &type_uint }) },
	{ AF_ALG, FIELDS({ "type", 2, THE({ put_chars, 14 }) },
			 { "name", 24, THE({ put_chars, 64, .elastic = true }) }) },
	{ AF_UNSPEC,
	  FIELDS({ "data", 2, THE({ put_bytes, SOCKADDR_MAX_SIZE, .elastic = true }), IF_SET }) },
};

static void put_sockaddr(struct arg_decoder *d, const struct type *type, struct span bytes)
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
