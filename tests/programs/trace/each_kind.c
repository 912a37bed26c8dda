// Makes a call of each kind. A comment that starts with an arrow is the line that `sonde trace`
// must print for the code above it. In it, `*` stands for any text and `@` for the current folder.
// The calls are those that both CPUs have.
#include <fcntl.h>
#include <linux/capability.h>
#include <linux/fanotify.h>
#include <linux/futex.h>
#include <linux/if_packet.h>
#include <linux/mempolicy.h>
#include <linux/openat2.h>
#include <linux/sched.h>
#include <netinet/in.h>
#include <netinet/tcp.h>
#include <poll.h>
#include <signal.h>
#include <stdio.h>
#include <sys/epoll.h>
#include <sys/ioctl.h>
#include <sys/mman.h>
#include <sys/mount.h>
#include <sys/personality.h>
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/sem.h>
#include <sys/shm.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/timex.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
#include <termios.h>
#include <unistd.h>

// Straight to the kernel, with junk in the registers that the call should not look at.
#define JUNK 0x7bad7bad7badL
#define CALL(name, ...) syscall(SYS_##name, __VA_ARGS__, JUNK, JUNK, JUNK, JUNK, JUNK)

static char bytes[256];

// clang-format off
static void files(void)
{
	CALL(openat, AT_FDCWD, "a file with a name of more than 32 bytes", O_RDONLY | O_CLOEXEC);
	// -> openat(dfd: CWD, filename: "a file with a name of more than 32 bytes", flags: RDONLY|CLOEXEC) = -1 ENOENT (No such file or directory)
	CALL(mkdirat, AT_FDCWD, "d", 0750);
	// -> mkdirat(dfd: CWD, pathname: "d", mode: 0750) = 0
	CALL(openat, AT_FDCWD, "d", O_DIRECTORY | O_NOFOLLOW);
	// -> openat(dfd: CWD, filename: "d", flags: RDONLY|DIRECTORY|NOFOLLOW) = 3<@/d>
	CALL(openat, 3, "f", O_RDWR | O_CREAT | O_EXCL, 0640);
	// -> openat(dfd: 3<@/d>, filename: "f", flags: RDWR|CREAT|EXCL, mode: 0640) = 4<@/d/f>
	CALL(write, 4, "\33[31mred\n0123456789abcdefghijklmnopqrstuvwxyz", 45L);
	// -> write(fd: 4<@/d/f>, buf: "\x1b[31mred\n0123456789abcdefghijklm"..., count: 45) = 45
	CALL(pread64, 4, bytes, 100L, 42L);
	// -> pread64(fd: 4<@/d/f>, buf: "xyz", count: 100, pos: 42) = 3
	CALL(lseek, 4, -5L, SEEK_END);
	// -> lseek(fd: 4<@/d/f>, offset: -5, whence: END) = 40
	struct iovec parts[] = { { bytes, 2 }, { bytes + 8, 8 }, { bytes + 16, 8 } };
	CALL(readv, 4, parts, 3L);
	// -> readv(fd: 4<@/d/f>, vec: [{iov_base: "vw", iov_len: 2}, {iov_base: "xyz", iov_len: 8}, {iov_base: "", iov_len: 8}], vlen: 3) = 5
	CALL(pwritev, 4, parts, 1L, 0L, 0L);
	// -> pwritev(fd: 4<@/d/f>, vec: [{iov_base: "vw", iov_len: 2}], vlen: 1, pos_l: 0) = 2
	CALL(newfstatat, 3, "f", bytes, AT_SYMLINK_NOFOLLOW);
	// -> newfstatat(dfd: 3<@/d>, filename: "f", statbuf: {st_mode: REG|0640, st_size: 45}, flag: SYMLINK_NOFOLLOW) = 0
	CALL(newfstatat, AT_FDCWD, "/dev/null", bytes, 0);
	// -> newfstatat(dfd: CWD, filename: "/dev/null", statbuf: {st_mode: CHR|0666, st_size: 0, st_rdev: 1:3}, flag: 0) = 0
	CALL(statx, 4, "", AT_EMPTY_PATH, STATX_MODE | STATX_SIZE, bytes);
	// -> statx(dfd: 4<@/d/f>, filename: "", flags: EMPTY_PATH, mask: MODE|SIZE, buffer: {stx_mask: *, stx_mode: REG|0640, stx_size: 45}) = 0
	CALL(statfs, "/proc", bytes);
	// -> statfs(pathname: "/proc", buf: {f_type: proc, *}) = 0
	CALL(faccessat, 3, "f", R_OK | W_OK);
	// -> faccessat(dfd: 3<@/d>, filename: "f", mode: R_OK|W_OK) = 0
	CALL(getdents64, 3, bytes, 256);
	// -> getdents64(fd: 3<@/d>, dirent: [*"f"*], count: 256) = 72
	CALL(getdents64, 3, bytes, 256);
	// -> getdents64(fd: 3<@/d>, dirent: [], count: 256) = 0
	CALL(symlinkat, "f", 3, "l");
	// -> symlinkat(oldname: "f", newdfd: 3<@/d>, newname: "l") = 0
	CALL(readlinkat, 3, "l", bytes, 100);
	// -> readlinkat(dfd: 3<@/d>, pathname: "l", buf: "f", bufsiz: 100) = 1
	CALL(renameat2, 3, "l", 3, "f", RENAME_NOREPLACE);
	// -> renameat2(olddfd: 3<@/d>, oldname: "l", newdfd: 3<@/d>, newname: "f", flags: NOREPLACE) = -1 EEXIST (File exists)
	CALL(utimensat, 4, NULL, ((struct timespec[]){ { 0, UTIME_OMIT }, { 5, 6 } }), 0);
	// -> utimensat(dfd: 4<@/d/f>, filename: NULL, utimes: [OMIT, {tv_sec: 5, tv_nsec: 6}], flags: 0) = 0
	CALL(getcwd, bytes, 256L);
	// -> getcwd(buf: "@", size: 256) = *
	CALL(openat2, 3, "..", &(struct open_how){ .resolve = RESOLVE_BENEATH }, 24L);
	// -> openat2(dfd: 3<@/d>, filename: "..", how: {flags: RDONLY, resolve: BENEATH}, usize: 24) = -1 EXDEV *
	CALL(fcntl, 4, F_DUPFD_CLOEXEC, 20L);
	// -> fcntl(fd: 4<@/d/f>, cmd: DUPFD_CLOEXEC, arg: 20) = 20<@/d/f>
	CALL(fcntl, 20, F_GETFD);
	// -> fcntl(fd: 20<@/d/f>, cmd: GETFD) = 1 (CLOEXEC)
	CALL(fcntl, 4, F_GETLK, &(struct flock){ .l_type = F_WRLCK, .l_len = 9 });
	// -> fcntl(fd: 4<@/d/f>, cmd: GETLK, arg: {l_type: WRLCK, l_whence: SET, l_start: 0, l_len: 9} => {l_type: UNLCK, *}) = 0
	CALL(fcntl, 4, F_OFD_SETLK, &(struct flock){ .l_type = F_RDLCK });
	// -> fcntl(fd: 4<@/d/f>, cmd: OFD_SETLK, arg: {l_type: RDLCK, l_whence: SET, l_start: 0, l_len: 0}) = 0
	CALL(fcntl, 4, F_GETLK, &(struct flock){ .l_type = F_WRLCK });
	// -> fcntl(fd: 4<@/d/f>, cmd: GETLK, arg: {l_type: WRLCK, l_whence: SET, l_start: 0, l_len: 0} => {l_type: RDLCK, *, l_pid: -1}) = 0
	CALL(fcntl, 4, F_SETOWN_EX, &(struct f_owner_ex){ F_OWNER_PGRP, 0 });
	// -> fcntl(fd: 4<@/d/f>, cmd: SETOWN_EX, arg: {type: PGRP, pid: 0}) = 0
	CALL(ioctl, 4, TCSETSW, &(struct termios){ ICRNL | IXON, OPOST, 0xf | CS8 | CREAD, ISIG });
	// -> ioctl(fd: 4<@/d/f>, cmd: TCSETSW, arg: {c_iflag: ICRNL|IXON, c_oflag: OPOST, c_cflag: B38400|CS8|CREAD, c_lflag: ISIG}) = -1 ENOTTY *
	CALL(ioctl, 4, TCGETS, bytes);
	// -> ioctl(fd: 4<@/d/f>, cmd: TCGETS, arg: 0x*) = -1 ENOTTY *
	CALL(close, 0);
	// -> close(fd: 0</dev/null>) = 0
	CALL(dup, 3);
	// -> dup(fildes: 3<@/d>) = 0<@/d>
}

