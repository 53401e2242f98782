package checkpoint

import (
	"time"

	"golang.org/x/sys/unix"
)

// birthTime returns when a file was made, which no move or write changes. Not every file system records it.
func birthTime(path string) (born time.Time, known bool) {
	var stat unix.Statx_t
	err := unix.Statx(unix.AT_FDCWD, path, unix.AT_SYMLINK_NOFOLLOW, unix.STATX_BTIME, &stat)
	return time.Unix(stat.Btime.Sec, int64(stat.Btime.Nsec)), err == nil && stat.Mask&unix.STATX_BTIME != 0 && stat.Btime.Sec != 0
}
