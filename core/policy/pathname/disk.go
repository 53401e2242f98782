//go:build unix

package pathname

import (
	"errors"
	"io"
	"io/fs"
	"os"
	"slices"
	"strings"

	"golang.org/x/sys/unix"
)

// KindOf returns the type of a file that is there.
func KindOf(st *unix.Stat_t) Kind {
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFREG:
		return Regular
	case unix.S_IFDIR:
		return Folder
	case unix.S_IFLNK:
		return Link
	}
	return Special
}

// ReadDir returns at most limit entries of a folder on this machine, sorted by name.
func ReadDir(dir string, limit int) ([]Entry, error) {
	f, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if err != nil {
		return nil, err
	}
	defer f.Close()
	entries, err := f.ReadDir(limit)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	list := make([]Entry, len(entries))
	for i, entry := range entries {
		list[i] = Entry{Name: entry.Name(), Kind: Special}
		switch entry.Type() {
		case 0:
			list[i].Kind = Regular
		case fs.ModeDir:
			list[i].Kind = Folder
		case fs.ModeSymlink:
			list[i].Kind = Link
		}
	}
	slices.SortFunc(list, func(a, b Entry) int { return strings.Compare(a.Name, b.Name) })
	return list, nil
}