// These name no file or descriptor that exists, so they change nothing even for root.
static void filesystems(void)
{
	CALL(mount, "none", "absent", "tmpfs", (long)MS_NOSUID, "size=1m");
	// -> mount(dev_name: "none", dir_name: "absent", type: "tmpfs", flags: NOSUID, data: "size=1m") = -1 *
	CALL(fsconfig, -1, FSCONFIG_SET_STRING, "size", "1m", 0);
	// -> fsconfig(fd: -1, cmd: SET_STRING, _key: "size", _value: "1m", aux: 0) = -1 *
	CALL(open_tree, AT_FDCWD, "absent", OPEN_TREE_CLONE | AT_RECURSIVE);
	// -> open_tree(dfd: CWD, filename: "absent", flags: CLONE|RECURSIVE) = -1 *
	CALL(move_mount, -1, "", AT_FDCWD, "absent", MOVE_MOUNT_F_EMPTY_PATH);
	// -> move_mount(from_dfd: -1, from_pathname: "", to_dfd: CWD, to_pathname: "absent", flags: F_EMPTY_PATH) = -1 *
	CALL(mount_setattr, AT_FDCWD, "absent", 0, &(struct mount_attr){ MOUNT_ATTR_RDONLY, 0, MS_SLAVE }, 32L);
	// -> mount_setattr(dfd: CWD, path: "absent", flags: 0, uattr: {attr_set: RDONLY, attr_clr: 0, propagation: SLAVE}, usize: 32) = -1 *
	CALL(fanotify_mark, -1, FAN_MARK_ADD | FAN_MARK_MOUNT, (long)FAN_OPEN | FAN_ONDIR, AT_FDCWD, "absent");
	// -> fanotify_mark(fanotify_fd: -1, flags: ADD|MOUNT, mask: OPEN|ONDIR, dfd: CWD, pathname: "absent") = -1 *
	CALL(open_by_handle_at, -1, ((int[]){ 8, 1, 0, 0 }), O_RDONLY);
	// -> open_by_handle_at(mountdirfd: -1, handle: {handle_bytes: 8, handle_type: 1}, flags: RDONLY) = -1 *
}

