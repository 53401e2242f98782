package preset

import (
	"errors"
	"io"
	"io/fs"
	"os"

	"golang.org/x/sys/unix"
)

// FS is the file system as Confine sees it. Paths are absolute.
type FS interface {
	// Type does not follow a final link. A path that is not there is not an error.
	Type(path string) (mode fs.FileMode, exists bool, err error)
	Readlink(path string) (string, error)
	// ReadDir returns at most limit entries, in any order.
	ReadDir(path string, limit int) ([]fs.DirEntry, error)
	// ReadFile returns at most limit bytes.
	ReadFile(path string, limit int64) ([]byte, error)
}

// OS is this machine's file system.
type OS struct{}

// Type implements FS.
func (OS) Type(path string) (fs.FileMode, bool, error) {
	var st unix.Stat_t
	switch err := unix.Lstat(path, &st); err {
	case nil:
	case unix.ENOENT, unix.ENOTDIR:
		return 0, false, nil
	default:
		return 0, false, err
	}
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		return 0, true, nil
	case unix.S_IFDIR:
		return fs.ModeDir, true, nil
	case unix.S_IFLNK:
		return fs.ModeSymlink, true, nil
	}
	return fs.ModeIrregular, true, nil
}

// Readlink implements FS.
func (OS) Readlink(path string) (string, error) { return os.Readlink(path) }

// ReadDir implements FS.
func (OS) ReadDir(path string, limit int) ([]fs.DirEntry, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	entries, err := f.ReadDir(limit)
	if errors.Is(err, io.EOF) {
		return nil, nil
	}
	return entries, err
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
