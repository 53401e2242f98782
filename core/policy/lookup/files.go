// Package lookup answers questions about a requester's files, for the length of one judgement: where a
// path leads, what a glob matches, which program a name stands for, and which project holds a folder.
//
// It asks only an exchange.Host, and puts each question once. Its work is bounded whatever the command.
// A question that it cannot answer reads as a missing file, and Failure then says so: nothing that was
// judged on such answers may be allowed.
package lookup

import (
	"errors"
	"strings"

	"approvalbot/core/policy/exchange"
	"approvalbot/core/policy/pathname"
)

const (
	maxName    = 255
	maxSteps   = 2_000_000 // parts of paths that one command may have followed
	maxMatched = 50_000    // folder entries that one command's globs may be compared with
	// MaxListed bounds each list of paths in a requester's description of its machine.
	MaxListed = 256
)

// ownFolder is the command's own working folder, and not ours.
const ownFolder = "/proc/self/cwd"

// ErrTooManyNames ends a search that is past its bounds.
var ErrTooManyNames = errors.New("it expands to too many names")

// Failure is a question that could not be answered.
type Failure struct {
	// Name is the path or word that it was about, if it was about one. It is not masked.
	Name string
	Err  error
}

// Files is one judgement's view of a machine. It is not safe for concurrent use.
type Files struct {
	// Machine is how the host describes itself.
	Machine exchange.Machine

	host           exchange.Host
	failure        *Failure
	matched, steps int

	// facts has every answer so far. In a survey, size counts their bytes.
	facts    exchange.Facts
	survey   bool
	size     int
	programs map[Search]*Program
	projects map[string]Project
}

// New starts on a host. With a nil one, no file exists, and a command can be read by its text alone.
func New(host exchange.Host) *Files {
	f := &Files{host: host, programs: map[Search]*Program{}, projects: map[string]Project{}, facts: exchange.Facts{
		Files: map[string]exchange.File{}, Folders: map[string][]exchange.DirEntry{}, Scripts: map[string]exchange.Script{},
		Readings: map[string]*exchange.Refusal{}, Checkouts: map[string]exchange.Checkout{}, Deletions: map[string]string{},
	}}
	if host == nil {
		return f
	}
	// The description comes from the requester, so it is bounded first.
	m := host.Describe()
	f.facts.Machine = m
	listed := max(len(m.Protected), len(m.Readable), len(m.Writable), len(m.Programs))
	if listed > MaxListed || len(m.Home) > pathname.MaxPath || len(m.Path) > 16*pathname.MaxPath {
		f.Fail("", errors.New("the requester's PATH, home folder or list of protected paths is too long to check"))
		return f
	}
	f.Machine = m
	return f
}

// Failure returns the first question that went unanswered, or nil.
func (f *Files) Failure() *Failure { return f.failure }

// Fail records that something about name could not be established.
func (f *Files) Fail(name string, err error) {
	if f.failure == nil {
		f.failure = &Failure{name, err}
	}
}

// Spend counts work on name, and reports whether the command may have any more done for it.
func (f *Files) Spend(steps int, name string) bool {
	f.steps += steps
	if f.steps > maxSteps {
		f.Fail(name, ErrTooManyNames)
	}
	return f.steps <= maxSteps
}

// Resolve follows name from dir, which has no links in it. Past a part that is missing it goes by the names alone.
func (f *Files) Resolve(dir, name string) (string, exchange.File) {
	if !f.Spend(1+strings.Count(name, "/"), name) || len(name) > pathname.MaxPath || len(dir) > pathname.MaxPath {
		return pathname.Join(dir, name), exchange.File{}
	}
	if rest, ok := strings.CutPrefix(name, ownFolder); ok {
		name = "." + rest
	}
	resolved, found, _ := pathname.Resolve(dir, name, f.look) // the command cannot get through a loop either
	if !found {
		return resolved, exchange.File{}
	}
	return resolved, f.lstat(resolved)
}

// look implements pathname.Look.
func (f *Files) look(name string) (pathname.Kind, string, error) {
	if len(pathname.Base(name)) > maxName {
		return pathname.Missing, "", nil
	}
	file := f.lstat(name)
	if file.Kind == pathname.Link && (len(file.Target) > pathname.MaxPath || !f.Spend(1+strings.Count(file.Target, "/"), name)) {
		return pathname.Missing, "", nil
	}
	return file.Kind, file.Target, nil
}

// Glob calls visit with each path that pattern could match from dir, hidden files included.
// A link is visited both as it is written and where it leads.
func (f *Files) Glob(dir, pattern string, visit func(path string)) {
	glob := pathname.Glob{Hidden: true, Open: f.openFolder, Visit: func(m pathname.Match) error {
		written := pathname.Join(m.Dir, m.Name)
		visit(written)
		if !m.Plain {
			if resolved, _ := f.Resolve(m.Dir, m.Name); resolved != written {
				visit(resolved)
			}
		}
		return f.err()
	}}
	if err := glob.Expand(dir, pattern); err != nil {
		f.Fail(pattern, err)
	}
}

func (f *Files) openFolder(dir, folder string) (string, []exchange.DirEntry, error) {
	dir, file := f.Resolve(dir, folder)
	if file.Kind != pathname.Folder || f.failure != nil {
		return "", nil, f.err()
	}
	entries := remembered(f, f.facts.Folders, dir, exchange.Host.List)
	f.matched += len(entries) + 1
	if f.matched > maxMatched {
		f.Fail(dir, ErrTooManyNames)
	}
	return dir, entries, f.err()
}

func (f *Files) err() error {
	if f.failure == nil {
		return nil
	}
	return f.failure.Err
}

func samePath(a, b string) bool { return strings.TrimSuffix(a, "/") == strings.TrimSuffix(b, "/") }