static void memory(void)
{
	CALL(mmap, NULL, 12345L, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0L);
	// -> mmap(addr: NULL, len: 12345, prot: READ|WRITE, flags: PRIVATE|ANONYMOUS) = 0x*
	long page = CALL(mmap, NULL, 4096L, PROT_READ, MAP_SHARED, 4, 0L);
	// -> mmap(addr: NULL, len: 4096, prot: READ, flags: SHARED, fd: 4<@/d/f>, off: 0) = 0x*
	CALL(mprotect, page, 4096L, (long)PROT_NONE);
	// -> mprotect(start: 0x*, len: 4096, prot: NONE) = 0
	CALL(madvise, page, 4096L, MADV_DONTNEED);
	// -> madvise(start: 0x*, len_in: 4096, behavior: DONTNEED) = 0
	CALL(mremap, page, 4096L, 8192L, (long)MREMAP_MAYMOVE);
	// -> mremap(addr: 0x*, old_len: 4096, new_len: 8192, flags: MAYMOVE) = 0x*
	CALL(mbind, NULL, 0L, (long)MPOL_BIND, ((long[]){ 5, -1 }), 65L, MPOL_MF_STRICT);
	// -> mbind(start: NULL, len: 0, mode: BIND, nmask: [0, 2], maxnode: 65, flags: STRICT) = *
	CALL(move_pages, -1, 1L, &(long){ 0x1000 }, &(int){ 0 }, NULL, MPOL_MF_MOVE);
	// -> move_pages(pid: -1, nr_pages: 1, pages: [0x1000], nodes: [0], status: NULL, flags: MOVE) = -1 *
	CALL(shmget, IPC_PRIVATE, 0L, IPC_CREAT | SHM_NORESERVE | 0600);
	// -> shmget(key: 0, size: 0, shmflg: CREAT|NORESERVE|0600) = -1 *
	CALL(shmat, -1, NULL, SHM_RDONLY);
	// -> shmat(shmid: -1, shmaddr: NULL, shmflg: RDONLY) = -1 *
	CALL(semop, -1, &(struct sembuf){ 2, -1, SEM_UNDO }, 1);
	// -> semop(semid: -1, tsops: [{sem_num: 2, sem_op: -1, sem_flg: UNDO}], nsops: 1) = -1 *
}

