package policy

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"approvalbot/core/policy/pathname"
)

const (
	maxName      = 255
	maxSteps     = 2_000_000 // parts of paths that one command may have followed
	maxProtected = 256
	maxMatched   = 50_000 // folder entries that one command's globs may be compared with
)

// ownFolder is the command's own working folder, and not ours.
const ownFolder = "/proc/self/cwd"

var errTooManyNames = errors.New("it expands to too many names")

// files answers questions about paths for the length of one judgement.
type files struct {
	host    Host
	machine Machine
	// unknown is the first question that the host could not answer.
	unknown        error
	matched, steps int

	// Each question is put to the host once. Most commands need only the first few places.
	first  [12]knownFile
	asked  int
	later  map[string]File
	listed map[string][]DirEntry
}

type knownFile struct {
	path string
	file File
}

// open starts on a host, whose description comes from the requester and so is bounded first.
func (f *files) open(host Host) {
	if host == nil {
		return
	}
	f.host, f.machine = host, host.Describe()
	m := &f.machine
	if len(m.Protected) > maxProtected || len(m.Home) > pathname.MaxPath || len(m.Path) > 16*pathname.MaxPath {
		*m, f.unknown = Machine{}, errors.New("the requester's PATH, home folder or list of protected paths is too long to check")
	}
}

func (f *files) fail(name string, err error) {
	if f.unknown == nil {
		f.unknown = fmt.Errorf("%s could not be checked: %w", show(name), err)
	}
}

// spend counts work, and reports whether the command may have any more done for it.
func (f *files) spend(steps int, name string) bool {
	if f.steps += steps; f.steps > maxSteps {
		f.fail(name, errTooManyNames)
	}
	return f.steps <= maxSteps
}

// enter resolves the working folder.
func (f *files) enter(cwd string) (string, File) {
	return f.resolve("/", cwd)
}

func (f *files) lstat(name string) File {
	if f.host == nil {
		return File{}
	}
	for i := range f.asked {
		if f.first[i].path == name {
			return f.first[i].file
		}
	}
	file, known := f.later[name]
	if known {
		return file
	}
	file, err := f.host.Lstat(name)
	if err != nil {
		f.fail(name, err)
		return File{}
	}
	f.remember(name, file)
	return file
}

func (f *files) remember(name string, file File) {
	if f.asked == len(f.first) {
		put(&f.later, name, file)
		return
	}
	f.first[f.asked] = knownFile{name, file}
	f.asked++
}

// put sets a key in a map that most commands never need, and so is made on first use.
func put[K comparable, V any](m *map[K]V, key K, value V) {
	if *m == nil {
		*m = map[K]V{}
	}
	(*m)[key] = value
}

func (f *files) list(dir string) ([]DirEntry, error) {
	entries, known := f.listed[dir]
	if known {
		return entries, nil
	}
	entries, err := f.host.List(dir)
	if err == nil {
		put(&f.listed, dir, entries)
	}
	return entries, err
}

// resolve follows name from dir, which has no links in it. Past a part that is missing it goes by the names alone.
func (f *files) resolve(dir, name string) (string, File) {
	if !f.spend(1+strings.Count(name, "/"), name) || len(name) > pathname.MaxPath || len(dir) > pathname.MaxPath {
		return join(dir, name), File{}
	}
	if rest, ok := strings.CutPrefix(name, ownFolder); ok {
		name = "." + rest
	}
	resolved, found, _ := pathname.Resolve(dir, name, f.look) // the command cannot get through a loop either
	if !found {
		return resolved, File{}
	}
	return resolved, f.lstat(resolved)
}

// look implements pathname.Look. What the host cannot tell is noted in f.unknown.
func (f *files) look(name string) (pathname.Kind, string, error) {
	if len(baseName(name)) > maxName {
		return pathname.Missing, "", nil
	}
	file := f.lstat(name)
	if file.Kind == pathname.Link && (len(file.Target) > pathname.MaxPath || !f.spend(1+strings.Count(file.Target, "/"), name)) {
		return pathname.Missing, "", nil
	}
	return file.Kind, file.Target, nil
}

// project returns the repository that holds dir, or else dir. A repository of dotfiles does not
// make one project of the whole home folder.
func (f *files) project(dir string) string {
	for up := dir; up != "/" && !samePath(up, f.machine.Home); up = parent(up) {
		if f.lstat(up+"/.git").Kind != pathname.Missing {
			if home, _ := f.resolve("/", f.machine.Home); home != up {
				return up
			}
			break
		}
	}
	return dir
}

// glob calls visit with each path that pattern could match from dir, hidden files included.
func (f *files) glob(dir, pattern string, visit func(path string)) {
	glob := pathname.Glob{Hidden: true, Open: f.openFolder, Visit: func(m pathname.Match) error {
		written := join(m.Dir, m.Name)
		if visit(written); !m.Plain {
			if resolved, _ := f.resolve(m.Dir, m.Name); resolved != written {
				visit(resolved)
			}
		}
		return f.unknown
	}}
	if err := glob.Expand(dir, pattern); err != nil {
		f.fail(pattern, err)
	}
}

func (f *files) openFolder(dir, folder string) (string, []DirEntry, error) {
	dir, file := f.resolve(dir, folder)
	if file.Kind != pathname.Folder || f.unknown != nil {
		return "", nil, f.unknown
	}
	entries, err := f.list(dir)
	if f.matched += len(entries) + 1; err == nil && f.matched > maxMatched {
		err = errTooManyNames
	}
	if err != nil {
		f.fail(dir, err)
	}
	return dir, entries, err
}

func join(dir, name string) string {
	if path.IsAbs(name) {
		return path.Clean(name)
	}
	return path.Join(dir, name)
}

// parent is path.Dir for a path that is already clean.
func parent(p string) string { return p[:max(strings.LastIndexByte(p, '/'), 1)] }

func samePath(a, b string) bool { return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") }

// anchor makes a configured path absolute: ~/ is the home folder, and a relative one is in the project.
func anchor(p, home, project string) string {
	if rest, ok := strings.CutPrefix(p, "~/"); ok {
		if home == "" {
			return ""
		}
		return path.Join(home, rest)
	}
	return join(project, p)
}
