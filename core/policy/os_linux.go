package policy

import (
	"strings"

	"golang.org/x/sys/unix"
)

// LinkFree implements Host.
func (OS) LinkFree(dir string) (File, bool) {
	const calls = 3 // a folder with fewer levels is quicker to go through
	if strings.Count(dir, "/") < calls {
		return File{}, false
	}
	fd, err := unix.Openat2(unix.AT_FDCWD, dir, &unix.OpenHow{
		Flags: unix.O_PATH | unix.O_DIRECTORY | unix.O_CLOEXEC, Resolve: unix.RESOLVE_NO_SYMLINKS,
	})
	if err != nil {
		return File{}, false
	}
	defer unix.Close(fd)
	var st unix.Stat_t
	if unix.Fstat(fd, &st) != nil {
		return File{}, false
	}
	folder, err := describe(dir, &st)
	return folder, err == nil
}