static void sockets(void)
{
	struct sockaddr_un name = { AF_UNIX, "d/socket" };
	CALL(socket, AF_UNIX, SOCK_DGRAM | SOCK_CLOEXEC, 0);
	// -> socket(family: UNIX, type: DGRAM|CLOEXEC, protocol: 0) = 5<socket:[*]>
	CALL(bind, 5, &name, sizeof(name));
	// -> bind(fd: 5<socket:[*]>, umyaddr: {family: UNIX, path: "d/socket"}, addrlen: 110) = 0
	CALL(sendto, 5, "one", 3L, MSG_NOSIGNAL, &name, sizeof(name));
	// -> sendto(fd: 5<*>, buff: "one", len: 3, flags: NOSIGNAL, addr: {family: UNIX, path: "d/socket"}, addr_len: 110) = 3
	CALL(recvfrom, 5, bytes, 2L, MSG_TRUNC, bytes + 16, &(socklen_t){ 128 });
	// -> recvfrom(fd: 5<*>, ubuf: "on", size: 2, flags: TRUNC, addr: {family: UNIX, path: "d/socket"}, addr_len: 128 => 11) = 3
	struct msghdr message = { &name, sizeof(name), &(struct iovec){ "three", 5 }, 1 };
	CALL(sendmsg, 5, &message, 0);
	// -> sendmsg(fd: 5<*>, msg: {msg_name: {family: UNIX, path: "d/socket"}, msg_iov: [{iov_base: "three", iov_len: 5}]}, flags: 0) = 5
	CALL(sendmmsg, 5, ((struct mmsghdr[]){ { message }, { message } }), 2, 0);
	// -> sendmmsg(fd: 5<*>, mmsg: [{msg_name: {*}, msg_iov: [{iov_base: "three", iov_len: 5}]}, {msg_name: {*}, msg_iov: [{iov_base: "three", iov_len: 5}]}], vlen: 2, flags: 0) = 2
	message = (struct msghdr){ .msg_iov = &(struct iovec){ bytes, 4 }, .msg_iovlen = 1 };
	CALL(recvmsg, 5, &message, MSG_DONTWAIT);
	// -> recvmsg(fd: 5<*>, msg: {msg_iov: [{iov_base: "thre", iov_len: 4}], msg_flags: TRUNC}, flags: DONTWAIT) = 4

	CALL(socket, AF_INET, SOCK_STREAM, IPPROTO_TCP);
	// -> socket(family: INET, type: STREAM, protocol: TCP) = 6<socket:[*]>
	CALL(setsockopt, 6, SOL_TCP, TCP_NODELAY, &(int){ 1 }, 4);
	// -> setsockopt(fd: 6<*>, level: TCP, optname: NODELAY, optval: 1, optlen: 4) = 0
	CALL(setsockopt, 6, SOL_SOCKET, SO_RCVTIMEO, &(struct timeval){ 2, 0 }, 16);
	// -> setsockopt(fd: 6<*>, level: SOCKET, optname: RCVTIMEO, optval: {tv_sec: 2, tv_usec: 0}, optlen: 16) = 0
	CALL(getsockopt, 6, SOL_SOCKET, SO_TYPE, bytes, &(socklen_t){ 4 });
	// -> getsockopt(fd: 6<*>, level: SOCKET, optname: TYPE, optval: STREAM, optlen: 4) = 0
	CALL(getsockopt, 6, SOL_TCP, TCP_INFO, bytes, &(socklen_t){ 104 });
	// -> getsockopt(fd: 6<*>, level: TCP, optname: INFO, optval: {state: CLOSE, snd_mss: *, total_retrans: 0}, optlen: 104) = 0
	// Without a socket, these reach no one.
	CALL(setsockopt, -1, SOL_IP, IP_ADD_MEMBERSHIP, &(struct ip_mreq){ { htonl(0xe00000fb) } }, 8);
	// -> setsockopt(fd: -1, level: IP, optname: ADD_MEMBERSHIP, optval: {multiaddr: 224.0.0.251, address: 0.0.0.0}, optlen: 8) = -1 EBADF *
	CALL(bind, -1, &(struct sockaddr_ll){ AF_PACKET, htons(3), 1, 0, PACKET_BROADCAST, 6, "\2\0\0\0\0\xff" }, 20);
	// -> bind(fd: -1, umyaddr: {family: PACKET, protocol: 3, ifindex: 1, pkttype: BROADCAST, addr: 02:00:00:00:00:ff}, addrlen: 20) = -1 EBADF *
	CALL(connect, -1, &(struct sockaddr_in){ AF_INET, htons(8080), { htonl(INADDR_LOOPBACK) } }, 16);
	// -> connect(fd: -1, uservaddr: {family: INET, addr: 127.0.0.1, port: 8080}, addrlen: 16) = -1 EBADF *
	CALL(connect, -1, &(struct sockaddr_in6){ AF_INET6, htons(53), 0, IN6ADDR_LOOPBACK_INIT }, 28);
	// -> connect(fd: -1, uservaddr: {family: INET6, addr: ::1, port: 53}, addrlen: 28) = -1 EBADF *
	CALL(connect, -1, &(struct sockaddr_un){ AF_UNIX, "\0hidden" }, 9);
	// -> connect(fd: -1, uservaddr: {family: UNIX, path: "\0hidden"}, addrlen: 9) = -1 EBADF *
}

