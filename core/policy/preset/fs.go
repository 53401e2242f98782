package preset

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"

	"golang.org/x/sys/unix"

	"approvalbot/core/policy/pathname"
)

// Past these limits a call asks.
const (
	maxEntries   = 50_000  // paths looked at for one call
	maxTextBytes = 1 << 20 // an ignore file, a git config or a jq filter
)

var errTooMany = errors.New("there are too many files to check for credentials; name a narrower folder")

func (c *confiner) spend(n int) error {
	c.seen += n
	if c.seen > maxEntries {
		return errTooMany
	}
	return nil
}

func (c *confiner) resolve(dir, name string) string {
	target, _, err := pathname.Resolve(dir, name, c.look)
	if errors.Is(err, pathname.ErrLoop) {
		err = fmt.Errorf("cannot follow the links in %s", name)
	}
	c.note(err)
	return target
}

// look implements pathname.Look.
func (c *confiner) look(name string) (kind pathname.Kind, target string, err error) {
	if c.err != nil || pathname.Within(c.Dir, name) {
		return pathname.Folder, "", c.err
	}
	if strings.HasPrefix(name, "/proc/") {
		return kind, "", errors.New("paths in /proc differ from one process to the next")
	}
	kind, err = kindOf(name)
	if kind == pathname.Link {
		target, err = os.Readlink(name)
	}
	if err != nil {
		return kind, "", fmt.Errorf("cannot look at %s: %w", c.show(name), err)
	}
	return kind, target, c.spend(1)
}

// isFolder refuses a path that cannot be looked at.
func (c *confiner) isFolder(name string) bool {
	kind, err := kindOf(name)
	c.note(err)
	return kind == pathname.Folder
}

// list returns a folder's entries in order, and none for anything that is not a folder.
func (c *confiner) list(dir string) []pathname.Entry {
	if c.err != nil || !c.isFolder(dir) {
		return nil
	}
	entries, err := pathname.ReadDir(dir, maxEntries-c.seen+1)
	c.note(cmp.Or(err, c.spend(len(entries))))
	return entries
}

// text reads a small file, and refuses one that cannot be read.
func (c *confiner) text(name string) string {
	data, err := c.bytes(name, maxTextBytes)
	c.note(err)
	return string(data)
}

// bytes reads a file; one that is not there is empty. It leaves an error to its caller.
func (c *confiner) bytes(name string, limit int64) ([]byte, error) {
	kind, err := kindOf(name)
	if c.err != nil || kind == pathname.Missing || kind == pathname.Folder {
		return nil, err
	}
	if kind == pathname.Special {
		return nil, fmt.Errorf("%s is not a plain file", c.show(name))
	}
	data, err := ReadFile(name, limit+1)
	if int64(len(data)) > limit {
		return nil, fmt.Errorf("%s is too large to check", c.show(name))
	}
	return data, err
}

func join(dir, name string) string { return strings.TrimSuffix(dir, "/") + "/" + name }

// exists counts a path that cannot be looked at as there.
func exists(name string) bool {
	kind, err := kindOf(name)
	return kind != pathname.Missing || err != nil
}

// kindOf does not follow a final link. A path that is not there is not an error.
func kindOf(path string) (pathname.Kind, error) {
	var st unix.Stat_t
	switch err := unix.Lstat(path, &st); err {
	case nil:
		return pathname.KindOf(&st), nil
	case unix.ENOENT, unix.ENOTDIR:
		return pathname.Missing, nil
	default:
		return pathname.Missing, err
	}
}

// ReadFile returns at most limit bytes.
func ReadFile(path string, limit int64) ([]byte, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0) // a pipe in its place must not block
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, limit))
}
