package policy

import (
	"errors"
	"fmt"
	"path"
	"strings"

	"github.com/bmatcuk/doublestar/v4"

	"approvalbot/core/policy/pathname"
)

const (
	maxPath      = 4096
	maxName      = 255
	maxLinks     = 40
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
	// linkFree is a folder with no link on the way to it.
	linkFree string
}

type knownFile struct {
	path string
	file File
}

// open starts on a host, whose description comes from the requester and so is bounded first.
func (f *files) open(host Host) {
	f.host, f.machine = host, host.Describe()
	m := &f.machine
	if len(m.Protected) > maxProtected || len(m.Home) > maxPath || len(m.Path) > 16*maxPath {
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
	if len(cwd) <= maxPath && path.Clean(cwd) == cwd {
		if folder, ok := f.host.LinkFree(cwd); ok {
			f.linkFree = cwd
			f.remember(cwd, folder)
			return cwd, folder
		}
	}
	return f.resolve("/", cwd)
}

func (f *files) lstat(name string) File {
	if len(name) < len(f.linkFree) && pathname.Within(f.linkFree, name) {
		return passable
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

// resolve follows name from dir, which has no links in it, as the kernel would. Past a part that is
// missing it goes by the names alone.
func (f *files) resolve(dir, name string) (string, File) {
	if !f.spend(0, name) || len(name) > maxPath || len(dir) > maxPath {
		return join(dir, name), File{}
	}
	if rest, ok := strings.CutPrefix(name, ownFolder); ok {
		name = "." + rest
	}
	p, done := name, 0 // p[:done] is resolved
	if !path.IsAbs(name) {
		dir = strings.TrimSuffix(dir, "/")
		p, done = dir+"/"+name, len(dir)
	}
	var file File
	described, broken := false, false
	missingAt, links := -1, 0
	for done < len(p) {
		f.steps++
		end := len(p)
		if i := strings.IndexByte(p[done+1:], '/'); i >= 0 {
			end = done + 1 + i
		}
		switch part := p[done+1 : end]; {
		case part == "" || part == ".":
			p = p[:done] + p[end:]
		case part == "..":
			done = max(strings.LastIndexByte(p[:done], '/'), 0)
			p, described = p[:done]+p[end:], false
			if done <= missingAt {
				missingAt = -1
			}
		case missingAt >= 0:
			done = end
		default:
			file, described = File{}, true
			if len(part) <= maxName {
				file = f.lstat(p[:end])
			}
			if file.Kind == Link && links < maxLinks && len(file.Target) <= maxPath {
				links++
				if path.IsAbs(file.Target) {
					p, done = file.Target+p[end:], 0
				} else {
					p = p[:done+1] + file.Target + p[end:]
				}
				described = false
				continue
			}
			if file.Kind == Missing || file.Kind == Link || file.Kind != Folder && end < len(p) {
				missingAt, broken = done, true
			}
			done = end
		}
	}
	if p == "" {
		p = "/"
	}
	switch {
	case broken:
		return p, File{}
	case !described:
		return p, f.lstat(p)
	}
	return p, file
}

// project returns the repository that holds dir, or else dir. A repository of dotfiles does not
// make one project of the whole home folder.
func (f *files) project(dir string) string {
	for up := dir; up != "/" && !samePath(up, f.machine.Home); up = parent(up) {
		if f.lstat(up+"/.git").Kind != Missing {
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
	if len(pattern) > maxPath || f.unknown != nil {
		return
	}
	if path.IsAbs(pattern) {
		dir = "/"
	}
	meta := indexUnescaped(pattern, "*?[")
	if meta < 0 {
		visit(join(dir, pathname.Unescape(pattern)))
		found, _ := f.resolve(dir, pathname.Unescape(pattern))
		visit(found)
		return
	}
	start := strings.LastIndexByte(pattern[:meta], '/') + 1
	part, rest, deeper := strings.Cut(pattern[start:], "/")
	dir, file := f.resolve(dir, pathname.Unescape(pattern[:start]))
	if file.Kind != Folder {
		return
	}
	entries, err := f.list(dir)
	if f.matched += len(entries) + 1; err == nil && f.matched > maxMatched {
		err = errTooManyNames
	}
	if err != nil {
		f.fail(dir, err)
		return
	}
	if part[0] == '.' { // dash lets .* match the parent
		entries = append([]DirEntry{{Name: "..", Kind: Link}}, entries...)
	}
	if i := indexUnescaped(part, "["); i >= 0 && strings.Contains(part, "[:") {
		part = part[:i] + "*" // the matcher has no named classes
	}
	for _, entry := range entries {
		if ok, err := doublestar.Match(part, entry.Name); !ok && err == nil || f.unknown != nil {
			continue
		}
		switch name := join(dir, entry.Name); {
		case entry.Kind == Link:
			f.glob(dir, strings.TrimSuffix(pathname.Escape(entry.Name)+"/"+rest, "/"), visit)
		case !deeper:
			visit(name)
		case entry.Kind == Folder:
			f.glob(name, strings.TrimLeft(rest, "/"), visit)
		}
	}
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