static void waiting(void)
{
	CALL(pipe2, bytes, O_NONBLOCK);
	// -> pipe2(fildes: [7, 8], flags: NONBLOCK) = 0
	CALL(ioctl, 7, FIONREAD, bytes);
	// -> ioctl(fd: 7<pipe:[*]>, cmd: FIONREAD, arg: 0) = 0
	CALL(ppoll, ((struct pollfd[]){ { 7, POLLIN }, { 8, POLLOUT } }), 2, NULL, NULL, 8L);
	// -> ppoll(ufds: [{fd: 7, events: IN}, {fd: 8, events: OUT}] => [{fd: 7, revents: 0}, {fd: 8, revents: OUT}], nfds: 2, tsp: NULL, sigmask: NULL, sigsetsize: 8) = 1
	CALL(pselect6, 9, NULL, &(fd_set){ { 1 << 7 | 1 << 8 } }, NULL, NULL, NULL);
	// -> pselect6(n: 9, inp: NULL, outp: [7, 8] => [8], exp: NULL, tsp: NULL, sig: NULL) = 1
	CALL(pselect6, 0, NULL, NULL, NULL, &(struct timespec){ 0 }, &(struct iovec){ &(long){ 2 }, 8 });
	// -> pselect6(n: 0, inp: NULL, outp: NULL, exp: NULL, tsp: {tv_sec: 0, tv_nsec: 0}, sig: {sigmask: [INT], sigsetsize: 8}) = 0
	CALL(epoll_create1, EPOLL_CLOEXEC);
	// -> epoll_create1(flags: CLOEXEC) = 9<anon_inode:[eventpoll]>
	CALL(epoll_ctl, 9, EPOLL_CTL_ADD, 8, &(struct epoll_event){ EPOLLOUT | EPOLLET, { .u64 = 0xabc } });
	// -> epoll_ctl(epfd: 9<*>, op: ADD, fd: 8<pipe:[*]>, event: {events: OUT|ET, data: 0xabc}) = 0
	CALL(epoll_pwait, 9, bytes, 4, -1, NULL, 8L);
	// -> epoll_pwait(epfd: 9<*>, events: [{events: OUT, data: 0xabc}], maxevents: 4, timeout: -1, sigmask: NULL, sigsetsize: 8) = 1
	CALL(epoll_ctl, 9, EPOLL_CTL_DEL, 8, bytes);
	// -> epoll_ctl(epfd: 9<*>, op: DEL, fd: 8<pipe:[*]>) = 0

	CALL(clock_nanosleep, CLOCK_MONOTONIC, TIMER_ABSTIME, &(struct timespec){ 0, 1000 }, NULL);
	// -> clock_nanosleep(which_clock: MONOTONIC, flags: ABSTIME, rqtp: {tv_sec: 0, tv_nsec: 1000}, rmtp: NULL) = 0
	CALL(timerfd_settime, CALL(timerfd_create, CLOCK_BOOTTIME, 0), 0, &(struct itimerspec){ { 1, 2 }, { 3, 4 } }, NULL);
	// -> timerfd_settime(ufd: 10<anon_inode:[timerfd]>, flags: 0, utmr: {it_interval: {tv_sec: 1, tv_nsec: 2}, it_value: {tv_sec: 3, tv_nsec: 4}}, otmr: NULL) = 0
	CALL(gettimeofday, NULL, bytes);
	// -> gettimeofday(tv: NULL, tz: {tz_minuteswest: *, tz_dsttime: *}) = 0
	CALL(adjtimex, &(struct timex){ 0 }); // with no modes, it only reads
	// -> adjtimex(txc_p: {modes: 0, offset: 0, *} => {modes: 0, *, constant: *}) = * (*)
	int word = 0;
	CALL(futex, &word, FUTEX_WAKE_OP_PRIVATE, 1, 2L, &word, FUTEX_OP(FUTEX_OP_ANDN, 3, FUTEX_OP_CMP_GT, -1));
	// -> futex(uaddr: 0x*, op: WAKE_OP|PRIVATE_FLAG, val: 1, utime: 2, uaddr2: 0x*, val3: {op: ANDN, oparg: 3, cmp: GT, cmparg: -1}) = 0
	CALL(futex, &word, FUTEX_WAKE_PRIVATE, 1);
	// -> futex(uaddr: 0x*, op: WAKE|PRIVATE_FLAG, val: 1) = 0
	CALL(futex, &word, FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 0, &(struct timespec){ 1, 0 }, JUNK, -1);
	// -> futex(uaddr: 0x*, op: WAIT_BITSET|CLOCK_REALTIME, val: 0, utime: {tv_sec: 1, tv_nsec: 0}, val3: MATCH_ANY) = -1 ETIMEDOUT *
}

