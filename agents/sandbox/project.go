//go:build linux

package sandbox

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"approvalbot/core/policy/host"
	"approvalbot/core/policy/pathname"
)

// project is the folder that a sandbox works on. Its paths have no links in them.
type project struct {
	root, cwd string
	// gitDir is the folder that the repository's worktrees share, or where git init would make it.
	gitDir string
	// hookDirs are the folders from which git takes hooks.
	hookDirs []string
}

func findProject(dir, home string) (project, error) {
	cwd, err := filepath.EvalSymlinks(dir)
	if err != nil {
		return project{}, err
	}
	tooWide := func(dir string) bool {
		return pathname.Within(home, dir) || slices.Contains(strings.Fields(systemFolders+" /tmp /var /var/tmp /run /dev /proc"), dir)
	}
	if tooWide(cwd) {
		return project{}, fmt.Errorf("%s is too wide to be a project, since all of it would be writable; start in the project's own folder", cwd)
	}
	p := project{root: cwd, cwd: cwd}
	// A repository of dot files in the home folder does not make that the project.
	for up := cwd; !tooWide(up); up = filepath.Dir(up) {
		if _, err := os.Lstat(up + "/.git"); err == nil {
			p.root = up
			break
		}
	}
	if ignoresCase(p.root) {
		return p, fmt.Errorf("%s is on a file system that ignores case, where a guarded file has many names; move the project to a Linux file system", p.root)
	}
	p.gitDir = p.root + "/.git"
	if info, err := os.Lstat(p.gitDir); err == nil && !info.IsDir() {
		p.gitDir, err = linkedGitDir(p.root)
		return p, err
	}
	return p, nil
}

func ignoresCase(dir string) bool {
	entries, _ := pathname.ReadDir(dir, 8) // an unreadable project fails later
	return slices.ContainsFunc(entries, func(entry pathname.Entry) bool {
		upper := strings.ToUpper(entry.Name)
		a, errA := os.Lstat(filepath.Join(dir, entry.Name))
		b, errB := os.Lstat(filepath.Join(dir, upper))
		return upper != entry.Name && errA == nil && errB == nil && a.IsDir() && os.SameFile(a, b)
	})
}

// linkedGitDir returns the git folder of a worktree or a submodule. That folder will be writable,
// and a downloaded project could name any, so it has to name the project in return.
func linkedGitDir(root string) (string, error) {
	own, common := host.GitFolders(root)
	checkout, _ := host.OS{}.Checkout(root)   // it has no error on this machine
	config, _ := os.ReadFile(own + "/config") // checked by what it holds
	back, _ := filepath.Rel(own, root)        // both are absolute
	switch {
	case own == root || own == root+"/.git": // it names no git folder
	case pathname.Within(own, root):
		return own, nil
	case checkout.WorktreeOf != "":
		return common, nil
	case bytes.Contains(config, []byte("worktree = "+back+"\n")):
		return own, nil
	}
	return "", fmt.Errorf("%s/.git leads to a git folder that does not lead back; if the worktree was moved, run: git worktree repair", root)
}
