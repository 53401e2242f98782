package checkpoint

import (
	"io"
	"io/fs"
	"os"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"syscall"

	"approvalbot/core/policy/host"
)

const (
	head       = "HEAD"
	packedRefs = "packed-refs"
)

// repository says where a project's git data is, or would be. Its files are read and written
// directly, because git itself would obey a config that the sandbox may have written.
type repository struct {
	// Dir is the folder that all worktrees share.
	Dir string
	// Worktree is the folder in Dir that has this worktree's HEAD and index. It is "." for the main one.
	Worktree string
}

func findRepository(root string) repository {
	dir, _ := host.GitFolders(root)
	dir = host.RealPath(dir)
	// A main worktree's folder has no business naming another, so only git's own layout counts.
	if parent := filepath.Dir(dir); filepath.Base(parent) == "worktrees" && filepath.Base(dir) != ".git" {
		return repository{Dir: filepath.Dir(parent), Worktree: "worktrees/" + filepath.Base(dir)}
	}
	return repository{Dir: dir, Worktree: "."}
}

// own returns the path in Dir of one of this worktree's files.
func (r repository) own(name string) string { return path.Join(r.Worktree, name) }

// refFile returns the path in Dir of a ref's own file.
func (r repository) refFile(ref string) string {
	if ref == head {
		return r.own(head)
	}
	return ref
}

// open opens Dir, unless it is gone or has become a link.
func (r repository) open() (*os.Root, error) {
	before, err := os.Lstat(r.Dir)
	if err != nil {
		return nil, err
	}
	root, err := os.OpenRoot(r.Dir)
	if err != nil {
		return nil, err
	}
	if opened, err := root.Stat("."); err != nil || !os.SameFile(before, opened) {
		root.Close()
		return nil, &fs.PathError{Op: "open", Path: r.Dir, Err: syscall.ENOTDIR}
	}
	return root, nil
}

// operationFiles hold the state of a merge, rebase or the like that is under way.
var operationFiles = []string{
	"MERGE_HEAD", "MERGE_MSG", "MERGE_MODE", "MERGE_AUTOSTASH", "CHERRY_PICK_HEAD", "REVERT_HEAD", "REBASE_HEAD",
	"rebase-merge", "rebase-apply", "sequencer",
}

// isState reports whether a path in Dir goes back with the branches. A reftable holds refs in a form that is not read here.
func (r repository) isState(name string) bool {
	if r.Worktree != "." {
		var ours bool
		name, ours = strings.CutPrefix(name, r.Worktree+"/")
		if !ours {
			return false
		}
	}
	first, _, _ := strings.Cut(name, "/")
	return first == "reftable" || slices.Contains(operationFiles, first)
}

// isObject reports whether a path in a repository holds history. Such a file is named after its content.
func isObject(name string) bool {
	rest, found := strings.CutPrefix(name, "objects/")
	return found && (strings.IndexByte(rest, '/') == 2 || isPack(name))
}

func isPack(name string) bool { return strings.HasPrefix(name, "objects/pack/pack-") }

// readRefs returns the refs that a restore brings back. Those under refs/remotes describe another machine, and stay.
func (r repository) readRefs(dir *os.Root, files tree) map[string]string {
	refs := map[string]string{}
	add := func(name, value string) {
		if strings.HasPrefix(name, "refs/") && fs.ValidPath(name) && !strings.HasPrefix(name, "refs/remotes/") && value != "" {
			refs[name] = value
		}
	}
	for line := range strings.Lines(readText(dir, packedRefs)) {
		value, name, _ := strings.Cut(strings.TrimSpace(line), " ")
		add(name, value)
	}
	for name, e := range files {
		if strings.HasPrefix(name, "refs/") && e.Mode.IsRegular() {
			add(name, strings.TrimSpace(readText(dir, name)))
		}
	}
	refs[head] = strings.TrimSpace(readText(dir, r.own(head)))
	return refs
}

// checkedOutElsewhere returns the branches that the worktrees outside the project are on. They are somebody else's work.
func (r repository) checkedOutElsewhere(files tree, inner []string) map[string]bool {
	dir, err := r.open()
	if err != nil {
		return nil
	}
	defer dir.Close()
	branches := map[string]bool{}
	for name := range files {
		isHead := name == head || (path.Base(name) == head && path.Dir(path.Dir(name)) == "worktrees")
		if isHead && name != r.own(head) && !slices.Contains(inner, path.Dir(name)) {
			branches[strings.TrimSpace(strings.TrimPrefix(readText(dir, name), "ref:"))] = true
		}
	}
	return branches
}

// withoutRefs returns the text of packed-refs less some refs, each with the peeled line that may follow it.
func withoutRefs(packed string, drop map[string]bool) string {
	var kept strings.Builder
	dropping := false
	for line := range strings.Lines(packed) {
		if line[0] != '^' {
			_, name, _ := strings.Cut(strings.TrimSpace(line), " ")
			dropping = drop[name]
		}
		if !dropping {
			kept.WriteString(line)
		}
	}
	return kept.String()
}

// readText returns one of git's small files, or nothing if it cannot be read.
func readText(dir *os.Root, name string) string {
	file, err := openFile(dir, name)
	if err != nil {
		return ""
	}
	defer file.Close()
	data, _ := io.ReadAll(io.LimitReader(file, defaultLimits.fileBytes)) // a pipe has nothing to give
	return string(data)
}

// openFile opens a regular file. It does not wait on a pipe that was put in the file's place.
func openFile(dir *os.Root, name string) (*os.File, error) {
	file, err := dir.OpenFile(name, os.O_RDONLY|syscall.O_NONBLOCK, 0)
	if err != nil {
		return nil, err
	}
	if info, err := file.Stat(); err != nil || !info.Mode().IsRegular() {
		file.Close()
		return nil, &fs.PathError{Op: "open", Path: name, Err: fs.ErrInvalid}
	}
	return file, nil
}