static void messages(void)
{
	CALL(socketpair, AF_UNIX, SOCK_DGRAM, 0, bytes);
	// -> socketpair(family: UNIX, type: DGRAM, protocol: 0, usockvec: [11, 12]) = 0
	CALL(setsockopt, 12, SOL_SOCKET, SO_PASSCRED, &(int){ 1 }, 4);
	struct { struct cmsghdr header; int data[3]; } control = { { CMSG_LEN(12), SOL_SOCKET, SCM_RIGHTS }, { 3, 4, 7 } };
	struct msghdr message = { NULL, 0, &(struct iovec){ "fds", 3 }, 1, &control, CMSG_LEN(12) };
	CALL(sendmsg, 11, &message, 0);
	// -> sendmsg(fd: 11<*>, msg: {msg_iov: [{iov_base: "fds", iov_len: 3}], msg_control: [{cmsg_level: SOCKET, cmsg_type: RIGHTS, cmsg_data: [3, 4, 7]}], msg_controllen: 28}, flags: 0) = 3
	CALL(recvmsg, 12, &(struct msghdr){ NULL, 0, &(struct iovec){ bytes, 8 }, 1, bytes + 8, 200 }, 0);
	// -> recvmsg(fd: 12<*>, msg: {msg_iov: [{iov_base: "fds", iov_len: 8}], msg_control: [{cmsg_level: SOCKET, cmsg_type: CREDENTIALS, cmsg_data: {pid: *, uid: *, gid: *}}, {cmsg_level: SOCKET, cmsg_type: RIGHTS, cmsg_data: [13, 14, 15]}], msg_controllen: 64, msg_flags: 0}, flags: 0) = 3
	control = (typeof(control)){ { CMSG_LEN(12), SOL_IP, IP_PKTINFO }, { 1, htonl(INADDR_LOOPBACK) } };
	CALL(sendmsg, -1, &message, 0);
	// -> sendmsg(fd: -1, msg: {*, msg_control: [{cmsg_level: IP, cmsg_type: PKTINFO, cmsg_data: {ifindex: 1, spec_dst: 127.0.0.1, addr: 0.0.0.0}}], *) = -1 EBADF *

	struct mmsghdr many[] = { { { .msg_iov = &(struct iovec){ "first", 5 }, 1 } }, { { .msg_iov = &(struct iovec){ "2nd", 3 }, 1 } }, { 0 } };
	CALL(sendmmsg, 12, many, 2, 0);
	// -> sendmmsg(fd: 12<*>, mmsg: [{msg_iov: [{iov_base: "first", iov_len: 5}]}, {msg_iov: [{iov_base: "2nd", iov_len: 3}]}], vlen: 2, flags: 0) = 2
	*many[0].msg_hdr.msg_iov = (struct iovec){ bytes, 4 };
	*many[1].msg_hdr.msg_iov = (struct iovec){ bytes + 8, 8 };
	CALL(recvmmsg, 11, many, 3, MSG_DONTWAIT, NULL);
	// -> recvmmsg(fd: 11<*>, mmsg: [{*msg_iov: [{iov_base: "firs", iov_len: 4}], msg_len: 4, msg_flags: TRUNC}, {*msg_iov: [{iov_base: "2nd", iov_len: 8}], msg_len: 3, msg_flags: 0}], vlen: 3, flags: DONTWAIT, timeout: NULL) = 2

	// Closing a stream with data unread is an error for its peer.
	CALL(socketpair, AF_UNIX, SOCK_STREAM, 0, bytes);
	CALL(sendto, 16, "unread", 6L, 0, NULL, 0);
	CALL(close, 17);
	CALL(getsockopt, 16, SOL_SOCKET, SO_ERROR, bytes, &(socklen_t){ 4 });
	// -> getsockopt(fd: 16<*>, level: SOCKET, optname: ERROR, optval: ECONNRESET, optlen: 4) = 0
}

