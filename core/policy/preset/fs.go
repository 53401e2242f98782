package preset

import (
	"io"
	"os"

	"golang.org/x/sys/unix"

	"approvalbot/core/policy/pathname"
)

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
