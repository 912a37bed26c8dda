// Opening files, and asking about them.
#include <dirent.h>
#include <fcntl.h>
#include <linux/falloc.h>
#include <linux/fanotify.h>
#include <linux/magic.h>
#include <stdio.h>
#include <sys/file.h>
#include <sys/inotify.h>
#include <sys/stat.h>
#include <sys/sysmacros.h>
#include <sys/uio.h>
#include <sys/xattr.h>

#include "syscall/types/define.h"

#define TMPFILE_BIT 020000000 // O_TMPFILE is this with O_DIRECTORY

// Four flags have other values on aarch64.
#define OPEN_BITS(direct, largefile, directory, nofollow)                           \
	BITS(O_, CREAT, EXCL, NOCTTY, TRUNC, APPEND, NONBLOCK, SYNC, DSYNC, ASYNC), \
		BIT("TMPFILE", TMPFILE_BIT | (directory)), BIT("DIRECT", direct),   \
		BIT("LARGEFILE", largefile), BIT("DIRECTORY", directory),           \
		BIT("NOFOLLOW", nofollow), BITS(O_, NOATIME, CLOEXEC, PATH)
#define X86_64_BITS OPEN_BITS(040000, 0100000, 0200000, 0400000)
#define AARCH64_BITS OPEN_BITS(0200000, 0400000, 040000, 0100000)
#define ACCESS_MODES CHOICES(O_ACCMODE, O_, RDONLY, WRONLY, RDWR)

const struct type type_open_flags = {
	NAMED(put_flags, 4, ACCESS_MODES, X86_64_BITS),
	.on_aarch64 = THE(FLAGS(ACCESS_MODES, AARCH64_BITS)),
};
// Those of pipe2, eventfd2 and the like, which take O_CLOEXEC and O_NONBLOCK under other names.
const struct type type_fd_flags = {
	NAMED(put_flags, 4, X86_64_BITS),
	.on_aarch64 = THE(FLAGS(AARCH64_BITS)),
};

// The bits that have no name are permissions.
void put_mode(struct arg_decoder *d, const struct type *type, struct span bytes)
{
	uint64_t mode = number_in(bytes), named = 0;
	for (const struct named_value *name = type->names; name->text; name++)
		named |= name->mask;
	emit_quote(&d->emit);
	if (append_flags(d->emit.out, type->names, mode & named))
		buffer_putc(d->emit.out, '|');
	append_octal(d->emit.out, mode & ~named);
	emit_quote(&d->emit);
}

const struct type type_mode = {
	NAMED(put_mode, 2, CHOICES(S_IFMT, S_IF, REG, DIR, LNK, CHR, BLK, SOCK),
	      { "FIFO", S_IFIFO, S_IFMT }),
};

#define MODE_IF_CREATING(flags)                                                               \
	DEPENDS(IF_FLAG(flags, O_CREAT, &type_mode), IF_FLAG(flags, TMPFILE_BIT, &type_mode), \
		OTHERWISE(IGNORED))
const struct type type_open_mode = MODE_IF_CREATING(1), type_openat_mode = MODE_IF_CREATING(2);

const struct type type_open_how =
	STRUCT(24, { "flags", 0, &type_open_flags }, { "mode", 8, &type_mode, IF_SET },
	       { "resolve", 16,
		 THE(FLAGS(BIT("NO_XDEV", 1), BIT("NO_MAGICLINKS", 2), BIT("NO_SYMLINKS", 4),
			   BIT("BENEATH", 8), BIT("IN_ROOT", 16), BIT("CACHED", 32))) });

static void put_device(struct arg_decoder *d, const struct type *type UNUSED, struct span bytes)
{
	emit_quote(&d->emit);
	buffer_put_decimal(d->emit.out, major(number_in(bytes)));
	buffer_putc(d->emit.out, ':');
	buffer_put_decimal(d->emit.out, minor(number_in(bytes)));
	emit_quote(&d->emit);
}

static const struct type device = { put_device, 4 };

#define DEVICE_IF_SPECIAL(mode)                                                                   \
	DEPENDS(IF_BITS(mode, S_IFMT, S_IFCHR, &device), IF_BITS(mode, S_IFMT, S_IFBLK, &device), \
		OTHERWISE(IGNORED))
const struct type type_mknod_dev = DEVICE_IF_SPECIAL(1), type_mknodat_dev = DEVICE_IF_SPECIAL(2);

#define AT_BITS                                                                                 \
	BITS(AT_, SYMLINK_NOFOLLOW, SYMLINK_FOLLOW, NO_AUTOMOUNT, EMPTY_PATH, STATX_FORCE_SYNC, \
	     STATX_DONT_SYNC, RECURSIVE)
const struct type type_at_flags = FLAGS(AT_BITS);
const struct type type_access_flags = FLAGS(BITS(AT_, EACCESS), AT_BITS);
const struct type type_unlink_flags = FLAGS(BITS(AT_, REMOVEDIR));
const struct type type_access_mode =
	FLAGS(VALUE("F_OK", F_OK), BIT("R_OK", R_OK), BIT("W_OK", W_OK), BIT("X_OK", X_OK));
