package guard

import (
	"errors"
	"fmt"
	"os"
	"runtime"
	"sync"
	"time"
	"unsafe"

	"golang.org/x/sys/unix"
)

// Supervisor makes the file calls of the processes that it started. It must share their mounts and their user.
type Supervisor struct {
	// Refused is told of each refusal before the caller is.
	Refused func(thread int, why error)

	rules    Rules
	listener int
	// input is the file that the sandbox was given to read, which /dev/stdin must not open for writing.
	input unix.Stat_t

	// names is held from resolving a path until the change is made, so that no rename comes between.
	names  sync.Mutex
	drafts map[string]draft
}

// Start calls spawn on a thread whose children are filtered, and supervises them from then on.
// The process loses its umask, and its memory and descriptors are closed to those children.
func (s *Supervisor) Start(rules Rules, input int, spawn func() error) error {
	s.rules, s.drafts = rules, map[string]draft{}
	s.rules.checkouts = map[string]bool{}
	if err := unix.Fstat(input, &s.input); err != nil {
		return err
	}
	if err := unix.Prctl(unix.PR_SET_DUMPABLE, 0, 0, 0, 0); err != nil {
		return err
	}
	result := make(chan error)
	go func() {
		// The thread is never unlocked, so it ends with this goroutine and nothing else runs under its filter.
		runtime.LockOSThread()
		result <- s.confine(spawn)
	}()
	if err := <-result; err != nil {
		return err
	}
	unix.Umask(0)
	go s.serve()
	return nil
}

func (s *Supervisor) confine(spawn func() error) (err error) {
	if err := unix.Prctl(unix.PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0); err != nil {
		return err
	}
	if err := hideOutsideSockets(); err != nil {
		return fmt.Errorf("landlock: %w", err)
	}
	s.listener, err = installFilter()
	switch {
	case errors.Is(err, unix.EBUSY):
		return &UnavailableError{"another program already supervises this process's system calls", "On WSL 2 that is mirrored networking: set networkingMode=NAT in .wslconfig"}
	case err != nil:
		return &UnavailableError{fmt.Sprintf("the kernel cannot supervise system calls (%v)", err), "The sandbox needs Linux 5.19 or later"}
	}
	// This hands the processor straight to the supervisor and back. Kernels before 6.6 work without it.
	_, _, _ = unix.Syscall(unix.SYS_IOCTL, uintptr(s.listener), unix.SECCOMP_IOCTL_NOTIF_SET_FLAGS, unix.SECCOMP_USER_NOTIF_FD_SYNC_WAKE_UP)
	// From level 2, Yama keeps even a parent from reading a child's memory, where the paths are.
	if level, _ := os.ReadFile("/proc/sys/kernel/yama/ptrace_scope"); len(level) > 0 && level[0] >= '2' { // not every kernel has Yama
		return &UnavailableError{"the kernel lets no process read another's memory", "Allow it for a process's own children: sudo sysctl kernel.yama.ptrace_scope=1"}
	}
	return spawn()
}

// The structures of seccomp_unotify(2).
type (
	notification struct {
		id            uint64
		thread, _     uint32
		number, _     uint32
		_             uint64
		callArguments arguments
	}
	response struct {
		id    uint64
		value int64
		errno int32
		_     uint32
	}
	addFD struct {
		id                  uint64
		_, source, _, flags uint32
	}
)

func (s *Supervisor) ioctl(request uintptr, argument unsafe.Pointer) (int, error) {
	for {
		n, _, errno := unix.Syscall(unix.SYS_IOCTL, uintptr(s.listener), request, uintptr(argument))
		if errno == 0 {
			return int(n), nil
		}
		if errno != unix.EINTR {
			return -1, errno
		}
	}
}

// handOverAfter is how long one call may keep the others waiting.
const handOverAfter = time.Millisecond

// serve answers calls. Only one goroutine waits for them, since the kernel would wake every one for each call.
// A call can block, as on a pipe with no reader, and then a new goroutine takes over.
func (s *Supervisor) serve() {
	for {
		var n notification
		if _, err := s.ioctl(unix.SECCOMP_IOCTL_NOTIF_RECV, unsafe.Pointer(&n)); err != nil {
			continue // the caller was interrupted or killed
		}
		handOver := time.AfterFunc(handOverAfter, s.serve)
		s.answer(&n)
		if !handOver.Stop() {
			return
		}
	}
}

func (s *Supervisor) answer(n *notification) {
	c := &caller{thread: int(n.thread)}
	value, err := s.perform(c, n)
	c.release()
	r := response{id: n.id, value: int64(value)}
	if err != nil {
		errno, ok := errors.AsType[unix.Errno](err)
		if _, refused := errors.AsType[refusal](err); refused {
			s.Refused(c.thread, err)
			errno = unix.EPERM
		} else if !ok {
			errno = unix.EIO
		}
		r.value, r.errno = 0, -int32(errno)
	}
	_, _ = s.ioctl(unix.SECCOMP_IOCTL_NOTIF_SEND, unsafe.Pointer(&r)) // the caller may have been killed
}

func (s *Supervisor) perform(c *caller, n *notification) (int, error) {
	number, a := modernForm(n.number, n.callArguments)
	if number == unix.SYS_OPENAT {
		fd, err := s.open(c, a)
		if err != nil {
			return -1, err
		}
		// Ours is closed before the caller wakes, or a program that it has just written would be busy.
		defer unix.Close(fd)
		add := addFD{id: n.id, source: uint32(fd), flags: uint32(a[2]) & unix.O_CLOEXEC}
		return s.ioctl(unix.SECCOMP_IOCTL_NOTIF_ADDFD, unsafe.Pointer(&add))
	}
	s.names.Lock()
	defer s.names.Unlock()
	switch number {
	case unix.SYS_MKDIRAT:
		return 0, s.makeNode(c, a, makeFolder)
	case unix.SYS_MKNODAT:
		return 0, s.makeNode(c, a, writeFile)
	case unix.SYS_SYMLINKAT:
		return 0, s.symlink(c, a)
	case unix.SYS_LINKAT:
		return 0, s.link(c, a)
	case unix.SYS_UNLINKAT:
		return 0, s.unlink(c, a)
	case unix.SYS_RENAMEAT2:
		return 0, s.rename(c, a)
	case unix.SYS_RENAMEAT:
		a[4] = 0
		return 0, s.rename(c, a)
	case unix.SYS_TRUNCATE:
		return 0, s.truncate(c, a)
	}
	return -1, unix.ENOSYS
}
