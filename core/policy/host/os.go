// Package host is the part of policy that reads the disk. It runs on the requester's machine: Survey gathers
// the facts that the gateway judges by, and Recheck looks again just before a command starts.
//
// It knows no rules and starts no program. It keeps nothing between calls, so no answer is stale.
package host

import (
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"path/filepath"
	"runtime"
	"slices"
	"strings"
	"sync"

	"golang.org/x/sys/unix"

	"approvalbot/core/policy/effect"
	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/lookup"
	"approvalbot/core/policy/pathname"
	"approvalbot/core/policy/preset"
)

const (
	maxHashed = 16 << 20
	maxListed = 20_000
)

// OS is the exchange.Host for this machine.
type OS struct {
	Machine exchange.Machine
	// Unconfined means that no command will be judged as inside the sandbox, so that unsaved files need not be looked for.
	Unconfined bool
	getenv     func(string) string
}

// New describes this machine to a command that would inherit the environment that getenv reads.
// The protected paths are the bot's config file, state folder and the like.
func New(getenv func(string) string, protected ...string) OS {
	m := exchange.Machine{Path: getenv("PATH"), CDPath: getenv("CDPATH") != "", OldBash: runtime.GOOS == "darwin"}
	if home := getenv("HOME"); filepath.IsAbs(home) {
		m.Home = filepath.Clean(home)
	}
	if self, err := os.Executable(); err == nil {
		m.Self = RealPath(self)
	}
	m.Protected = Spellings(protected)
	// Hook settings are known by name, which a link from a folder of dotfiles would hide.
	files := lookup.New(OS{})
	for _, name := range effect.HookSettings {
		file := filepath.Join(m.Home, name)
		if target, _ := files.Resolve("/", file); m.Home != "" && target != file {
			m.Protected = append(m.Protected, target)
		}
	}
	return OS{Machine: m, getenv: getenv}
}

// Describe implements exchange.Host.
func (o OS) Describe() exchange.Machine {
	o.Machine.FactsVersion = exchange.FactsVersion
	return o.Machine
}

var effectiveUser = sync.OnceValue(os.Geteuid)

// Lstat implements exchange.Host.
func (OS) Lstat(path string) (exchange.File, error) {
	var st unix.Stat_t
	switch err := unix.Lstat(path, &st); err {
	case nil:
	case unix.ENOENT, unix.ENOTDIR, unix.ELOOP, unix.EACCES:
		// What this user cannot reach, the command cannot either.
		return exchange.File{}, nil
	case unix.ENAMETOOLONG:
		if len(path) < unix.PathMax {
			return exchange.File{}, nil
		}
		return exchange.File{}, err // the command may reach it from a nearer folder
	default:
		return exchange.File{}, err
	}
	return describe(path, &st)
}

func describe(path string, st *unix.Stat_t) (exchange.File, error) {
	file := exchange.File{Kind: pathname.KindOf(st)}
	switch file.Kind {
	case pathname.Link:
		target, err := os.Readlink(path)
		return exchange.File{Kind: pathname.Link, Target: target}, err
	case pathname.Folder:
		file.Stamp = exchange.Stamp{Inode: st.Ino}
	case pathname.Regular:
		file.Stamp = exchange.Stamp{Inode: st.Ino, Size: st.Size, Changed: st.Ctim.Nano()}
	default:
		return file, nil
	}
	const owner, everyone = 0o100, 0o111
	file.Exec = st.Mode&everyone == everyone || st.Mode&owner != 0 && int(st.Uid) == effectiveUser() ||
		st.Mode&everyone != 0 && unix.Access(path, unix.X_OK) == nil
	if !file.Exec {
		file.Stamp = exchange.Stamp{}
	}
	return file, nil
}

// List implements exchange.Host.
func (OS) List(dir string) ([]exchange.DirEntry, error) {
	entries, err := pathname.ReadDir(dir, maxListed+1)
	switch {
	case errors.Is(err, fs.ErrPermission):
		return nil, nil
	case len(entries) > maxListed:
		return nil, errors.New("the folder has too many entries")
	}
	return entries, err
}

// Script implements exchange.Host.
func (OS) Script(path string) (exchange.Script, error) {
	f, err := os.OpenFile(path, os.O_RDONLY|unix.O_NONBLOCK, 0) // a pipe put in its place must not block
	if errors.Is(err, fs.ErrPermission) {
		return exchange.Script{}, nil
	}
	if err != nil {
		return exchange.Script{}, err
	}
	defer f.Close()
	head := make([]byte, 256)
	n, err := f.ReadAt(head, 0)
	if err != nil && !errors.Is(err, io.EOF) {
		return exchange.Script{}, err
	}
	if compiled(string(head[:n])) {
		return exchange.Script{}, nil
	}
	hash := sha256.New()
	size, err := io.CopyBuffer(hash, io.LimitReader(f, maxHashed), make([]byte, 4096))
	if err == nil && size == maxHashed {
		// The rest is covered by the time of the last write, which no user can set.
		var st unix.Stat_t
		err = unix.Fstat(int(f.Fd()), &st)
		fmt.Fprint(hash, st.Ino, st.Size, st.Ctim.Nano())
	}
	return exchange.Script{Digest: hex.EncodeToString(hash.Sum(nil)), Interpreter: shebang(string(head[:n]))}, err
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
func compiled(head string) bool {
	magics := []string{"\x7fELF\x02\x01\x01", "\x7fELF\x01\x01\x01", "\xcf\xfa\xed\xfe", "\xca\xfe\xba\xbe\x00\x00\x00"}
	return slices.ContainsFunc(magics, func(magic string) bool { return strings.HasPrefix(head, magic) })
}

// Confine implements exchange.Host.
func (o OS) Confine(r exchange.Reading) (*exchange.Refusal, error) {
	site := preset.Site{Root: r.Root, Dir: r.Dir, Protected: o.Machine.Protected, Getenv: o.getenv}
	if site.Getenv == nil {
		site.Getenv = func(string) string { return "" }
	}
	use, refusal := preset.Check(r.Program, r.Args)
	if refusal == nil {
		refusal = preset.Confine(site, use)
	}
	return refusal, nil
}
