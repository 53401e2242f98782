package exchange

import (
	"errors"
	"strconv"

	"approvalbot/core/policy/pathname"
)

// Host is all that policy knows of the machine on which a command would run. Paths are absolute.
// An error means that the answer is unknown, which never lets anything pass.
type Host interface {
	Describe() Machine
	// Lstat describes a path without following a final link. A path that is not there is not an error.
	Lstat(path string) (File, error)
	// List names a folder's entries in order.
	List(dir string) ([]DirEntry, error)
	// Script describes a regular file's content. It is zero for a compiled or unreadable file.
	Script(path string) (Script, error)
	// Confine says why one of the preset's programs would read more than the project, or returns nil.
	Confine(Reading) (*Refusal, error)
	// Checkout describes a folder whose .git is a file.
	Checkout(dir string) (Checkout, error)
	// Unsaved returns a file that would go with a deletion and that no checkpoint holds, or "".
	Unsaved(Deletion) (string, error)
}

// FactsVersion names the way in which this build gathers facts. Raise it whenever the same command on the
// same machine could yield other facts, or a tool call another class or other paths. Facts of any other
// version allow nothing, since they may lack what today's rules look for.
const FactsVersion = 4

// Machine is what a requester knows without looking at a command.
type Machine struct {
	// FactsVersion is that of the build which gathered the facts. The first release sent none.
	FactsVersion int `json:"factsVersion,omitempty"`

	Path string `json:"path"`
	Home string `json:"home,omitempty"`
	// CDPath is set when CDPATH can send cd elsewhere.
	CDPath bool `json:"cdpath,omitempty"`
	// OldBash is set where the system's bash is 3.2, as on macOS.
	OldBash bool `json:"oldBash,omitempty"`
	// Self is the bot's own executable.
	Self string `json:"self,omitempty"`
	// Protected are the bot's config, state folder and the like.
	Protected []string `json:"protected,omitempty"`

	// Readable and Writable are the agent's own working folders, such as those of its plans and saved output.
	Readable []string `json:"readable,omitempty"`
	Writable []string `json:"writable,omitempty"`
	// Programs are folders of programs that come with the agent, and are trusted as it is.
	Programs []string `json:"programs,omitempty"`
}

// File describes one path.
type File struct {
	Kind pathname.Kind `json:"kind,omitempty"`
	// Exec is set for a file that can be run and a folder that can be entered.
	Exec   bool   `json:"exec,omitempty"`
	Target string `json:"target,omitempty"`
	// Stamp is set along with Exec.
	Stamp Stamp `json:"stamp,omitzero"`
}

// Stamp changes when a folder is replaced, or a file is replaced or written to.
type Stamp struct {
	Inode   uint64 `json:"inode,string"`
	Size    int64  `json:"size,omitempty"`
	Changed int64  `json:"changed,string,omitempty"`
}

// DirEntry is one name in a folder.
type DirEntry = pathname.Entry

// Script stands for the content of a file of code.
type Script struct {
	Digest string `json:"digest,omitempty"`
	// Interpreter is the program that its #! line names.
	Interpreter string `json:"interpreter,omitempty"`
}

// Reading is one of the preset's programs about to run in Dir. Whether it keeps to Root is for the
// requester's machine to say: the folders that it would take to tell are too large to send.
type Reading struct {
	Root, Dir string
	Program   string
	Args      []Arg
}

// Arg is one argument: literal text, or a pattern that the shell will expand.
type Arg struct {
	Text string // with quotes removed; in a Glob, a backslash may mark a character that was quoted
	Glob bool
}

// Key names a Reading among the Facts.
func (r Reading) Key() string {
	var d Digest
	d.Add(r.Root, r.Dir, r.Program)
	for _, arg := range r.Args {
		d.Add(arg.Text, strconv.FormatBool(arg.Glob))
	}
	return d.Sum()
}

// Refusal says why a Reading needs a person.
type Refusal struct {
	Arg    int    `json:"arg"` // the argument at fault; -1 for the call as a whole
	Reason string `json:"reason"`
}

// Checkout says how a folder belongs to a repository that is kept elsewhere. The zero value belongs to none.
type Checkout struct {
	// WorktreeOf is the top of the repository's main worktree or, if it has none, its git folder.
	WorktreeOf string `json:"worktreeOf,omitempty"`
	Submodule  bool   `json:"submodule,omitempty"`
}

// Deletion is a path in a project that a command would delete, with all below it.
type Deletion struct{ Project, Path string }

// ErrNotSurveyed is the answer of Facts to a question that they do not cover.
var ErrNotSurveyed = errors.New("it is not among the facts that the requester sent")

// Facts are a Host's answers about one command, in a form that can travel. The zero value knows nothing.
type Facts struct {
	Machine   Machine               `json:"machine"`
	Files     map[string]File       `json:"files,omitempty"`
	Folders   map[string][]DirEntry `json:"folders,omitempty"`
	Scripts   map[string]Script     `json:"scripts,omitempty"`
	Readings  map[string]*Refusal   `json:"readings,omitempty"`
	Checkouts map[string]Checkout   `json:"checkouts,omitempty"`
	// Deletions has, for each path that would be deleted, the answer of Unsaved.
	Deletions map[string]string `json:"deletions,omitempty"`
}

// Describe implements Host.
func (f Facts) Describe() Machine { return f.Machine }

// Lstat implements Host.
func (f Facts) Lstat(path string) (File, error) { return recall(f.Files, path) }

// List implements Host.
func (f Facts) List(dir string) ([]DirEntry, error) { return recall(f.Folders, dir) }

// Script implements Host.
func (f Facts) Script(path string) (Script, error) { return recall(f.Scripts, path) }

// Confine implements Host.
func (f Facts) Confine(r Reading) (*Refusal, error) { return recall(f.Readings, r.Key()) }

// Checkout implements Host.
func (f Facts) Checkout(dir string) (Checkout, error) { return recall(f.Checkouts, dir) }

// Unsaved implements Host.
func (f Facts) Unsaved(d Deletion) (string, error) { return recall(f.Deletions, d.Path) }

func recall[T any](facts map[string]T, path string) (T, error) {
	fact, ok := facts[path]
	if !ok {
		return fact, ErrNotSurveyed
	}
	return fact, nil
}