const struct type type_rename_flags = FLAGS(BITS(RENAME_, NOREPLACE, EXCHANGE, WHITEOUT));
const struct type type_whence = ENUM(VALUES(SEEK_, SET, CUR, END, DATA, HOLE));
const struct type type_flock_op = FLAGS(BITS(LOCK_, SH, EX, UN, NB));
const struct type type_fadvice =
	ENUM(VALUES(POSIX_FADV_, NORMAL, RANDOM, SEQUENTIAL, WILLNEED, DONTNEED, NOREUSE));
const struct type type_fallocate_mode =
	FLAGS(BITS(FALLOC_FL_, KEEP_SIZE, PUNCH_HOLE, COLLAPSE_RANGE, ZERO_RANGE, INSERT_RANGE,
		   UNSHARE_RANGE));
const struct type type_sync_range_flags =
	FLAGS(BITS(SYNC_FILE_RANGE_, WAIT_BEFORE, WRITE, WAIT_AFTER));
const struct type type_splice_flags = FLAGS(BITS(SPLICE_F_, MOVE, NONBLOCK, MORE, GIFT));
const struct type type_rw_flags =
	FLAGS(BITS(RWF_, HIPRI, DSYNC, SYNC, NOWAIT, APPEND), BIT("NOAPPEND", 0x20),
	      BIT("ATOMIC", 0x40), BIT("DONTCACHE", 0x80));
const struct type type_close_range_flags = FLAGS(BITS(CLOSE_RANGE_, UNSHARE, CLOEXEC));
const struct type type_xattr_flags = FLAGS(BITS(XATTR_, CREATE, REPLACE));
const struct type type_fd_pair = ARRAY(&type_int, 8);

const struct type type_inotify_mask =
	FLAGS(BITS(IN_, ACCESS, MODIFY, ATTRIB, CLOSE_WRITE, CLOSE_NOWRITE, OPEN, MOVED_FROM,
		   MOVED_TO, CREATE, DELETE, DELETE_SELF, MOVE_SELF, ONLYDIR, DONT_FOLLOW,
		   EXCL_UNLINK, MASK_CREATE, MASK_ADD, ONESHOT));
const struct type type_fanotify_flags = FLAGS(
	CHOICES(FAN_CLASS_CONTENT | FAN_CLASS_PRE_CONTENT, FAN_, CLASS_NOTIF, CLASS_CONTENT,
		CLASS_PRE_CONTENT),
	BITS(FAN_, CLOEXEC, NONBLOCK, UNLIMITED_QUEUE, UNLIMITED_MARKS, ENABLE_AUDIT, REPORT_PIDFD,
	     REPORT_TID, REPORT_FID, REPORT_DIR_FID, REPORT_NAME, REPORT_TARGET_FID));
const struct type type_fanotify_mark_flags = FLAGS(
	BITS(FAN_MARK_, ADD, REMOVE, FLUSH, DONT_FOLLOW, ONLYDIR), BIT("MNTNS", 0x110),
	BITS(FAN_MARK_, MOUNT, FILESYSTEM, IGNORED_MASK, IGNORED_SURV_MODIFY, EVICTABLE, IGNORE));
const struct type type_fanotify_mask = FLAGS_OF_SIZE(
	8, BITS(FAN_, ACCESS, MODIFY, ATTRIB, CLOSE_WRITE, CLOSE_NOWRITE, OPEN, MOVED_FROM,
		MOVED_TO, CREATE, DELETE, DELETE_SELF, MOVE_SELF, OPEN_EXEC, FS_ERROR, OPEN_PERM,
		ACCESS_PERM, OPEN_EXEC_PERM, EVENT_ON_CHILD, RENAME, ONDIR));

const struct type type_file_handle =
	STRUCT(8, { "handle_bytes", 0, &type_uint }, { "handle_type", 4, &type_int });
const struct type type_xattr_args =
	STRUCT(16, { "value", 0, &type_address }, { "size", 8, &type_uint },
	       { "flags", 12, &type_xattr_flags });
const struct type type_cachestat_range =
	STRUCT(16, { "off", 0, &type_ulong }, { "len", 8, &type_ulong });
const struct type type_cachestat =
	STRUCT(40, { "nr_cache", 0, &type_ulong }, { "nr_dirty", 8, &type_ulong },
	       { "nr_writeback", 16, &type_ulong }, { "nr_evicted", 24, &type_ulong },
	       { "nr_recently_evicted", 32, &type_ulong });

// Text shows only the first field, the name.
static void put_entry(struct arg_decoder *d, const struct type *type, struct span bytes)
{
	if (d->emit.json)
		put_struct(d, type, bytes);
	else
		put_value(d, &type_chars, part_of(bytes, type->fields->offset, SIZE_MAX));
}

#define ENTRY(name_offset, ...)                                                                   \
	{                                                                                         \
		put_entry, .elastic = true, .record = { 16, 2 },                                  \
			   .fields = FIELDS({ "d_name", name_offset, &type_chars }, __VA_ARGS__), \
	}