static void signals(void)
{
	struct sigaction ignore = { .sa_handler = SIG_IGN, .sa_flags = SA_RESTART };
	sigaddset(&ignore.sa_mask, SIGINT);
	sigaction(SIGUSR2, &ignore, NULL);
	// -> rt_sigaction(sig: SIGUSR2, act: {sa_handler: IGN, sa_mask: [INT], sa_flags: RESTART*}, oact: NULL, sigsetsize: 8) = 0
	long set = 1L << (SIGUSR1 - 1) | 1L << 33;
	CALL(rt_sigprocmask, SIG_SETMASK, &(long){ ~2L }, NULL, 8L);
	// -> rt_sigprocmask(how: SETMASK, nset: ~[INT], oset: NULL, sigsetsize: 8) = 0
	CALL(kill, getpid(), SIGUSR1);
	// -> kill(pid: *, sig: SIGUSR1) = 0
	CALL(rt_sigtimedwait, &set, bytes, NULL, 8L);
	// -> rt_sigtimedwait(uthese: [USR1, RT_2], uinfo: {signo: SIGUSR1, code: USER, pid: *, uid: *}, uts: NULL, sigsetsize: 8) = 10 (SIGUSR1)
	CALL(rt_sigprocmask, SIG_SETMASK, &set, &set, 8L);
	// -> rt_sigprocmask(how: SETMASK, nset: [USR1, RT_2], oset: ~[INT, KILL, STOP], sigsetsize: 8) = 0
}

