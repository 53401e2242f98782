package guard

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"path/filepath"
	"strings"

	"golang.org/x/sys/unix"

	"approvalbot/core/policy/pathname"
)

// arguments are those of a call's modern form, such as openat for open.
type arguments [6]uint64

func (a arguments) int(i int) int { return int(int32(a[i])) }

// about puts the path before a refusal, and leaves any other error as it is.
func about(path string, err error) error {
	if why, ok := errors.AsType[refusal](err); ok {
		return fmt.Errorf("%s %w", path, why)
	}
	return err
}

func (s *Supervisor) check(path string, c change) error { return about(path, s.rules.check(path, c)) }

// open is openat. It returns a descriptor of the supervisor's.
func (s *Supervisor) open(c *caller, a arguments) (int, error) {
	flags := a.int(2) | unix.O_CLOEXEC | unix.O_NOCTTY
	existing, fd, err := s.create(c, a, flags)
	if existing < 0 {
		return fd, err
	}
	// Opening a pipe waits for its reader, so this part runs without the lock.
	return unix.Open(ownPath(existing), flags&^(unix.O_CREAT|unix.O_NOFOLLOW), 0)
}

// create makes the file that a call to open names, or else returns the existing one if it may be written.
func (s *Supervisor) create(c *caller, a arguments, flags int) (existing, made int, err error) {
	s.names.Lock()
	defer s.names.Unlock()
	const exclusive = unix.O_CREAT | unix.O_EXCL
	t, err := c.find(a.int(0), a[1], flags&unix.O_NOFOLLOW == 0 && flags&exclusive != exclusive)
	switch {
	case t.folderWanted && flags&unix.O_CREAT != 0:
		return -1, -1, unix.EISDIR
	case err != nil:
		return -1, -1, err
	case t.fd >= 0 && flags&exclusive == exclusive:
		return -1, -1, unix.EEXIST
	case t.fd >= 0 && flags&unix.O_TMPFILE != unix.O_TMPFILE:
		existing, err = s.writable(c, t)
		return existing, -1, err
	case t.fd < 0 && flags&unix.O_CREAT == 0:
		return -1, -1, unix.ENOENT
	}
	mode, err := c.masked(a[3])
	if err != nil {
		return -1, -1, err
	}
	if t.fd >= 0 {
		made, err = unix.Openat(t.fd, ".", flags, mode) // O_TMPFILE: it has no name until it is linked
		return -1, made, err
	}
	err = s.rules.check(t.path, writeFile)
	switch {
	case err == nil:
		made, err = unix.Openat(t.dir, t.name, flags|unix.O_NOFOLLOW, mode)
	case errors.Is(err, runsOutside):
		made, err = s.createForGit(t.place, flags, mode)
	}
	return -1, made, about(t.path, err)
}

// writable returns the descriptor through which an existing file may be opened for writing, or -1.
func (s *Supervisor) writable(c *caller, t target) (int, error) {
	var err error
	switch name := filepath.Base(t.path); {
	case t.is(unix.S_IFLNK):
		err = unix.ELOOP
	case t.folderWanted && !t.is(unix.S_IFDIR):
		err = unix.ENOTDIR
	case t.is(unix.S_IFCHR) && t.path == "/dev/tty":
		terminal, err := c.terminal()
		if err != nil {
			return -1, err
		}
		return c.hold(unix.Open(terminal, unix.O_PATH|unix.O_CLOEXEC, 0))
	case !t.is(unix.S_IFREG):
	case strings.HasPrefix(t.path, "/proc/") && name != "comm" && name != "oom_score_adj":
		err = unix.EACCES // among them is the supervisor's own memory
	case t.stat.Dev == s.input.Dev && t.stat.Ino == s.input.Ino:
		err = unix.EACCES
	// Outside the shared folders only new names are refused. A file that is there may be the log behind /dev/stderr.
	case s.rules.sharedRoot(t.path) != "":
		err = s.check(t.path, writeFile)
	}
	if err != nil {
		return -1, err
	}
	return t.fd, nil
}

func (s *Supervisor) truncate(c *caller, a arguments) error {
	t, err := c.find(unix.AT_FDCWD, a[0], true)
	if err != nil {
		return err
	}
	if t.fd < 0 {
		return unix.ENOENT
	}
	fd, err := s.writable(c, t)
	if err != nil {
		return err
	}
	return unix.Truncate(ownPath(fd), int64(a[1]))
}

// freePlace returns a place at which something new may be made. A name that is taken
// fails as it would anywhere, which is what mkdir -p relies on.
func (s *Supervisor) freePlace(c *caller, dirfd int, address uint64, what change) (place, error) {
	at, err := c.placeOf(dirfd, address)
	if err != nil {
		return at, err
	}
	if _, err := at.kind(); err == nil {
		return at, unix.EEXIST
	}
	return at, s.check(at.path, what)
}

// kind says what change it would be to put the file at p somewhere else.
func (p place) kind() (change, error) {
	var stat unix.Stat_t
	err := unix.Fstatat(p.dir, p.name, &stat, unix.AT_SYMLINK_NOFOLLOW)
	return kindOf(stat), err
}

func kindOf(stat unix.Stat_t) change {
	switch stat.Mode & unix.S_IFMT {
	case unix.S_IFDIR:
		return moveFolder
	case unix.S_IFLNK:
		return makeLink
	}
	return writeFile
}

