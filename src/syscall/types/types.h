// The types that calls.def and other types refer to, by the file that defines them.
#pragma once

#include "syscall/types/type.h"

// basic.c
extern const struct type type_byte, type_short, type_ushort, type_int, type_uint, type_long,
	type_ulong, type_hex32, type_hex, type_address, type_ignored, type_fd, type_dirfd;

// pointers.c
extern const struct type type_bytes, type_chars, type_uts_name, type_path, type_string, type_argv,
	type_envp;

// vectors.c
extern const struct type type_iovec, type_iovecs_in, type_iovecs_out, type_msghdr_in,
	type_msghdr_out, type_mmsghdrs_in, type_mmsghdrs_out, type_mask_and_size;

// errors.c
const char *errno_name(int code);
// `-1 ENOENT (No such file or directory)`
void append_failure(struct buffer *out, int code);

// files.c
extern const struct type type_open_flags, type_fd_flags, type_mode, type_open_mode,
	type_openat_mode, type_open_how, type_mknod_dev, type_mknodat_dev, type_at_flags,
	type_access_flags, type_unlink_flags, type_access_mode, type_rename_flags, type_whence,
	type_flock_op, type_fadvice, type_fallocate_mode, type_sync_range_flags, type_splice_flags,
	type_rw_flags, type_close_range_flags, type_xattr_flags, type_fd_pair, type_inotify_mask,
	type_fanotify_flags, type_fanotify_mark_flags, type_fanotify_mask, type_file_handle,
	type_xattr_args, type_cachestat_range, type_cachestat, type_dirent, type_dirent64,
	type_stat, type_statx_mask, type_statx, type_statfs;

// mounts.c
extern const struct type type_mount_flags, type_umount_flags, type_mount_attributes,
	type_mount_attr, type_open_tree_flags, type_move_mount_flags, type_fsopen_flags,
	type_fsmount_flags, type_fspick_flags, type_fsconfig_cmd, type_fsconfig_value;

// control.c
extern const struct type type_fcntl_cmd, type_fcntl_arg, type_fcntl_result, type_ioctl_cmd,
	type_ioctl_arg, type_ioctl_result;

// memory.c
extern const struct type type_prot, type_map_flags, type_map_fd, type_map_offset, type_mremap_flags,
	type_mremap_address, type_madvice, type_msync_flags, type_mlock_flags, type_mlockall_flags,
	type_memfd_flags, type_mempolicy, type_mbind_flags, type_get_mempolicy_flags,
	type_nodes_by_1, type_nodes_by_2, type_nodes_by_4, type_userfaultfd_flags, type_pkey_rights,
	type_membarrier_cmd;

// processes.c
extern const struct type type_clone3_flags, type_namespaces, type_clone_flags,
	type_clone_parent_tid, type_clone_child_tid, type_clone_tls, type_clone_args, type_rusage,
	type_rusage_who, type_wait_status, type_wait_rusage, type_wait4_options,
	type_waitid_options, type_waitid_kind, type_rlimit, type_resource, type_priority_kind,
	type_sched_policy, type_sched_param, type_sched_policy_result, type_sched_attr,
	type_ioprio_kind, type_ioprio, type_personality, type_cpu_set, type_prctl_option,
	type_prctl_arg2, type_prctl_arg3, type_prctl_arg4, type_arch_prctl_option, type_seccomp_op,
	type_seccomp_flags, type_random_flags, type_utsname, type_sysinfo;

// capabilities.c
extern const struct type type_capability, type_capability_header, type_capability_sets;

// signals.c
extern const struct type type_signal, type_sigset, type_signal_result, type_pidfd_signal_flags,
	type_sigmask_how, type_sigaction, type_sigaltstack, type_sigevent, type_signal_cause,
	type_siginfo;
// `SIGINT`, `SIGRT_2`, or the number.
void append_signal(struct buffer *out, int number);

// sockets.c
extern const struct type type_family, type_socket_type, type_protocol, type_shutdown_how,
	type_msg_flags, type_ipv4, type_ipv6, type_sockaddr;
// The file that a socket address names; empty if it names none.
struct span sockaddr_path(struct span sockaddr);

// socket_options.c
extern const struct type type_socket_level, type_socket_option, type_option_value,
	type_control_message;

// waiting.c
extern const struct type type_timespec, type_timeval, type_itimerspec, type_itimerval,
	type_file_times, type_timeval_pair, type_utimbuf, type_tms, type_timezone, type_timex,
	type_clock_state, type_clock, type_itimer, type_timer_flags, type_eventfd_flags,
	type_pollfd, type_fd_set, type_epoll_event, type_epoll_op, type_epoll_ctl_event,
	type_futex_op, type_futex_bitset, type_futex2_flags, type_futex_waiter,
	type_futex_waiter_pair, type_futex_val, type_futex_timeout, type_futex_uaddr2,
	type_futex_val3;

// system.c
extern const struct type type_ptrace_request, type_bpf_cmd, type_bpf_common, type_bpf_common_size,
	type_io_uring_flags, type_ipc_flags, type_shmget_flags, type_shmat_flags,
	type_ipc_message_flags, type_sembuf, type_ipc_cmd;