static void processes(void)
{
	CALL(prlimit64, 0, RLIMIT_CORE, &(struct rlimit){ 0, 0 }, NULL);
	// -> prlimit64(pid: 0, resource: CORE, new_rlim: {rlim_cur: 0, rlim_max: 0}, old_rlim: NULL) = 0
	CALL(prctl, PR_SET_NAME, "each_kind");
	// -> prctl(option: SET_NAME, arg2: "each_kind") = 0
	CALL(prctl, PR_CAPBSET_READ, (long)CAP_NET_RAW);
	// -> prctl(option: CAPBSET_READ, arg2: NET_RAW) = *
	CALL(capset, ((int[]){ _LINUX_CAPABILITY_VERSION_3, -1 }), ((int[]){ 1 << CAP_KILL, ~1, 0, 1 << (CAP_BPF - 32), 0x1ff, 0 }));
	// -> capset(header: {version: VERSION_3, pid: -1}, data: {effective: [KILL, BPF], permitted: ~[CHOWN], inheritable: []}) = -1 EPERM *
	CALL(personality, ADDR_NO_RANDOMIZE);
	// -> personality(personality: LINUX|ADDR_NO_RANDOMIZE) = *
	CALL(sched_setattr, -1, ((int[12]){ 48, SCHED_BATCH, SCHED_FLAG_RESET_ON_FORK, 0, 5 }), 0);
	// -> sched_setattr(pid: -1, uattr: {sched_policy: BATCH, sched_flags: RESET_ON_FORK, sched_nice: 5, sched_priority: 0}, flags: 0) = -1 EINVAL *
	CALL(ioprio_set, 1, getpid(), 3 << 13);
	// -> ioprio_set(which: PROCESS, who: *, ioprio: IDLE) = *
	CALL(getrusage, RUSAGE_SELF, bytes);
	// -> getrusage(who: SELF, ru: {ru_utime: {*}, ru_stime: {*}, ru_maxrss: *}) = 0
	if (!CALL(clone, (long)SIGCHLD, NULL))
		_exit(7);
	// -> clone(clone_flags: SIGCHLD, newsp: NULL) = *
	CALL(wait4, -1, bytes, __WALL, NULL);
	// -> wait4(upid: -1, stat_addr: {exited: 7}, options: ALL, ru: NULL) = *
	if (!CALL(clone3, &(struct clone_args){ .flags = CLONE_FS, .pidfd = JUNK, .exit_signal = SIGCHLD }, 64L))
		raise(SIGKILL);
	// -> clone3(uargs: {flags: FS, exit_signal: SIGCHLD}, size: 64) = *
	CALL(waitid, P_ALL, 0, bytes, WEXITED, NULL);
	// -> waitid(which: ALL, upid: 0, infop: {signo: SIGCHLD, code: KILLED, pid: *, status: SIGKILL}, options: EXITED, ru: NULL) = 0
	syscall(999, 1L, 2L, 3L, 4L, 5L, 6L);
	// -> syscall_999(arg0: 0x1, arg1: 0x2, arg2: 0x3, arg3: 0x4, arg4: 0x5, arg5: 0x6) = -1 ENOSYS *
	CALL(execve, "/bin/true", ((char *[]){ "true", "two words", NULL }), ((char *[]){ "KEY=hush", NULL }));
	// -> execve(filename: "/bin/true", argv: ["true", "two words"], envp: {count: 1}) = 0
}
// clang-format on

int main(void)
{
	CALL(close_range, 3, ~0u, 0);
	files();
	filesystems();
	memory();
	sockets();
	waiting();
	messages();
	signals();
	processes();
	return 1;
}
