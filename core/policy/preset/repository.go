package preset

import (
	"bytes"
	"cmp"
	"crypto/sha1"
	"fmt"
	"path"
	"slices"
	"strings"

	"approvalbot/core/policy/pathname"
)

// A repo is a work tree and the folders in which git keeps it.
type repo struct {
	tree, gitDir, commonDir string
}

// repository refuses a git call whose repository could make it launch a program or print a credential.
func (c *confiner) repository(git *gitUse) {
	for _, name := range []string{"GIT_DIR", "GIT_WORK_TREE", "GIT_COMMON_DIR", "GIT_INDEX_FILE"} {
		if c.Getenv(name) != "" {
			c.failf("%s points git at another repository", name)
		}
	}
	if git.remotes {
		// url.<base>.insteadOf writes a token from the user's config into every address.
		home := c.Getenv("HOME")
		for _, file := range []string{home + "/.gitconfig", cmp.Or(c.Getenv("XDG_CONFIG_HOME"), home+"/.config") + "/git/config"} {
			if config, _ := c.bytes(file, maxTextBytes); holdsToken(string(config)) {
				c.failf("the user's git config holds a password or a token")
			}
		}
	}
	tree := c.discover()
	for _, r := range slices.Concat(git.objects, git.paths) {
		// Given a path outside the work tree, git diff compares plain files and folders.
		if git.compares && (tree == "" || path.IsAbs(r.Path) || strings.Contains(r.Path, "..")) {
			r.Access = Tree
			c.read(r)
		}
	}
	if tree != "" {
		c.workTree(tree, git)
	}
}

// discover finds the work tree that git would use, if there is one.
func (c *confiner) discover() string {
	for dir := c.Dir; ; dir = path.Dir(dir) {
		switch {
		case exists(join(dir, ".git")):
			if !pathname.Within(dir, c.Root) {
				c.failf("git would read the repository in %s, outside the project", dir)
			}
			return dir
		case exists(join(dir, "HEAD")) && (exists(join(dir, "objects")) || exists(join(dir, "commondir"))):
			// A clone can bring one along, config and all.
			c.failf("%s looks like a bare repository, whose config could launch programs", dir)
			return ""
		case dir == "/":
			return ""
		}
	}
}

func (c *confiner) workTree(tree string, git *gitUse) {
	r := c.open(tree)
	hashSize := c.settings(r, git)
	data, err := c.bytes(join(r.gitDir, "index"), maxIndexBytes)
	c.note(err)
	if len(data) == 0 {
		return
	}
	c.note(readIndex(data, hashSize, func(e indexEntry) error {
		name := join(tree, e.name)
		switch {
		case e.submodule && exists(join(name, ".git")):
			// git status and git diff run git in each submodule, under that one's config.
			c.note(c.spend(maxEntries / 200))
			c.workTree(name, &gitUse{})
		case (git.contents || len(git.objects) > 0) && (Credential(name) || c.protects(name)) && c.mayPrint(git, name, e):
			c.failf("the repository tracks %s, which may hold credentials; name the paths to show after --", c.show(name))
		}
		return c.err
	}))
}

