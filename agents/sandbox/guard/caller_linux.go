package guard

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

// caller is a thread that waits for the supervisor to make its call.
type caller struct {
	thread int
	// held are the descriptors that were opened to resolve its paths.
	held []int
}

func (c *caller) hold(fd int, err error) (int, error) {
	if err == nil {
		c.held = append(c.held, fd)
	}
	return fd, err
}

func (c *caller) release() {
	for _, fd := range c.held {
		unix.Close(fd)
	}
}

func (c *caller) proc(name string) string { return "/proc/" + strconv.Itoa(c.thread) + "/" + name }

// text reads a string from the caller's memory.
func (c *caller) text(address uint64) (string, error) {
	var buffer [unix.PathMax]byte
	local := []unix.Iovec{{Base: &buffer[0]}}
	local[0].SetLen(len(buffer))
	// The read ends early at an unmapped page, which the string need not reach.
	n, err := unix.ProcessVMReadv(c.thread, local, []unix.RemoteIovec{{Base: uintptr(address), Len: len(buffer)}}, 0)
	if err != nil {
		return "", err
	}
	end := bytes.IndexByte(buffer[:n], 0)
	if end < 0 {
		return "", unix.ENAMETOOLONG
	}
	return string(buffer[:end]), nil
}

// StatusField reads one number, such as "PPid", from the first lines of the status of a process or thread.
func StatusField(pid int, name string, base int) (int, error) {
	// This runs for each new file, and os.ReadFile would take three times the system calls.
	fd, err := unix.Open("/proc/"+strconv.Itoa(pid)+"/status", unix.O_RDONLY|unix.O_CLOEXEC, 0)
	if err != nil {
		return 0, err
	}
	defer unix.Close(fd)
	var status [512]byte
	size, err := unix.Read(fd, status[:])
	if err != nil {
		return 0, err
	}
	_, rest, _ := bytes.Cut(status[:size], []byte("\n"+name+":\t"))
	value, _, _ := bytes.Cut(rest, []byte("\n"))
	n, err := strconv.ParseInt(string(value), base, 32)
	return int(n), err
}

// masked applies the caller's umask. The supervisor has none.
func (c *caller) masked(mode uint64) (uint32, error) {
	umask, err := StatusField(c.thread, "Umask", 8)
	return uint32(mode) & 0xffff &^ uint32(umask), err
}

// terminal returns the path of what /dev/tty means to the caller. Inside, every terminal is under /dev/pts.
func (c *caller) terminal() (string, error) {
	stat, err := os.ReadFile(c.proc("stat"))
	if err != nil {
		return "", err
	}
	const ttyField = 4 // after the name: state, parent, group, session, terminal
	fields := strings.Fields(string(stat[bytes.LastIndexByte(stat, ')')+1:]))
	device, err := strconv.ParseUint(fields[ttyField], 10, 64)
	if err != nil || device == 0 {
		return "", unix.ENXIO
	}
	return fmt.Sprintf("/dev/pts/%d", unix.Minor(device)), nil
}

// descriptor opens what one of the caller's descriptors, or AT_FDCWD, stands for.
func (c *caller) descriptor(fd int) (int, error) {
	name := "fd/" + strconv.Itoa(fd)
	if fd == unix.AT_FDCWD {
		name = "cwd"
	}
	return c.hold(unix.Open(c.proc(name), unix.O_PATH|unix.O_CLOEXEC, 0))
}

// origin is where the resolution of a path starts, and what is left of the path.
type origin struct {
	dir  int
	rest string
}

// start reads one of a call's paths, which is relative to one of the caller's descriptors.
func (c *caller) start(dirfd int, address uint64) (origin, error) {
	path, err := c.text(address)
	if err != nil {
		return origin{}, err
	}
	if path == "" {
		return origin{}, unix.ENOENT
	}
	if path[0] == '/' {
		return c.from(unix.AT_FDCWD, path)
	}
	dir, err := c.descriptor(dirfd)
	return origin{dir, path}, err
}

// from translates the paths that mean something else to each process. Any other way through
// the links in /proc is refused later, since it would lead to the supervisor's own descriptors.
func (c *caller) from(dir int, path string) (origin, error) {
	for _, prefix := range []string{"/dev/fd/", "/proc/self/fd/", "/proc/thread-self/fd/", c.proc("fd/")} {
		below, ok := strings.CutPrefix(path, prefix)
		number, rest, _ := strings.Cut(below, "/")
		if fd, err := strconv.ParseUint(number, 10, 31); ok && err == nil {
			dir, err := c.descriptor(int(fd))
			return origin{dir, strings.TrimLeft(rest, "/")}, err
		}
	}
	if rest, ok := strings.CutPrefix(path, "/proc/self/cwd/"); ok {
		dir, err := c.descriptor(unix.AT_FDCWD)
		return origin{dir, "./" + rest}, err
	}
	if rest, ok := strings.CutPrefix(path, "/proc/self/"); ok {
		path = c.proc(rest)
	}
	return origin{dir, path}, nil
}

