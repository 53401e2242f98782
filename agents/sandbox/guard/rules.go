// Package guard keeps a sandbox from writing the files that make git, an editor or an agent run code outside it.
//
// A mount cannot do that: it protects only a name that exists, and it falls away when a program outside replaces the file.
// So a seccomp filter hands every call that makes, writes, moves or removes a file to a supervisor, which resolves
// the path, applies Rules to the real name, and then makes the call itself. The caller's memory is read once and
// never trusted again, and nothing has to be cleaned up, so the rules hold however the sandbox ends.
package guard

import (
	"os"
	"path/filepath"
	"slices"
	"strings"

	"approvalbot/core/policy/pathname"
)

// Settings are the names from which an editor, an agent, a shell or a manager of git hooks takes commands.
var Settings = []string{
	".envrc", ".direnv", ".mise.toml", "mise.toml", "mise.local.toml", ".mise.local.toml",
	".vscode", ".idea", ".zed", ".helix", ".devcontainer", ".devcontainer.json", ".nvim.lua", ".nvimrc", ".exrc", ".lazy.lua", ".dir-locals.el",
	".mcp.json", ".claude", ".codex", ".gemini", ".cursor", ".opencode", "opencode.json", "opencode.jsonc",
	".husky", ".githooks", ".pre-commit-config.yaml", "lefthook.yml", ".lefthook.yml", "lefthook-local.yml",
}

// Rules say what may not be written. Every path is absolute and has no links in it.
type Rules struct {
	// Shared are the folders in which a write reaches the user's own files.
	Shared []string
	// Private folders are the sandbox's own, even where they are below a shared one.
	Private []string
	// Records are shared folders that an agent reads and appends to outside, so no link can be made in them.
	Records []string
	// GitDir is the project's common git folder, whether or not it exists yet.
	GitDir string
	// Pinned paths cannot be made, changed or removed, and the folders above them cannot be moved.
	Pinned []string
	// Sealed are private folders that look like the user's. Only dot files can be made there, so that work is not lost unnoticed.
	Sealed []string

	// checkouts are the folders that were empty when a repository or a worktree was started in them.
	checkouts map[string]bool
}

// change is what a call would do at a path.
type change int

const (
	writeFile change = iota
	makeFolder
	makeLink
	// moveFolder is either end of a folder's move, which changes the name of everything below it.
	moveFolder
	remove
)

// refusal says why a change is not made. It completes a sentence that starts with the path.
type refusal string

func (r refusal) Error() string { return string(r) }

const (
	runsOutside refusal = "can make code run outside the sandbox, or holds a hidden credential, so it cannot be changed inside. To ask a person: bot run -- COMMAND"
	wouldBeLost refusal = "is outside the project, and would be lost when the sandbox ends. Use the project or /tmp"
)

// check returns a refusal unless the change may be made.
func (r *Rules) check(path string, c change) error {
	root := r.sharedRoot(path)
	dir, name := filepath.Dir(path), filepath.Base(path)
	switch {
	case root == "" && c != remove && name[0] != '.' && slices.Contains(r.Sealed, dir):
		return wouldBeLost
	case root == "":
		return nil
	case c == makeLink && slices.Contains(r.Records, root) || r.steersGit(root, path, c):
		return runsOutside
	case c == makeFolder && (name == ".claude" || strings.HasSuffix(path, claudeWorktrees)):
		return nil
	case r.pinned(path, c) || c != remove && r.isSetting(root, path):
		return runsOutside
	}
	return nil
}

// sharedRoot returns the innermost shared folder that holds path, or "".
func (r *Rules) sharedRoot(path string) (root string) {
	for _, dir := range r.Shared {
		if len(dir) > len(root) && pathname.Within(path, dir) {
			root = dir
		}
	}
	if slices.ContainsFunc(r.Private, func(dir string) bool { return len(dir) > len(root) && pathname.Within(path, dir) }) {
		return ""
	}
	return root
}

