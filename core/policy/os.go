package policy

import (
	"bytes"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"
)

const (
	maxHashed = 16 << 20
	maxListed = 20_000
)

// OS is the Host for this machine. It looks afresh at every program and file, so no lookup is stale.
type OS struct {
	Machine Machine
	getenv  func(string) string
}

// NewOS describes this machine to a command that would inherit the environment that getenv reads.
// The protected paths are the bot's config file, state folder and the like.
func NewOS(getenv func(string) string, protected ...string) OS {
	m := Machine{Path: getenv("PATH"), CDPath: getenv("CDPATH") != ""}
	if home := getenv("HOME"); filepath.IsAbs(home) {
		m.Home = filepath.Clean(home)
	}
	if self, err := os.Executable(); err == nil {
		m.Self = realPath(self)
	}
	m.Protected = spellings(protected)
	// Hook settings are known by name, which a link from a folder of dotfiles would hide.
	for _, name := range hookSettings {
		if file := filepath.Join(m.Home, name); filepath.IsAbs(file) && realPath(file) != file {
			m.Protected = append(m.Protected, realPath(file))
		}
	}
	return OS{m, getenv}
}

// spellings gives each path as it was written and, if that differs, with its links followed.
func spellings(paths []string) []string {
	var out []string
	for _, p := range paths {
		if abs, err := filepath.Abs(p); p != "" && err == nil {
			out = append(out, abs, realPath(abs))
		}
	}
	return slices.Compact(out)
}

// realPath follows links as far as the path exists.
func realPath(abs string) string {
	resolved, _ := (&files{host: OS{}}).resolve("/", abs)
	return resolved
}

// Describe implements Host.
func (o OS) Describe() Machine { return o.Machine }

var effectiveUser = sync.OnceValue(os.Geteuid)

// Lstat implements Host.
func (OS) Lstat(path string) (File, error) {
	var st unix.Stat_t
	switch err := unix.Lstat(path, &st); err {
	case nil:
	case unix.ENOENT, unix.ENOTDIR, unix.ENAMETOOLONG, unix.ELOOP, unix.EACCES:
		// What this user cannot reach, the command cannot either.
		return File{}, nil
	default:
		return File{}, err
	}
	return describe(path, &st)
}

func describe(path string, st *unix.Stat_t) (File, error) {
	var file File
	switch st.Mode & unix.S_IFMT {
	case unix.S_IFLNK:
		target, err := os.Readlink(path)
		return File{Kind: Link, Target: target}, err
	case unix.S_IFDIR:
		file = File{Kind: Folder, Stamp: Stamp{Inode: st.Ino}}
	case unix.S_IFREG:
		file = File{Kind: Regular, Stamp: Stamp{Inode: st.Ino, Size: st.Size, Changed: st.Ctim.Nano()}}
	default:
		return File{Kind: Special}, nil
	}
	const owner, everyone = 0o100, 0o111
	file.Exec = st.Mode&everyone == everyone || st.Mode&owner != 0 && int(st.Uid) == effectiveUser() ||
		st.Mode&everyone != 0 && unix.Access(path, unix.X_OK) == nil
	if !file.Exec {
		file.Stamp = Stamp{}
	}
	return file, nil
}

// List implements Host.
func (OS) List(dir string) ([]DirEntry, error) {
	f, err := os.OpenFile(dir, os.O_RDONLY|unix.O_DIRECTORY, 0)
	if errors.Is(err, fs.ErrPermission) {
		return nil, nil
	} else if err != nil {
		return nil, err
	}
	defer f.Close()
	entries, err := f.ReadDir(maxListed + 1)
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	if len(entries) > maxListed {
		return nil, errors.New("the folder has too many entries")
	}
	list := make([]DirEntry, len(entries))
	for i, entry := range entries {
		list[i] = DirEntry{Name: entry.Name(), Kind: Special}
		switch entry.Type() {
		case 0:
			list[i].Kind = Regular
		case fs.ModeDir:
			list[i].Kind = Folder
		case fs.ModeSymlink:
			list[i].Kind = Link
		}
	}
	slices.SortFunc(list, func(a, b DirEntry) int { return strings.Compare(a.Name, b.Name) })
	return list, nil
}

// Script implements Host.
func (OS) Script(path string) (Script, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0) // a pipe put in its place must not block
	if errors.Is(err, fs.ErrPermission) {
		return Script{}, nil
	} else if err != nil {
		return Script{}, err
	}
	defer f.Close()
	head := make([]byte, 256)
	n, err := f.ReadAt(head, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return Script{}, err
	}
	if compiled(head[:n]) {
		return Script{}, nil
	}
	hash := sha256.New()
	size, err := io.CopyBuffer(hash, io.LimitReader(f, maxHashed), make([]byte, 4096))
	if err == nil && size == maxHashed {
		// The rest is covered by the time of the last write, which no user can set.
		var st unix.Stat_t
		err = unix.Fstat(int(f.Fd()), &st)
		fmt.Fprint(hash, st.Ino, st.Size, st.Ctim.Nano())
	}
	return Script{Digest: hex.EncodeToString(hash.Sum(nil)), Interpreter: shebang(string(head[:n]))}, err
}

// shebang returns the program that a script's first line starts, looking through env.
func shebang(head string) string {
	line, _, _ := strings.Cut(head, "\n")
	line, ok := strings.CutPrefix(line, "#!")
	if !ok {
		return ""
	}
	for field := range strings.FieldsSeq(line) {
		if filepath.Base(field) != "env" && field[0] != '-' && !strings.Contains(field, "=") {
			return strings.ToValidUTF8(field, "?")
		}
	}
	return ""
}

// compiled recognises the start of an ELF or Mach-O file.
func compiled(head []byte) bool {
	for _, magic := range []string{"\x7fELF\x02\x01\x01", "\x7fELF\x01\x01\x01", "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe\x00\x00\x00"} {
		if bytes.HasPrefix(head, []byte(magic)) {
			return true
		}
	}
	return false
}
