package guard

import "golang.org/x/sys/unix"

const nativeArch = unix.AUDIT_ARCH_X86_64

// legacyRules cover the calls that newer architectures have only in their "at" form.
func legacyRules() []unix.SockFilter {
	return append(opening(unix.SYS_OPEN, 1), always(supervise, unix.SYS_CREAT, unix.SYS_MKDIR, unix.SYS_MKNOD,
		unix.SYS_SYMLINK, unix.SYS_LINK, unix.SYS_UNLINK, unix.SYS_RMDIR, unix.SYS_RENAME)...)
}

func modernForm(number uint32, a arguments) (uint32, arguments) {
	const here = unix.AT_FDCWD & 0xffffffff
	switch number {
	case unix.SYS_OPEN:
		return unix.SYS_OPENAT, arguments{here, a[0], a[1], a[2]}
	case unix.SYS_CREAT:
		return unix.SYS_OPENAT, arguments{here, a[0], unix.O_CREAT | unix.O_WRONLY | unix.O_TRUNC, a[1]}
	case unix.SYS_MKDIR:
		return unix.SYS_MKDIRAT, arguments{here, a[0], a[1]}
	case unix.SYS_MKNOD:
		return unix.SYS_MKNODAT, arguments{here, a[0], a[1], a[2]}
	case unix.SYS_SYMLINK:
		return unix.SYS_SYMLINKAT, arguments{a[0], here, a[1]}
	case unix.SYS_LINK:
		return unix.SYS_LINKAT, arguments{here, a[0], here, a[1]}
	case unix.SYS_UNLINK:
		return unix.SYS_UNLINKAT, arguments{here, a[0]}
	case unix.SYS_RMDIR:
		return unix.SYS_UNLINKAT, arguments{here, a[0], unix.AT_REMOVEDIR}
	case unix.SYS_RENAME:
		return unix.SYS_RENAMEAT2, arguments{here, a[0], here, a[1]}
	}
	return number, a
}
