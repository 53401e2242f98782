//go:build linux

package sandbox

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"approvalbot/agents/sandbox/guard"
	"approvalbot/agents/toolpath"
	"approvalbot/core/mask"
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
	follow := func(dir, name, prefix string) string {
		text, _ := os.ReadFile(filepath.Join(dir, name)) // a missing file leads to dir itself
		path := strings.TrimSpace(strings.TrimPrefix(string(text), prefix))
		return trace(toolpath.Absolute(dir, path)).real
	}
	own := follow(root, ".git", "gitdir:")
	if own != root && pathname.Within(own, root) {
		return own, nil
	}
	if follow(own, "gitdir", "") == root+"/.git" && filepath.Base(filepath.Dir(own)) == "worktrees" {
		return filepath.Dir(filepath.Dir(own)), nil
	}
	config, _ := os.ReadFile(own + "/config") // checked by what it holds
	if back, err := filepath.Rel(own, root); err == nil && own != root && bytes.Contains(config, []byte("worktree = "+back+"\n")) {
		return own, nil
	}
	return "", fmt.Errorf("%s/.git leads to a git folder that does not lead back; if the worktree was moved, run: git worktree repair", root)
}

// git runs a command that only reads, in a folder of the project.
func git(ctx context.Context, dir string, input io.Reader, args ...string) ([]byte, error) {
	cmd := exec.CommandContext(ctx, "git", append([]string{"-c", "core.fsmonitor=false"}, args...)...)
	cmd.Dir, cmd.Stdin, cmd.Env = dir, input, append(os.Environ(), "GIT_NO_LAZY_FETCH=1")
	out, err := cmd.Output()
	if failed, ok := errors.AsType[*exec.ExitError](err); ok {
		err = errors.New(strings.TrimSpace(string(failed.Stderr)))
	}
	return out, err
}

// gitSetting is one line of git's config as it applies in the project.
type gitSetting struct{ scope, file, key, value string }

func readGitConfig(ctx context.Context, root string) ([]gitSetting, error) {
	out, err := git(ctx, root, nil, "config", "--list", "-z", "--show-scope", "--show-origin")
	if err != nil {
		return nil, fmt.Errorf("git's config cannot be read, so the sandbox cannot know what git runs: %w", err)
	}
	var settings []gitSetting
	for fields := strings.Split(string(out), "\x00"); len(fields) >= 3; fields = fields[3:] {
		key, value, hasValue := strings.Cut(fields[2], "\n")
		if !hasValue {
			value = "true"
		}
		if file, ok := strings.CutPrefix(fields[1], "file:"); ok {
			settings = append(settings, gitSetting{fields[0], toolpath.Absolute(root, file), key, value})
		}
	}
	return settings, nil
}

// pin guards a path, the links on the way to it, and where they lead.
func (p *plan) pin(path string) {
	r := trace(path)
	for link := range r.links {
		p.pinned = append(p.pinned, link)
	}
	p.pinned = append(p.pinned, r.real)
}

// pinTree is pin for a folder of settings and for the links in it, such as a hook that is a link to one of the project's scripts.
func (p *plan) pinTree(path string) {
	p.pin(path)
	_ = filepath.WalkDir(trace(path).real, func(name string, entry fs.DirEntry, _ error) error {
		switch {
		case entry == nil: // most settings do not exist
		case entry.IsDir() && slices.Contains([]string{"node_modules", "worktrees", ".direnv"}, entry.Name()):
			return fs.SkipDir
		case entry.Type()&fs.ModeSymlink != 0:
			p.pin(name)
		}
		return nil
	})
}

