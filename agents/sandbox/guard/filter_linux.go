package guard

import (
	"slices"
	"unsafe"

	"golang.org/x/sys/unix"
)

// What the filter does with a call.
const (
	pass        = unix.SECCOMP_RET_ALLOW
	supervise   = unix.SECCOMP_RET_USER_NOTIF
	forbid      = unix.SECCOMP_RET_ERRNO | uint32(unix.EPERM)
	unsupported = unix.SECCOMP_RET_ERRNO | uint32(unix.ENOSYS) // programs fall back to an older call
	pretend     = unix.SECCOMP_RET_ERRNO
)

// Offsets in struct seccomp_data. An argument's is that of its low half.
const (
	numberOffset   = 0
	archOffset     = 4
	argumentOffset = 16
)

func load(offset uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_LD | unix.BPF_W | unix.BPF_ABS, K: offset}
}

func end(action uint32) unix.SockFilter {
	return unix.SockFilter{Code: unix.BPF_RET | unix.BPF_K, K: action}
}

// when runs the body if the loaded value passes a test: BPF_JEQ, BPF_JGE, or BPF_JSET for any common bit.
func when(test uint16, value uint32, body ...unix.SockFilter) []unix.SockFilter {
	return append([]unix.SockFilter{{Code: unix.BPF_JMP | test | unix.BPF_K, K: value, Jf: uint8(len(body))}}, body...)
}

func always(action uint32, calls ...uint32) (program []unix.SockFilter) {
	for _, call := range calls {
		program = append(program, when(unix.BPF_JEQ, call, end(action))...)
	}
	return program
}

// byArgument takes the action if an argument of the call passes the test for one of the values, and passes the call otherwise.
func byArgument(action, call, argument uint32, test uint16, values ...uint32) []unix.SockFilter {
	body := []unix.SockFilter{load(argumentOffset + 8*argument)}
	for _, value := range values {
		body = append(body, when(test, value, end(action))...)
	}
	return when(unix.BPF_JEQ, call, append(body, end(pass))...)
}

// opening supervises a call to open a file unless it only reads.
func opening(call, flagsArgument uint32) []unix.SockFilter {
	const writes = unix.O_WRONLY | unix.O_RDWR | unix.O_CREAT | unix.O_TRUNC
	return when(unix.BPF_JEQ, call, slices.Concat(
		[]unix.SockFilter{load(argumentOffset + 8*flagsArgument)},
		when(unix.BPF_JSET, unix.O_PATH, end(pass)),
		when(unix.BPF_JSET, writes, end(supervise)),
		[]unix.SockFilter{end(pass)})...)
}

func filter() []unix.SockFilter {
	const x32 = 0x40000000
	return slices.Concat(
		// Another ABI numbers its calls differently, so none of the rules below would match them.
		[]unix.SockFilter{load(archOffset), {Code: unix.BPF_JMP | unix.BPF_JEQ | unix.BPF_K, K: nativeArch, Jt: 1}, end(unix.SECCOMP_RET_KILL_PROCESS), load(numberOffset)},
		when(unix.BPF_JGE, x32, end(unsupported)),

		opening(unix.SYS_OPENAT, 2),
		always(supervise, unix.SYS_MKDIRAT, unix.SYS_MKNODAT, unix.SYS_SYMLINKAT, unix.SYS_LINKAT, unix.SYS_UNLINKAT,
			unix.SYS_RENAMEAT, unix.SYS_RENAMEAT2, unix.SYS_TRUNCATE),
		legacyRules(),
		// A filter cannot read the arguments of these.
		always(unsupported, unix.SYS_OPENAT2, unix.SYS_CLONE3, unix.SYS_IO_URING_SETUP),

		// With a user namespace of its own, a process could see other mounts than the supervisor does.
		byArgument(forbid, unix.SYS_CLONE, 0, unix.BPF_JSET, unix.CLONE_NEWUSER),
		byArgument(forbid, unix.SYS_UNSHARE, 0, unix.BPF_JSET, unix.CLONE_NEWUSER),
		// The supervisor could not read a path from a process that hides its memory, as Codex does.
		byArgument(pretend, unix.SYS_PRCTL, 0, unix.BPF_JEQ, unix.PR_SET_DUMPABLE),

		// No namespace covers the user's keyring, a terminal's input, or a virtual machine's sockets to its host.
		always(unsupported, unix.SYS_KEYCTL, unix.SYS_ADD_KEY, unix.SYS_REQUEST_KEY),
		byArgument(forbid, unix.SYS_IOCTL, 1, unix.BPF_JEQ, unix.TIOCSTI, unix.TIOCLINUX),
		byArgument(forbid, unix.SYS_SOCKET, 0, unix.BPF_JEQ, unix.AF_VSOCK),
		[]unix.SockFilter{end(pass)},
	)
}

// installFilter filters this thread and its children, and returns the descriptor on which their calls arrive.
func installFilter() (int, error) {
	instructions := filter()
	program := unix.SockFprog{Len: uint16(len(instructions)), Filter: &instructions[0]}
	// Without WAIT_KILLABLE_RECV, a signal would restart a call that the supervisor has already made.
	const flags = unix.SECCOMP_FILTER_FLAG_NEW_LISTENER | unix.SECCOMP_FILTER_FLAG_WAIT_KILLABLE_RECV | unix.SECCOMP_FILTER_FLAG_SPEC_ALLOW
	fd, _, errno := unix.Syscall(unix.SYS_SECCOMP, unix.SECCOMP_SET_MODE_FILTER, flags, uintptr(unsafe.Pointer(&program)))
	if errno != 0 {
		return -1, errno
	}
	return int(fd), nil
}

// HidesSockets reports whether the kernel can refuse connections to every socket that was bound outside.
// Without that, only the sockets that are found at the start are covered.
func HidesSockets() bool {
	const firstABI = 9
	abi, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, 0, 0, unix.LANDLOCK_CREATE_RULESET_VERSION)
	return errno == 0 && abi >= firstABI
}

func hideOutsideSockets() error {
	if !HidesSockets() {
		return nil
	}
	attributes := unix.LandlockRulesetAttr{Handled_access_fs: unix.LANDLOCK_ACCESS_FS_RESOLVE_UNIX}
	ruleset, _, errno := unix.Syscall(unix.SYS_LANDLOCK_CREATE_RULESET, uintptr(unsafe.Pointer(&attributes)), unsafe.Sizeof(attributes), 0)
	if errno != 0 {
		return errno
	}
	defer unix.Close(int(ruleset))
	if _, _, errno := unix.Syscall(unix.SYS_LANDLOCK_RESTRICT_SELF, ruleset, 0, 0); errno != 0 {
		return errno
	}
	return nil
}
