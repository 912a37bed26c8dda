// deny NAME[,NAME...] COMMAND...: runs it with some system calls refused, as a container does.
// The name syscall_info stands for ptrace's request PTRACE_GET_SYSCALL_INFO, which old kernels
// lack, and getsiginfo for PTRACE_GETSIGINFO. With "kill:" before the names, a call ends the
// process instead.
#include <errno.h>
#include <linux/filter.h>
#include <linux/seccomp.h>
#include <stddef.h>
#include <stdio.h>
#include <string.h>
#include <sys/prctl.h>
#include <sys/ptrace.h>
#include <sys/syscall.h>
#include <unistd.h>

#define REFUSE(call)                                                                          \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, strstr(argv[1], #call) ? SYS_##call : ~0U, 0, 1), \
		BPF_STMT(BPF_RET | BPF_K, answer)

#define REFUSE_REQUEST(name, request)                                                     \
	BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, strstr(argv[1], name) ? request : ~0U, 0, 1), \
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ERRNO | EIO)

int main(int argc, char **argv)
{
	if (argc < 3)
		return 2;
	unsigned int answer =
		strstr(argv[1], "kill:") ? SECCOMP_RET_KILL_PROCESS : SECCOMP_RET_ERRNO | EPERM;
	struct sock_filter code[] = {
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, nr)),
		REFUSE(perf_event_open),
		REFUSE(bpf),
		REFUSE(ptrace),
		REFUSE(process_vm_readv),
		REFUSE(pidfd_getfd),
		BPF_JUMP(BPF_JMP | BPF_JEQ | BPF_K, SYS_ptrace, 0, 5),
		BPF_STMT(BPF_LD | BPF_W | BPF_ABS, offsetof(struct seccomp_data, args)),
		REFUSE_REQUEST("syscall_info", PTRACE_GET_SYSCALL_INFO),
		REFUSE_REQUEST("getsiginfo", PTRACE_GETSIGINFO),
		BPF_STMT(BPF_RET | BPF_K, SECCOMP_RET_ALLOW),
	};
	struct sock_fprog filter = { sizeof(code) / sizeof(code[0]), code };
	if (prctl(PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0) == 0 &&
	    prctl(PR_SET_SECCOMP, SECCOMP_MODE_FILTER, &filter) == 0)
		execvp(argv[2], argv + 2);
	perror(argv[2]);
	return 127;
}
