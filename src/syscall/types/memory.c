// Mappings.
#include <fcntl.h>
#include <linux/membarrier.h>
#include <linux/mempolicy.h>
#include <sys/mman.h>

#include "syscall/types/define.h"

#define PROT_BITS VALUES(PROT_, NONE), BITS(PROT_, READ, WRITE, EXEC, GROWSDOWN, GROWSUP)
const struct type type_prot = {
	NAMED(put_flags, 4, PROT_BITS),
	.on_aarch64 = THE(FLAGS(PROT_BITS, BIT("BTI", 0x10), BIT("MTE", 0x20))),
};

#define MAP_BITS                                                                                  \
	CHOICES(MAP_TYPE, MAP_, SHARED, PRIVATE, SHARED_VALIDATE), { "DROPPABLE", 8, MAP_TYPE },  \
		BITS(MAP_, FIXED, ANONYMOUS, GROWSDOWN, DENYWRITE, EXECUTABLE, LOCKED, NORESERVE, \
		     POPULATE, NONBLOCK, STACK, HUGETLB, SYNC, FIXED_NOREPLACE)
const struct type type_map_flags = {
	NAMED(put_flags, 4, MAP_BITS, BIT("32BIT", 0x40), BIT("ABOVE4G", 0x80)),
	.on_aarch64 = THE(FLAGS(MAP_BITS)),
};

const struct type type_map_fd = DEPENDS(IF_BITS(3, MAP_ANONYMOUS, 0, &type_fd), OTHERWISE(IGNORED));
const struct type type_map_offset =
	DEPENDS(IF_BITS(3, MAP_ANONYMOUS, 0, &type_ulong), OTHERWISE(IGNORED));

const struct type type_mremap_flags = FLAGS(BITS(MREMAP_, MAYMOVE, FIXED, DONTUNMAP));
const struct type type_mremap_address =
	DEPENDS(IF_BITS(3, MREMAP_FIXED | MREMAP_DONTUNMAP, 0, IGNORED), OTHERWISE(&type_address));

const struct type type_madvice = ENUM(
	VALUES(MADV_, NORMAL, RANDOM, SEQUENTIAL, WILLNEED, DONTNEED, FREE, REMOVE, DONTFORK,
	       DOFORK, MERGEABLE, UNMERGEABLE, HUGEPAGE, NOHUGEPAGE, DONTDUMP, DODUMP, WIPEONFORK,
	       KEEPONFORK, COLD, PAGEOUT, POPULATE_READ, POPULATE_WRITE, DONTNEED_LOCKED, HWPOISON),
	VALUE("COLLAPSE", 25), VALUE("GUARD_INSTALL", 102), VALUE("GUARD_REMOVE", 103));
const struct type type_msync_flags = FLAGS(BITS(MS_, ASYNC, INVALIDATE, SYNC));
const struct type type_mlock_flags = FLAGS(BITS(MLOCK_, ONFAULT));
const struct type type_mlockall_flags = FLAGS(BITS(MCL_, CURRENT, FUTURE, ONFAULT));
const struct type type_memfd_flags = FLAGS(BITS(MFD_, CLOEXEC, ALLOW_SEALING, HUGETLB),
					   BIT("NOEXEC_SEAL", 8), BIT("EXEC", 0x10));
const struct type type_mempolicy =
	FLAGS(CHOICES(0xff, MPOL_, DEFAULT, PREFERRED, BIND, INTERLEAVE, LOCAL, PREFERRED_MANY),
	      BITS(MPOL_F_, NUMA_BALANCING, RELATIVE_NODES, STATIC_NODES));
const struct type type_mbind_flags = FLAGS(BITS(MPOL_MF_, STRICT, MOVE, MOVE_ALL));
const struct type type_get_mempolicy_flags = FLAGS(BITS(MPOL_F_, NODE, ADDR, MEMS_ALLOWED));

// The kernel reads only `maxnode` - 1 bits.
static void put_nodes(struct arg_decoder *d, const struct type *type, struct span bytes)
{
	put_bit_numbers(d, bytes, (uint32_t)d->call->args[type->count_arg] - 1);
}

// Named for the argument that counts their bits.
#define NODES(count)                                                                 \
	{                                                                            \
		put_nodes, 256, .elastic = true, .in_bits = true, .count_arg = count \
	}
const struct type type_nodes_by_1 = NODES(1), type_nodes_by_2 = NODES(2),
		  type_nodes_by_4 = NODES(4);

const struct type type_userfaultfd_flags =
	FLAGS(BITS(O_, NONBLOCK, CLOEXEC), BIT("USER_MODE_ONLY", 1));
const struct type type_pkey_rights = FLAGS(BITS(PKEY_, DISABLE_ACCESS, DISABLE_WRITE));
const struct type type_membarrier_cmd =
	ENUM(VALUES(MEMBARRIER_CMD_, QUERY, GLOBAL, GLOBAL_EXPEDITED, REGISTER_GLOBAL_EXPEDITED,
		    PRIVATE_EXPEDITED, REGISTER_PRIVATE_EXPEDITED, PRIVATE_EXPEDITED_SYNC_CORE,
		    REGISTER_PRIVATE_EXPEDITED_SYNC_CORE, PRIVATE_EXPEDITED_RSEQ,
		    REGISTER_PRIVATE_EXPEDITED_RSEQ));
