package policy

import (
	"errors"

	"approvalbot/core/policy/pathname"
	"approvalbot/core/policy/preset"
)

// Host is all that policy knows of the machine on which a command would run. Paths are absolute.
// An error means that the answer is unknown, which never lets anything pass.
type Host interface {
	Describe() Machine
	// Lstat describes a path without following a final link. A path that is not there is not an error.
	Lstat(path string) (File, error)
	// LinkFree describes a folder if the host can tell at once that no part of its clean path is a link.
	// Otherwise Lstat is asked about each part.
	LinkFree(dir string) (File, bool)
	// List names a folder's entries in order.
	List(dir string) ([]DirEntry, error)
	// Script describes a regular file's content. It is zero for a compiled or unreadable file.
	Script(path string) (Script, error)
	// Confine says why one of the preset's programs would read more than the project, or returns nil.
	Confine(Reading) (*preset.Refusal, error)
}

// Machine is what a requester knows without looking at a command.
type Machine struct {
	Path string `json:"path"`
	Home string `json:"home,omitempty"`
	// CDPath is set when CDPATH can send cd elsewhere.
	CDPath bool `json:"cdpath,omitempty"`
	// Self is the bot's own executable.
	Self string `json:"self,omitempty"`
	// Protected are the bot's config, state folder and the like.
	Protected []string `json:"protected,omitempty"`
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

// passable describes the folders above one that was reached.
var passable = File{Kind: pathname.Folder, Exec: true}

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

var errNotSurveyed = errors.New("it is not among the facts that the requester sent")

// Facts are a Host's answers about one command, in a form that can travel. The zero value knows nothing.
type Facts struct {
	Machine  Machine                    `json:"machine"`
	Files    map[string]File            `json:"files,omitempty"`
	Folders  map[string][]DirEntry      `json:"folders,omitempty"`
	Scripts  map[string]Script          `json:"scripts,omitempty"`
	Readings map[string]*preset.Refusal `json:"readings,omitempty"`
}

// Describe implements Host.
func (f Facts) Describe() Machine { return f.Machine }

// Lstat implements Host.
func (f Facts) Lstat(path string) (File, error) { return recall(f.Files, path) }

// LinkFree implements Host.
func (Facts) LinkFree(string) (File, bool) { return File{}, false }

// List implements Host.
func (f Facts) List(dir string) ([]DirEntry, error) { return recall(f.Folders, dir) }

// Script implements Host.
func (f Facts) Script(path string) (Script, error) { return recall(f.Scripts, path) }

func recall[T any](facts map[string]T, path string) (T, error) {
	fact, ok := facts[path]
	if !ok {
		return fact, errNotSurveyed
	}
	return fact, nil
}
