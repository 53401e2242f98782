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

	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/pathname"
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
func (o OS) Describe() Machine {
	o.Machine.FactsVersion = exchange.FactsVersion
	return o.Machine
}

var effectiveUser = sync.OnceValue(os.Geteuid)

// Lstat implements Host.
func (OS) Lstat(path string) (File, error) {
	var st unix.Stat_t
	switch err := unix.Lstat(path, &st); err {
	case nil:
	case unix.ENOENT, unix.ENOTDIR, unix.ELOOP, unix.EACCES:
		// What this user cannot reach, the command cannot either.
		return File{}, nil
	case unix.ENAMETOOLONG:
		if len(path) < unix.PathMax {
			return File{}, nil
		}
		return File{}, err // the command may reach it from a nearer folder
	default:
		return File{}, err
	}
	return describe(path, &st)
}

func describe(path string, st *unix.Stat_t) (File, error) {
	file := File{Kind: pathname.KindOf(st)}
	switch file.Kind {
	case pathname.Link:
		target, err := os.Readlink(path)
		return File{Kind: pathname.Link, Target: target}, err
	case pathname.Folder:
		file.Stamp = Stamp{Inode: st.Ino}
	case pathname.Regular:
		file.Stamp = Stamp{Inode: st.Ino, Size: st.Size, Changed: st.Ctim.Nano()}
	default:
		return file, nil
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
	entries, err := pathname.ReadDir(dir, maxListed+1)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, nil
	case len(entries) > maxListed:
		return nil, errors.New("the folder has too many entries")
	}
	return entries, err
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

// Links returns where each of the paths that is a link leads. It leaves out a link that was made or changed
// after the file which names it was last written, since nobody chose that target.
func Links(paths []string, namedIn string) map[string]string {
	var file unix.Stat_t
	if unix.Stat(namedIn, &file) != nil {
		return nil
	}
	home, _ := os.UserHomeDir() // with none, a path below it names no link
	targets := map[string]string{}
	for _, name := range paths {
		var link unix.Stat_t
		abs := anchor(name, home, "/")
		if unix.Lstat(abs, &link) == nil && pathname.KindOf(&link) == pathname.Link && link.Ctim.Nano() <= file.Ctim.Nano() {
			targets[name] = realPath(abs)
		}
	}
	return targets
}