const struct type type_dirent = ENTRY(18, { "d_ino", 0, &type_ulong });
const struct type type_dirent64 =
	ENTRY(19, { "d_ino", 0, &type_ulong },
	      { "d_type", 18,
		THE(ENUM_OF_SIZE(1, VALUES(DT_, UNKNOWN, FIFO, CHR, DIR, BLK, REG, LNK, SOCK))) });

#define STAT(size, mode, nlink, nlink_type, uid, rdev)                                    \
	LAID_OUT(size, { "st_mode", mode, &type_mode }, { "st_size", 48, &type_long },    \
		 { "st_rdev", rdev, &device, IF_SET }, { "st_dev", 0, &device, IN_JSON }, \
		 { "st_ino", 8, &type_ulong, IN_JSON },                                   \
		 { "st_nlink", nlink, nlink_type, IN_JSON },                              \
		 { "st_uid", uid, &type_uint, IN_JSON },                                  \
		 { "st_gid", (uid) + 4, &type_uint, IN_JSON },                            \
		 { "st_blocks", 64, &type_long, IN_JSON },                                \
		 { "st_atim", 72, &type_timespec, IN_JSON },                              \
		 { "st_mtim", 88, &type_timespec, IN_JSON })

// Nothing past st_mtim is shown, so nothing past it is copied.
const struct type type_stat = {
	STAT(104, 24, 16, &type_ulong, 28, 40),
	.on_aarch64 = THE({ STAT(104, 16, 20, &type_uint, 24, 32) }),
};

const struct type type_statx_mask =
	FLAGS(BITS(STATX_, BASIC_STATS, TYPE, MODE, NLINK, UID, GID, ATIME, MTIME),
	      BIT("CTIME", STATX_CTIME), BITS(STATX_, INO, SIZE, BLOCKS, BTIME, MNT_ID, DIOALIGN),
	      BIT("MNT_ID_UNIQUE", 0x4000), BIT("SUBVOL", 0x8000));

#define STATX(member, ...)                                           \
	{                                                            \
#member, offsetof(struct statx, member), __VA_ARGS__ \
	}
static const struct type statx_time =
	STRUCT(16, { "tv_sec", 0, &type_long }, { "tv_nsec", 8, &type_uint });
const struct type type_statx =
	STRUCT(offsetof(struct statx, stx_rdev_major), STATX(stx_mask, &type_statx_mask),
	       STATX(stx_mode, &type_mode), STATX(stx_size, &type_ulong),
	       STATX(stx_ino, &type_ulong, IN_JSON), STATX(stx_nlink, &type_uint, IN_JSON),
	       STATX(stx_uid, &type_uint, IN_JSON), STATX(stx_gid, &type_uint, IN_JSON),
	       STATX(stx_blocks, &type_ulong, IN_JSON), STATX(stx_atime, &statx_time, IN_JSON),
	       STATX(stx_btime, &statx_time, IN_JSON), STATX(stx_ctime, &statx_time, IN_JSON),
	       STATX(stx_mtime, &statx_time, IN_JSON));

static const struct type filesystem = FLAGS(
	VALUE("ext4", EXT4_SUPER_MAGIC), VALUE("xfs", XFS_SUPER_MAGIC),
	VALUE("btrfs", BTRFS_SUPER_MAGIC), VALUE("tmpfs", TMPFS_MAGIC),
	VALUE("overlay", OVERLAYFS_SUPER_MAGIC), VALUE("nfs", NFS_SUPER_MAGIC),
	VALUE("fuse", FUSE_SUPER_MAGIC), VALUE("proc", PROC_SUPER_MAGIC),
	VALUE("sysfs", SYSFS_MAGIC), VALUE("cgroup2", CGROUP2_SUPER_MAGIC),
	VALUE("squashfs", SQUASHFS_MAGIC), VALUE("cgroup", CGROUP_SUPER_MAGIC),
	VALUE("devpts", DEVPTS_SUPER_MAGIC), VALUE("ramfs", RAMFS_MAGIC),
	VALUE("pipefs", PIPEFS_MAGIC), VALUE("sockfs", SOCKFS_MAGIC), VALUE("nsfs", NSFS_MAGIC),
	VALUE("selinuxfs", SELINUX_MAGIC), VALUE("debugfs", DEBUGFS_MAGIC),
	VALUE("tracefs", TRACEFS_MAGIC), VALUE("bpf", BPF_FS_MAGIC),
	VALUE("hugetlbfs", HUGETLBFS_MAGIC), VALUE("vfat", MSDOS_SUPER_MAGIC));

const struct type type_statfs =
	STRUCT(56, { "f_type", 0, &filesystem }, { "f_bsize", 8, &type_long },
	       { "f_blocks", 16, &type_ulong }, { "f_bfree", 24, &type_ulong, IN_JSON },
	       { "f_bavail", 32, &type_ulong }, { "f_files", 40, &type_ulong, IN_JSON },
	       { "f_ffree", 48, &type_ulong, IN_JSON });