// makeNode is mkdirat or mknodat, whose arguments begin alike.
func (s *Supervisor) makeNode(c *caller, a arguments, what change) error {
	at, err := s.freePlace(c, a.int(0), a[1], what)
	if err != nil {
		return err
	}
	mode, err := c.masked(a[2])
	if err != nil {
		return err
	}
	if what != makeFolder {
		return unix.Mknodat(at.dir, at.name+at.slash, mode, a.int(3))
	}
	s.rules.noteCheckout(at.path)
	return unix.Mkdirat(at.dir, at.name, mode)
}

func (s *Supervisor) symlink(c *caller, a arguments) error {
	text, err := c.text(a[0])
	if err != nil {
		return err
	}
	what := makeLink
	if text == "testing" {
		what = writeFile // git init makes this link, to a name beside it, to learn whether links work
	}
	at, err := s.freePlace(c, a.int(1), a[2], what)
	if err != nil {
		return err
	}
	if what == writeFile && (len(at.name) != len("tXXXXXX") || at.name[0] != 't') {
		if err := s.check(at.path, makeLink); err != nil {
			return err
		}
	}
	return unix.Symlinkat(text, at.dir, at.name+at.slash)
}

func (s *Supervisor) link(c *caller, a arguments) error {
	o, err := c.start(a.int(0), a[1])
	if errors.Is(err, unix.ENOENT) && a.int(4)&unix.AT_EMPTY_PATH != 0 {
		o.dir, err = c.descriptor(a.int(0))
	}
	if err != nil {
		return err
	}
	from, err := c.resolve(o, a.int(4)&unix.AT_SYMLINK_FOLLOW != 0)
	switch {
	case err != nil:
		return err
	case from.fd < 0:
		return unix.ENOENT
	case from.folderWanted && !from.is(unix.S_IFDIR):
		return unix.ENOTDIR
	}
	// A second name would let a guarded file be written under that one.
	if err := s.check(from.path, writeFile); err != nil {
		return err
	}
	to, err := s.freePlace(c, a.int(2), a[3], kindOf(from.stat))
	if err != nil {
		return err
	}
	return unix.Linkat(unix.AT_FDCWD, ownPath(from.fd), to.dir, to.name+to.slash, unix.AT_SYMLINK_FOLLOW)
}

func (s *Supervisor) unlink(c *caller, a arguments) error {
	at, err := c.placeOf(a.int(0), a[1])
	if err != nil {
		return err
	}
	if s.holdsDraft(at) {
		s.dropDraft(at.path)
	} else if err := s.checkRemoval(at, a.int(2)); err != nil {
		return err
	}
	return unix.Unlinkat(at.dir, at.name+at.slash, a.int(2))
}

// checkRemoval refuses only what would have worked, since programs try to remove folders just in case they are empty.
func (s *Supervisor) checkRemoval(at place, flags int) error {
	err := s.check(at.path, remove)
	if err == nil {
		return nil
	}
	switch kind, missing := at.kind(); {
	case missing != nil:
		return missing
	case kind != moveFolder:
		return err
	case flags&unix.AT_REMOVEDIR == 0:
		return unix.EISDIR
	}
	if entries, _ := pathname.ReadDir(at.path, 1); len(entries) > 0 { // a folder that cannot be read is refused
		return unix.ENOTEMPTY
	}
	return err
}

func (s *Supervisor) rename(c *caller, a arguments) error {
	from, err := c.placeOf(a.int(0), a[1])
	if err != nil {
		return err
	}
	to, err := c.placeOf(a.int(2), a[3])
	if err != nil {
		return err
	}
	if from.name == "." || from.name == ".." || to.name == "." || to.name == ".." {
		return unix.EBUSY
	}
	flags := uint(a.int(4))
	if flags == 0 && from.path == to.path+".lock" && s.holdsDraft(from) {
		return about(to.path, s.commitDraft(from, to))
	}
	if flags == 0 && strings.HasSuffix(to.path, "/rebase-merge/"+rebaseList) && s.rules.check(to.path, writeFile) != nil {
		return about(to.path, s.commitRebaseList(from, to))
	}
	if err := s.checkMove(from, to); err != nil {
		return err
	}
	if flags&unix.RENAME_EXCHANGE != 0 {
		if err := s.checkMove(to, from); err != nil {
			return err
		}
	}
	err = unix.Renameat2(from.dir, from.name+from.slash, to.dir, to.name+to.slash, flags)
	if errors.Is(err, unix.EBUSY) && flags == 0 && s.rules.sharedRoot(to.path) == to.path {
		return overwrite(from, to)
	}
	return err
}

func (s *Supervisor) checkMove(from, to place) error {
	kind, err := from.kind()
	if err != nil {
		return err
	}
	// The source is checked as a write, since a hard link or an open descriptor may still lead to it.
	return cmp.Or(s.check(from.path, kind), s.check(to.path, kind))
}

// overwrite stands in for a rename onto a single shared file, such as a login, which is a mount and cannot be replaced.
func overwrite(from, to place) error {
	reader, err := from.open(unix.O_RDONLY, 0)
	if err != nil {
		return err
	}
	defer reader.Close()
	info, err := reader.Stat()
	if err != nil || !info.Mode().IsRegular() {
		return unix.EBUSY
	}
	writer, err := to.open(unix.O_WRONLY|unix.O_TRUNC, 0)
	if err != nil {
		return err
	}
	_, err = io.Copy(writer, reader)
	return errors.Join(err, writer.Close(), unix.Unlinkat(from.dir, from.name, 0))
}
