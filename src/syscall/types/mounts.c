// Mounting, by mount(2) and by the calls that do it in steps.
#include <fcntl.h>
#include <sys/mount.h>

#include "syscall/types/define.h"

const struct type type_mount_flags =
	FLAGS(CHOICES(MS_MGC_MSK, MS_, MGC_VAL),
	      BITS(MS_, RDONLY, NOSUID, NODEV, NOEXEC, SYNCHRONOUS, REMOUNT, MANDLOCK, DIRSYNC,
		   NOSYMFOLLOW, NOATIME, NODIRATIME, BIND, MOVE, REC, SILENT, UNBINDABLE, PRIVATE,
		   SLAVE, SHARED, RELATIME, STRICTATIME, LAZYTIME));
const struct type type_umount_flags =
	FLAGS(BITS(MNT_, FORCE, DETACH, EXPIRE), BITS(UMOUNT_, NOFOLLOW));

const struct type type_mount_attributes =
	FLAGS(BITS(MOUNT_ATTR_, RDONLY, NOSUID, NODEV, NOEXEC, NOATIME, STRICTATIME, NODIRATIME,
		   IDMAP, NOSYMFOLLOW));
const struct type type_mount_attr = STRUCT(
	32, { "attr_set", 0, &type_mount_attributes }, { "attr_clr", 8, &type_mount_attributes },
	{ "propagation", 16, &type_mount_flags, IF_SET }, { "userns_fd", 24, &type_int, IF_SET });
const struct type type_open_tree_flags =
	FLAGS(BITS(OPEN_TREE_, CLONE, CLOEXEC),
	      BITS(AT_, SYMLINK_NOFOLLOW, NO_AUTOMOUNT, EMPTY_PATH, RECURSIVE));
const struct type type_move_mount_flags =
	FLAGS(BITS(MOVE_MOUNT_, F_SYMLINKS, F_AUTOMOUNTS, F_EMPTY_PATH, T_SYMLINKS, T_AUTOMOUNTS,
		   T_EMPTY_PATH, SET_GROUP),
	      BIT("BENEATH", 0x200));
const struct type type_fsopen_flags = FLAGS(BITS(FSOPEN_, CLOEXEC));
const struct type type_fsmount_flags = FLAGS(BITS(FSMOUNT_, CLOEXEC));
const struct type type_fspick_flags =
	FLAGS(BITS(FSPICK_, CLOEXEC, SYMLINK_NOFOLLOW, NO_AUTOMOUNT, EMPTY_PATH));

const struct type type_fsconfig_cmd =
	ENUM(VALUES(FSCONFIG_, SET_FLAG, SET_STRING, SET_BINARY, SET_PATH, SET_PATH_EMPTY, SET_FD,
		    CMD_CREATE, CMD_RECONFIGURE),
	     VALUE("CMD_CREATE_EXCL", 8));
const struct type type_fsconfig_value =
	DEPENDS(IF_EQUAL(1, FSCONFIG_SET_STRING, &type_string),
		IF_EQUAL(1, FSCONFIG_SET_BINARY, THE(COUNTED(&type_bytes, ON_ENTRY, ARG, 4))),
		IF_EQUAL(1, FSCONFIG_SET_PATH, &type_path),
		IF_EQUAL(1, FSCONFIG_SET_PATH_EMPTY, &type_path), OTHERWISE(&type_address));