// pinSettings guards what the guard's own names would miss: the settings of the folders that
// the user works in, wherever their links lead, and the files that git's config names.
func (p *plan) pinSettings(settings []gitSetting) {
	for dir := p.project.cwd; pathname.Within(dir, p.project.root); dir = filepath.Dir(dir) {
		for _, name := range guard.Settings {
			p.pinTree(filepath.Join(dir, name))
		}
	}
	if p.project.gitDir != p.project.root+"/.git" {
		p.pin(p.project.root + "/.git")
	}
	// The hooks are also mounted read-only, which keeps their modes. The guard already knows their name.
	hooks := p.project.gitDir + "/hooks"
	p.project.hookDirs = []string{hooks}
	if info, err := os.Lstat(hooks); err == nil {
		p.pinTree(hooks)
		if info.IsDir() {
			p.mounts[hooks] = mount{access: readOnly}
		}
	}
	for _, s := range settings {
		value := toolpath.ExpandHome(s.value, p.home)
		if !pathname.Within(trace(s.file).real, p.project.gitDir) {
			p.pin(s.file)
		}
		switch {
		case s.key == "core.hookspath":
			dir := toolpath.Absolute(p.project.root, value)
			p.pinTree(dir)
			p.offer(dir, readOnly)
			p.project.hookDirs = append(p.project.hookDirs, dir)
		case strings.HasPrefix(s.key, "include") && strings.HasSuffix(s.key, ".path"):
			p.pin(toolpath.Absolute(filepath.Dir(s.file), value))
		case runsUnasked(s.key):
			for word := range strings.FieldsSeq(value) {
				script := toolpath.Absolute(p.project.root, strings.Trim(word, `!"';`))
				if info, err := os.Stat(script); err == nil && info.Mode().IsRegular() {
					p.pin(script)
				}
			}
		}
	}
}

// runsUnasked reports whether git runs the command in a setting in the course of its ordinary work.
func runsUnasked(key string) bool {
	last := key[strings.LastIndexByte(key, '.')+1:]
	return slices.Contains(strings.Fields("fsmonitor clean smudge process textconv command external driver pager editor sshcommand helper program"), last)
}

// copyGitConfig gives git inside the user's name and habits, without their credentials or their signing key.
// The hidden files are ignored there, so that their stand-ins are not committed.
func (p *plan) copyGitConfig(settings []gitSetting, hidden []string) {
	excludes := p.env.folder("XDG_CONFIG_HOME", ".config") + "/git/ignore"
	quote := strings.NewReplacer(`\`, `\\`, `"`, `\"`, "\n", `\n`).Replace
	var config []byte
	for _, s := range settings {
		section, rest, _ := strings.Cut(s.key, ".")
		dot := strings.LastIndexByte(rest, '.')
		name := rest[dot+1:]
		switch {
		case s.scope != "global":
		case s.key == "core.excludesfile":
			excludes = toolpath.ExpandHome(s.value, p.home)
		case slices.Contains(strings.Fields("credential http url include includeif gpg sendemail maintenance"), section),
			slices.Contains(strings.Fields("gpgsign signingkey sshcommand fsmonitor askpass template templatedir"), name),
			strings.Contains(name, "token"), holdsSecret(name, s.value):
		case dot >= 0:
			config = fmt.Appendf(config, "[%s \"%s\"]\n\t%s = \"%s\"\n", section, quote(rest[:dot]), name, quote(s.value))
		default:
			config = fmt.Appendf(config, "[%s]\n\t%s = \"%s\"\n", section, name, quote(s.value))
		}
	}
	var ignored []byte
	if r := trace(toolpath.Absolute(p.project.root, excludes)); !p.steered(r) {
		ignored, _ = os.ReadFile(r.real) // most users have none
	}
	for _, path := range hidden {
		ignored = fmt.Appendf(ignored, "\n/%s", pathname.Escape(path))
	}
	p.files[ownFolder+"/gitignore"] = ignored
	p.write(p.home+"/.gitconfig", fmt.Appendf(config, "[core]\n\texcludesFile = %s/gitignore\n", ownFolder))

	// A CI job's checkout, or a remote with a password in it, leaves a credential in the repository's own config.
	own, _ := os.ReadFile(p.project.gitDir + "/config") // there may be no repository
	if masked := mask.Secrets(string(own)); masked != string(own) {
		p.mounts[trace(p.project.gitDir+"/config").real] = mount{replaced, masked}
	}
}
