// Tracing, BPF and System V IPC: commands and flags are named, but few structs are decoded.
#include <linux/bpf.h>
#include <linux/io_uring.h>
#include <linux/ptrace.h>
#include <sys/msg.h>
#include <sys/sem.h>
#include <sys/shm.h>

#include "syscall/types/define.h"

const struct type type_ptrace_request =
	ENUM(VALUES(PTRACE_, TRACEME, PEEKTEXT, PEEKDATA, PEEKUSR, POKETEXT, POKEDATA, POKEUSR,
		    CONT, KILL, SINGLESTEP, ATTACH, DETACH, SYSCALL, SETOPTIONS, GETEVENTMSG,
		    GETSIGINFO, SETSIGINFO, GETREGSET, SETREGSET, SEIZE, INTERRUPT, LISTEN,
		    PEEKSIGINFO, GETSIGMASK, SETSIGMASK, GET_SYSCALL_INFO),
	     VALUE("GETREGS", 12), VALUE("SETREGS", 13));

#define COMMON_ATTRS (1 << 16) // says that bpf has its last two arguments

const struct type type_bpf_cmd = FLAGS(
	CHOICES(COMMON_ATTRS - 1, BPF_, MAP_CREATE, MAP_LOOKUP_ELEM, MAP_UPDATE_ELEM,
		MAP_DELETE_ELEM, MAP_GET_NEXT_KEY, PROG_LOAD, OBJ_PIN, OBJ_GET, PROG_ATTACH,
		PROG_DETACH, PROG_TEST_RUN, PROG_GET_NEXT_ID, MAP_GET_NEXT_ID, PROG_GET_FD_BY_ID,
		MAP_GET_FD_BY_ID, OBJ_GET_INFO_BY_FD, PROG_QUERY, RAW_TRACEPOINT_OPEN, BTF_LOAD,
		BTF_GET_FD_BY_ID, TASK_FD_QUERY, MAP_LOOKUP_AND_DELETE_ELEM, MAP_FREEZE,
		BTF_GET_NEXT_ID, MAP_LOOKUP_BATCH, MAP_LOOKUP_AND_DELETE_BATCH, MAP_UPDATE_BATCH,
		MAP_DELETE_BATCH, LINK_CREATE, LINK_UPDATE, LINK_GET_FD_BY_ID, LINK_GET_NEXT_ID,
		ENABLE_STATS, ITER_CREATE, LINK_DETACH, PROG_BIND_MAP),
	BIT("COMMON_ATTRS", COMMON_ATTRS));
const struct type type_bpf_common =
	DEPENDS(IF_FLAG(0, COMMON_ATTRS, &type_address), OTHERWISE(IGNORED));
const struct type type_bpf_common_size =
	DEPENDS(IF_FLAG(0, COMMON_ATTRS, &type_uint), OTHERWISE(IGNORED));

const struct type type_io_uring_flags =
	FLAGS(BITS(IORING_ENTER_, GETEVENTS, SQ_WAKEUP, SQ_WAIT, EXT_ARG, REGISTERED_RING));

#define GET_FLAGS BITS(IPC_, CREAT, EXCL)
const struct type type_ipc_flags = { NAMED(put_mode, 4, GET_FLAGS) };
const struct type type_shmget_flags = { NAMED(put_mode, 4, GET_FLAGS,
					      BITS(SHM_, HUGETLB, NORESERVE)) };
const struct type type_shmat_flags = FLAGS(BITS(SHM_, RDONLY, RND, REMAP, EXEC));
const struct type type_ipc_message_flags =
	FLAGS(BITS(IPC_, NOWAIT), BITS(MSG_, NOERROR, EXCEPT, COPY));
const struct type type_sembuf =
	STRUCT(6, { "sem_num", 0, &type_ushort }, { "sem_op", 2, &type_short },
	       { "sem_flg", 4, THE(FLAGS_OF_SIZE(2, BITS(IPC_, NOWAIT), BITS(SEM_, UNDO))) });
const struct type type_ipc_cmd = ENUM(VALUES(IPC_, RMID, SET, STAT, INFO));