// place is a name in an open folder.
type place struct {
	dir  int
	name string
	// slash is "/" if the caller ended the path with one, which the kernel takes to demand a folder.
	slash string
	// path is the real path.
	path string
}

// open opens the file at a place. It follows no link there, and a pipe does not block the supervisor.
func (p place) open(flags int, mode uint32) (*os.File, error) {
	fd, err := unix.Openat(p.dir, p.name, flags|unix.O_NOFOLLOW|unix.O_NONBLOCK|unix.O_CLOEXEC, mode)
	if err != nil {
		return nil, err
	}
	return os.NewFile(uintptr(fd), p.name), nil
}

// locate opens the folder that holds the last part of a path.
func (c *caller) locate(o origin) (p place, err error) {
	trimmed := strings.TrimRight(o.rest, "/")
	if trimmed != o.rest {
		p.slash = "/"
	}
	cut := strings.LastIndexByte(trimmed, '/') + 1
	parent := trimmed[:cut]
	p.dir, p.name = o.dir, trimmed[cut:]
	if p.name == "" {
		parent, p.name = o.rest, "."
	}
	if parent != "" {
		how := unix.OpenHow{Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_MAGICLINKS}
		p.dir, err = c.hold(unix.Openat2(o.dir, parent, &how))
		if err != nil {
			return p, err
		}
	}
	p.path, err = pathOf(p.dir)
	p.path = strings.TrimSuffix(p.path, "/") + "/" + p.name
	return p, err
}

// placeOf is start and locate.
func (c *caller) placeOf(dirfd int, address uint64) (place, error) {
	o, err := c.start(dirfd, address)
	if err != nil {
		return place{}, err
	}
	return c.locate(o)
}

// find is start and resolve.
func (c *caller) find(dirfd int, address uint64, follow bool) (target, error) {
	o, err := c.start(dirfd, address)
	if err != nil {
		return target{}, err
	}
	return c.resolve(o, follow)
}

// target is what a path leads to: an open file, or else the place where it could be made.
type target struct {
	place
	// fd is -1 if there is no such file.
	fd   int
	stat unix.Stat_t
	// folderWanted means that the path, or a link on its way, ended in a slash.
	folderWanted bool
}

func (t *target) is(kind uint32) bool { return t.fd >= 0 && t.stat.Mode&unix.S_IFMT == kind }

// resolve finds a path's target. It follows a final link by hand, so that it learns the name of a target that does not exist.
func (c *caller) resolve(o origin, follow bool) (t target, err error) {
	const maxLinks = 40
	for range maxLinks {
		if o.rest == "" {
			t = target{fd: o.dir}
			t.path, err = pathOf(t.fd)
			if err != nil {
				return t, err
			}
			return t, unix.Fstat(t.fd, &t.stat)
		}
		t.place, err = c.locate(o)
		if err != nil {
			return t, err
		}
		t.folderWanted = t.slash != ""
		t.fd, err = c.hold(unix.Openat(t.dir, t.name, unix.O_PATH|unix.O_NOFOLLOW|unix.O_CLOEXEC, 0))
		if errors.Is(err, unix.ENOENT) {
			return t, nil
		}
		if err != nil {
			return t, err
		}
		if err := unix.Fstat(t.fd, &t.stat); err != nil || !follow && !t.folderWanted || !t.is(unix.S_IFLNK) {
			return t, err
		}
		if strings.HasPrefix(t.path, "/proc/") {
			return t, unix.EACCES
		}
		link, err := readLink(t.fd, "")
		if err != nil {
			return t, err
		}
		o, err = c.from(t.dir, link+t.slash)
		if err != nil {
			return t, err
		}
	}
	return t, unix.ELOOP
}

func ownPath(fd int) string { return "/proc/self/fd/" + strconv.Itoa(fd) }

func pathOf(fd int) (string, error) { return readLink(unix.AT_FDCWD, ownPath(fd)) }

func readLink(dir int, name string) (string, error) {
	var buffer [unix.PathMax]byte
	n, err := unix.Readlinkat(dir, name, buffer[:])
	if err != nil {
		return "", err
	}
	return string(buffer[:n]), nil
}
