// Makes a call of each kind. A comment that starts with an arrow is the line that `sonde trace`
// must print for the code above it. In it, `*` stands for any text and `@` for the current folder.
// The calls are those that both CPUs have.
#include <fcntl.h>
#include <linux/futex.h>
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
#include <sys/prctl.h>
#include <sys/resource.h>
#include <sys/socket.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/timerfd.h>
#include <sys/uio.h>
#include <sys/un.h>
#include <sys/wait.h>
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
	CALL(ioctl, 4, TCGETS, bytes);
	// -> ioctl(fd: 4<@/d/f>, cmd: TCGETS, arg: 0x*) = -1 ENOTTY *
	CALL(close, 0);
	// -> close(fd: 0</dev/null>) = 0
	CALL(dup, 3);
	// -> dup(fildes: 3<@/d>) = 0<@/d>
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
	// -> sendmmsg(fd: 5<*>, mmsg: [{msg_name: {*}, msg_iov: [{iov_base: "three", iov_len: 5}]}, ...], vlen: 2, flags: 0) = 2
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
	// Without a socket, these reach no one.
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
	int word = 0;
	CALL(futex, &word, FUTEX_WAKE_PRIVATE, 1);
	// -> futex(uaddr: 0x*, op: WAKE|PRIVATE_FLAG, val: 1) = 0
	CALL(futex, &word, FUTEX_WAIT_BITSET | FUTEX_CLOCK_REALTIME, 0, &(struct timespec){ 1, 0 }, JUNK, -1);
	// -> futex(uaddr: 0x*, op: WAIT_BITSET|CLOCK_REALTIME, val: 0, utime: {tv_sec: 1, tv_nsec: 0}, val3: MATCH_ANY) = -1 ETIMEDOUT *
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
	// -> rt_sigtimedwait(uthese: [USR1, RT_2], uinfo: {signo: SIGUSR1, code: USER, pid: *, uid: *}, uts: NULL, sigsetsize: 8) = 10
	CALL(rt_sigprocmask, SIG_SETMASK, &set, &set, 8L);
	// -> rt_sigprocmask(how: SETMASK, nset: [USR1, RT_2], oset: ~[INT, KILL, STOP], sigsetsize: 8) = 0
}

static void processes(void)
{
	CALL(prlimit64, 0, RLIMIT_CORE, &(struct rlimit){ 0, 0 }, NULL);
	// -> prlimit64(pid: 0, resource: CORE, new_rlim: {rlim_cur: 0, rlim_max: 0}, old_rlim: NULL) = 0
	CALL(prctl, PR_SET_NAME, "each_kind");
	// -> prctl(option: SET_NAME, arg2: "each_kind") = 0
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
	memory();
	sockets();
	waiting();
	signals();
	processes();
	return 1;
}