// claudeWorktrees is where Claude Code checks out worktrees. It holds no settings itself.
const claudeWorktrees = "/.claude/worktrees"

func (r *Rules) pinned(path string, c change) bool {
	return slices.ContainsFunc(r.Pinned, func(pin string) bool {
		if pathname.Within(path, pin) {
			return !strings.HasPrefix(path, filepath.Dir(pin)+claudeWorktrees+"/")
		}
		return c != makeFolder && pathname.Within(pin, path)
	})
}

// isSetting reports whether path is, or is below, one of the Settings. Those of an installed package or a fresh
// checkout do not count: installs and clones would fail, and they take effect only for a person who opens that folder itself.
func (r *Rules) isSetting(root, path string) bool {
	dir := root
	for _, name := range parts(root, path) {
		dir += "/" + name
		switch {
		case name == "node_modules" || name == "site-packages" || r.checkouts[dir]:
			return false
		case slices.Contains(Settings, name) && !strings.HasPrefix(path, filepath.Dir(dir)+claudeWorktrees+"/"):
			return true
		}
	}
	return false
}

// parts splits the part of path that is below root.
func parts(root, path string) []string {
	return strings.FieldsFunc(path[len(root):], func(r rune) bool { return r == '/' })
}

// steersGit reports whether a change could give git a config or a hook that the inside wrote. Git takes any folder
// with a HEAD for a repository, so HEAD can be made only in folders whose config and hooks are guarded.
func (r *Rules) steersGit(root, path string, c change) bool {
	gitDir, name := r.gitDirOf(root, path), filepath.Base(path)
	switch {
	case c == makeFolder:
		return false
	case c == moveFolder:
		return gitDir != "" || strings.HasSuffix(name, ".git") || path == r.GitDir
	case name == ".git" || path == r.GitDir:
		return c != remove // as a file or a link, it sends git to another folder
	case gitDir == "":
		return c != remove && name == "HEAD"
	case c == makeLink:
		return true // git outside would write through it
	case c == remove && (gitDir != r.GitDir || name == rebaseList || strings.HasPrefix(path, gitDir+"/worktrees/")):
		return false
	case isRef(gitDir, path):
		return c != remove && name == "HEAD"
	}
	inHooks := slices.Contains(parts(gitDir, path), "hooks") && !strings.HasSuffix(name, ".sample")
	return inHooks || name == "commondir" || name == rebaseList || isGitConfig(strings.TrimSuffix(name, ".lock"))
}

// rebaseList holds the steps that git rebase --continue will take, inside or outside.
const rebaseList = "git-rebase-todo"

func isGitConfig(name string) bool { return name == "config" || name == "config.worktree" }

// isRef reports whether path is a branch, a tag or a branch's log, which may well be called config or hooks.
func isRef(gitDir, path string) bool {
	rest := strings.TrimPrefix(path[len(gitDir):], "/logs")
	return strings.HasPrefix(rest, "/refs/heads/") || strings.HasPrefix(rest, "/refs/tags/")
}

// gitDirOf returns the git folder that path is below, or "".
func (r *Rules) gitDirOf(root, path string) string {
	if strings.HasPrefix(path, r.GitDir+"/") {
		return r.GitDir
	}
	dir := root
	for _, name := range parts(root, path) {
		if dir != root && strings.HasSuffix(dir, ".git") {
			return dir
		}
		if name == "hooks" || name == "commondir" || isGitConfig(strings.TrimSuffix(name, ".lock")) {
			if head, err := os.Lstat(dir + "/HEAD"); err == nil && !head.IsDir() {
				return dir
			}
		}
		dir += "/" + name
	}
	return ""
}

// noteCheckout is called before path is made.
func (r *Rules) noteCheckout(path string) {
	if filepath.Base(path) != ".git" {
		return
	}
	dir := filepath.Dir(path)
	if entries, err := pathname.ReadDir(dir, 1); err == nil && len(entries) == 0 {
		r.checkouts[dir] = true
	}
}
