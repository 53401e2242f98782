package policy

import "errors"

// Host is all that policy knows of the machine on which a command would run. Paths are absolute.
// An error means that the answer is unknown, which never lets anything pass.
type Host interface {
	Describe() Machine
	// Lstat describes a path without following a final link. A path that is not there is not an error.
	Lstat(path string) (File, error)
	// List names a folder's entries in order.
	List(dir string) ([]DirEntry, error)
	// Digest hashes a regular file's content. For a compiled executable it returns "".
	Digest(path string) (string, error)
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

// Kind is a type of file.
type Kind string

// The types of file.
const (
	Missing Kind = ""
	Regular Kind = "file"
	Folder  Kind = "dir"
	Link    Kind = "link"
	Special Kind = "special"
)

// File describes one path.
type File struct {
	Kind Kind `json:"kind,omitempty"`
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
type DirEntry struct {
	Name string `json:"name"`
	Kind Kind   `json:"kind"`
}

var errNotSurveyed = errors.New("the requester did not report it")

// Facts are a Host's answers about one command, in a form that can travel. The zero value knows nothing.
type Facts struct {
	Machine Machine               `json:"machine"`
	Files   map[string]File       `json:"files,omitempty"`
	Folders map[string][]DirEntry `json:"folders,omitempty"`
	Digests map[string]string     `json:"digests,omitempty"`
}

// Describe implements Host.
func (f Facts) Describe() Machine { return f.Machine }

// Lstat implements Host.
func (f Facts) Lstat(path string) (File, error) { return recall(f.Files, path) }

// List implements Host.
func (f Facts) List(dir string) ([]DirEntry, error) { return recall(f.Folders, dir) }

// Digest implements Host.
func (f Facts) Digest(path string) (string, error) { return recall(f.Digests, path) }

func recall[T any](facts map[string]T, path string) (T, error) {
	fact, ok := facts[path]
	if !ok {
		return fact, errNotSurveyed
	}
	return fact, nil
}
