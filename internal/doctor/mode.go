package doctor

import (
	"fmt"
	"io/fs"
	"os/user"
	"strconv"
	"syscall"

	"approvalbot/core/policy/exchange"
)

// Loose returns the rights to read and write that a file gives to other users, and a command that takes them away.
func Loose(path string, info fs.FileInfo) (rights fs.FileMode, fix string) {
	tight := fs.FileMode(0o600)
	if info.IsDir() {
		tight = 0o700
	} else if lentToService(info) {
		tight = 0o640
	}
	return info.Mode() & 0o066 &^ tight, exchange.Command{Argv: []string{"chmod", fmt.Sprintf("%o", uint32(tight)), path}}.Display()
}

// lentToService reports whether a file is root's, in the group of one other user.
// That is how a service gets to read what it must not change.
func lentToService(info fs.FileInfo) bool {
	stat, ok := info.Sys().(*syscall.Stat_t)
	if !ok || stat.Uid != 0 || stat.Gid == 0 {
		return false
	}
	group, err := user.LookupGroupId(strconv.FormatUint(uint64(stat.Gid), 10))
	if err != nil {
		return false
	}
	service, err := user.Lookup(group.Name)
	return err == nil && service.Gid == group.Gid
}
