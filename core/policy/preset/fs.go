package preset

import (
	"io"
	"os"

	"golang.org/x/sys/unix"

	"approvalbot/core/policy/pathname"
)

// FS is the file system as Confine sees it. Paths are absolute.
type FS interface {
	// Kind does not follow a final link. A path that is not there is not an error.
	Kind(path string) (pathname.Kind, error)
	Readlink(path string) (string, error)
	// ReadDir returns at most limit entries, sorted by name.
	ReadDir(path string, limit int) ([]pathname.Entry, error)
	// ReadFile returns at most limit bytes.
	ReadFile(path string, limit int64) ([]byte, error)
}

// OS is this machine's file system.
type OS struct{}

// Kind implements FS.
func (OS) Kind(path string) (pathname.Kind, error) {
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

// Readlink implements FS.
func (OS) Readlink(path string) (string, error) { return os.Readlink(path) }

// ReadDir implements FS.
func (OS) ReadDir(path string, limit int) ([]pathname.Entry, error) {
	return pathname.ReadDir(path, limit)
}

// ReadFile implements FS.
func (OS) ReadFile(path string, limit int64) ([]byte, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0) // a pipe in its place must not block
	if err != nil {
		return nil, err
	}
	defer f.Close()
	return io.ReadAll(io.LimitReader(f, limit))
}