// mayPrint reports whether a call's paths leave room for a tracked file.
func (c *confiner) mayPrint(git *gitUse, name string, e indexEntry) bool {
	paths := slices.Clone(git.paths)
	for _, object := range git.objects {
		if id, _, _ := strings.Cut(fold(object.Path), "^"); len(id) >= 4 && strings.HasPrefix(e.id(), id) {
			return true
		}
		if strings.Contains(object.Path, ":") && (git.contents || strings.HasSuffix(object.Path, ":"+e.name)) {
			return true // paths are relative to the tree that it names
		}
		if kind, _ := kindOf(join(c.Dir, object.Path)); kind != pathname.Missing && !git.separated {
			paths = append(paths, object)
		}
	}
	if !git.contents || git.unstaged && c.unchanged(name, e) {
		return false
	}
	return len(paths) == 0 || slices.ContainsFunc(paths, func(r Read) bool {
		if strings.ContainsAny(r.Path, `*?[\`) {
			// The pattern may match the file, or a folder above it.
			return strings.Contains(fold(name)+"/", literalSuffix(r.Path)+"/") || path.Clean(r.Path) != r.Path
		}
		return path.IsAbs(r.Path) || pathname.Within(fold(name), fold(path.Join(c.Dir, r.Path)))
	})
}

// unchanged reports whether a file is byte for byte what the index has.
func (c *confiner) unchanged(name string, e indexEntry) bool {
	data, err := c.bytes(name, maxTextBytes)
	id := sha1.Sum(fmt.Appendf(nil, "blob %d\x00%s", len(data), data))
	return err == nil && bytes.Equal(id[:], e.hash)
}

// open finds a work tree's git folders. They must be complete, or git would look further up, and they
// must point back at the work tree, or a .git file could open any repository on the machine.
func (c *confiner) open(tree string) repo {
	dotGit := join(tree, ".git")
	r := repo{tree: tree, gitDir: dotGit}
	if !c.isFolder(dotGit) {
		r.gitDir = c.pointer(dotGit, "gitdir: ")
	}
	r.commonDir = c.pointer(join(r.gitDir, "commondir"), "")
	linked := c.pointer(join(r.gitDir, "gitdir"), "") == dotGit && path.Dir(r.gitDir) == r.commonDir+"/worktrees"
	owned := r.commonDir == r.gitDir && (pathname.Within(r.gitDir, c.Root) || c.claims(r))
	head, err := c.bytes(join(r.gitDir, "HEAD"), maxTextBytes)
	complete := validHead(string(head)) && c.isFolder(join(r.commonDir, "objects")) && c.isFolder(join(r.commonDir, "refs"))
	if err != nil || !linked && !owned || !complete {
		c.failf("%s is not this folder's own, complete repository", dotGit)
	}
	return r
}

// pointer resolves a file that holds a path. A file that is not there points at its own folder.
func (c *confiner) pointer(file, prefix string) string {
	return c.resolve(path.Dir(file), strings.TrimRight(strings.TrimPrefix(c.text(file), prefix), "\r\n"))
}

func validHead(head string) bool {
	return strings.HasPrefix(head, "ref: refs/") || len(head) >= 40 && strings.Trim(head[:40], digits+"abcdef") == ""
}

// claims reports whether a git folder names the work tree as its own, as a submodule's does.
func (c *confiner) claims(r repo) bool {
	config, _ := c.bytes(join(r.gitDir, "config"), maxTextBytes)
	settings, _ := parseConfig(string(config))
	return slices.ContainsFunc(settings, func(s setting) bool { return s.key == "core.worktree" && c.namesTree(r, s.value) })
}

func (c *confiner) namesTree(r repo, value string) bool {
	target, _, err := pathname.Resolve(r.gitDir, value, c.look)
	return err == nil && literal(value) && target == r.tree
}

// settings checks the repository's own config, and returns the length of its object ids. The user's
// global config is the user's choice.
func (c *confiner) settings(r repo, git *gitUse) int {
	hashSize, hooks := 20, []string{join(r.commonDir, "hooks")}
	for _, file := range []string{join(r.commonDir, "config"), join(r.gitDir, "config.worktree")} {
		text := c.text(file)
		if git.remotes && holdsToken(text) {
			c.failf("the repository's config holds a password or a token")
		}
		settings, ok := parseConfig(text)
		if !ok {
			c.failf("%s is not understood", c.show(file))
		}
		for _, s := range settings {
			switch {
			case s.key == "extensions.objectformat" && s.value == "sha256":
				hashSize = 32
			case s.key == "core.hookspath" && literal(s.value) && path.IsAbs(s.value):
				hooks = append(hooks, s.value)
			case s.key == "core.hookspath" && literal(s.value):
				hooks = append(hooks, join(r.tree, s.value))
			case s.key == "core.worktree" && c.namesTree(r, s.value):
			case s.risky():
				c.failf("the repository sets %s, which can make git launch a program or read elsewhere", s.key)
			}
		}
	}
	for _, dir := range hooks {
		if hook := join(dir, "post-index-change"); exists(hook) {
			c.failf("git may run the hook %s", c.show(hook))
		}
	}
	return hashSize
}
